//! Whether a job can run, what it costs, when it will start, and what would make it sooner.

use std::collections::HashSet;

use purser_domain::PartitionId;
use purser_domain::amount::counted;
use purser_domain::estimate::{Alternative, Estimate, Question, Timing, Verdict};
use purser_domain::why::MAX_TEXT_BYTES;
use purser_estimate::live::Start;
use purser_ledger::clusters;
use purser_platform::{Actor, Portal, Result, turns};
use purser_slurm::dependency;
use purser_slurm::script::Script;

use super::cluster_context::{ClusterContext, Placed};
use super::request::Options;
use super::{alternatives, chart, cluster_context, forecasts, funding, queued};

const MOST_ALTERNATIVES: usize = 6;
const MOST_CLUSTERS: usize = 6;

pub async fn estimate(portal: &Portal, actor: &Actor, question: &Question) -> Result<Estimate> {
    estimate_after(portal, actor, question.clone(), |question| question).await
}

/// Estimates for a form whose fields are always filled in: a pasted script overrides the size and
/// any other field that it sets.
pub async fn estimate_script_first(
    portal: &Portal,
    actor: &Actor,
    question: Question,
) -> Result<Estimate> {
    estimate_after(portal, actor, question, yielding_to_script).await
}

async fn estimate_after(
    portal: &Portal,
    actor: &Actor,
    question: Question,
    prepare: fn(Question) -> Question,
) -> Result<Estimate> {
    let turn = turns::for_questions(portal, actor).await?;
    let read = turn.run(move || {
        let question = prepare(question);
        Options::of(&question).map(|options| (question, options))
    });
    let (question, mut options) = read.await??;
    let cluster = question.cluster.as_deref().or(options.get("clusters"));
    let (first, others) = cluster_context::clusters(portal, actor, cluster).await?;
    let mut contexts = Vec::new();
    for cluster in std::iter::once(first).chain(others).take(MOST_CLUSTERS) {
        contexts.push(ClusterContext::of(portal, actor, &cluster, options.get("account")).await?);
    }
    let has_unseen = drop_unseen_jobs(portal, actor, &contexts[0], &mut options).await?;
    let begin = question.begin.or(contexts[0].moment(&options, "begin")?);
    let deadline = question.deadline.or(contexts[0].moment(&options, "deadline")?);
    let (asked, contexts) = turn.run(move || (contexts[0].place(options, begin), contexts)).await?;
    let mut asked = asked?;
    let project = funding::project(portal, actor, &asked).await?;
    let lowered =
        funding::follow_ladder(portal, actor, project, (&mut asked, &contexts[0])).await?;
    let funding = funding::of(portal, actor, project, &asked).await?;
    let money = funding::in_money(portal, actor, project, &asked).await?;

    let question = Question { deadline, ..question };
    let (mut estimate, alternatives) =
        turn.run(move || answer(&contexts, &asked, &question)).await?;
    for (alternative, placed) in alternatives {
        let purse = funding::Purse::read(portal, actor, project, &placed).await?;
        let is_unpaid = purse.is_some_and(|purse| {
            purse.for_job(&placed).is_lacking() || purse.lowered_to().is_some()
        });
        estimate.alternatives.extend((!is_unpaid).then_some(alternative));
        if estimate.alternatives.len() == MOST_ALTERNATIVES {
            break;
        }
    }
    let unseen = "It depends on a job that is not among your projects' in the queue, and which is taken to be over.";
    estimate.timing.reasons.extend(has_unseen.then(|| unseen.to_owned()));
    estimate.timing.reasons.extend(lowered);
    Ok(Estimate { funding, money, ..estimate })
}

fn yielding_to_script(question: Question) -> Question {
    let Some(script) = question.script.as_deref().filter(|script| script.len() <= MAX_TEXT_BYTES)
    else {
        return question;
    };
    let request = Script::parse(&script.replace("\r\n", "\n")).request();
    let has_size = request
        .nodes
        .or(request.tasks)
        .or(request.cpus_per_task)
        .or(request.tasks_per_node)
        .is_some();
    Question {
        cluster: question.cluster.filter(|_| request.text("clusters").is_none()),
        nodes: question.nodes.filter(|_| !has_size),
        account: question.account.filter(|_| request.account.is_none()),
        partition: question.partition.filter(|_| request.partitions.is_empty()),
        qos: question.qos.filter(|_| request.qos.is_none()),
        cpus: question.cpus.filter(|_| !has_size),
        gpus: question.gpus.filter(|_| !request.asks_for_gpus()),
        memory_mib: question.memory_mib.filter(|_| request.memory.is_none() && !has_size),
        time_limit_minutes: question.time_limit_minutes.filter(|_| request.time.is_none()),
        ..question
    }
}

/// Returns the partition in which Slurm puts a job that names none.
pub async fn default_partition(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
) -> Result<Option<PartitionId>> {
    let known = forecasts::of(portal, &clusters::get(portal, actor, cluster).await?).await?;
    let default = known.facts().partitions.iter().flatten().find(|state| state.is_default);
    let own = known.partitions.iter().find(|partition| {
        !partition.retired && default.is_some_and(|state| state.name == partition.name)
    });
    Ok(own.map(|partition| partition.id))
}

/// Removes from a dependency the jobs that are over or hidden from the actor, whose times the
/// answer would give away. Returns whether it removed any.
async fn drop_unseen_jobs(
    portal: &Portal,
    actor: &Actor,
    here: &ClusterContext,
    options: &mut Options,
) -> Result<bool> {
    let Some(list) = options.values.remove("dependency") else { return Ok(false) };
    let is_visible = actor.permit_to_see_jobs().for_queue(portal).await?;
    let own = here.known.forecast.queue().iter().filter(|job| is_visible(job));
    let ids: HashSet<i64> =
        own.flat_map(|job| [Some(job.job), queued::array_of(job)]).flatten().collect();
    let (mut kept, mut has_dropped) = (Vec::new(), false);
    // Of dependencies joined by `?`, the estimator follows only the first.
    for condition in dependency::alternatives(&list).next().into_iter().flatten() {
        let seen = condition.jobs.iter().filter(|(id, _)| ids.contains(id));
        let words = Vec::from_iter(seen.map(|(_, word)| format!(":{word}")));
        has_dropped |= words.len() < condition.jobs.len();
        if !words.is_empty() || condition.kind == "singleton" {
            kept.push(format!("{}{}", condition.kind, words.concat()));
        }
    }
    options.values.extend((!kept.is_empty()).then(|| ("dependency", kept.join(","))));
    Ok(has_dropped)
}

fn answer(
    contexts: &[ClusterContext],
    asked: &Placed,
    question: &Question,
) -> (Estimate, Vec<(Alternative, Placed)>) {
    let (here, known) = (&contexts[0], &contexts[0].known);
    let mut start = here.start(&asked.queued);
    let limit = asked.job.time_limit_minutes;
    if let (Start::Likely(prospect), Some(minutes)) = (&mut start, question.runtime_minutes) {
        (prospect.runtimes, prospect.knows_user) = (vec![minutes.min(limit) * 60], true);
    }
    if let Start::Likely(prospect) = &mut start {
        prospect.fits_gap &= !asked.is_choosy;
    }
    let (mut timing, prospect) = match &start {
        _ if !asked.refusal.is_empty() => (
            Timing { verdict: Verdict::Never, reasons: asked.refusal.clone(), ..Timing::default() },
            None,
        ),
        Start::Likely(prospect) => (known.timing(&start, here.rules.zone), Some(prospect)),
        _ => (known.timing(&start, here.rules.zone), None),
    };
    let is_cut_short = question.runtime_minutes.is_some_and(|minutes| minutes > limit);
    let tasks = asked.job.tasks;
    let array = format!(
        "The start and the end are those of the first of the array's {}. Plan a campaign to see when all are done.",
        counted(tasks, "task")
    );
    for (applies, note) in [
        (
            is_cut_short,
            "Its time limit is shorter than its run time, so Slurm would stop it unfinished.",
        ),
        (
            asked.is_choosy && prospect.is_some(),
            "It wants particular nodes or licences, which the estimate does not follow, so it may wait longer.",
        ),
        (tasks > 1, &array),
        (
            asked.queued.reservation.is_some() && known.facts().reservations.is_none(),
            "The portal has not been sent this cluster's reservations, so this is the wait outside them.",
        ),
    ] {
        timing.reasons.extend(applies.then(|| note.to_owned()));
    }
    let chance = question
        .deadline
        .filter(|_| timing.verdict != Verdict::Unknown && tasks == 1)
        .map(|deadline| {
            let ends = prospect
                .filter(|_| !is_cut_short)
                .map(|prospect| prospect.ends())
                .unwrap_or_default();
            let in_time = ends.iter().filter(|end| known.after(**end) <= deadline).count();
            // No start is certain.
            (100 * in_time / ends.len().max(1)).min(99) as u8
        });
    let alternatives = if timing.verdict == Verdict::Unknown {
        Vec::new()
    } else {
        alternatives::of(contexts, asked, prospect)
    };
    let gaps = known
        .forecast
        .gaps
        .iter()
        .filter(|gap| known.queue_taken_at.is_some() && gap.partition == asked.job.partition);
    let estimate = Estimate {
        job: asked.job.clone(),
        resource: asked.rate().resource,
        has_weights: asked.partition.weights.is_some() || !asked.rate().weighs_billing(),
        rate: asked.rate().page,
        arithmetic: asked.arithmetic(),
        cost: asked.cost,
        range: asked.range,
        funding: None,
        money: None,
        timing,
        deadline_chance_percent: chance,
        basis: known.basis(),
        alternatives: Vec::new(),
        chart: chart::of(here, asked),
        gaps: gaps.cloned().collect(),
    };
    (estimate, alternatives)
}

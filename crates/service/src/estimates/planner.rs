//! Whether a job can run, what it costs, when it will start, and what would make it sooner.

use purser_domain::ProjectId;
use purser_domain::estimate::{Alternative, Estimate, Question, Timing, Verdict};
use purser_domain::plan::Funding;
use purser_domain::scheduler::Cluster;
use purser_domain::why::MAX_TEXT_BYTES;
use purser_estimate::live::Start;
use purser_slurm::script::Script;

use super::request::{Options, Placed, Venue};
use super::{alternatives, chart, compute, forecasts};
use crate::ledger::tariff::Tariff;
use crate::{Actor, Error, Portal, Power, Result, clusters, plan, projects};

const MOST_ALTERNATIVES: usize = 6;
const MOST_CLUSTERS: usize = 6;

pub async fn estimate(portal: &Portal, actor: &Actor, question: &Question) -> Result<Estimate> {
    let options = Options::of(question)?;
    let cluster = question.cluster.as_deref().or(options.get("clusters"));
    let venues = venues(portal, actor, cluster, options.get("account")).await?;
    let begin = question.begin.or(venues[0].moment(&options, "begin")?);
    let deadline = question.deadline.or(venues[0].moment(&options, "deadline")?);
    let asked = venues[0].place(options, begin)?;
    let project = project(portal, actor, &asked).await?;
    let funding = funding(portal, actor, project, &asked).await?;

    let question = Question { deadline, ..question.clone() };
    let (mut estimate, alternatives) = compute(move || answer(&venues, &asked, &question)).await?;
    for (alternative, placed) in alternatives {
        let is_unpaid = matches!(
            self::funding(portal, actor, project, &placed).await?,
            Some(Funding::Short { .. } | Funding::NoAllocation)
        );
        estimate.alternatives.extend((!is_unpaid).then_some(alternative));
        if estimate.alternatives.len() == MOST_ALTERNATIVES {
            break;
        }
    }
    Ok(Estimate { funding, ..estimate })
}

/// For a form whose fields are always filled in: a script that is pasted beside them decides the
/// size, and whatever else it sets.
pub fn yielding_to_script(question: Question) -> Question {
    let Some(script) = question.script.as_deref().filter(|it| it.len() <= MAX_TEXT_BYTES) else {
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

/// The named cluster, or the only one, and after it the others.
pub(super) async fn venues(
    portal: &Portal,
    actor: &Actor,
    name: Option<&str>,
    account: Option<&str>,
) -> Result<Vec<Venue>> {
    let mut others = clusters::list(portal, actor).await?;
    others.retain(|it| !it.retired);
    let first = match (name, &others[..]) {
        (Some(name), _) => clusters::get(portal, actor, name).await?,
        (None, [only]) => only.clone(),
        (None, []) => return Err(Error::NotFound("cluster")),
        (None, several) => {
            let names = several.iter().map(|it| &*it.name).collect::<Vec<_>>().join(", ");
            return Err(Error::invalid("cluster", format!("Name a cluster, as with -M: {names}")));
        }
    };
    others.retain(|it| it.id != first.id);
    let mut venues = Vec::new();
    for cluster in std::iter::once(first).chain(others).take(MOST_CLUSTERS) {
        venues.push(venue(portal, actor, &cluster, account).await?);
    }
    Ok(venues)
}

async fn venue(
    portal: &Portal,
    actor: &Actor,
    cluster: &Cluster,
    account: Option<&str>,
) -> Result<Venue> {
    let known = forecasts::of(portal, cluster).await?;
    let mut snapshot = known.facts.clone();
    let mut own =
        snapshot.associations.iter().flatten().filter(|it| it.user.as_ref() == Some(&actor.name));
    if actor.can(Power::ReadAllProjects)
        && !own.any(|it| account.is_none_or(|name| it.account.eq_ignore_ascii_case(name)))
    {
        // Staff plan for others, so their own lack of an account is no answer.
        snapshot.associations = None;
        snapshot.settings.iter_mut().for_each(|it| _ = it.remove("AccountingStorageEnforce"));
    }
    let rules = purser_explain::cluster::Cluster {
        snapshot,
        now: portal.now(),
        user: actor.name.clone(),
        ..Default::default()
    };
    let mut tx = portal.db.begin().await?;
    let tariff = Tariff::read(&mut tx, cluster.id).await?;
    tx.rollback().await?;
    Ok(Venue { known, rules, tariff })
}

/// An account that is named must be one's own to see. Slurm's default need not be a project.
pub(super) async fn project(
    portal: &Portal,
    actor: &Actor,
    placed: &Placed,
) -> Result<Option<ProjectId>> {
    let Some(name) = &placed.job.account else { return Ok(None) };
    match projects::get(portal, actor, name).await {
        Err(Error::NotFound(_)) if placed.options.get("account").is_none() => Ok(None),
        found => Ok(Some(found?.id)),
    }
}

pub(super) async fn funding(
    portal: &Portal,
    actor: &Actor,
    project: Option<ProjectId>,
    placed: &Placed,
) -> Result<Option<Funding>> {
    let Some(project) = project else { return Ok(None) };
    plan::funding(
        portal,
        actor,
        project,
        &placed.partition,
        placed.rate,
        placed.job.billing,
        placed.cost,
    )
    .await
    .map(Some)
}

fn answer(
    venues: &[Venue],
    asked: &Placed,
    question: &Question,
) -> (Estimate, Vec<(Alternative, Placed)>) {
    let (here, known) = (&venues[0], &venues[0].known);
    let mut start = here.start(&asked.queued);
    let limit = asked.job.time_limit_minutes;
    if let (Start::Likely(it), Some(minutes)) = (&mut start, question.runtime_minutes) {
        (it.runtimes, it.knows_user) = (vec![minutes.min(limit) * 60], true);
    }
    let (mut timing, prospect) = match &start {
        _ if !asked.refusal.is_empty() => (
            Timing { verdict: Verdict::Never, reasons: asked.refusal.clone(), ..Timing::default() },
            None,
        ),
        Start::Likely(prospect) => (known.timing(&start), Some(prospect)),
        _ => (known.timing(&start), None),
    };
    let is_cut_short = question.runtime_minutes.is_some_and(|it| it > limit);
    for (applies, note) in [
        (
            is_cut_short,
            "Its time limit is shorter than its run time, so Slurm would stop it unfinished.",
        ),
        (
            asked.options.get("array").is_some(),
            "These figures are for the array's first task. Plan a campaign for all of them.",
        ),
    ] {
        timing.reasons.extend(applies.then(|| note.to_owned()));
    }
    let chance = question.deadline.filter(|_| timing.verdict != Verdict::Unknown).map(|deadline| {
        let ends = prospect.filter(|_| !is_cut_short).map(|it| it.ends()).unwrap_or_default();
        let in_time = ends.iter().filter(|it| known.after(**it) <= deadline).count();
        // No start is certain.
        (100 * in_time / ends.len().max(1)).min(99) as u8
    });
    let alternatives = if timing.verdict == Verdict::Unknown {
        Vec::new()
    } else {
        alternatives::of(venues, asked, prospect)
    };
    let gaps = known
        .forecast
        .gaps
        .iter()
        .filter(|it| known.queue_taken_at.is_some() && it.partition == asked.job.partition);
    let estimate = Estimate {
        job: asked.job.clone(),
        resource: asked.partition.resource,
        has_weights: asked.partition.weights.is_some(),
        rate: asked.rate,
        cost: asked.cost,
        funding: None,
        timing,
        deadline_chance_percent: chance,
        basis: known.basis(),
        alternatives: Vec::new(),
        chart: chart::of(here, asked),
        gaps: gaps.cloned().collect(),
    };
    (estimate, alternatives)
}

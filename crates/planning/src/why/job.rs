//! Explains one job, whether it is waiting, refused, running or ended.

use purser_domain::duration::{describe, slurm_limit};
use purser_domain::snapshot::QueuedJob;
use purser_domain::why::{Answer, Explanation, SiteRule};
use purser_domain::{JobState, Minutes, RefusalCause};
use purser_explain::ended::Ended;
use purser_explain::{Knowledge, explain_ended, explain_waiting};
use purser_ledger::clusters::partitions;
use purser_ledger::queries::job::JobRecord;
use purser_ledger::queries::refusals::Failure;
use purser_ledger::queries::{job, jobs, refusals};
use purser_platform::paging::Paging;
use purser_platform::{Actor, Error, Portal, Result, turns};

use super::{NO_ALLOCATION_FIX, habits, known, rules};

const SUBMITTED: &str = "Submitted batch job ";

/// The id in a text that is nothing else: `123`, `job 123_4`, `123+1`, `123.batch`,
/// `slurm-123.out` or `Submitted batch job 123`.
pub fn id_in(text: &str) -> Option<&str> {
    let text = text.trim();
    if text.starts_with(SUBMITTED) && !text.contains('\n') {
        return submitted_in(text).map(|found| found.0);
    }
    let id =
        ["job ", "Job ", "#"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
    let id = id.strip_prefix("slurm-").and_then(|rest| rest.strip_suffix(".out")).unwrap_or(id);
    let id = id.split_once("_[").map_or(id, |parts| parts.0).trim_end_matches(".batch");
    let is_number = |part: &str| part.parse::<u32>().is_ok();
    (text.len() < 40 && id.splitn(2, ['_', '+']).all(is_number)).then_some(id)
}

/// The last job that `sbatch` announces in a text, and its cluster if that is named.
pub fn submitted_in(text: &str) -> Option<(&str, Option<&str>)> {
    let said = text.rsplit_once(SUBMITTED)?.1.lines().next()?.trim();
    let (id, cluster) =
        said.split_once(" on cluster ").map_or((said, None), |parts| (parts.0, Some(parts.1)));
    id.parse::<u32>().is_ok().then_some((id, cluster))
}

/// Explains a job by its raw id, its id as Slurm prints it, or the id of its array.
pub async fn by_id(
    portal: &Portal,
    actor: &Actor,
    id: &str,
    cluster: Option<&str>,
) -> Result<Answer> {
    let id = id_in(id)
        .ok_or_else(|| Error::invalid("job", "Give a job's id, such as 1234 or 1234_7"))?;
    let clusters = known::candidates(portal, actor, cluster).await?;
    let is_wanted =
        |name: &str| cluster.is_none_or(|wanted| wanted.trim().eq_ignore_ascii_case(name));
    let site_rules = &rules::all(portal).await?;
    let (turn, mut running) = (turns::for_questions(portal, actor).await?, None);
    for cluster in clusters {
        let site = known::site(portal, actor, &turn, cluster).await?;
        let is_asked = |job: &&QueuedJob| {
            let label = job.label.as_deref().unwrap_or_default();
            site.cluster.visible_jobs.contains(&job.job)
                && (job.job.to_string() == id || label == id)
        };
        let queue = site.cluster.snapshot.queue().iter();
        let Some(queued) = queue.filter(is_asked).min_by_key(|job| job.started_at) else {
            continue;
        };
        let (queued, name) = (queued.clone(), site.name.clone());
        let answer = |explanation| Answer {
            explanation,
            cluster: Some(name),
            job: Some(id.to_owned()),
            run: None,
            habits: Vec::new(),
        };
        if queued.started_at.is_some() {
            running = Some(answer(is_running()));
            continue;
        }
        let age = describe((portal.now() - site.cluster.snapshot.taken_at).num_seconds());
        let rules = site_rules.clone();
        let mut explanation =
            turn.run(move || explain_waiting(&queued, &site.cluster, &rules)).await?;
        explanation
            .findings
            .iter_mut()
            .for_each(|finding| finding.facts.push(format!("This is the queue of {age} ago.")));
        return Ok(answer(explanation));
    }

    let filter = jobs::Filter { job: Some(id.to_owned()), ..Default::default() };
    let mut runs =
        jobs::list(portal, actor, &filter, &Paging::first(purser_platform::paging::MAX_SIZE))
            .await?
            .items;
    runs.retain(|run| is_wanted(&run.cluster));
    // Of an array, the task that went wrong is the one to explain.
    let is_array = runs.iter().any(|run| run.label != runs[0].label);
    let has_failed = |run: &&jobs::Job| {
        is_array && ![JobState::Completed, JobState::Running].contains(&run.state)
    };
    let filter = refusals::Filter { job: Some(id.to_owned()), ..Default::default() };
    let failures = refusals::list(portal, actor, &filter, &Paging::default()).await?.items;
    // Until its denial is reported, a refused job has no run.
    let has_no_run = |failure: &Failure| {
        runs.iter().all(|run| run.label != failure.label && run.label != failure.job.to_string())
    };
    let failure = failures
        .into_iter()
        .find(|failure| failure.enforced && is_wanted(&failure.cluster) && has_no_run(failure));
    if let Some(run) = runs.iter().find(has_failed).or(runs.first().filter(|_| failure.is_none())) {
        return of_run(portal, actor, &job::get(portal, actor, run.id).await?).await;
    }
    match failure {
        Some(failure) => {
            let explanation = refused(portal, &failure, site_rules).await?;
            Ok(Answer {
                explanation,
                cluster: Some(failure.cluster),
                job: Some(failure.label),
                run: None,
                habits: Vec::new(),
            })
        }
        None => running.ok_or(Error::NotFound("job")),
    }
}

/// Explains a run. The caller must have checked that the actor may see `record`.
pub async fn of_run(portal: &Portal, actor: &Actor, record: &JobRecord) -> Result<Answer> {
    let (job, site_rules) = (&record.job, &rules::all(portal).await?);
    let explanation = match record.failure.filter(|_| job.denied || record.ran_despite_refusal) {
        Some(failure) => {
            refused(portal, &refusals::get(portal, actor, failure).await?.0, site_rules).await?
        }
        None if !job.state.is_closed() => is_running(),
        None => {
            let all = partitions::list(portal, actor).await?;
            let partition = all.iter().find(|partition| {
                (&partition.cluster, &partition.name) == (&job.cluster, &job.partition)
            });
            let max_time_minutes =
                partition.and_then(|partition| partition.hardware?.max_time_minutes);
            let mut explanation = explain_ended(
                &Ended { state: job.state, details: &record.details, max_time_minutes },
                site_rules,
            );
            for finding in explanation.findings.iter_mut().chain(&mut explanation.advice) {
                finding.fix = finding.fix.replace("JOB", &job.label);
            }
            explanation
        }
    };
    let habits = habits::up_to(portal, job.id).await?;
    Ok(Answer {
        explanation,
        cluster: Some(job.cluster.clone()),
        job: Some(job.label.clone()),
        run: Some(job.id),
        habits,
    })
}

fn is_running() -> Explanation {
    Explanation {
        summary: Some("Nothing is wrong: the job is running.".to_owned()),
        ..Explanation::default()
    }
}

/// Explains a refusal with the figures from that time, and a fix that would work now.
async fn refused(
    portal: &Portal,
    failure: &Failure,
    site_rules: &[SiteRule],
) -> Result<Explanation> {
    let present = refusals::if_asked_again(portal, failure).await?;
    let mut explanation =
        purser_explain::explain(&failure.message, Knowledge { cluster: None, site_rules })
            .unwrap_or_default();
    let unit = portal.rules().await?.units.of(failure.resource);
    let unit = unit.finest_if((failure.needed - failure.available).0 < 2 * unit.one().0);
    for finding in &mut explanation.findings {
        let [needed, available, held] =
            [failure.needed, failure.available, failure.held].map(|amount| unit.short(amount));
        finding.line = None;
        finding.facts.push(format!(
            "It needed {needed} of `{}`. {available} were available, and running jobs held {held}.",
            failure.project
        ));
        if failure.reserved > Minutes::ZERO {
            finding.facts.push(format!("Reservations held {}.", unit.short(failure.reserved)));
        }
        let Some(present) = &present else {
            finding.fix = "There is enough for it now. Submit it again.".to_owned();
            continue;
        };
        let has_changed = (present.cause, present.available) != (failure.cause, failure.available);
        finding.facts.extend(has_changed.then(|| match present.cause {
            RefusalCause::QosClosed => "Now its QOS is closed.".to_owned(),
            RefusalCause::InsufficientCredit | RefusalCause::Ceiling => {
                format!("Now {} are available.", unit.short(present.available))
            }
            RefusalCause::MemberCap => {
                format!("Now the member's cap leaves {}.", unit.short(present.available))
            }
            RefusalCause::MonthlyLimit => {
                format!("Now the monthly cost limit leaves {}.", unit.short(present.available))
            }
            RefusalCause::ProjectClosed => "Now its project is closed.".to_owned(),
            RefusalCause::NoAllocation => "Now no allocation covers it.".to_owned(),
        }));
        finding.fix = remedy(present, failure);
    }
    Ok(explanation)
}

fn remedy(present: &Failure, recorded: &Failure) -> String {
    let ask = match present.cause {
        RefusalCause::InsufficientCredit if present.is_paid_from_above() => {
            "The project shares this credit with others. Its lead can request an allocation of its own."
        }
        RefusalCause::InsufficientCredit => "The project's lead can request more credit.",
        RefusalCause::MemberCap => "The project's lead can raise the cap.",
        RefusalCause::MonthlyLimit => "The project's lead can raise its monthly cost limit.",
        RefusalCause::Ceiling => "The allocation's page says when its schedule releases more.",
        RefusalCause::QosClosed => return "Submit it under another QOS.".to_owned(),
        RefusalCause::ProjectClosed => return super::CLOSED_FIX.to_owned(),
        RefusalCause::NoAllocation => return NO_ALLOCATION_FIX.to_owned(),
    };
    let limit = present
        .longest_limit_minutes
        .map_or("No time limit".to_owned(), |minutes| format!("`--time={}`", slurm_limit(minutes)));
    let wait = match present.would_waiting_help() {
        true => "There may be room once running jobs have ended. ",
        false => "",
    };
    format!("{limit} {}. {wait}{ask}", present.would_fit(recorded))
}

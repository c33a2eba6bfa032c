//! One job, wherever it is: waiting, refused, running or ended.

use purser_domain::duration::{describe, slurm_limit};
use purser_domain::snapshot::QueuedJob;
use purser_domain::why::{Answer, Explanation, SiteRule};
use purser_domain::{JobState, Minutes, RefusalCause, Unit};
use purser_explain::ended::Ended;
use purser_explain::{Knowledge, explain_ended, explain_waiting};

use super::{habits, known, rules};
use crate::clusters::partitions;
use crate::paging::Paging;
use crate::reports::job::{self, JobRecord};
use crate::reports::jobs;
use crate::reports::refusals::{self, Failure};
use crate::{Actor, Error, Portal, Result};

/// The id in a text that is nothing else: `123`, `job 123_4`, `123+1`, `123.batch` or
/// `slurm-123.out`.
pub fn id_in(text: &str) -> Option<&str> {
    let text = text.trim();
    let id = ["job ", "Job ", "#"].iter().find_map(|it| text.strip_prefix(it)).unwrap_or(text);
    let id = id.strip_prefix("slurm-").and_then(|it| it.strip_suffix(".out")).unwrap_or(id);
    let id = id.split_once("_[").map_or(id, |it| it.0).trim_end_matches(".batch");
    let is_number = |it: &str| it.parse::<u32>().is_ok();
    (text.len() < 40 && id.splitn(2, ['_', '+']).all(is_number)).then_some(id)
}

/// `id` is a raw id, an id as Slurm prints it, or the id of an array.
pub async fn by_id(
    portal: &Portal,
    actor: &Actor,
    id: &str,
    cluster: Option<&str>,
) -> Result<Answer> {
    let id = id_in(id)
        .ok_or_else(|| Error::invalid("job", "Give a job's id, such as 1234 or 1234_7"))?;
    let clusters = known::candidates(portal, actor, cluster).await?;
    let is_wanted = |name: &str| cluster.is_none_or(|it| it.trim().eq_ignore_ascii_case(name));
    let site_rules = &rules::all(portal).await?;
    let mut running = None;
    for cluster in clusters {
        let site = known::site(portal, actor, cluster).await?;
        let is_it = |job: &&QueuedJob| {
            let label = job.label.as_deref().unwrap_or_default();
            site.cluster.visible_jobs.contains(&job.job)
                && (job.job.to_string() == id || label == id)
        };
        let queue = site.cluster.snapshot.queue().iter();
        let Some(queued) = queue.filter(is_it).min_by_key(|it| it.started_at) else { continue };
        let answer = |explanation| Answer {
            explanation,
            cluster: Some(site.name.clone()),
            job: Some(id.to_owned()),
            run: None,
            habits: Vec::new(),
        };
        if queued.started_at.is_some() {
            running = Some(answer(is_running()));
            continue;
        }
        let mut explanation = explain_waiting(queued, &site.cluster, site_rules);
        let age = describe((portal.now() - site.cluster.snapshot.taken_at).num_seconds());
        explanation
            .findings
            .iter_mut()
            .for_each(|it| it.facts.push(format!("This is the queue of {age} ago.")));
        return Ok(answer(explanation));
    }

    let filter = jobs::Filter { job: Some(id.to_owned()), ..Default::default() };
    let mut runs =
        jobs::list(portal, actor, &filter, &Paging::first(crate::paging::MAX_SIZE)).await?.items;
    runs.retain(|it| is_wanted(&it.cluster));
    // Of an array, the task that went wrong is the one to explain.
    let is_array = runs.iter().any(|it| it.label != runs[0].label);
    let has_failed =
        |it: &&jobs::Job| is_array && ![JobState::Completed, JobState::Running].contains(&it.state);
    if let Some(run) = runs.iter().find(has_failed).or(runs.first()) {
        return of_run(portal, actor, &job::get(portal, actor, run.id).await?).await;
    }
    let filter = refusals::Filter { job: id.parse().ok(), ..Default::default() };
    let failures = refusals::list(portal, actor, &filter, &Paging::default()).await?.items;
    match failures
        .into_iter()
        .find(|it| it.enforced && filter.job.is_some() && is_wanted(&it.cluster))
    {
        Some(failure) => {
            let explanation = refused(&failure, site_rules);
            Ok(Answer {
                explanation,
                cluster: Some(failure.cluster),
                job: Some(id.to_owned()),
                run: None,
                habits: Vec::new(),
            })
        }
        None => running.ok_or(Error::NotFound("job")),
    }
}

/// `record` is one that the actor has been given.
pub async fn of_run(portal: &Portal, actor: &Actor, record: &JobRecord) -> Result<Answer> {
    let (job, site_rules) = (&record.job, &rules::all(portal).await?);
    let explanation = match record.failure.filter(|_| job.denied) {
        Some(failure) => refused(&refusals::get(portal, actor, failure).await?.0, site_rules),
        None if !job.state.is_closed() => is_running(),
        None => {
            let all = partitions::list(portal, actor).await?;
            let partition =
                all.iter().find(|it| (&it.cluster, &it.name) == (&job.cluster, &job.partition));
            let max_time_minutes = partition.and_then(|it| it.hardware?.max_time_minutes);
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

fn refused(failure: &Failure, site_rules: &[SiteRule]) -> Explanation {
    let mut explanation =
        purser_explain::explain(&failure.message, Knowledge { cluster: None, site_rules })
            .unwrap_or_default();
    let unit = if failure.needed - failure.available < Minutes::from_hours(2) {
        Unit::Minutes
    } else {
        Unit::Hours
    };
    for finding in &mut explanation.findings {
        let [needed, available, held] =
            [failure.needed, failure.available, failure.held].map(|it| unit.short(it));
        finding.line = None;
        finding.facts.push(format!(
            "It needed {needed} of `{}`. {available} were available, and running jobs held {held}.",
            failure.project
        ));
        if failure.reserved > Minutes::ZERO {
            finding.facts.push(format!("Reservations held {}.", unit.short(failure.reserved)));
        }
        let shorter = match failure.longest_limit_minutes {
            Some(minutes) => format!("`--time={}` would have fitted. ", slurm_limit(minutes)),
            None => "No time limit would have fitted. ".to_owned(),
        };
        let wait = match failure.would_waiting_help() {
            true => "There may be room once running jobs have ended. ",
            false => "",
        };
        let ask = match failure.cause {
            RefusalCause::InsufficientCredit => "The project's lead can request more credit.",
            RefusalCause::MemberCap => "The project's lead can raise the cap.",
            RefusalCause::NoAllocation => continue,
        };
        finding.fix = format!("{shorter}{wait}{ask}");
    }
    explanation
}

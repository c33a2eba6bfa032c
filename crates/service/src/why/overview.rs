//! For staff: what goes wrong most often at the centre, and for whom.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use chrono::Duration;
use purser_domain::why::Cause;
use purser_domain::{JobState, Minutes, RefusalCause, Resource};
use purser_explain::{ended, explain_waiting};
use schemars::JsonSchema;
use serde::Serialize;

use super::habits::DAYS;
use super::known;
use crate::{Actor, Portal, Power, Result};

const MOST_LISTED: usize = 25;
/// Fewer failures than this are everyday life.
const LEAST_FAILURES: i64 = 3;

/// Of the last 30 days.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Overview {
    /// The most frequent first.
    pub causes: Vec<CauseCount>,
    /// Those whose jobs fail most, by number and share.
    pub people: Vec<Person>,
    /// Jobs in the queues now that can never start, one for each user and reason.
    pub stuck: Vec<StuckJobs>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CauseCount {
    pub cause: Cause,
    pub jobs: i64,
    pub users: usize,
    /// What those runs were charged.
    pub cpu: Minutes,
    pub gpu: Minutes,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Person {
    pub user: String,
    pub jobs: i64,
    /// Not counting what the machine did to them.
    pub failed: i64,
    pub commonest_cause: Cause,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct StuckJobs {
    pub cluster: String,
    /// The first of them.
    pub job: i64,
    pub jobs: usize,
    pub user: String,
    pub cause: Cause,
    pub message: String,
}

pub async fn get(portal: &Portal, actor: &Actor) -> Result<Overview> {
    actor.require(Power::ReadAllProjects)?;
    let rows = sqlx::query!(
        r#"select u.name as user, resource as "resource: Resource", state as "state: JobState",
            exit_code, refusal as "refusal: RefusalCause", jobs as "jobs!", charged as "charged!: Minutes"
        from (
            select user_id, partition_id, state, exit_code, null as refusal, count(*) as jobs,
                sum(charged)::bigint as charged
            from runs where started_at >= $1 and not denied group by 1, 2, 3, 4
            union all
            select user_id, partition_id, null, null, cause, count(*), 0
            from failures where started_at >= $1 and enforced group by 1, 2, 5) r
        join users u on u.id = user_id join partitions t on t.id = partition_id"#,
        portal.now() - Duration::days(DAYS)
    );
    let mut causes: BTreeMap<Cause, (CauseCount, BTreeSet<String>)> = BTreeMap::new();
    let mut users: BTreeMap<String, (i64, BTreeMap<Cause, i64>)> = BTreeMap::new();
    for row in rows.fetch_all(&portal.db).await? {
        let (all, failures) = users.entry(row.user.clone()).or_default();
        *all += row.jobs;
        let ending = row.state.and_then(|state| ended::cause(state, row.exit_code.as_deref()));
        let Some(cause) = row.refusal.map(Cause::from).or(ending) else { continue };
        if ![Cause::NodeFailure, Cause::LaunchFailed, Cause::Preempted].contains(&cause) {
            *failures.entry(cause).or_default() += row.jobs;
        }
        let empty = CauseCount { cause, jobs: 0, users: 0, cpu: Minutes::ZERO, gpu: Minutes::ZERO };
        let (count, who) = causes.entry(cause).or_insert((empty, BTreeSet::new()));
        who.insert(row.user);
        (count.jobs, count.users) = (count.jobs + row.jobs, who.len());
        *if row.resource == Resource::Gpu { &mut count.gpu } else { &mut count.cpu } += row.charged;
    }

    let mut causes: Vec<CauseCount> = causes.into_values().map(|it| it.0).collect();
    causes.sort_by_key(|it| Reverse(it.jobs));
    let people = users.into_iter().filter_map(|(user, (jobs, failures))| {
        let commonest_cause = *failures.iter().max_by_key(|it| it.1)?.0;
        Some(Person { user, jobs, failed: failures.values().sum(), commonest_cause })
    });
    let mut people: Vec<Person> =
        people.filter(|it| it.failed >= LEAST_FAILURES && it.failed * 5 >= it.jobs).collect();
    people.sort_by_key(|it| Reverse(it.failed.saturating_mul(it.failed * 100 / it.jobs)));
    people.truncate(MOST_LISTED);
    Ok(Overview { causes, people, stuck: stuck(portal, actor).await? })
}

async fn stuck(portal: &Portal, actor: &Actor) -> Result<Vec<StuckJobs>> {
    let mut stuck = Vec::new();
    for cluster in known::candidates(portal, actor, None).await? {
        let site = known::site(portal, actor, cluster).await?;
        let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for job in site.cluster.snapshot.queue.iter().flatten().filter(|it| it.started_at.is_none())
        {
            let reason = job
                .reason
                .as_deref()
                .filter(|it| !["Priority", "Resources", "Dependency"].contains(it));
            if let Some(reason) = reason {
                alike.entry((&job.user, reason)).or_default().push(job);
            }
        }
        let hopeless = alike.into_values().filter_map(|jobs| {
            let finding = explain_waiting(jobs[0], &site.cluster, &[])
                .findings
                .pop()
                .filter(|it| it.never_starts)?;
            let (cluster, user) = (site.name.clone(), jobs[0].user.clone());
            Some(StuckJobs {
                cluster,
                job: jobs[0].job,
                jobs: jobs.len(),
                user,
                cause: finding.cause,
                message: finding.message,
            })
        });
        stuck.extend(hopeless.take(MOST_LISTED));
    }
    Ok(stuck)
}

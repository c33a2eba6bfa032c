//! For staff: what goes wrong most often at the centre, and for whom.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::Duration;
use purser_domain::snapshot::QueuedJob;
use purser_domain::why::Cause;
use purser_domain::{JobState, Minutes, RefusalCause, Resource};
use purser_explain::{ended, explain_waiting};
use purser_platform::{Actor, Portal, Power, Result, turns};
use schemars::JsonSchema;
use serde::Serialize;

use super::habits::DAYS;
use super::known;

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
    /// The same in the centre's own units.
    #[schemars(with = "BTreeMap<String, Minutes>")]
    pub units: BTreeMap<Resource, Minutes>,
}

impl CauseCount {
    pub fn spent(&self, unit: Resource) -> Minutes {
        match unit {
            Resource::Cpu => self.cpu,
            Resource::Gpu => self.gpu,
            _ => self.units.get(&unit).copied().unwrap_or_default(),
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Person {
    pub user: String,
    /// Those that ended or were refused.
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
    let (causes, people) = failures(portal, actor).await?;
    Ok(Overview { causes, people, stuck: stuck(portal, actor).await? })
}

pub async fn failures(portal: &Portal, actor: &Actor) -> Result<(Vec<CauseCount>, Vec<Person>)> {
    actor.require(Power::ReadAllProjects)?;
    let calendar = portal.calendar().await?;
    let since = calendar.day(portal.now() - Duration::days(DAYS));
    let rows = sqlx::query!(
        r#"select coalesce(unit, resource) as "resource!: Resource", state as "state: JobState", exit_code,
            refusal as "refusal: RefusalCause", array_agg(user_id) as "users!",
            array_agg(jobs) as "jobs!", sum(charged)::bigint as "charged!: Minutes"
        from (
            select user_id, partition_id, state, exit_code, null as refusal, count(*) as jobs,
                sum(charged) as charged, unit
            from runs where started_at >= $1
                and state not in ('RUNNING', 'COMPLETED', 'CANCELLED') and not denied
            group by 1, 2, 3, 4, unit
            union all
            select user_id, partition_id, null, null, cause, count(*), 0, null
            from failures where started_at >= $1 and enforced group by 1, 2, 5) r
        join partitions t on t.id = partition_id group by 1, 2, 3, 4"#,
        calendar.midnight(since)
    );
    let everyone = sqlx::query_as!(
        Runner,
        r#"select id as "id!", name as "name!", coalesce(runs, 0)::bigint as "runs!" from users
        left join (select user_id as id, sum(runs) as runs from daily_usage where day >= $1 group by 1) d
            using (id)"#,
        since
    );
    let (rows, everyone) =
        tokio::try_join!(rows.fetch_all(&portal.db), everyone.fetch_all(&portal.db))?;
    let mut causes: BTreeMap<Cause, (CauseCount, HashSet<i32>)> = BTreeMap::new();
    let mut users: HashMap<i32, Troubles> = HashMap::new();
    for row in rows {
        let ending = row.state.and_then(|state| ended::cause(state, row.exit_code.as_deref()));
        let Some(cause) = row.refusal.map(Cause::from).or(ending) else { continue };
        if ![Cause::NodeFailure, Cause::LaunchFailed, Cause::Preempted].contains(&cause) {
            for (user, jobs) in row.users.iter().zip(&row.jobs) {
                let troubles = users.entry(*user).or_default();
                *troubles.by_cause.entry(cause).or_default() += jobs;
                troubles.refusals += row.refusal.map_or(0, |_| *jobs);
            }
        }
        let empty = CauseCount {
            cause,
            jobs: 0,
            users: 0,
            cpu: Minutes::ZERO,
            gpu: Minutes::ZERO,
            units: BTreeMap::new(),
        };
        let (count, who) = causes.entry(cause).or_insert((empty, HashSet::new()));
        who.extend(row.users);
        (count.jobs, count.users) = (count.jobs + row.jobs.iter().sum::<i64>(), who.len());
        *match row.resource {
            Resource::Gpu => &mut count.gpu,
            Resource::Own(_) => count.units.entry(row.resource).or_default(),
            _ => &mut count.cpu,
        } += row.charged;
    }
    let mut causes: Vec<CauseCount> = causes.into_values().map(|entry| entry.0).collect();
    causes.sort_by_key(|count| Reverse(count.jobs));
    Ok((causes, people(everyone, users)))
}

struct Runner {
    id: i32,
    name: String,
    runs: i64,
}

/// One user's failed jobs.
#[derive(Default)]
struct Troubles {
    by_cause: BTreeMap<Cause, i64>,
    /// How many of them were refusals, which do not count as runs.
    refusals: i64,
}

fn people(everyone: Vec<Runner>, mut troubles: HashMap<i32, Troubles>) -> Vec<Person> {
    troubles.retain(|_, user| user.by_cause.values().sum::<i64>() >= LEAST_FAILURES);
    let people = everyone.into_iter().filter_map(|user| {
        let Troubles { by_cause, refusals } = troubles.get(&user.id)?;
        let commonest_cause = *by_cause.iter().max_by_key(|entry| entry.1)?.0;
        let failed: i64 = by_cause.values().sum();
        let jobs = failed.max(user.runs + refusals);
        (failed * 5 >= jobs).then_some(Person { user: user.name, jobs, failed, commonest_cause })
    });
    let mut people: Vec<Person> = people.collect();
    let weight = |person: &Person| person.failed.saturating_mul(person.failed * 100 / person.jobs);
    people.sort_by(|a, b| (weight(b), &a.user).cmp(&(weight(a), &b.user)));
    people.truncate(MOST_LISTED);
    people
}

async fn stuck(portal: &Portal, actor: &Actor) -> Result<Vec<StuckJobs>> {
    let (turn, mut stuck) = (turns::for_questions(portal, actor).await?, Vec::new());
    for cluster in known::candidates(portal, actor, None).await? {
        let site = known::site(portal, actor, &turn, cluster).await?;
        stuck.extend(turn.run(move || stuck_at(&site, None)).await?);
    }
    Ok(stuck)
}

/// Why a job waits, unless that is only for its turn.
pub(super) fn unusual_reason(job: &QueuedJob) -> Option<&str> {
    let reason = job.reason.as_deref().filter(|_| job.started_at.is_none());
    reason.filter(|reason| !["Priority", "Resources", "Dependency"].contains(reason))
}

pub(super) fn stuck_at(site: &known::Site, user: Option<&str>) -> Vec<StuckJobs> {
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for job in
        site.cluster.snapshot.queue().iter().filter(|job| user.is_none_or(|user| user == job.user))
    {
        if let Some(reason) = unusual_reason(job) {
            alike.entry((&job.user, reason)).or_default().push(job);
        }
    }
    let hopeless = alike.into_values().filter_map(|jobs| {
        let finding = explain_waiting(jobs[0], &site.cluster, &[])
            .findings
            .pop()
            .filter(|finding| finding.never_starts)?;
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
    hopeless.take(MOST_LISTED).collect()
}

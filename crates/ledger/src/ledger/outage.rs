//! Refunds all the jobs that an outage hit.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use purser_domain::amount::counted;
use purser_domain::{ClusterId, JobState, Minutes, ProjectId, Resource, UserId};
use purser_platform::checks::Checks;
use purser_platform::messages::{acts, news};
use purser_platform::notices::{Notice, Topic};
use purser_platform::own_case::{Case, Deciders};
use purser_platform::{Actor, Portal, Power, Result, directory, journal, notices, own_case, paths};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::batch::MAX_RUNS;
use super::books::Books;
use super::run::Run;
use super::run_store;
use super::tariff::Tariff;

const MAX_DAYS: i64 = 31;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Outage {
    pub cluster: String,
    /// All of the cluster's by default.
    pub partition: Option<String>,
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    /// Otherwise only the jobs that did not complete.
    #[serde(default)]
    pub completed_too: bool,
    pub reason: String,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct OutageRefund {
    pub projects: Vec<ProjectRefund>,
    /// Jobs that ran during the outage and have no charge yet. Send it again once they have ended.
    pub still_running: i64,
    /// The caller's own projects and jobs. A colleague refunds them by sending the same.
    pub left_to_others: Vec<ProjectRefund>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ProjectRefund {
    pub project: String,
    pub resource: Resource,
    pub jobs: i64,
    pub amount: Minutes,
}

impl OutageRefund {
    pub fn jobs(&self) -> i64 {
        self.projects.iter().map(|refund| refund.jobs).sum()
    }

    /// `120 hours of CPU and 3 hours of GPU`
    pub fn total(&self, units: &purser_domain::Units) -> String {
        let all = std::collections::BTreeSet::from_iter(
            self.projects.iter().map(|refund| refund.resource),
        );
        let totals = all.into_iter().filter_map(|resource| {
            let own = self.projects.iter().filter(|refund| refund.resource == resource);
            let total: Minutes = own.map(|refund| refund.amount).sum();
            (total > Minutes::ZERO).then(|| units.amount_of(total, resource))
        });
        totals.collect::<Vec<_>>().join(" and ")
    }
}

impl Outage {
    fn hit(&self, run: &Run) -> bool {
        let lasted = run.facts.elapsed().map(chrono::Duration::seconds);
        let ended_at = run.facts.ended_at().or(lasted.map(|length| run.key.started_at + length));
        ended_at.is_some_and(|end| end >= self.starts_at)
    }
}

/// What [`refund`] would give back now.
pub async fn preview(portal: &Portal, actor: &Actor, outage: &Outage) -> Result<OutageRefund> {
    carry_out(portal, actor, outage, false).await
}

/// Gives back the whole charge of each job, so sending it again refunds nothing twice.
pub async fn refund(portal: &Portal, actor: &Actor, outage: &Outage) -> Result<OutageRefund> {
    let refund = carry_out(portal, actor, outage, true).await?;
    if refund.jobs() > 0 {
        let Outage { cluster, starts_at, ends_at, reason, .. } = outage;
        let action = acts::outage_refunded(
            refund.total(&portal.rules().await?.units),
            counted(refund.jobs(), "job"),
            cluster,
            starts_at,
            ends_at,
            reason,
        );
        let db = &mut *portal.db.acquire().await?;
        journal::record(db, portal.now(), actor, &action).await?;
    }
    Ok(refund)
}

async fn carry_out(
    portal: &Portal,
    actor: &Actor,
    outage: &Outage,
    is_booked: bool,
) -> Result<OutageRefund> {
    actor.require(Power::MoveCredit)?;
    let length = outage.ends_at - outage.starts_at;
    let too_long = format!("Refund at most {MAX_DAYS} days at a time");
    Checks::default()
        .time("starts_at", outage.starts_at)
        .time("ends_at", outage.ends_at)
        .that(outage.starts_at < outage.ends_at, "ends_at", "Enter an end after the start")
        .that(length <= chrono::Duration::days(MAX_DAYS), "ends_at", too_long)
        .text("reason", &outage.reason)
        .finish()?;
    let cluster = directory::cluster_id(&portal.db, &outage.cluster).await?;
    let mut partition = None;
    if let Some(name) = &outage.partition {
        partition = Some(directory::partition_id(&portal.db, cluster, name, "partition").await?);
    }
    // The rows of a resized run overlap, so their sum only bounds its length.
    let candidates = sqlx::query!(
        r#"select r.id, project_id as "project_id: ProjectId", p.name as project,
            coalesce(unit, resource) as "resource!: Resource", state as "state: JobState",
            (select name from users where id = user_id and name = any($6)) as own_name
        from runs r join projects p on p.id = project_id join partitions t on t.id = partition_id
        where r.cluster_id = $1 and ($2::int is null or partition_id = $2) and started_at < $4
            and allocation_id is not null and (charged > refunded or held > 0)
            and ($5 or state <> 'COMPLETED')
            and (held > 0 or started_at + interval '1 second' * (
                select sum((it -> 'elapsed')::bigint) from jsonb_array_elements(segments) it)::float8
                >= $3::timestamptz - interval '1 day')
        order by r.id"#,
        cluster.0,
        partition as _,
        outage.starts_at,
        outage.ends_at,
        outage.completed_too,
        &actor.names()
    );
    let mut refund = OutageRefund::default();
    let mut groups: BTreeMap<_, Vec<i64>> = BTreeMap::new();
    for run in candidates.fetch_all(&portal.db).await? {
        match run.state {
            JobState::Running => refund.still_running += 1,
            _ => {
                let people = Vec::from_iter(run.own_name);
                groups
                    .entry((run.project, run.resource, run.project_id, people))
                    .or_default()
                    .push(run.id)
            }
        }
    }
    let deciders =
        Deciders::read(&mut *portal.db.acquire().await?, actor, Power::MoveCredit).await?;
    for ((project, resource, id, people), runs) in groups {
        let case = Case { projects: &[id], people: &people };
        let is_barred = deciders.bars(case);
        let is_booked = is_booked && !is_barred;
        let mut sum = ProjectRefund { project, resource, jobs: 0, amount: Minutes::ZERO };
        for runs in runs.chunks(MAX_RUNS) {
            let amounts =
                refund_batch(portal, actor, outage, (cluster, id), runs, is_booked).await?;
            sum.jobs += amounts.len() as i64;
            sum.amount += amounts.into_iter().sum();
        }
        if is_booked && sum.jobs > 0 {
            if deciders.is_own(case) {
                own_case::note(&mut *portal.db.acquire().await?, (actor, portal.now()), case)
                    .await?;
            }
            tell_leads(portal, id, &sum, outage).await?;
        }
        let sums = if is_barred { &mut refund.left_to_others } else { &mut refund.projects };
        match sums
            .last_mut()
            .filter(|last| (&last.project, last.resource) == (&sum.project, resource))
        {
            Some(same) => {
                (same.jobs, same.amount) = (same.jobs + sum.jobs, same.amount + sum.amount)
            }
            None => sums.extend((sum.jobs > 0).then_some(sum)),
        }
    }
    Ok(refund)
}

async fn tell_leads(
    portal: &Portal,
    project: ProjectId,
    sum: &ProjectRefund,
    outage: &Outage,
) -> Result<()> {
    let db = &mut *portal.db.acquire().await?;
    let leads = sqlx::query_scalar!(
        r#"select user_id as "id: UserId" from memberships where project_id = $1 and is_lead"#,
        project.0
    );
    let leads = leads.fetch_all(&mut *db).await?;
    let ProjectRefund { project, resource, jobs, amount } = sum;
    let subject = news::project_refunded(
        purser_platform::rules::current(db).await?.units.amount_of(*amount, *resource),
        project,
    );
    let notice = Notice {
        topic: Topic::Decision,
        key: &format!("outage:{}:{project}:{resource}:{}", outage.starts_at.timestamp(), amount.0),
        subject: &subject,
        body: &news::outage_hit(counted(*jobs, "job"), outage.reason.trim()),
        link: &paths::project(project),
    };
    notices::tell(db, portal.now(), &leads, notice).await
}

async fn refund_batch(
    portal: &Portal,
    actor: &Actor,
    outage: &Outage,
    (cluster, project): (ClusterId, ProjectId),
    runs: &[i64],
    is_booked: bool,
) -> Result<Vec<Minutes>> {
    let mut tx = portal.db.begin().await?;
    let tariff = Tariff::read(&mut tx, cluster).await?;
    let mut books = Books::open(&mut tx, actor.id, portal.now(), &[project]).await?;
    let mut runs = run_store::load(&mut tx, runs).await?;
    let owed = |run: &Run| run.booking.charged - run.booking.refunded;
    runs.retain(|run| run.party.project == project && owed(run) > Minutes::ZERO && outage.hit(run));
    let amounts = runs.iter().map(owed).collect();
    if is_booked {
        for run in &mut runs {
            // Refund the whole charge, even if the run is repriced later.
            run.update(&mut books, &tariff, outage.reason.trim(), |run| {
                run.refund_granted = Minutes::MAX
            });
        }
        run_store::save(&mut tx, cluster, &runs.iter().collect::<Vec<_>>()).await?;
        books.close(&mut tx).await?;
    }
    tx.commit().await?;
    Ok(amounts)
}

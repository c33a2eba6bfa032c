//! The actor's own jobs that need them: those that will never start, were refused, or died.

use chrono::Duration;
use purser_domain::why::Cause;
use purser_domain::{JobState, RefusalCause, text_enum};
use purser_explain::ended;
use purser_ledger::clusters::{self, snapshots};
use purser_platform::{Actor, Portal, Result, turns};
use schemars::JsonSchema;
use serde::Serialize;

use super::{known, overview};

/// How long a refusal or a failure is shown.
const RECENT: Duration = Duration::days(7);
/// Jobs that started this long ago may still have ended lately.
const LONGEST_RUN: Duration = Duration::days(21);
const MOST_OF_A_KIND: i64 = 10;

text_enum! {
    pub enum TroubleKind {
        NeverStarts = "never_starts",
        Refused = "refused",
        Died = "died",
    }
}

purser_domain::text_schema!(TroubleKind);

/// Jobs with the same trouble are one.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Trouble {
    pub kind: TroubleKind,
    pub cause: Cause,
    pub cluster: String,
    /// One of them, as Slurm prints its id.
    pub job: String,
    pub name: Option<String>,
    pub jobs: i64,
    /// The page that says what to do, on the portal's address.
    pub path: String,
}

/// The most pressing come first. A failure is left out once a later job of its name has completed.
pub async fn own(portal: &Portal, actor: &Actor) -> Result<Vec<Trouble>> {
    Ok([stuck(portal, actor).await?, refused(portal, actor).await?, died(portal, actor).await?]
        .concat())
}

async fn stuck(portal: &Portal, actor: &Actor) -> Result<Vec<Trouble>> {
    let mut troubles = Vec::new();
    for cluster in
        clusters::list(portal, actor).await?.into_iter().filter(|cluster| !cluster.retired)
    {
        let queue = snapshots::queue(portal, cluster.id)
            .await?
            .map(|queue| queue.content)
            .unwrap_or_default();
        if !queue
            .iter()
            .any(|job| job.user == actor.name && overview::unusual_reason(job).is_some())
        {
            continue;
        }
        let (turn, user) = (turns::for_questions(portal, actor).await?, actor.name.clone());
        let site = known::site(portal, actor, &turn, cluster).await?;
        for found in turn.run(move || overview::stuck_at(&site, Some(&user))).await? {
            troubles.push(Trouble {
                kind: TroubleKind::NeverStarts,
                cause: found.cause,
                path: format!(
                    "/why?job={}&cluster={}",
                    found.job,
                    purser_platform::paths::encoded(&found.cluster)
                ),
                cluster: found.cluster,
                job: found.job.to_string(),
                name: queue
                    .iter()
                    .find(|job| job.job == found.job)
                    .and_then(|job| job.name.clone()),
                jobs: found.jobs as i64,
            });
        }
    }
    Ok(troubles)
}

async fn refused(portal: &Portal, actor: &Actor) -> Result<Vec<Trouble>> {
    let rows = sqlx::query!(
        r#"select distinct on (project_id, cause) id, cause as "cause: RefusalCause", started_at,
            coalesce(label, job_id::text) as "job!", count(*) over (partition by project_id, cause) as "jobs!",
            (select name from clusters where id = cluster_id) as "cluster!"
        from failures where user_id = $1 and started_at > $2 and enforced and is_among(project_id, $3)
        order by project_id, cause, started_at desc, id desc limit $4"#,
        actor.id.0,
        portal.now() - RECENT,
        actor.visible_projects(false) as _,
        MOST_OF_A_KIND
    );
    let mut rows = rows.fetch_all(&portal.lookups).await?;
    rows.sort_by_key(|row| std::cmp::Reverse(row.started_at));
    let troubles = rows.into_iter().map(|row| Trouble {
        kind: TroubleKind::Refused,
        cause: row.cause.into(),
        cluster: row.cluster,
        job: row.job,
        name: None,
        jobs: row.jobs,
        path: format!("/refusals/{}", row.id),
    });
    Ok(troubles.collect())
}

async fn died(portal: &Portal, actor: &Actor) -> Result<Vec<Trouble>> {
    let rows = sqlx::query!(
        r#"with recent as (
            select id, job_id, label, name, state, exit_code, started_at, cluster_id, segments,
                max(started_at) filter (where state = 'COMPLETED' and label is null and name is not null)
                    over (partition by name) as mended_at
            from (select * from runs where user_id = $1 and started_at > $2 and not denied
                and is_among(project_id, $4) order by started_at desc limit 2000) newest)
        select id, job as "job!", name, state as "state: JobState", exit_code, jobs as "jobs!",
            (select name from clusters where id = cluster_id) as "cluster!"
        from (
            select distinct on (name, state) *, coalesce(label, job_id::text) as job,
                count(*) over (partition by name, state) as jobs
            from recent
            where state in ('FAILED', 'OUT_OF_MEMORY', 'TIMEOUT', 'NODE_FAIL', 'BOOT_FAIL', 'DEADLINE')
                and (mended_at > started_at) is not true
                and started_at + interval '1 second' * coalesce((segments -> -1 -> 'elapsed')::bigint, 0) > $3
            order by name, state, started_at desc, id desc) latest
        order by started_at desc limit $5"#,
        actor.id.0,
        portal.now() - LONGEST_RUN,
        portal.now() - RECENT,
        actor.visible_projects(false) as _,
        MOST_OF_A_KIND
    );
    let troubles = rows.fetch_all(&portal.lookups).await?.into_iter().filter_map(|row| {
        Some(Trouble {
            kind: TroubleKind::Died,
            cause: ended::cause(row.state, row.exit_code.as_deref())?,
            cluster: row.cluster,
            job: row.job,
            name: row.name,
            jobs: row.jobs,
            path: format!("/jobs/{}", row.id),
        })
    });
    Ok(troubles.collect())
}

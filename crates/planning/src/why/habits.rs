//! Advice from the last month's jobs.

use chrono::{DateTime, Duration, Utc};
use purser_domain::price::Circumstances;
use purser_domain::run::{Details, RunFacts, Segment};
use purser_domain::weights::Weights;
use purser_domain::why::Habit;
use purser_domain::{JobState, Rate, Resource, RunId};
use purser_explain::history::{PastRun, habits};
use purser_platform::{Actor, Portal, Result};
use sqlx::types::Json;

pub const DAYS: i64 = 30;
const MOST_RUNS: i64 = 2000;

/// Returns advice on the actor's own recent jobs, the most pressing first.
pub async fn own(portal: &Portal, actor: &Actor) -> Result<Vec<Habit>> {
    Ok(habits(&runs(portal, actor.id.0, None, portal.now()).await?))
}

/// Returns advice from a run and the similar earlier runs of the same user and project. Whoever may
/// see that run may see the others.
pub(super) async fn up_to(portal: &Portal, id: RunId) -> Result<Vec<Habit>> {
    let run = sqlx::query!("select user_id, project_id, started_at from runs where id = $1", id.0);
    let run = run.fetch_one(&portal.db).await?;
    let mut runs = runs(portal, run.user_id, Some(run.project_id), run.started_at).await?;
    let Some(own) = runs.iter().find(|run| run.id == id).cloned() else { return Ok(Vec::new()) };
    runs.retain(|run| run.is_like(&own));
    Ok(habits(&runs))
}

async fn runs(
    portal: &Portal,
    user: i32,
    project: Option<i32>,
    until: DateTime<Utc>,
) -> Result<Vec<PastRun>> {
    let rows = sqlx::query!(
        r#"select r.id, r.name, t.name as partition, coalesce(unit, resource) as "resource!: Resource", qos,
            (select name from clusters where id = t.cluster_id) as "cluster!",
            weights as "weights: Json<Weights>", state as "state: JobState", started_at, charged,
            segments as "segments: Json<Vec<Segment>>", exit_code, time_limit_minutes, nodes, cpus,
            gpus, memory_mib, peak_memory_mib, cpu_seconds
        from runs r join partitions t on t.id = partition_id
        where user_id = $1 and ($2::int is null or project_id = $2) and started_at between $3 and $4
            and state <> 'RUNNING' and not denied
        order by started_at desc, r.id desc limit $5"#,
        user,
        project,
        until - Duration::days(DAYS),
        until,
        MOST_RUNS
    );
    let rules = portal.rules().await?;
    let runs = rows.fetch_all(&portal.lookups).await?.into_iter().map(|row| PastRun {
        id: row.id.into(),
        weights: {
            let job = Circumstances {
                cluster: &row.cluster,
                partition: &row.partition,
                partition_resource: row.resource,
                account: "",
                qos: row.qos.as_deref(),
                nodes: row.nodes,
                started_at: row.started_at,
                is_reserved_block: false,
            };
            Rate::of(&rules.rates, &rules.units, &job)
                .own_weights()
                .or(row.weights.map(|json| json.0))
                .unwrap_or_default()
        },
        partition: row.partition,
        resource: row.resource,
        state: row.state,
        started_at: row.started_at,
        elapsed_seconds: RunFacts { segments: row.segments.0, ..RunFacts::default() }
            .elapsed()
            .unwrap_or(0),
        charged: row.charged.into(),
        details: Details {
            name: row.name,
            exit_code: row.exit_code,
            time_limit_minutes: row.time_limit_minutes,
            nodes: row.nodes,
            cpus: row.cpus,
            gpus: row.gpus,
            memory_mib: row.memory_mib,
            peak_memory_mib: row.peak_memory_mib,
            cpu_seconds: row.cpu_seconds,
            ..Details::default()
        },
    });
    Ok(runs.collect())
}

//! Learns each cluster's waits from its history, in the background.

use chrono::Duration;
use purser_domain::scheduler::Cluster;
use purser_estimate::live::Pools;
use purser_estimate::{Model, TRAINING_INTERVAL_SECONDS};
use purser_ledger::clusters;
use purser_platform::{Actor, Portal, Power, Result, work_priority};

use super::{forecasts, history};

const EXAMPLES: usize = 20_000;
/// Only one run in this many is an example, because neighbouring runs teach much the same.
const RUNS_PER_EXAMPLE: usize = 5;
const INTERVAL: Duration = Duration::seconds(TRAINING_INTERVAL_SECONDS);
/// The pause after a training that was interrupted, or had too little to learn from.
const RETRY: Duration = Duration::minutes(15);
const RETRAIN_AFTER_RUNS: i64 = 20_000;
/// A young history is also learned again when it has doubled, and grown by this many runs more.
const LEAST_GROWTH: i64 = 100;

pub(crate) async fn train_where_due(portal: &Portal) -> Result<()> {
    for cluster in clusters::list(portal, &Actor::system()).await? {
        if !cluster.retired {
            train_if_due(portal, &cluster).await?;
        }
    }
    Ok(())
}

async fn train_if_due(portal: &Portal, cluster: &Cluster) -> Result<()> {
    if work_priority::is_importing(portal).await? {
        return Ok(());
    }
    let claimed = sqlx::query!(
        "insert into wait_models as m (cluster_id, due_at, newest_run)
        select $1, $3, coalesce(max(id), 0) from runs
        on conflict (cluster_id) do update set due_at = $3, newest_run = excluded.newest_run
        where m.due_at <= $2 or (m.version <> $4 and m.due_at > $3)
            or (m.due_at > $3 and excluded.newest_run > m.newest_run + $5)
            or excluded.newest_run > 2 * m.newest_run + $6",
        cluster.id.0,
        portal.now(),
        portal.now() + RETRY,
        Model::VERSION,
        RETRAIN_AFTER_RUNS,
        LEAST_GROWTH
    );
    if claimed.execute(&portal.db).await?.rows_affected() > 0 {
        learn(portal, cluster, EXAMPLES).await?;
    }
    Ok(())
}

/// Trains the cluster's model now, on at most `examples` jobs.
pub async fn train(portal: &Portal, actor: &Actor, cluster: &str, examples: usize) -> Result<()> {
    actor.require(Power::Administer)?;
    learn(portal, &clusters::get(portal, actor, cluster).await?, examples.min(EXAMPLES)).await
}

async fn learn(portal: &Portal, cluster: &Cluster, examples: usize) -> Result<()> {
    let (known, now) = (forecasts::of(portal, cluster).await?, portal.now());
    let past = history::newest(portal, cluster.id, examples * RUNS_PER_EXAMPLE).await?;
    let model = work_priority::in_background("training", move || {
        let log = Pools::of_snapshot(known.facts()).log(&past, known.forecast.queue());
        drop((known, past));
        purser_estimate::train(&log, examples, now.timestamp(), work_priority::give_way_to_holds)
            .as_ref()
            .map(serde_json::to_string)
    });
    let Some(model) = model.await?.transpose()? else { return Ok(()) };
    sqlx::query!(
        "insert into wait_models (cluster_id, due_at, newest_run, version, trained_at, models)
        select $1, $2, coalesce(max(id), 0), $3, $4, $5 from runs
        on conflict (cluster_id) do update set due_at = $2, version = $3, trained_at = $4, models = $5",
        cluster.id.0,
        now + INTERVAL,
        Model::VERSION,
        now,
        model
    )
    .execute(&portal.db)
    .await?;
    Ok(())
}

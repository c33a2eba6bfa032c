//! Books the staged rows of one cluster, in short batches.

use std::collections::VecDeque;

use chrono::{DateTime, Utc};
use purser_domain::ClusterId;
use sqlx::{AssertSqlSafe, PgConnection};
use tokio::task::JoinHandle;

use crate::ledger::batch::{Batch, MAX_RUNS};
use crate::ledger::report::{Outcome, RunReport};
use crate::privacy::former_names;
use crate::{Actor, Error, Portal, Result};

/// Each has its own projects, so their batches never wait for each other's locks.
const LANES: usize = 3;

type Booking = JoinHandle<Result<Vec<Outcome>>>;

pub(super) async fn book(
    portal: &Portal,
    actor: &Actor,
    db: &mut PgConnection,
    (name, cluster): (&str, ClusterId),
    mut on_booked: impl FnMut(&[Outcome]),
) -> Result<()> {
    let mut lanes: VecDeque<(usize, Option<Booking>)> = VecDeque::new();
    for lane in 0..LANES {
        open(db, name, lane).await?;
        lanes.push_back((lane, None));
    }
    while let Some((lane, before)) = lanes.pop_front() {
        let mut reports = next_batch(db, lane).await?;
        if let Some(booking) = before {
            on_booked(&booking.await.map_err(Error::internal)??);
        }
        if !reports.is_empty() {
            let (pool, actor, now) = (portal.lookups.clone(), actor.id, portal.now());
            // A task of its own, so that it never holds its locks while waiting to be polled.
            let batch = async move {
                former_names::disguise_runs(&pool, &mut reports).await?;
                Batch { cluster, actor, now, reports: &reports }.book(&pool).await
            };
            lanes.push_back((lane, Some(tokio::spawn(batch))));
        }
    }
    sqlx::raw_sql("close all").execute(db).await?;
    Ok(())
}

/// Ten days at a time, so that the parts of the indexes that grow stay in memory, and within them
/// by project, so that a batch locks few. A cursor with hold keeps no snapshot, which would stop
/// PostgreSQL from clearing away the row versions that each hold leaves behind.
async fn open(db: &mut PgConnection, cluster: &str, lane: usize) -> Result<()> {
    let declare = format!(
        r#"declare lane_{lane} no scroll cursor with hold for
        select job_id, started_at, user_name, account, partition, facts from staged_runs
        where cluster = $1 and abs(hashtext(account) % {LANES}) = {lane}
        order by date_bin('10 days', started_at, 'epoch'), account collate "C", started_at, line"#
    );
    sqlx::query(AssertSqlSafe(declare)).bind(cluster).execute(db).await?;
    Ok(())
}

async fn next_batch(db: &mut PgConnection, lane: usize) -> Result<Vec<RunReport>> {
    let fetch = AssertSqlSafe(format!("fetch {MAX_RUNS} from lane_{lane}"));
    let rows: Vec<(i64, DateTime<Utc>, String, String, String, String)> =
        sqlx::query_as(fetch).fetch_all(db).await?;
    let reports = rows.into_iter().map(|(job, started_at, user, account, partition, facts)| {
        let facts = serde_json::from_str(&facts)?;
        Ok(RunReport { job, started_at, user, account, partition, facts, already_runs: false })
    });
    reports.collect()
}

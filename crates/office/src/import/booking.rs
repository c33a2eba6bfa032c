//! Books the staged rows of one cluster, in short batches.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use futures_util::TryStreamExt;
use purser_domain::{ClusterId, UserId};
use purser_ledger::ledger::batch::{Batch, MAX_RUNS};
use purser_ledger::ledger::report::Outcome;
use purser_ledger::ledger::{former_names, numeric_users};
use purser_platform::{Error, Portal, Result, work_priority};
use sqlx::PgConnection;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::JoinSet;

use super::staged_row::StagedRow;

/// How many workers book in parallel. Each has its own projects, so none waits for another's locks.
const LANES: usize = 3;
/// Pages of the staging table to read at once: about 40,000 rows. An export is in order of
/// submission, so these span a few days, and the growing parts of the indexes stay in memory.
const PAGES_AT_A_TIME: i64 = 1024;

#[derive(Clone)]
pub(super) struct Lane {
    pub portal: Portal,
    pub actor: UserId,
    pub cluster: ClusterId,
    /// Until a run turns out to be known, none is looked up.
    pub expects_new_runs: bool,
    /// Resized jobs are always looked up: a row with a new key may be part of a known run.
    pub resized: Arc<HashSet<i64>>,
}

pub(super) async fn book(
    db: &mut PgConnection,
    cluster: &str,
    lane: Lane,
    mut on_booked: impl FnMut(&[Outcome]),
) -> Result<()> {
    let (tell, mut told) = mpsc::channel(LANES);
    let (mut lanes, mut queues) = (JoinSet::new(), Vec::new());
    for (lane, tell) in std::iter::repeat_n((lane, tell), LANES) {
        let (queue, rows) = mpsc::channel(1);
        queues.push(queue);
        // A task of its own, so that it never holds its locks while waiting to be polled.
        lanes.spawn(lane.work(rows, tell));
    }
    let counting = async {
        while let Some(outcomes) = told.recv().await {
            on_booked(&outcomes);
        }
        Ok(())
    };
    let working = async {
        while let Some(ended) = lanes.join_next().await {
            ended.map_err(Error::internal)??;
        }
        Ok(())
    };
    tokio::try_join!(distribute(db, cluster, queues), counting, working).map(drop)
}

/// Distributes the staged rows to the lanes. It reads by pages, because a cursor's snapshot would
/// stop PostgreSQL from vacuuming the row versions that each hold leaves behind.
async fn distribute(
    db: &mut PgConnection,
    cluster: &str,
    queues: Vec<Sender<Vec<StagedRow>>>,
) -> Result<()> {
    let pages = sqlx::query_scalar!(
        r#"select pg_relation_size('staged_runs'::text) / current_setting('block_size')::int as "pages!""#
    );
    for first in (0..pages.fetch_one(&mut *db).await?).step_by(PAGES_AT_A_TIME as usize) {
        let [from, until] = [first, first + PAGES_AT_A_TIME].map(|page| format!("({page},0)"));
        let mut rows = sqlx::query_as!(
            StagedRow,
            "select job_id, started_at, submitted_at, user_name, account, partition, facts
            from staged_runs where ctid >= $1::text::tid and ctid < $2::text::tid and cluster = $3",
            from,
            until,
            cluster
        )
        .fetch(&mut *db);
        let mut dealt: [Vec<StagedRow>; LANES] = Default::default();
        while let Some(row) = rows.try_next().await? {
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&row.account);
            dealt[hash as usize % LANES].push(row);
        }
        for (queue, rows) in queues.iter().zip(dealt) {
            if queue.send(rows).await.is_err() {
                // The lane has failed, and reports its own error.
                return Ok(());
            }
        }
    }
    Ok(())
}

impl Lane {
    async fn work(
        mut self,
        mut queue: Receiver<Vec<StagedRow>>,
        tell: Sender<Vec<Outcome>>,
    ) -> Result<()> {
        while let Some(mut rows) = queue.recv().await {
            // So that a batch locks few projects.
            rows.sort_by(|a, b| (&a.account, a.started_at).cmp(&(&b.account, b.started_at)));
            let mut rows = rows.into_iter();
            while rows.len() > 0 {
                let outcomes = self.book(rows.by_ref().take(MAX_RUNS).collect()).await?;
                tell.send(outcomes).await.map_err(Error::internal)?;
            }
        }
        Ok(())
    }

    async fn book(&mut self, rows: Vec<StagedRow>) -> Result<Vec<Outcome>> {
        work_priority::wait_for_holds(&self.portal).await?;
        let (pool, now) = (&self.portal.lookups, self.portal.now());
        let mut reports = rows.into_iter().map(StagedRow::report).collect::<Result<Vec<_>>>()?;
        numeric_users::name_known(pool, self.cluster, &mut reports).await?;
        former_names::disguise_runs(pool, &mut reports).await?;
        let batch = Batch {
            portal: &self.portal,
            cluster: self.cluster,
            actor: self.actor,
            now,
            reports: &reports,
        };
        if self.expects_new_runs && !reports.iter().any(|report| self.resized.contains(&report.job))
        {
            match batch.book_if_all_new(pool).await? {
                Some(outcomes) => return Ok(outcomes),
                None => self.expects_new_runs = false,
            }
        }
        batch.book(pool).await
    }
}

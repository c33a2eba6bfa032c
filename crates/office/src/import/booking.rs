//! Books the staged rows of one cluster, in short batches.

use std::collections::HashSet;
use std::sync::Arc;

use purser_domain::{ClusterId, UserId};
use purser_ledger::ledger::batch::{Batch, MAX_RUNS};
use purser_ledger::ledger::report::Outcome;
use purser_ledger::ledger::{former_names, numeric_users};
use purser_platform::{Error, Portal, Result, work_priority};
use sqlx::PgConnection;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::JoinSet;

use super::bundles::{self, LANES};
use super::staged_row::{self, StagedRow};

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
        let (queue, rows) = mpsc::channel(2);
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

async fn distribute(
    db: &mut PgConnection,
    cluster: &str,
    queues: Vec<Sender<Vec<u8>>>,
) -> Result<()> {
    for place in bundles::places(db, Some(cluster)).await? {
        let bundle = bundles::read(db, place).await?;
        if queues[bundle.lane as usize].send(bundle.rows).await.is_err() {
            // The lane has failed, and reports its own error.
            break;
        }
    }
    Ok(())
}

impl Lane {
    async fn work(
        mut self,
        mut queue: Receiver<Vec<u8>>,
        tell: Sender<Vec<Outcome>>,
    ) -> Result<()> {
        while let Some(bundle) = queue.recv().await {
            let mut rows = staged_row::read_all(&bundle)?;
            // So that a batch locks few projects.
            rows.sort_by_key(|row| (row.account, row.started_at));
            for rows in rows.chunks(MAX_RUNS) {
                let outcomes = self.book(rows).await?;
                tell.send(outcomes).await.map_err(Error::internal)?;
            }
        }
        Ok(())
    }

    async fn book(&mut self, rows: &[StagedRow<'_>]) -> Result<Vec<Outcome>> {
        work_priority::wait_for_holds(&self.portal).await?;
        let (pool, now) = (&self.portal.lookups, self.portal.now());
        let mut reports = Vec::with_capacity(rows.len());
        for row in rows {
            reports.push(row.report()?);
        }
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

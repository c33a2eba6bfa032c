//! Imports `sacct` output of any size: staged whole, checked, then booked in short batches.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::Arc;

use chrono_tz::Tz;
use purser_domain::scheduler::Cluster;
use purser_domain::snapshot::Snapshot;
use purser_domain::{ClusterId, Standing};
pub use purser_slurm::sacct::EXPORT_COMMAND;
use purser_slurm::sacct::{self, Reader};
use purser_slurm::{BadLine, FileError};
use serde::Serialize;
use sqlx::{Connection, PgConnection};

use super::booking::{self, Lane};
use super::staging::{self, Piece, Staged};
use super::{lookalikes, staged_row};
use crate::clusters::snapshots;
use crate::ledger::batch::MAX_RUNS;
use crate::ledger::report::Outcome;
use crate::privacy::former_names;
use crate::{Actor, Error, Portal, Power, Result, clusters, directory, precedence, upkeep};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// For rows that name no cluster.
    pub cluster: Option<String>,
    /// The columns of a file without a header.
    pub format: Option<String>,
    /// Of local times. The cluster's zone from an earlier import if not given, and else UTC.
    pub timezone: Option<Tz>,
    /// Books runs even if they look like known ones in another zone or cluster.
    pub allow_lookalikes: bool,
}

pub enum Progress {
    BadLine(BadLine),
    Booked { rows: u64, of: u64 },
}

/// The counts are of rows; a resized run has several.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub clusters: Vec<String>,
    pub new: u64,
    pub updated: u64,
    pub unchanged: u64,
    /// Waiting, or cancelled while waiting.
    pub not_started: u64,
    pub bad_lines: u64,
    /// Kept and shown, but on a partition whose resource is not confirmed.
    pub unconfirmed: u64,
    /// Kept and shown, but covered by no allocation.
    pub uncovered: u64,
    /// The file has local times, and nothing said in which zone.
    pub assumed_utc: bool,
    /// Starts in an hour that the clocks repeated, which were read as its first pass.
    pub ambiguous_times: u64,
    /// What was booked as the file has it, but deserves a look.
    pub warnings: Vec<String>,
}

pub async fn import(
    portal: &Portal,
    actor: &Actor,
    input: impl BufRead + Send + 'static,
    options: &Options,
    mut progress: impl FnMut(Progress) + Send,
) -> Result<Summary> {
    actor.require(Power::Administer)?;
    let known = clusters::list(portal, actor).await?;
    let assumed = options.cluster.clone().map_or_else(|| clusters::only_one(&known), Ok);
    let assumed_name = assumed.as_deref().ok().map(str::to_lowercase);
    let zone_of = |cluster: &Cluster| cluster.timezone.as_ref()?.parse::<Tz>().ok();
    let remembered =
        known.iter().find(|it| Some(&it.name) == assumed_name.as_ref()).and_then(zone_of);
    let timezone = options.timezone.or(remembered);

    let reading = sacct::Options { format: options.format.clone(), timezone };
    let reader = tokio::task::spawn_blocking(move || Reader::new(input, &reading));
    let reader = reader.await.map_err(Error::internal)?.map_err(unreadable)?;
    reader.check_bookable().map_err(unreadable)?;
    if !reader.has_cluster_column() {
        assumed?;
    }

    // Its temporary table goes with this connection, so the pool does not get it back.
    let mut db = portal.db.acquire().await?.detach();
    let mut summary = Summary::default();
    let mut staged = stage(&mut db, reader, assumed_name, |bad| {
        summary.bad_lines += 1;
        progress(Progress::BadLine(bad));
    })
    .await?;
    summary.not_started = staged.not_started;
    summary.ambiguous_times = staged.ambiguous_times;
    summary.assumed_utc = staged.met_local_times && timezone.is_none();
    summary.warnings.extend(staged.warnings());
    if options.timezone.is_none() && staged.met_local_times {
        let elsewhere = |it: &&Cluster| {
            staged.gpu_lead.contains_key(&it.name)
                && zone_of(it).is_some_and(|zone| Some(zone) != timezone)
        };
        if let Some(Cluster { name, timezone: Some(zone), .. }) = known.iter().find(elsewhere) {
            let message = format!(
                "The last export of {name} was in {zone}. Say this one's zone too: --timezone {zone}"
            );
            return Err(Error::conflict("time_zone_needed", "timezone", message));
        }
    }
    let expects_new_runs = !has_any_of(portal, staged.job_ids).await?;
    if !options.allow_lookalikes && !expects_new_runs {
        sqlx::raw_sql("analyze staged_runs").execute(&mut db).await?;
        lookalikes::refuse_shifted_starts(&mut db).await?;
        lookalikes::refuse_clipped_starts(&mut db).await?;
        summary.warnings.extend(lookalikes::check_other_clusters(&mut db).await?);
    }

    let resized = Arc::new(std::mem::take(&mut staged.resized));
    precedence::announce_import(&mut db, true).await?;
    for (name, cluster) in meet_clusters(portal, actor, &staged).await? {
        let lane = Lane {
            portal: portal.clone(),
            actor: actor.id,
            cluster,
            expects_new_runs,
            resized: resized.clone(),
        };
        booking::book(&mut db, &name, lane, |outcomes| {
            outcomes.iter().for_each(|outcome| summary.count(outcome));
            let rows = summary.new + summary.updated + summary.unchanged;
            progress(Progress::Booked { rows, of: staged.rows });
        })
        .await?;
        if let Some(zone) = options.timezone.filter(|_| staged.met_local_times) {
            let remember = sqlx::query!(
                "update clusters set timezone = $2 where id = $1",
                cluster.0,
                zone.name()
            );
            remember.execute(&portal.db).await?;
        }
        if let Some((jobs, latest)) = staged.queues.get(&name).zip(staged.latest) {
            let snapshot = Snapshot {
                taken_at: latest.min(portal.now()),
                queue: Some(former_names::disguise_queue(&portal.db, jobs).await?.into()),
                ..Snapshot::default()
            };
            snapshots::record(portal, actor, &name, &snapshot).await?;
        }
        summary.clusters.push(name);
    }
    if summary.new >= MAX_RUNS as u64 {
        upkeep::refresh_statistics(portal).await?;
    }
    precedence::announce_import(&mut db, false).await?;
    db.close().await?;
    Ok(summary)
}

pub(super) fn unreadable(error: FileError) -> Error {
    Error::conflict(error.cause.as_str(), "file", error.message)
}

async fn stage(
    db: &mut PgConnection,
    reader: Reader<impl BufRead + Send + 'static>,
    cluster: Option<String>,
    mut on_bad_line: impl FnMut(BadLine),
) -> Result<Staged> {
    sqlx::raw_sql("create temporary table staged_runs (like staged_runs)")
        .execute(&mut *db)
        .await?;
    let (sender, mut pieces) = tokio::sync::mpsc::channel(4);
    let staged = tokio::task::spawn_blocking(move || staging::stage(reader, cluster, &sender));
    let mut copy = db.copy_in_raw(staged_row::COPY).await?;
    while let Some(piece) = pieces.recv().await {
        match piece {
            Piece::Rows(rows) => drop(copy.send(rows).await?),
            Piece::BadLine(bad) => on_bad_line(bad),
        }
    }
    // First, because PostgreSQL would only complain that the rows break off.
    let staged = staged.await.map_err(Error::internal)?.map_err(unreadable)?;
    copy.finish().await?;
    Ok(staged)
}

/// Whether any cluster has a run with an id in this range.
async fn has_any_of(portal: &Portal, job_ids: Option<(i64, i64)>) -> Result<bool> {
    let (lowest, highest) = job_ids.unzip();
    let first = sqlx::query_scalar!("select min(job_id) from runs where job_id >= $1", lowest);
    Ok(first.fetch_one(&portal.lookups).await?.is_some_and(|id| Some(id) <= highest))
}

/// Creates the clusters and partitions. Only the whole file shows whether a partition is for GPUs.
async fn meet_clusters(
    portal: &Portal,
    actor: &Actor,
    staged: &Staged,
) -> Result<BTreeMap<String, ClusterId>> {
    let mut ids = BTreeMap::new();
    for (name, partitions) in &staged.gpu_lead {
        let cluster = clusters::meet(portal, actor, name).await?;
        let partitions = partitions.iter().map(|(name, lead)| (&**name, *lead >= 0)).collect();
        directory::partitions(&mut *portal.db.acquire().await?, cluster, &partitions).await?;
        ids.insert(name.clone(), cluster);
    }
    Ok(ids)
}

impl Summary {
    fn count(&mut self, outcome: &Outcome) {
        let Outcome::Booked { is_new, is_changed, standing, .. } = *outcome else { return };
        match (is_new, is_changed) {
            (true, _) => self.new += 1,
            (false, true) => self.updated += 1,
            (false, false) => self.unchanged += 1,
        }
        self.unconfirmed += u64::from(standing == Standing::Unconfirmed);
        self.uncovered += u64::from(standing == Standing::Uncovered);
    }
}

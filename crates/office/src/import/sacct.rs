//! Imports `sacct` output of any size: staged whole, checked, then booked in short batches.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::Arc;

use chrono::Utc;
use chrono_tz::Tz;
use purser_domain::scheduler::Cluster;
use purser_domain::snapshot::Snapshot;
use purser_domain::{ClusterId, Resource, Standing};
use purser_ledger::clusters;
use purser_ledger::clusters::{gpu_cost, partitions, snapshots};
use purser_ledger::ledger::batch::MAX_RUNS;
use purser_ledger::ledger::former_names;
use purser_ledger::ledger::report::Outcome;
use purser_platform::{Actor, Error, Portal, Power, Result, importing, work_priority};
pub use purser_slurm::sacct::EXPORT_COMMAND;
use purser_slurm::sacct::{self, Reader};
use purser_slurm::{BadLine, FileError};
use serde::Serialize;
use serde_json::json;
use sqlx::{Connection, PgConnection};

use super::booking::{self, Lane};
use super::staging::{self, Piece, Rules, Staged};
use super::{bundles, lookalikes, statistics};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The cluster of rows that name none.
    pub cluster: Option<String>,
    /// The columns of a file without a header.
    pub format: Option<String>,
    /// The zone of local times. By default, the cluster's zone from an earlier import, or the centre's.
    pub timezone: Option<Tz>,
    /// Books runs even if they look like known ones in another zone or cluster.
    pub allow_lookalikes: bool,
    /// Whether to report the accepted jobs through `Progress::Taken`.
    pub lists_jobs: bool,
}

pub enum Progress {
    BadLine(BadLine),
    Taken(Vec<sacct::Job>),
    Booked { rows: u64, of: u64 },
}

/// What an import did. The counts are of rows, and a resized run has several.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub clusters: Vec<String>,
    /// All job rows that were accepted, started or not.
    pub jobs: u64,
    /// Job steps, which are left out because their jobs are charged.
    pub steps: u64,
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
    /// Kept and shown, but without the size that the centre's rates need.
    pub unpriced: u64,
    /// A dry run without a portal met local times, and nothing said in which zone.
    pub assumed_utc: bool,
    /// Starts in an hour that the clocks repeated, which were read as its first pass.
    pub ambiguous_times: u64,
    /// What was booked as the file has it, but deserves a look.
    pub warnings: Vec<String>,
}

/// A file that has passed every check.
struct Checked {
    /// The connection whose temporary table holds the rows.
    db: Option<PgConnection>,
    staged: Staged,
    summary: Summary,
    expects_new_runs: bool,
}

/// Makes the checks of an import, and changes nothing. Without a portal, it makes those that the
/// file alone allows. It can then also list the jobs of a file that cannot be booked.
pub async fn rehearse(
    portal: Option<&Portal>,
    actor: &Actor,
    input: impl BufRead + Send + 'static,
    options: &Options,
    mut progress: impl FnMut(Progress) + Send,
) -> Result<Summary> {
    let Checked { db, summary, .. } = check(portal, actor, input, options, &mut progress).await?;
    if let Some(db) = db {
        db.close().await?;
    }
    Ok(summary)
}

async fn check(
    portal: Option<&Portal>,
    actor: &Actor,
    input: impl BufRead + Send + 'static,
    options: &Options,
    progress: &mut (impl FnMut(Progress) + Send),
) -> Result<Checked> {
    actor.require(Power::Administer)?;
    let (known, known_partitions) = match portal {
        Some(portal) => {
            (clusters::list(portal, actor).await?, partitions::list(portal, actor).await?)
        }
        None => Default::default(),
    };
    let assumed = options.cluster.clone().map_or_else(|| clusters::only_one(&known), Ok);
    let assumed_name = assumed.as_deref().ok().map(str::to_lowercase);
    let centre = match portal {
        Some(portal) => portal.rules().await?,
        None => Arc::default(),
    };
    let centre_zone = centre.has_zone.then_some(centre.calendar.0);
    let timezone =
        options.timezone.or_else(|| zone_of(&known, assumed_name.as_ref()?)).or(centre_zone);

    let reading = sacct::Options { format: options.format.clone(), timezone };
    let reader = tokio::task::spawn_blocking(move || Reader::new(input, &reading));
    let reader = reader.await.map_err(Error::internal)?.map_err(unreadable)?;
    let mut summary = Summary::default();
    let only_lists = options.lists_jobs && portal.is_none();
    let is_bookable = match reader.check_bookable() {
        Err(error) if !only_lists => return Err(unreadable(error)),
        Err(error) => {
            summary.warnings.push(format!("A real import would refuse this file: {error}"));
            false
        }
        Ok(()) => true,
    };
    if is_bookable && !reader.has_cluster_column() {
        assumed?;
    }

    let needs_gpus = |partition: &partitions::Partition| {
        partition.confirmed
            && partition.unit == Resource::Gpu
            && partition.weights.as_ref().is_none_or(|weights| weights.counts_gpus())
    };
    let gpu_partitions = known_partitions.into_iter().filter(needs_gpus);
    let wckey_members = match portal.filter(|_| !centre.wckey_accounts.is_empty()) {
        Some(portal) => Some(purser_ledger::ledger::wckeys::members_ever(portal).await?),
        None => None,
    };
    let rules = Rules {
        centre: centre.clone(),
        now: portal.map_or_else(Utc::now, Portal::now),
        given_cluster: options.cluster.clone(),
        only_cluster: assumed_name,
        gpu_partitions: gpu_partitions
            .map(|partition| (partition.cluster, partition.name))
            .collect(),
        wckey_members,
        has_zone: timezone.is_some(),
        charges_billing: !centre.rates.iter().any(|row| {
            row.per_hour.as_ref().is_some_and(|weights| !weights.contains_key("billing"))
        }),
        stops_at_local_times: portal.is_some()
            && timezone.is_none()
            && known.iter().all(|cluster| cluster.timezone.is_none()),
        is_bookable,
        lists_jobs: options.lists_jobs,
    };
    // Its temporary table goes with this connection, so the pool does not get it back.
    let mut db = match portal {
        Some(portal) => Some(portal.db.acquire().await?.detach()),
        None => None,
    };
    let staged = stage(portal.zip(db.as_mut()), reader, rules, |told| {
        summary.bad_lines += u64::from(matches!(told, Progress::BadLine(_)));
        progress(told);
    })
    .await?;
    (summary.jobs, summary.steps) = (staged.jobs, staged.steps);
    summary.not_started = staged.not_started;
    summary.ambiguous_times = staged.ambiguous_times;
    summary.assumed_utc = staged.met_local_times && timezone.is_none();
    summary.warnings.extend(staged.warnings());
    summary.warnings.extend(staged.why_empty(summary.bad_lines).map(str::to_owned));

    let mut expects_new_runs = true;
    if let Some((portal, db)) = portal.zip(db.as_mut()) {
        if options.timezone.is_none() && staged.met_local_times {
            require_own_zone(&known, &staged, timezone, centre_zone)?;
        }
        expects_new_runs = !has_any_of(portal, staged.job_ids).await?;
        if !options.allow_lookalikes && !expects_new_runs {
            lookalikes::list_staged_runs(db).await?;
            lookalikes::refuse_shifted_starts(db).await?;
            lookalikes::refuse_clipped_starts(db).await?;
            summary.warnings.extend(lookalikes::check_other_clusters(db).await?);
        }
    }
    Ok(Checked { db, staged, summary, expects_new_runs })
}

fn zone_of(known: &[Cluster], cluster: &str) -> Option<Tz> {
    known.iter().find(|other| other.name == cluster)?.timezone.as_ref()?.parse().ok()
}

/// Without `--timezone`, the zone that was used must be the known one of every cluster in the file.
/// A wrong guess would book each job a second time when its true start is reported.
fn require_own_zone(
    known: &[Cluster],
    staged: &Staged,
    used: Option<Tz>,
    centre: Option<Tz>,
) -> Result<()> {
    let mut zones = staged.gpu_lead.keys().map(|name| (name, zone_of(known, name).or(centre)));
    let message = match zones.find(|pair| pair.1 != used) {
        None if used.is_some() => return Ok(()),
        Some((name, Some(zone))) => {
            format!(
                "The last export of {name} was in {zone}. Say this one's zone too: --timezone {zone}"
            )
        }
        _ => "The file has local times, and nothing says in which zone. Nothing was booked. Give \
            the zone of the machine that ran sacct, as in --timezone Europe/Berlin or --timezone \
            UTC, or export again with SLURM_TIME_FORMAT=%s."
            .to_owned(),
    };
    Err(Error::conflict("time_zone_needed", "timezone", message))
}

pub async fn import(
    portal: &Portal,
    actor: &Actor,
    input: impl BufRead + Send + 'static,
    options: &Options,
    mut progress: impl FnMut(Progress) + Send,
) -> Result<Summary> {
    let Checked { db, mut staged, mut summary, expects_new_runs } =
        check(Some(portal), actor, input, options, &mut progress).await?;
    let mut db = db.ok_or_else(|| Error::internal("a bookable file was not staged"))?;
    let resized = Arc::new(std::mem::take(&mut staged.resized));
    work_priority::announce_import(&mut db, true).await?;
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
            remember_zone(portal, cluster, zone).await?;
        }
        if let Some((jobs, latest)) = staged.queues.get(&name).zip(staged.latest) {
            let snapshot = Snapshot {
                taken_at: latest.min(portal.now()),
                queue: Some(former_names::disguise_queue(&portal.db, jobs).await?.into()),
                ..Snapshot::default()
            };
            snapshots::record(portal, actor, &name, snapshot.clone()).await?;
            let (key, mut tx) =
                (json!({ "cluster_id": cluster, "part": "queue" }), portal.begin().await?);
            // As PostgreSQL writes a time in JSON.
            let made = json!({ "taken_at": snapshot.taken_at.to_rfc3339() });
            importing::note_made(&mut tx, "snapshots", key, made).await?;
            tx.commit().await?;
        }
        summary.clusters.push(name);
    }
    for partition in partitions::list(portal, actor).await? {
        let is_met = staged
            .gpu_lead
            .get(&partition.cluster)
            .is_some_and(|met| met.contains_key(&partition.name));
        if is_met && partition.resource == Resource::Gpu {
            summary.warnings.extend(gpu_cost::doubt(portal, actor, &partition).await?);
        }
    }
    if summary.new >= MAX_RUNS as u64 {
        work_priority::wait_for_holds(portal).await?;
        statistics::refresh(portal).await?;
    }
    work_priority::announce_import(&mut db, false).await?;
    db.close().await?;
    Ok(summary)
}

async fn remember_zone(portal: &Portal, cluster: ClusterId, zone: Tz) -> Result<()> {
    let mut tx = portal.begin().await?;
    sqlx::query!("update clusters set timezone = $2 where id = $1", cluster.0, zone.name())
        .execute(&mut *tx)
        .await?;
    importing::claim(
        &mut tx,
        "clusters",
        &[json!({ "id": cluster })],
        json!({ "timezone": zone.name() }),
    )
    .await?;
    Ok(tx.commit().await?)
}

pub(super) fn unreadable(error: FileError) -> Error {
    Error::conflict(error.cause.as_str(), "file", error.message)
}

/// Checks the rows and stores them in bundles. Without `db`, they are only checked.
async fn stage(
    mut db: Option<(&Portal, &mut PgConnection)>,
    reader: Reader<impl BufRead + Send + 'static>,
    rules: Rules,
    mut progress: impl FnMut(Progress),
) -> Result<Staged> {
    if let Some((_, db)) = &mut db {
        bundles::create_table(db).await?;
    }
    let (sender, mut pieces) = tokio::sync::mpsc::channel(2);
    let staged = tokio::task::spawn_blocking(move || staging::stage(reader, &rules, &sender));
    while let Some(piece) = pieces.recv().await {
        match (piece, &mut db) {
            (Piece::Rows(full), Some((portal, db))) => {
                work_priority::wait_for_holds(portal).await?;
                for bundle in full {
                    bundles::store(db, &bundle).await?;
                }
            }
            (Piece::Rows(_), None) => {}
            (Piece::BadLine(bad), _) => progress(Progress::BadLine(bad)),
            (Piece::Jobs(jobs), _) => progress(Progress::Taken(jobs)),
        }
    }
    staged.await.map_err(Error::internal)?.map_err(unreadable)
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
        let cluster = clusters::get_or_create(portal, actor, name).await?;
        let partitions = partitions.iter().map(|(name, lead)| (&**name, *lead >= 0)).collect();
        super::facts::partitions(portal, cluster, &partitions).await?;
        ids.insert(name.clone(), cluster);
    }
    Ok(ids)
}

impl Summary {
    /// Says which rows were not booked, and what they wait for.
    pub fn remarks(&self) -> impl Iterator<Item = String> + use<> {
        let remarks = [
            (self.not_started, "Never started, so nothing to book"),
            (
                self.unconfirmed,
                "Shown, but booked only once their partitions are confirmed under Partitions",
            ),
            (self.uncovered, "Shown, but booked only once an allocation covers them"),
            (
                self.unpriced,
                "Shown, but booked only once they are imported with the AllocTRES that the rates need",
            ),
            (
                self.ambiguous_times,
                "Started in an hour that the clocks repeated, and read as its first pass",
            ),
        ];
        let remarks = remarks.into_iter().filter(|remark| remark.0 > 0);
        remarks.map(|(count, what)| {
            format!("{what}: {}.", purser_domain::amount::counted(count as i64, "row"))
        })
    }

    fn count(&mut self, outcome: &Outcome) {
        let Outcome::Booked { is_new, is_changed, standing, .. } = *outcome else { return };
        match (is_new, is_changed) {
            (true, _) => self.new += 1,
            (false, true) => self.updated += 1,
            (false, false) => self.unchanged += 1,
        }
        self.unconfirmed += u64::from(standing == Standing::Unconfirmed);
        self.uncovered += u64::from(standing == Standing::Uncovered);
        self.unpriced += u64::from(standing == Standing::Unpriced);
    }
}

//! Turns `sacct` rows into bundles of staged rows, on a thread of its own.

use std::collections::{BTreeMap, HashSet};
use std::io::BufRead;

use chrono::{DateTime, Utc};
use purser_domain::amount::counted;
use purser_domain::run::{Details, RunFacts, Segment};
use purser_domain::snapshot::QueuedJob;
use purser_domain::weights::Size;
use purser_domain::{JobState, Refusal};
use purser_ledger::ledger::report::RunReport;
use purser_ledger::ledger::workflow_marks::with_marks;
use purser_slurm::sacct::{self, Job, ReadError, Reader};
use purser_slurm::{BadLine, FileError};
use tokio::sync::mpsc::Sender;

use super::bundles::{self, Bundle};
use super::plausible;
use super::repeats::Repeats;
use super::staged_row::Source;

const CHUNK_JOBS: usize = 1000;
/// Keeps memory bounded. A longer queue is not kept at all: part of one would mislead.
const MAX_QUEUED: usize = 50_000;

pub(super) enum Piece {
    Rows(Vec<Bundle>),
    BadLine(BadLine),
    /// The accepted jobs, if `Rules::lists_jobs` is set.
    Jobs(Vec<Job>),
}

/// What the rows are checked against.
pub(super) struct Rules {
    pub now: DateTime<Utc>,
    /// For rows that name no cluster: the one that was given, and the only one that there is.
    pub given_cluster: Option<String>,
    pub only_cluster: Option<String>,
    /// By cluster and name, the partitions whose jobs cannot be priced without their GPUs.
    pub gpu_partitions: HashSet<(String, String)>,
    /// By project and user, whose wckey may name which project. Unknown without a database.
    pub wckey_members: Option<HashSet<(String, String)>>,
    pub has_zone: bool,
    /// Whether Slurm's billing can bear on a price.
    pub charges_billing: bool,
    pub stops_at_local_times: bool,
    /// Without the columns for booking, a dry run only reads.
    pub is_bookable: bool,
    pub lists_jobs: bool,
    pub centre: std::sync::Arc<purser_rules::Rules>,
}

/// The counts and facts that staging gathers about a whole file.
#[derive(Default)]
pub(super) struct Staged {
    /// All job rows that were accepted, started or not.
    pub jobs: u64,
    pub rows: u64,
    pub steps: u64,
    pub not_started: u64,
    pub met_local_times: bool,
    pub ambiguous_times: u64,
    /// The latest time in the file: it was exported then or later.
    pub latest: Option<DateTime<Utc>>,
    /// Running and waiting jobs, by cluster.
    pub queues: BTreeMap<String, Vec<QueuedJob>>,
    queued: usize,
    /// The lowest and the highest raw id.
    pub job_ids: Option<(i64, i64)>,
    /// The raw ids of jobs that were resized, whose rows may be far apart.
    pub resized: HashSet<i64>,
    /// By cluster and partition, the runs that use GPUs less those that do not.
    pub gpu_lead: BTreeMap<String, BTreeMap<String, i64>>,
    /// Runs that used time and have TRES, but no billing.
    unbilled: i64,
    /// Runs that used time and have no TRES.
    computed: i64,
    repeats: Repeats,
}

/// Checks each row and sends it on to `pieces`. Stops early if the receiver is gone.
pub(super) fn stage(
    mut reader: Reader<impl BufRead>,
    rules: &Rules,
    pieces: &Sender<Piece>,
) -> Result<Staged, FileError> {
    let (mut staged, mut rows, mut listed) =
        (Staged::default(), bundles::Open::default(), Vec::new());
    let mut refusal = None;
    while let Some(item) = reader.next() {
        if rules.stops_at_local_times && reader.met_local_times() {
            break;
        }
        let problem = match item {
            Ok(job) => {
                let (line, copy) = (job.line, rules.lists_jobs.then(|| job.clone()));
                let taken = match rules.is_bookable {
                    true => staged.take(job, &reader, rules, &mut rows),
                    false => Ok(()),
                };
                staged.jobs += u64::from(taken.is_ok());
                listed.extend(copy.filter(|_| taken.is_ok()));
                taken.err().map(|message| BadLine { line, message })
            }
            Err(ReadError::Line(bad)) => Some(bad),
            Err(ReadError::File(error)) => {
                refusal = Some(error);
                break;
            }
        };
        let piece = match problem {
            Some(bad) => Piece::BadLine(bad),
            None if rows.is_full() => Piece::Rows(rows.take()),
            None if listed.len() >= CHUNK_JOBS => Piece::Jobs(std::mem::take(&mut listed)),
            None => continue,
        };
        if pieces.blocking_send(piece).is_err() {
            return Ok(staged);
        }
    }
    // If the receiver is gone, it reports its own error.
    let _ = pieces.blocking_send(Piece::Jobs(listed));
    let _ = pieces.blocking_send(Piece::Rows(rows.take()));
    staged.met_local_times = reader.met_local_times();
    staged.ambiguous_times = reader.ambiguous_times();
    staged.steps = reader.steps();
    refusal.map_or(Ok(staged), Err)
}

impl Staged {
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let unbilled = (self.unbilled > 0).then(|| {
            let runs = counted(self.unbilled, "run");
            format!("AllocTRES has no billing for {runs}, which therefore cost nothing. Check TRESBillingWeights.")
        });
        let computed = (self.computed > 0).then(|| {
            format!(
                "The export has no AllocTRES for {}, so billing was guessed from cores, memory and \
                GPUs. Where a partition has no weights, each core counts 1, or for GPU time each \
                GPU. To charge Slurm's own billing, import an export with AllocTRES.",
                counted(self.computed, "run")
            )
        });
        unbilled.into_iter().chain(computed)
    }

    /// Why the file gives nothing to book, if so.
    pub fn why_empty(&self, bad_lines: u64) -> Option<&'static str> {
        Some(match (self.jobs, bad_lines, self.steps) {
            (1.., ..) if self.jobs > self.not_started => return None,
            (1.., ..) => "No job of the file has started, so there is nothing to book.",
            (0, 1.., _) => "The file gives no job: each of its rows was reported.",
            (0, 0, 1..) => {
                "The file gives no job: it has only steps, which are not charged. Export again with -X."
            }
            (0, 0, 0) => {
                "The file gives no job: sacct listed none. Check -S and -E, and export with -a as a user who may see all jobs."
            }
        })
    }

    fn take(
        &mut self,
        mut job: Job,
        file: &Reader<impl BufRead>,
        rules: &Rules,
        rows: &mut bundles::Open,
    ) -> Result<(), String> {
        let named = job
            .account
            .as_ref()
            .and_then(|account| rules.centre.project_of_wckey(account, job.wckey.as_deref()));
        job.account = named.clone().or(job.account);
        let only = rules.only_cluster.as_ref().filter(|_| !file.has_cluster_column());
        let cluster = job.cluster.as_ref().or(rules.given_cluster.as_ref()).or(only);
        let cluster = cluster.ok_or("Its Cluster is empty. Fill it in, or give --cluster.")?;
        plausible::name("cluster", cluster)?;
        let cluster = cluster.to_lowercase();
        let state = job.state.unwrap_or_else(|| guess_state(&job, file.has_end_column()));
        // A job that was cancelled while it waited may have a Start, and still name several.
        let has_one_partition = !job.partition.as_ref().is_some_and(|list| list.contains(','));
        let Some(started_at) =
            job.start.filter(|_| state != JobState::Pending && has_one_partition)
        else {
            if job.elapsed_seconds > Some(0) {
                return Err(match has_one_partition {
                    true => "It ran, but has no Start. Fill it in, or export again.",
                    false => {
                        "It ran, but names several partitions. Leave only the one that it ran in."
                    }
                }
                .into());
            }
            self.note(&cluster, &job, state);
            self.not_started += 1;
            return Ok(());
        };
        let are_local = file.met_local_times();
        let now = match are_local && !rules.has_zone {
            true => rules.now + plausible::ZONE_REACH,
            false => rules.now,
        };
        plausible::times(&job, state, started_at, now, are_local)?;
        let payer = [("User", &job.user), ("Account", &job.account), ("Partition", &job.partition)];
        for (column, name) in payer {
            let name = name.as_ref().ok_or_else(|| match file.check_bookable() {
                Ok(()) => format!(
                    "Its {column} is empty. Fill it in, or delete the line if nobody is to pay for the job."
                ),
                Err(error) => error.message,
            })?;
            plausible::name(column, name)?;
        }
        if let Some((project, user)) = named.zip(job.user.as_deref()) {
            check_wckey(project, user, rules)?;
        }
        let (line, elapsed) = (job.line, job.elapsed_seconds.unwrap_or(0));
        let is_computed = !job.has_tres && state.is_closed() && elapsed > 0;
        if is_computed {
            check_size(&job, &cluster, file, rules)?;
        }
        self.note(&cluster, &job, state);
        let is_unbilled = rules.charges_billing && job.has_tres && job.billing == 0 && elapsed > 0;
        let mut report = report_of(job, state, started_at)?;
        report.tidy().map_err(|error| error.to_string())?;
        self.repeats.check(&cluster, &report)?;

        self.latest = self.latest.max(Some(started_at));
        self.unbilled += i64::from(is_unbilled);
        self.computed += i64::from(is_computed && rules.charges_billing);
        self.resized.extend((state == JobState::Resizing).then_some(report.job));
        self.count(&cluster, &report);
        rows.add(cluster, report, Source { line, state, elapsed })
            .map_err(|error| error.to_string())
    }

    fn note(&mut self, cluster: &str, job: &Job, state: JobState) {
        self.latest = [self.latest, job.submit, job.end].into_iter().flatten().max();
        if !state.is_closed() {
            self.enqueue(cluster, job, state);
        }
    }

    fn count(&mut self, cluster: &str, report: &RunReport) {
        self.rows += 1;
        let (lowest, highest) = self.job_ids.unwrap_or((report.job, report.job));
        self.job_ids = Some((lowest.min(report.job), highest.max(report.job)));
        let partitions = self.gpu_lead.entry(cluster.to_owned()).or_default();
        *partitions.entry(report.partition.clone()).or_default() +=
            if report.facts.details.gpus > Some(0) { 1 } else { -1 };
    }

    fn enqueue(&mut self, cluster: &str, job: &Job, state: JobState) {
        let (Some(partitions), Some(submitted_at)) = (&job.partition, job.submit.or(job.start))
        else {
            return;
        };
        let tasks = job.array_tasks.unwrap_or(1).min(MAX_QUEUED as u64 + 1) as usize;
        self.queued += tasks;
        if self.queued > MAX_QUEUED {
            return self.queues.clear();
        }
        let queued = QueuedJob {
            job: job.raw_id.unwrap_or_default(),
            label: Some(job.id.clone()).filter(|id| id.contains(['_', '+'])),
            user: job.user.clone().unwrap_or_default(),
            account: job.account.clone().unwrap_or_default(),
            partition: partitions.clone(),
            nodes: job.size.nodes,
            cpus: job.size.cpus,
            gpus: job.size.gpus,
            time_limit_minutes: job.time_limit_minutes,
            submitted_at,
            started_at: job.start.filter(|_| state != JobState::Pending),
            ..QueuedJob::default()
        };
        let queue = self.queues.entry(cluster.to_owned()).or_default();
        queue.extend(std::iter::repeat_n(queued, tasks));
    }
}

/// Slurm takes any wckey from anyone, so one alone must neither charge a project nor make a member.
fn check_wckey(project: String, user: &str, rules: &Rules) -> Result<(), String> {
    let pair = (project, user.to_lowercase());
    if rules.wckey_members.as_ref().is_none_or(|members| members.contains(&pair)) {
        return Ok(());
    }
    let remedy = "Add the member and import again, or empty the WCKey to charge its Account.";
    Err(format!("Its WCKey is {}, but {user} is in no project of that name. {remedy}", pair.0))
}

/// Checks that a job without AllocTRES has a size from which its billing can be computed.
fn check_size(
    job: &Job,
    cluster: &str,
    file: &Reader<impl BufRead>,
    rules: &Rules,
) -> Result<(), String> {
    let partition = (cluster.to_owned(), job.partition.clone().unwrap_or_default());
    let lack = match job.size {
        sacct::Size { cpus: 0, gpus: 0, .. } => "neither AllocTRES nor a count of cores",
        _ if file.has_gpu_column() || !rules.gpu_partitions.contains(&partition) => return Ok(()),
        _ => "no count of GPUs, and its partition spends GPU time",
    };
    Err(format!("It has {lack}, so its cost is unknown. Export it again with AllocTRES."))
}

/// Guesses the state in a file without State. If it has no End either, each row is charged for its
/// elapsed time, and a later export of a job that was still running adds the rest.
pub(super) fn guess_state(job: &Job, has_end_column: bool) -> JobState {
    match (job.start, job.end) {
        (None, None) => JobState::Pending,
        (Some(_), None) if has_end_column => JobState::Running,
        _ => JobState::Completed,
    }
}

pub(super) fn report_of(
    job: Job,
    state: JobState,
    started_at: DateTime<Utc>,
) -> Result<RunReport, String> {
    let lacks = |column: &str| format!("It has no {column}. Export it again with that column.");
    let sacct::Size { cpus, gpus, nodes, mem_mib } = job.size;
    let size = Size { cpus, memory_mib: mem_mib, gpus, nodes: nodes.max(1) };
    let mut segments = Vec::new();
    if state.is_closed() {
        segments.push(Segment {
            state,
            elapsed: job.elapsed_seconds.ok_or_else(|| lacks("Elapsed"))?,
            billing: job.billing,
            tres: job.tres,
            computed_from: (!job.has_tres).then_some(size),
            submit: job.submit,
            end: job.end,
        });
    }
    let denied = Refusal::is_shown_by(state, job.admin_comment.as_deref());
    let known = |count: i64| (count > 0).then_some(count);
    let details = Details {
        qos: job.qos,
        reservation: job.reservation,
        label: Some(job.id),
        name: job.name,
        node_list: job.node_list,
        exit_code: job.exit_code,
        submitted_at: job.submit,
        time_limit_minutes: job.time_limit_minutes,
        nodes: known(job.size.nodes),
        cpus: known(size.cpus),
        gpus: known(size.gpus),
        memory_mib: known(size.memory_mib),
        readings: job.readings,
        ..Details::default()
    };
    let details = with_marks(details, job.comment.as_deref(), job.work_dir.as_deref());
    Ok(RunReport {
        job: job.raw_id.ok_or_else(|| lacks("JobIDRaw"))?,
        started_at,
        user: job.user.ok_or_else(|| lacks("User"))?,
        wckey: None,
        account: job.account.ok_or_else(|| lacks("Account"))?,
        partition: job.partition.ok_or_else(|| lacks("Partition"))?,
        facts: RunFacts { details, segments, denied, ..RunFacts::default() },
        already_runs: false,
    })
}

//! Turns `sacct` rows into the data of a `COPY`, on a thread of its own.

use std::collections::{BTreeMap, HashSet};
use std::io::BufRead;

use chrono::{DateTime, Utc};
use purser_domain::amount::counted;
use purser_domain::run::{Details, RunFacts, Segment};
use purser_domain::snapshot::QueuedJob;
use purser_domain::weights::Size;
use purser_domain::{JobState, Refusal};
use purser_slurm::sacct::{self, Job, ReadError, Reader};
use purser_slurm::{BadLine, FileError};
use tokio::sync::mpsc::Sender;

use super::staged_row::{self, Source};
use crate::bulk::Rows;
use crate::checks::is_name;
use crate::ledger::report::RunReport;

const CHUNK_BYTES: usize = 256 * 1024;
/// Keeps memory bounded. A longer queue is not kept at all: part of one would mislead.
const MAX_QUEUED: usize = 50_000;

pub(super) enum Piece {
    Rows(Vec<u8>),
    BadLine(BadLine),
}

/// What a file tells apart from its runs.
#[derive(Default)]
pub(super) struct Staged {
    pub rows: u64,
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
    /// The first row whose elapsed time is days longer than its Start and End allow.
    overlong: Option<u64>,
}

/// `cluster` is for rows that name none. Stops early if nobody receives any more.
pub(super) fn stage(
    mut reader: Reader<impl BufRead>,
    cluster: Option<String>,
    pieces: &Sender<Piece>,
) -> Result<Staged, FileError> {
    let mut staged = Staged::default();
    let mut rows = Rows::new();
    while let Some(item) = reader.next() {
        let problem = match item {
            Ok(mut job) => {
                let line = job.line;
                job.state = job.state.or(Some(guess_state(&job, reader.has_end_column())));
                let taken = staged.take(job, cluster.as_deref(), &mut rows);
                taken.err().map(|message| BadLine { line, message })
            }
            Err(ReadError::Line(bad)) => Some(bad),
            Err(ReadError::File(error)) => return Err(error),
        };
        let piece = match problem {
            Some(bad) => Piece::BadLine(bad),
            None if rows.bytes() >= CHUNK_BYTES => Piece::Rows(rows.take()),
            None => continue,
        };
        if pieces.blocking_send(piece).is_err() {
            return Ok(staged);
        }
    }
    // The receiver has its own error to tell if it is gone.
    let _ = pieces.blocking_send(Piece::Rows(rows.finish()));
    staged.met_local_times = reader.met_local_times();
    staged.ambiguous_times = reader.ambiguous_times();
    Ok(staged)
}

impl Staged {
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let unbilled = (self.unbilled > 0).then(|| {
            let runs = counted(self.unbilled, "run");
            format!("AllocTRES has no billing for {runs}, which therefore cost nothing. Check TRESBillingWeights.")
        });
        let overlong = self.overlong.map(|line| {
            format!("On line {line}, and perhaps others, Elapsed is far longer than from Start to End. Elapsed is what is charged.")
        });
        unbilled.into_iter().chain(overlong)
    }

    fn take(&mut self, job: Job, cluster: Option<&str>, rows: &mut Rows) -> Result<(), String> {
        let cluster = job.cluster.as_deref().or(cluster).filter(|it| is_name(it));
        let cluster = cluster.ok_or("it names no cluster; give one with --cluster")?.to_lowercase();
        let state = job.state.unwrap_or(JobState::Pending);
        self.latest = [self.latest, job.submit, job.end].into_iter().flatten().max();
        if !state.is_closed() {
            self.enqueue(&cluster, &job, state);
        }
        // A job that was cancelled while it waited may have a Start, and still name several.
        let has_one_partition = !job.partition.as_ref().is_some_and(|it| it.contains(','));
        let Some(started_at) =
            job.start.filter(|_| state != JobState::Pending && has_one_partition)
        else {
            if job.elapsed_seconds > Some(0) {
                return Err(
                    "it ran, but has no Start or no single Partition; export it again".to_owned()
                );
            }
            self.not_started += 1;
            return Ok(());
        };
        self.latest = self.latest.max(Some(started_at));
        let (line, elapsed) = (job.line, job.elapsed_seconds);
        self.unbilled += i64::from(job.has_tres && job.billing == 0 && elapsed > Some(0));
        if job.end.is_some_and(|end| elapsed > Some((end - started_at).num_seconds() + 2 * 86_400))
        {
            self.overlong.get_or_insert(line);
        }
        let mut report = report_of(job, state, started_at)?;
        report.tidy().map_err(|error| error.to_string())?;

        self.resized.extend((state == JobState::Resizing).then_some(report.job));
        self.count(&cluster, &report);
        let source = Source { cluster: &cluster, line, state, elapsed: elapsed.unwrap_or(0) };
        staged_row::write(rows, report, &source).map_err(|error| error.to_string())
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

/// For a file without State. If it has no End either, each row is charged for its elapsed time,
/// and a later export of a job that was still running adds the rest.
fn guess_state(job: &Job, has_end_column: bool) -> JobState {
    match (job.start, job.end) {
        (None, None) => JobState::Pending,
        (Some(_), None) if has_end_column => JobState::Running,
        _ => JobState::Completed,
    }
}

fn report_of(job: Job, state: JobState, started_at: DateTime<Utc>) -> Result<RunReport, String> {
    let lacks = |column: &str| format!("it has no {column}; export it again with that column");
    let sacct::Size { cpus, gpus, nodes, mem_mib } = job.size;
    let size = Size { cpus, memory_mib: mem_mib, gpus, nodes: nodes.max(1) };
    let mut segments = Vec::new();
    if state.is_closed() {
        segments.push(Segment {
            state,
            elapsed: job.elapsed_seconds.ok_or_else(|| lacks("Elapsed"))?,
            billing: job.billing,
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
        ..Details::default()
    };
    Ok(RunReport {
        job: job.raw_id.ok_or_else(|| lacks("JobIDRaw"))?,
        started_at,
        user: job.user.ok_or_else(|| lacks("User"))?,
        account: job.account.ok_or_else(|| lacks("Account"))?,
        partition: job.partition.ok_or_else(|| lacks("Partition"))?,
        facts: RunFacts { details, segments, denied, ..RunFacts::default() },
        already_runs: false,
    })
}

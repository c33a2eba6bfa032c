//! Tells the three kinds of trace apart, and reads each.

use std::collections::HashMap;
use std::io::{BufRead, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use purser_domain::JobState;
use purser_sim::recorded::{self, Hardware};
use purser_sim::site::nodes_for;
use purser_sim::{Job, Names, Numbering, Request};
use purser_slurm::{sacct, swf};

use crate::commands::input;
use crate::terminal::remark;

const OPENING_BYTES: u64 = 4096;
const MOST_BAD_LINES_SHOWN: u64 = 10;

#[derive(Default)]
pub struct Trace {
    /// An SWF log stays as it was read, which for millions of jobs is much the smaller.
    records: Vec<swf::Record>,
    /// Each record's user, account and QOS, where the policy cares.
    owners: Vec<[u32; 3]>,
    /// The jobs of the other kinds of trace.
    requests: Vec<Request>,
    /// The ids of sacct's jobs, which need not be numbers.
    pub labels: Vec<String>,
    pub names: Names,
    pub skipped: u64,
    pub processors: Option<u32>,
    /// The most processors that were really in use at once.
    pub peak: Option<u32>,
    pub node: Option<Hardware>,
    /// The mean wait that the jobs really had.
    pub recorded_wait: Option<f64>,
    pub recorded_last_end: Option<f64>,
}

/// A `summary.json`.
#[derive(serde::Deserialize)]
struct RecordedRun {
    #[serde(flatten)]
    hardware: Hardware,
    makespan_s: Option<f64>,
    mean_wait_s: Option<f64>,
}

impl Trace {
    pub fn read(path: &Path, with_owners: bool) -> Result<Self> {
        let (mut rest, mut opening) = (input::open(path, &ProgressBar::hidden())?, Vec::new());
        let peeked = rest.by_ref().take(OPENING_BYTES).read_to_end(&mut opening);
        peeked.with_context(|| format!("cannot read {}", path.display()))?;
        let text = String::from_utf8_lossy(&opening).into_owned();
        let first_line = text.trim_start_matches('\u{feff}').trim_start().lines().next();
        let input = Cursor::new(opening).chain(rest);
        match first_line.unwrap_or(";") {
            line if line.starts_with(';') => Self::swf(input, path, with_owners),
            line if line.starts_with("job_id,submit_s,") => {
                anyhow::bail!("this is a recorded run's result. Give the jobs.csv beside it")
            }
            line if recorded::COLUMNS[..2].iter().any(|column| line.contains(column)) => {
                Self::recorded(input, path)
            }
            line if line.starts_with(|c: char| c.is_ascii_digit())
                && !line.contains(['|', ',']) =>
            {
                Self::swf(input, path, with_owners)
            }
            _ => Self::sacct(input)
                .context("the trace is no SWF log and no jobs.csv, so it was read as sacct output"),
        }
    }

    fn swf(input: impl BufRead, path: &Path, with_owners: bool) -> Result<Self> {
        let bytes = path.metadata().map_or(0, |file| file.len());
        let swf::Trace { processors, jobs, origins, skipped } =
            swf::read_sized(input, with_owners, bytes)?;
        let (mut names, mut known) = (Names::default(), HashMap::new());
        let mut number = |kind: u8, names: &mut Numbering, id: Option<u32>| {
            let name = || id.map(|id| id.to_string()).unwrap_or_default();
            *known.entry((kind, id)).or_insert_with(|| names.number(&name()))
        };
        let owners = origins.iter().map(|origin| {
            [
                number(0, &mut names.users, origin.user),
                number(1, &mut names.accounts, origin.group.or(origin.user)),
                number(2, &mut names.qos, origin.queue),
            ]
        });
        let owners = owners.collect();
        Ok(Self { records: jobs, owners, names, skipped, processors, ..Self::default() })
    }

    fn recorded(input: impl BufRead, path: &Path) -> Result<Self> {
        let mut trace = Self::default();
        trace.requests = recorded::read(input, &mut trace.names)?;
        trace.node = Some(Hardware { cpus_per_node: 1, ..Hardware::default() });
        let summary = path.with_file_name("summary.json");
        if path != Path::new("-") && summary.is_file() {
            let read = serde_json::from_str(&input::short_text(&summary)?);
            let RecordedRun { hardware, makespan_s, mean_wait_s } =
                read.with_context(|| format!("cannot read {}", summary.display()))?;
            (trace.recorded_last_end, trace.recorded_wait) = (makespan_s, mean_wait_s);
            trace.processors = hardware.nodes.checked_mul(hardware.cpus_per_node);
            trace.node = Some(hardware);
        }
        Ok(trace)
    }

    fn sacct(input: impl BufRead) -> Result<Self> {
        let (mut trace, mut bad_lines) = (Self::default(), 0);
        let (mut changes, mut waits) = (Vec::new(), 0.0);
        for row in sacct::Reader::new(input, &sacct::Options::default())? {
            let row = match row {
                Err(sacct::ReadError::Line(line)) => {
                    bad_lines += 1;
                    if bad_lines <= MOST_BAD_LINES_SHOWN {
                        remark(line.to_string());
                    }
                    continue;
                }
                row => row?,
            };
            let Some((request, start)) = trace.request_of(&row) else {
                trace.skipped += 1;
                continue;
            };
            let processors = i64::from(request.job.processors);
            changes.extend([(start, processors), (start + request.job.runtime, -processors)]);
            waits += (start - request.job.submit).max(0) as f64;
            trace.labels.push(row.id);
            trace.requests.push(request);
        }
        if bad_lines > MOST_BAD_LINES_SHOWN {
            remark(format!("In all, {bad_lines} lines could not be read."));
        }
        anyhow::ensure!(
            !trace.requests.is_empty(),
            "no job has a Submit, a Start, an Elapsed and a size. Export with: {}",
            sacct::EXPORT_COMMAND
        );
        changes.sort_unstable();
        let in_use = changes.iter().scan(0, |in_use, (_, change)| {
            *in_use += change;
            Some(*in_use)
        });
        trace.peak = in_use.max().and_then(|peak| peak.try_into().ok());
        trace.recorded_wait = Some(waits / trace.requests.len() as f64);
        Ok(trace)
    }

    /// The row as a request, and its real start. A job without a limit gets its run time as one.
    fn request_of(&mut self, row: &sacct::Job) -> Option<(Request, i64)> {
        let runtime = row
            .elapsed_seconds
            .filter(|&seconds| seconds > 0 && row.state != Some(JobState::Resizing))?;
        let job = Job {
            id: row.raw_id.map_or(row.line, i64::unsigned_abs),
            submit: row.submit?.timestamp(),
            processors: row.size.cpus.try_into().ok().filter(|&cpus| cpus > 0)?,
            limit: row
                .time_limit_minutes
                .filter(|&minutes| minutes > 0)
                .map_or(runtime, |minutes| minutes.saturating_mul(60)),
            runtime,
        };
        let start = row.start?.timestamp();
        let request = Request {
            user: self.names.users.number(row.user.as_deref().unwrap_or_default()),
            account: self.names.accounts.number(row.account.as_deref().unwrap_or_default()),
            qos: self.names.qos.number(row.qos.as_deref().unwrap_or_default()),
            nodes: row.size.nodes.try_into().unwrap_or(0),
            gpus: row.size.gpus.try_into().unwrap_or(0),
            ..job.into()
        };
        Some((request, start))
    }

    /// Adjusts the node and GPU counts of sacct's jobs to nodes of this kind.
    pub fn fit_to(&mut self, node: Hardware) {
        for request in self.requests.iter_mut().take(self.labels.len()) {
            request.gpus = if node.gpus_per_node == 0 { 0 } else { request.gpus };
            request.nodes = nodes_for(
                request.nodes.into(),
                request.job.processors.into(),
                request.gpus.into(),
                node.cpus_per_node,
            );
        }
    }

    /// The jobs, if this is a recorded run with its result. It is short enough to replay often.
    pub fn recorded_run(&self) -> Option<&[Request]> {
        self.recorded_last_end.map(|_| &self.requests[..])
    }

    pub fn len(&self) -> usize {
        self.records.len() + self.requests.len()
    }

    #[inline]
    pub fn job(&self, index: usize) -> Job {
        match self.records.get(index) {
            Some(&swf::Record { id, submit, processors, limit, runtime }) => {
                Job { id, submit, processors, limit, runtime }
            }
            None => self.requests[index].job,
        }
    }

    #[inline]
    pub fn request(&self, index: usize) -> Request {
        if let Some(request) = self.requests.get(index) {
            return request.clone();
        }
        let [user, account, qos] = self.owners.get(index).copied().unwrap_or_default();
        Request { user, account, qos, ..self.job(index).into() }
    }

    /// The jobs' indices in order of submission, unless that is the order that they have.
    pub fn order(&self) -> Option<Vec<usize>> {
        let submit = |&index: &usize| self.job(index).submit;
        (!(0..self.len()).is_sorted_by_key(|index| submit(&index))).then(|| {
            let mut order: Vec<usize> = (0..self.len()).collect();
            order.sort_by_key(submit);
            order
        })
    }
}

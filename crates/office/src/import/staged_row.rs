//! Packs a run's report into bytes, in which it waits until the whole file has been checked.

use chrono::{DateTime, Utc};
use purser_domain::JobState;
use purser_domain::run::{Details, Readings, RunFacts, Segment};
use purser_domain::weights::Size;
use purser_ledger::ledger::report::RunReport;
use purser_platform::{Error, Result};
use serde::{Deserialize, Serialize};

/// What orders the rows can be read without unpacking the rest.
#[derive(Serialize, Deserialize)]
pub(super) struct StagedRow<'a> {
    pub account: &'a str,
    #[serde(with = "chrono::serde::ts_seconds")]
    pub started_at: DateTime<Utc>,
    pub source: Source,
    packed: &'a [u8],
}

/// The line of the file that a report came from, and what that line said.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Source {
    pub line: u64,
    pub state: JobState,
    pub elapsed: i64,
}

/// For postcard, which cannot read the own form of `Details`.
#[derive(Serialize, Deserialize)]
struct Packed {
    job: i64,
    user: String,
    partition: String,
    #[serde(with = "chrono::serde::ts_seconds_option")]
    submitted_at: Option<DateTime<Utc>>,
    texts: [Option<String>; 8],
    numbers: [Option<i64>; 5],
    readings: Readings,
    denied: bool,
    ending: Option<Ending>,
}

/// A `Segment` for postcard, which cannot read the segment's own form: that skips empty fields.
#[derive(Serialize, Deserialize)]
struct Ending(
    JobState,
    i64,
    i64,
    Option<Size>,
    Option<i64>,
    Option<purser_domain::tres::AllocTres>,
);

const USUAL_BYTES: usize = 256;

/// Adds a row to the end of `rows`.
pub(super) fn write(rows: &mut Vec<u8>, report: RunReport, source: Source) -> postcard::Result<()> {
    let RunReport { job, started_at, user, account, partition, facts, .. } = report;
    let RunFacts { details, denied, segments, .. } = facts;
    #[rustfmt::skip]
    let Details {
        qos, reservation, label, name, node_list, exit_code, workflow_step, workflow_folder,
        time_limit_minutes, nodes, cpus, gpus, memory_mib, readings, submitted_at,
    } = details;
    let texts =
        [qos, reservation, label, name, node_list, exit_code, workflow_step, workflow_folder];
    let numbers = [time_limit_minutes, nodes, cpus, gpus, memory_mib];
    let ending = segments.into_iter().next().map(|segment| {
        let Segment { state, elapsed, billing, computed_from, end, tres, .. } = segment;
        Ending(state, elapsed, billing, computed_from, end.map(|end| end.timestamp()), tres)
    });
    let packed =
        Packed { job, user, partition, submitted_at, texts, numbers, readings, denied, ending };
    let packed = &postcard::to_extend(&packed, Vec::with_capacity(USUAL_BYTES))?;
    let row = (&account, started_at.timestamp(), source, packed.len());
    *rows = postcard::to_extend(&row, std::mem::take(rows))?;
    // Serde would write a slice byte by byte. This is the same form.
    rows.extend_from_slice(packed);
    Ok(())
}

pub(super) fn read_all(mut bytes: &[u8]) -> Result<Vec<StagedRow<'_>>> {
    let mut rows = Vec::new();
    while !bytes.is_empty() {
        let row;
        (row, bytes) = postcard::take_from_bytes(bytes).map_err(Error::internal)?;
        rows.push(row);
    }
    Ok(rows)
}

impl StagedRow<'_> {
    pub fn report(&self) -> Result<RunReport> {
        let Packed { job, user, partition, submitted_at, texts, numbers, readings, denied, ending } =
            postcard::from_bytes(self.packed).map_err(Error::internal)?;
        let segments =
            ending.map(|Ending(state, elapsed, billing, computed_from, end, tres)| Segment {
                tres,
                state,
                elapsed,
                billing,
                computed_from,
                submit: submitted_at,
                end: end.and_then(DateTime::from_timestamp_secs),
            });
        let [qos, reservation, label, name, node_list, exit_code, workflow_step, workflow_folder] =
            texts;
        let [time_limit_minutes, nodes, cpus, gpus, memory_mib] = numbers;
        #[rustfmt::skip]
        let details = Details {
            qos, reservation, label, name, node_list, exit_code, workflow_step, workflow_folder,
            time_limit_minutes, nodes, cpus, gpus, memory_mib, readings, submitted_at,
        };
        Ok(RunReport {
            job,
            started_at: self.started_at,
            user,
            wckey: None,
            account: self.account.to_owned(),
            partition,
            facts: RunFacts {
                details,
                segments: Vec::from_iter(segments),
                denied,
                ..RunFacts::default()
            },
            already_runs: false,
        })
    }
}

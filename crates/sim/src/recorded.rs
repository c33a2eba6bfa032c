//! Reads the `jobs.csv` of a run that was recorded on a real Slurm.

use std::io::Read;

use serde::Deserialize;

use crate::machine::{Cluster, Node, Reservation};
use crate::{Job, Names, Request};

/// The columns that every such file has.
pub const COLUMNS: [&str; 5] = ["job_id", "submit_offset_s", "cpus", "limit_s", "runtime_s"];
pub const MAX_NODES: u32 = 1_000_000;
const MAX_SECONDS: f64 = 1e12;

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("This is no jobs.csv, which must have commas between the columns {}: {}", COLUMNS.join(", "), .0)]
    Csv(#[from] csv::Error),
    #[error("Line {line} has no number that fits the column {column}. Correct it.")]
    BadCell { line: u64, column: String },
    #[error(
        "Job {0} has no CPUs, no time limit, or a time that is negative or out of range. Correct it."
    )]
    BadJob(u64),
}

#[derive(Deserialize)]
struct Row {
    job_id: u64,
    submit_offset_s: f64,
    cpus: u32,
    limit_s: f64,
    runtime_s: f64,
    nodes: Option<u32>,
    gpus: Option<u32>,
    memory_mib: Option<u64>,
    user: Option<String>,
    account: Option<String>,
    qos: Option<String>,
    reserved: Option<u8>,
}

/// The machine of the run, as its `summary.json` has it.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Hardware {
    pub nodes: u32,
    pub cpus_per_node: u32,
    #[serde(default)]
    pub gpus_per_node: u32,
    #[serde(default)]
    pub memory_mib_per_node: u32,
    pub reservation: Option<Reserved>,
}

/// The first nodes, which for a while are only for the jobs that have a 1 under `reserved`.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Reserved {
    nodes: u32,
    start_s: u32,
    end_s: u32,
}

impl From<Hardware> for Cluster {
    fn from(hardware: Hardware) -> Self {
        let (cores, gpus, memory_mib) =
            (hardware.cpus_per_node, hardware.gpus_per_node, hardware.memory_mib_per_node);
        let reservations = hardware.reservation.map(|reserved| Reservation {
            name: "recorded".to_owned(),
            start: reserved.start_s.into(),
            end: reserved.end_s.into(),
            nodes: (0..reserved.nodes.min(hardware.nodes)).collect(),
        });
        Self {
            reservations: reservations.into_iter().collect(),
            ..Self::of(hardware.nodes, Node { cores, gpus, memory_mib, is_down: false })
        }
    }
}

/// Reads the jobs in order of submission. Slurm schedules on whole seconds, so time limits and
/// runtimes are rounded up, and no job starts before the second after its submission.
pub fn read(input: impl Read, names: &mut Names) -> Result<Vec<Request>, Unreadable> {
    let mut requests = Vec::new();
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(input);
    let header = reader.headers()?.clone();
    for row in reader.deserialize() {
        let row: Row = row.map_err(|error| explained(error, &header))?;
        let times = [row.submit_offset_s, row.limit_s, row.runtime_s];
        if row.cpus == 0
            || row.limit_s == 0.0
            || !times.iter().all(|time| (0.0..MAX_SECONDS).contains(time))
        {
            return Err(Unreadable::BadJob(row.job_id));
        }
        let job = Job {
            id: row.job_id,
            submit: row.submit_offset_s.round() as i64,
            processors: row.cpus,
            limit: row.limit_s.ceil() as i64,
            runtime: row.runtime_s.ceil() as i64,
        };
        let mut request = Request {
            user: names.users.number(&row.user.unwrap_or_default()),
            account: names.accounts.number(&row.account.unwrap_or_default()),
            qos: names.qos.number(&row.qos.unwrap_or_default()),
            nodes: row.nodes.unwrap_or(0),
            gpus: row.gpus.unwrap_or(0),
            memory_mib: row.memory_mib.unwrap_or(0),
            reservation: row.reserved.filter(|&flag| flag > 0).map(|_| 0),
            ..job.into()
        };
        if row.submit_offset_s > job.submit as f64 {
            request.conditions_mut().not_before = Some(job.submit + 1);
        }
        requests.push(request);
    }
    requests.sort_by_key(|request| (request.job.submit, request.job.id));
    Ok(requests)
}

fn explained(error: csv::Error, header: &csv::StringRecord) -> Unreadable {
    if let csv::ErrorKind::Deserialize { pos: Some(position), err } = error.kind()
        && let Some(column) = err.field().and_then(|index| header.get(index as usize))
    {
        return Unreadable::BadCell { line: position.line(), column: column.to_owned() };
    }
    error.into()
}

//! How much a mean wait depends on where Slurm's timers stand. They run from the controller's
//! start, which no trace records, and a second can change which job starts and all that follows.

use serde::Serialize;

use crate::machine::Cluster;
use crate::{Machine, Names, Request, Settings, Simulator, Summary};

/// Slurm's usual intervals and its resolution all divide a minute.
const SHIFTS: i64 = 60;

/// The mean waits of a replay that is begun at each second of a minute.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Timings {
    pub mean: f64,
    pub lowest: f64,
    pub highest: f64,
}

impl Timings {
    /// The requests come in order of submission.
    pub fn of(cluster: &Cluster, settings: &Settings, names: &Names, requests: &[Request]) -> Self {
        let waits = (0..SHIFTS).map(|shift| {
            let machine = Machine::Nodes(later_cluster(cluster, shift));
            let requests: Vec<_> = requests.iter().map(|request| later(request, shift)).collect();
            let mut simulator = Simulator::of(&machine, settings, names, i64::MIN);
            let starts = simulator.schedule(requests.iter().cloned()).starts(requests.len());
            let runs = requests.iter().zip(starts);
            let runs = runs.filter_map(|(request, start)| Some((request.job, start?, start?)));
            Summary::of(runs, machine.processors()).mean_wait
        });
        let empty = Self { mean: 0.0, lowest: f64::INFINITY, highest: 0.0 };
        waits.fold(empty, |all, wait| Self {
            mean: all.mean + wait / SHIFTS as f64,
            lowest: all.lowest.min(wait),
            highest: all.highest.max(wait),
        })
    }
}

fn later_cluster(cluster: &Cluster, shift: i64) -> Cluster {
    let mut cluster = cluster.clone();
    for reservation in &mut cluster.reservations {
        reservation.start = reservation.start.saturating_add(shift);
        reservation.end = reservation.end.saturating_add(shift);
    }
    cluster
}

fn later(request: &Request, shift: i64) -> Request {
    let mut request = request.clone();
    request.job.submit = request.job.submit.saturating_add(shift);
    if let Some(conditions) = &mut request.conditions {
        conditions.not_before = conditions.not_before.map(|time| time.saturating_add(shift));
    }
    request
}

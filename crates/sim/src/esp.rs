//! ESP2, the Effective System Performance benchmark: a fixed mix of jobs, whose sizes are shares
//! of the machine, and two that need all of it at once.

use serde::Serialize;

use crate::{Job, Request, Settings, Simulator, Stint, occupancy};

/// Each class's name, share of the machine, jobs and seconds.
const CLASSES: [(char, f64, usize, i64); 13] = [
    ('A', 0.03125, 75, 257),
    ('B', 0.0625, 9, 341),
    ('C', 0.5, 3, 536),
    ('D', 0.25, 3, 601),
    ('E', 0.5, 3, 312),
    ('F', 0.0625, 9, 1846),
    ('G', 0.125, 6, 1321),
    ('H', 0.1582, 6, 1078),
    ('I', 0.03125, 24, 1438),
    ('J', 0.0625, 24, 715),
    ('K', 0.0957, 15, 495),
    ('L', 0.125, 36, 369),
    ('M', 0.25, 15, 192),
];
/// The number of jobs, including the two full-machine jobs of class Z.
pub const JOBS: usize = 230;
const LIMIT: i64 = 3600;
const Z_SUBMITS: [i64; 2] = [40 * 60, 120 * 60];
const Z_SECONDS: i64 = 100;
const Z_LIMIT: i64 = 200;
/// The number of jobs at the start that arrive a second apart.
const FIRST_BURST: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// With the two full-machine jobs, which must run next.
    Full,
    /// Without them.
    Throughput,
}

/// The benchmark's own generator.
fn draws(modulus: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(142), move |x| Some((3_476_221 * x + 1) % modulus)).skip(1)
}

/// Each job with its class, in order of submission. No job is smaller than one processor.
pub fn workload(processors: u32, mode: Mode) -> Vec<(char, Request)> {
    let mut left: Vec<_> =
        CLASSES.iter().flat_map(|class| std::iter::repeat_n(class, class.2)).collect();
    let (mut gaps, mut submit) = (draws(30_000), 0);
    let mut jobs = Vec::new();
    for draw in draws(1_000_000).take(left.len()) {
        let &(class, share, _, runtime) = left.remove(draw as usize % left.len());
        submit += match jobs.len() {
            0 => 0,
            1..FIRST_BURST => 1,
            _ => gaps.by_ref().take(12).sum::<u64>() as i64 / 6000,
        };
        let processors = ((share * f64::from(processors)).round() as u32).max(1);
        let job = Job { id: jobs.len() as u64 + 1, submit, processors, limit: LIMIT, runtime };
        jobs.push((class, job.into()));
    }
    for submit in Z_SUBMITS.into_iter().filter(|_| mode == Mode::Full) {
        let id = jobs.len() as u64 + 1;
        let job = Job { id, submit, processors, limit: Z_LIMIT, runtime: Z_SECONDS };
        jobs.push(('Z', Request { is_urgent: true, ..job.into() }));
    }
    jobs.sort_by_key(|(_, request): &(char, Request)| request.job.submit);
    jobs
}

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub mode: Mode,
    /// How many jobs ran. A policy's limits can refuse some.
    pub jobs: usize,
    /// Processor-seconds of work, over processors × (elapsed + reboot time).
    pub efficiency: f64,
    pub elapsed_seconds: i64,
    pub mean_wait_seconds: f64,
    pub z_waits_seconds: Vec<i64>,
    /// Each run's start, end and share of the machine.
    #[serde(skip)]
    spans: Vec<(i64, i64, f64)>,
}

impl Outcome {
    /// The share of the machine in use, in `count` slices of `step` seconds.
    pub fn utilization(&self, step: i64, count: usize) -> Vec<f64> {
        occupancy(self.spans.iter().copied(), 0, step, count)
    }
}

pub fn run(processors: u32, settings: &Settings, mode: Mode, reboot_seconds: i64) -> Outcome {
    let requests: Vec<Request> =
        workload(processors, mode).into_iter().map(|pair| pair.1).collect();
    let schedule = Simulator::new(processors, settings.clone(), -1).schedule(requests.clone());
    let share = |index: usize| f64::from(requests[index].job.processors) / f64::from(processors);
    let spans =
        schedule.stints.iter().map(|&Stint { index, start, end }| (start, end, share(index)));
    let spans: Vec<_> = spans.collect();
    let work: f64 = spans.iter().map(|(start, end, share)| (end - start) as f64 * share).sum();
    let elapsed_seconds = spans.iter().map(|span| span.1).max().unwrap_or(0);
    let waits = requests.iter().zip(schedule.starts(requests.len()));
    let waits: Vec<_> = waits
        .filter_map(|(request, start)| Some((request.is_urgent, start? - request.job.submit)))
        .collect();
    Outcome {
        mode,
        jobs: waits.len(),
        efficiency: work / (elapsed_seconds + reboot_seconds).max(1) as f64,
        elapsed_seconds,
        mean_wait_seconds: waits.iter().map(|wait| wait.1).sum::<i64>() as f64
            / waits.len().max(1) as f64,
        z_waits_seconds: waits.iter().filter(|wait| wait.0).map(|wait| wait.1).collect(),
        spans,
    }
}

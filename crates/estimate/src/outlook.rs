//! Simulates a pool's queue under several random scenarios, shared by all estimates.

use std::collections::VecDeque;

use crate::chance::uniform;
use crate::profile::Profile;
use crate::{Job, Memory, Queue, Range};

/// A long queue averages its own luck out, so it needs fewer scenarios.
const SIMULATED_JOBS: usize = 3000;
const DRAWS: std::ops::RangeInclusive<usize> = 3..=9;

/// Whose wait is asked for.
#[derive(Clone, Copy, Debug)]
pub enum Subject {
    /// Submitted now, behind all others.
    New(Job),
    /// An index of the queue's waiting jobs.
    Waiting(usize),
}

#[derive(Clone, Debug)]
pub struct Outlook {
    pub queue: Queue,
    pub(crate) scenarios: Vec<Profile>,
    /// The same without the jobs that seem to be stuck.
    pub(crate) moving_scenarios: Vec<Profile>,
    /// The simulation of the running jobs alone.
    pub(crate) drain: Profile,
    pub(crate) is_stuck: Vec<bool>,
    /// The mean of each job's draws, the running ones first.
    pub(crate) runtimes: Vec<i64>,
}

/// Draws a run time longer than `elapsed`, from the shares of their limits that past jobs used.
fn draw(job: &Job, shares: &VecDeque<f32>, elapsed: i64, chance: f64) -> i64 {
    let times = shares.iter().map(|share| (f64::from(*share) * job.limit as f64).ceil() as i64);
    let mut longer = times.filter(|time| *time > elapsed);
    let count = if elapsed < 0 { shares.len() } else { longer.clone().count() };
    match longer.nth((chance * count as f64) as usize) {
        Some(time) => time.max(1),
        None if shares.is_empty() => job.limit,
        None => elapsed + 1 + (chance * (job.limit - elapsed).max(0) as f64) as i64,
    }
}

impl Queue {
    /// Each job with the seconds that it has run, or −1. The running ones come first.
    fn jobs(&self) -> impl Iterator<Item = (&Job, i64)> {
        let running = self.running.iter().map(|run| (&run.job, self.now - run.start));
        running.chain(self.waiting.iter().map(|job| (job, -1)))
    }

    /// Each job's run time in one scenario.
    pub(crate) fn runtimes(&self, memory: &Memory, scenario: u64) -> Vec<i64> {
        let time = |(job, elapsed): (&Job, i64)| {
            draw(job, memory.shares(job), elapsed, uniform(job.id, scenario))
        };
        self.jobs().map(time).collect()
    }
}

impl Outlook {
    pub fn new(queue: Queue, memory: &Memory) -> Self {
        let count = queue.running.len() + queue.waiting.len();
        let draws = (SIMULATED_JOBS / count.max(1)).clamp(*DRAWS.start(), *DRAWS.end());
        let mut times = Vec::with_capacity(count * draws);
        for (job, elapsed) in queue.jobs() {
            let shares = memory.shares(job);
            times.extend(
                (0..draws).map(|index| draw(job, shares, elapsed, uniform(job.id, index as u64))),
            );
        }
        let runtimes: Vec<i64> =
            times.chunks(draws).map(|times| times.iter().sum::<i64>() / draws as i64).collect();
        let is_stuck: Vec<bool> =
            queue.waiting.iter().map(|job| memory.is_overtaken(job)).collect();
        let first_waiting = queue.running.len();
        let simulate = |skips_stuck: bool| -> Vec<Profile> {
            let counts = |job: usize| {
                !(skips_stuck && job >= first_waiting && is_stuck[job - first_waiting])
            };
            let scenario = |draw| {
                Profile::simulate(&queue, |job| counts(job).then(|| times[job * draws + draw]))
            };
            (0..draws).map(scenario).collect()
        };
        let scenarios = simulate(false);
        let moving_scenarios =
            if is_stuck.contains(&true) { simulate(true) } else { scenarios.clone() };
        let drain = Profile::simulate(&queue, |job| (job < first_waiting).then(|| runtimes[job]));
        Self { queue, scenarios, moving_scenarios, drain, is_stuck, runtimes }
    }

    pub fn job(&self, subject: Subject) -> Job {
        match subject {
            Subject::New(job) => job,
            Subject::Waiting(index) => self.queue.waiting[index],
        }
    }

    /// The subject's wait in each scenario, from now.
    pub fn waits(&self, subject: Subject) -> Vec<i64> {
        waits_in(&self.scenarios, subject)
    }

    /// What the simulations alone say.
    pub fn simulated(&self, subject: Subject) -> Range {
        Range::of(self.waits(subject))
    }
}

pub(crate) fn waits_in(scenarios: &[Profile], subject: Subject) -> Vec<i64> {
    let wait = |scenario: &Profile| match subject {
        Subject::New(job) => scenario.opening(job.size, job.limit, 0),
        Subject::Waiting(index) => scenario.waits[index],
    };
    scenarios.iter().map(wait).collect()
}

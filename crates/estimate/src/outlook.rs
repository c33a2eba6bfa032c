//! Simulates a pool's queue under several random scenarios, shared by all estimates.

use std::panic::resume_unwind;
use std::sync::OnceLock;

use crate::profile::Profile;
use crate::runtimes::Runtimes;
use crate::tallies::Lot;
use crate::{Job, Memory, Queue, Range};

/// A long queue averages its own luck out, so it needs fewer scenarios.
const SIMULATED_JOBS: usize = 3000;
const DRAWS: std::ops::RangeInclusive<usize> = 3..=9;
/// With this many jobs waiting, a reader would notice the simulations.
const WORTH_THREADS: usize = 10_000;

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
    /// Of those too, if every job ran to its limit.
    to_limits: Profile,
    /// The simulation of the running jobs alone.
    pub(crate) drain: Profile,
    pub(crate) is_stuck: Vec<bool>,
    /// The mean run time of each job, the running ones first.
    pub(crate) runtimes: Vec<i64>,
    pub(crate) lots: OnceLock<Vec<Lot>>,
}

impl Queue {
    /// Each job with the seconds that it has run, or −1. The running ones come first.
    fn jobs(&self) -> impl Iterator<Item = (&Job, i64)> {
        let running = self.running.iter().map(|run| (&run.job, self.now - run.start));
        running.chain(self.waiting.iter().map(|job| (job, -1)))
    }

    /// Each job's run time in one scenario.
    pub(crate) fn runtimes(&self, memory: &Memory, scenario: u64) -> Vec<i64> {
        let mut likely = Runtimes::new(memory);
        self.jobs().map(|(job, elapsed)| likely.of(job, elapsed).draw(scenario, 1)).collect()
    }
}

impl Outlook {
    pub fn new(queue: Queue, memory: &Memory) -> Self {
        let count = queue.running.len() + queue.waiting.len();
        let draws = (SIMULATED_JOBS / count.max(1)).clamp(*DRAWS.start(), *DRAWS.end());
        let (mut times, mut runtimes) = (Vec::with_capacity(count * draws), Vec::new());
        let mut likely = Runtimes::new(memory);
        for (job, elapsed) in queue.jobs() {
            let likely = likely.of(job, elapsed);
            times.extend((0..draws as u64).map(|scenario| likely.draw(scenario, draws as u64)));
            runtimes.push(likely.mean());
        }
        let is_stuck: Vec<bool> =
            queue.waiting.iter().map(|job| memory.is_overtaken(job)).collect();
        let first_waiting = queue.running.len();
        let moves = |job: usize| job < first_waiting || !is_stuck[job - first_waiting];
        let limits: Vec<i64> =
            queue.jobs().map(|(job, elapsed)| job.limit.max(elapsed + 1)).collect();
        let mut plays = Vec::from_iter((0..draws).map(Play::All));
        plays.extend((0..if is_stuck.contains(&true) { draws } else { 0 }).map(Play::Moving));
        plays.push(Play::ToLimits);
        let mut scenarios = simulate_each(&queue, &plays, |play, job| match play {
            Play::All(draw) => Some(times[job * draws + draw]),
            Play::Moving(draw) => moves(job).then(|| times[job * draws + draw]),
            Play::ToLimits => moves(job).then(|| limits[job]),
        });
        let to_limits = scenarios.pop().expect("the last play");
        let moving_scenarios = scenarios[scenarios.len() - draws..].to_vec();
        scenarios.truncate(draws);
        let drain = Profile::simulate(&queue, |job| (job < first_waiting).then(|| runtimes[job]));
        let lots = OnceLock::new();
        Self { queue, scenarios, moving_scenarios, to_limits, drain, is_stuck, runtimes, lots }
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

    pub(crate) fn waits_to_limits(&self, subject: Subject) -> i64 {
        waits_in(std::slice::from_ref(&self.to_limits), subject)[0]
    }

    /// What the simulations alone say.
    pub fn simulated(&self, subject: Subject) -> Range {
        Range::of(self.waits(subject))
    }
}

/// Which jobs a simulation holds, and how long they run.
#[derive(Clone, Copy)]
enum Play {
    All(usize),
    /// Without the jobs that seem to be stuck.
    Moving(usize),
    ToLimits,
}

fn simulate_each(
    queue: &Queue,
    plays: &[Play],
    runtime: impl Fn(Play, usize) -> Option<i64> + Sync,
) -> Vec<Profile> {
    let simulate = &|play: &Play| Profile::simulate(queue, |job| runtime(*play, job));
    if queue.waiting.len() < WORTH_THREADS {
        return plays.iter().map(simulate).collect();
    }
    // A thread each, because a play without the stuck jobs may take a tenth of the time of another.
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(plays.iter().map(|play| scope.spawn(move || simulate(play))));
        let results = threads.into_iter().map(|thread| thread.join());
        results.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}

pub(crate) fn waits_in(scenarios: &[Profile], subject: Subject) -> Vec<i64> {
    let wait = |scenario: &Profile| match subject {
        Subject::New(job) => scenario.opening(job.size, job.limit, 0),
        Subject::Waiting(index) => scenario.waits[index],
    };
    scenarios.iter().map(wait).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_queues_simulations_come_back_in_their_order() {
        let job = Job { size: 1, limit: 9, ..Job::default() };
        let waiting = vec![job; WORTH_THREADS];
        let queue = Queue { processors: 1, waiting, ..Queue::default() };
        let plays = [Play::All(1), Play::All(2), Play::Moving(3), Play::ToLimits];
        let profiles = simulate_each(&queue, &plays, |play, _| match play {
            Play::All(seconds) | Play::Moving(seconds) => Some(seconds as i64),
            Play::ToLimits => Some(job.limit),
        });
        assert_eq!(waits_in(&profiles, Subject::Waiting(100)), [100, 200, 300, 900]);
    }
}

//! The event loop.
//!
//! Within one second, things happen in this order, which is that of the pyss simulator:
//!
//! 1. Jobs that reach their limit free their processors.
//! 2. Jobs arrive one at a time in queue order. Each causes a pass if it fits in what is free.
//! 3. Jobs complete one at a time in the order they started, each followed by a pass. Those of
//!    step 1 have left already, but still get their pass here.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::arrivals::Arrivals;
use crate::machine::Machine;
use crate::queue::Queue;
use crate::{CannotRun, Job, Policy};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Started { job: Job, at: i64 },
    Ended { job: Job, started: i64, at: i64 },
}

/// A cluster that advances one event at a time. Clone it to try a what-if.
#[derive(Clone, Debug)]
pub struct Simulator {
    processors: u32,
    policy: Policy,
    now: i64,
    arrivals: Arrivals,
    queue: Queue,
    machine: Machine,
    runs: BinaryHeap<Run>,
    runs_begun: u64,
    /// Some arrivals are dated in the past. They join together, since they are all there already.
    has_backlog: bool,
    pass_due: bool,
}

impl Simulator {
    pub fn new(processors: u32, policy: Policy, now: i64) -> Self {
        Self {
            processors,
            policy,
            now,
            arrivals: Arrivals::default(),
            queue: Queue::default(),
            machine: Machine::new(processors),
            runs: BinaryHeap::new(),
            runs_begun: 0,
            has_backlog: false,
            pass_due: false,
        }
    }

    pub fn now(&self) -> i64 {
        self.now
    }

    /// Adds a job that is already running. A real cluster's snapshot may hold jobs past their
    /// limit, which end at once, and more jobs than fit, which keep others waiting.
    pub fn resume(&mut self, job: Job, started: i64) {
        let mut run = Run {
            job,
            started,
            end: started.saturating_add(job.duration()).max(self.now),
            sequence: self.runs_begun,
            ending: Ending::Early,
        };
        if run.deadline() <= run.end {
            run.ending = Ending::AtLimit;
        }
        self.runs_begun += 1;
        self.machine.occupy(job.processors, run.deadline());
        self.runs.push(run);
    }

    /// A job dated in the future arrives then. Any other takes its place in the queue, by submit
    /// time and then id, and is considered at the next step.
    pub fn submit(&mut self, job: Job) -> Result<(), CannotRun> {
        job.check_fits(self.processors)?;
        self.has_backlog |= job.submit <= self.now;
        self.arrivals.push(job);
        Ok(())
    }

    /// The next start or end at or before `until`. `None` leaves the clock at `until`, unless it
    /// was later already.
    pub fn next_event(&mut self, until: i64) -> Option<Event> {
        while self.now <= until {
            let next_end = self.runs.peek().map(|run| (run.end, run.ending));
            if next_end == Some((self.now, Ending::AtLimit)) {
                return self.end_next_run();
            }
            if let Some(started) = self.continue_pass() {
                return Some(started);
            }
            if let Some(job) = self.arrivals.pop_due(self.now) {
                self.pass_due = self.machine.fits(job.processors);
                self.queue.push(job);
                continue;
            }
            let next_end = next_end.map(|(time, _)| time);
            if next_end == Some(self.now) {
                self.pass_due = true;
                match self.end_next_run() {
                    Some(ended) => return Some(ended),
                    None => continue,
                }
            }
            if self.now == until {
                break;
            }
            let next_arrival = self.arrivals.next_time();
            self.now = until.min(next_end.unwrap_or(until)).min(next_arrival.unwrap_or(until));
        }
        None
    }

    /// Removes a job, whether running, waiting or still to arrive, without an event.
    pub fn cancel(&mut self, id: u64) {
        self.arrivals.cancel(id);
        let waiting = self.queue.iter().find(|(_, job)| job.id == id);
        if let Some((place, _)) = waiting {
            self.queue.take(place);
            self.pass_due = true;
        }
        self.runs.retain(|run| {
            let cancelled = run.job.id == id && run.ending != Ending::Left;
            if cancelled {
                self.machine.release(run.job.processors, run.deadline());
                self.pass_due = true;
            }
            !cancelled
        });
    }

    /// Each running job with its start, earliest first.
    pub fn running(&self) -> impl Iterator<Item = (Job, i64)> + '_ {
        let mut runs: Vec<_> = self.runs.iter().filter(|run| run.ending != Ending::Left).collect();
        runs.sort_unstable_by_key(|run| (run.started, run.sequence));
        runs.into_iter().map(|run| (run.job, run.started))
    }

    /// The jobs that have arrived and are waiting, in queue order.
    pub fn queued(&self) -> impl Iterator<Item = Job> + '_ {
        let mut jobs: Vec<_> = self.queue.iter().map(|(_, job)| job).collect();
        jobs.extend(self.arrivals.due(self.now));
        jobs.sort_by_key(Job::queue_order);
        jobs.into_iter()
    }

    fn continue_pass(&mut self) -> Option<Event> {
        if std::mem::take(&mut self.has_backlog) {
            while let Some(job) = self.arrivals.pop_due(self.now) {
                self.queue.push(job);
            }
            self.pass_due = true;
        }
        if !self.pass_due {
            return None;
        }
        let chosen = self.policy.choose(&self.queue, &self.machine, self.now);
        self.pass_due = chosen.is_some();
        let job = self.queue.take(chosen?);
        self.resume(job, self.now);
        Some(Event::Started { job, at: self.now })
    }

    fn end_next_run(&mut self) -> Option<Event> {
        let run = self.runs.pop()?;
        match run.ending {
            Ending::Left => return None,
            Ending::AtLimit => self.runs.push(Run { ending: Ending::Left, ..run }),
            Ending::Early => {}
        }
        self.machine.release(run.job.processors, run.deadline());
        Some(Event::Ended { job: run.job, started: run.started, at: run.end })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ending {
    AtLimit,
    Early,
    /// Stopped at its limit earlier in this second, and only waiting for its pass.
    Left,
}

/// Ordered so that the greatest is the next to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Run {
    job: Job,
    started: i64,
    end: i64,
    sequence: u64,
    ending: Ending,
}

impl Run {
    fn deadline(&self) -> i64 {
        self.started.saturating_add(self.job.limit.max(0))
    }

    fn turn(&self) -> (i64, bool, i64, u64) {
        (self.end, self.ending != Ending::AtLimit, self.started, self.sequence)
    }
}

impl Ord for Run {
    fn cmp(&self, other: &Self) -> Ordering {
        other.turn().cmp(&self.turn())
    }
}

impl PartialOrd for Run {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

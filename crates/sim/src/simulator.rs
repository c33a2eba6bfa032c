//! The event loop.
//!
//! Within one second, things happen in this order. The first three are as in the pyss simulator.
//!
//! 1. Jobs that reach their limit free their processors.
//! 2. Jobs arrive one at a time in queue order. Each causes a pass if it fits in what is free.
//! 3. Jobs complete one at a time in the order they started, each followed by a pass. Those of
//!    step 1 have left already, but still get their pass here.
//! 4. Passes that go by the clock run. Slurm has only these: its main pass, then its backfill.

use crate::arrivals::Arrivals;
use crate::live::{Slot, Stage};
use crate::resources::{Fence, Resources};
use crate::runs::Run;
use crate::scheduler::Scheduler;
use crate::state::State;
use crate::{CannotRun, Event, Job, Machine, Names, Request, Settings};

/// A cluster that advances one event at a time. Clone it to try a what-if.
#[derive(Clone, Debug)]
pub struct Simulator {
    pub(crate) state: State,
    scheduler: Scheduler,
    arrivals: Arrivals,
    /// How many jobs it has been given, those that it refused included.
    pub(crate) given: u32,
    /// Some arrivals are dated in the past. They join together, since they are all there already.
    has_backlog: bool,
}

impl Simulator {
    /// Simulates a plain pool of processors.
    pub fn new(processors: u32, policy: impl Into<Settings>, now: i64) -> Self {
        Self::of(&Machine::Pool(processors), &policy.into(), &Names::default(), now)
    }

    pub fn of(machine: &Machine, settings: &Settings, names: &Names, now: i64) -> Self {
        Self {
            state: State::new(machine, settings, names, now),
            scheduler: Scheduler::new(settings),
            arrivals: Arrivals::default(),
            given: 0,
            has_backlog: false,
        }
    }

    pub fn now(&self) -> i64 {
        self.state.now
    }

    fn next_serial(&mut self) -> u32 {
        let serial = self.given;
        self.given = serial.wrapping_add(1);
        serial
    }

    /// Adds a job that is already running. A real cluster's snapshot may hold jobs past their
    /// limit, which end at once, and more jobs than fit, which keep others waiting. Jobs are
    /// packed onto nodes as they come, so the largest should come first.
    pub fn resume(&mut self, request: impl Into<Request>, started: i64) {
        let serial = self.next_serial();
        let state = &mut self.state;
        let (slot, _) = state.add(request.into(), serial);
        state.gates.submitted(&state.jobs, slot);
        state.gates.take_array_place(&mut state.jobs[slot]);
        let placement = state.resources.place_running(&state.jobs[slot].claim);
        state.run(slot, placement, started);
    }

    /// A job dated in the future arrives then. Any other takes its place in the queue, and is
    /// considered at the next step.
    #[inline(always)]
    pub fn submit(&mut self, request: impl Into<Request>) -> Result<(), CannotRun> {
        let (request, serial) = (request.into(), self.next_serial());
        let Job { id, submit, .. } = request.job;
        let (slot, obstacle) = self.state.add(request, serial);
        if let Some(obstacle) = obstacle {
            self.state.jobs.remove(slot);
            return Err(CannotRun { id, obstacle });
        }
        self.state.gates.submitted(&self.state.jobs, slot);
        self.has_backlog |= submit <= self.state.now;
        self.arrivals.push(self.state.jobs.turn(slot));
        Ok(())
    }

    /// Replaces all fences. Only plain EASY on a pool keeps to them: a cluster of nodes has
    /// reservations. When one is reached, it is for the caller to occupy its processors.
    pub fn set_fences(&mut self, earliest_first: Vec<Fence>) {
        if let Resources::Pool(pool) = &mut self.state.resources {
            pool.fences = earliest_first;
        }
    }

    /// Adds a user's earlier usage in an account, already decayed as fair share counts it.
    pub fn add_usage(&mut self, account: u32, user: u32, processor_seconds: f64) {
        let State { rules, priorities, now, .. } = &mut self.state;
        let member =
            priorities.fair_share.association(account, user, &rules.settings, &rules.names);
        priorities.fair_share.add_usage(member, processor_seconds, *now);
    }

    /// The next start or end at or before `until`. `None` leaves the clock at `until`, unless it
    /// was later already.
    pub fn next_event(&mut self, until: i64) -> Option<Event> {
        while self.state.now <= until {
            if let Some(event) = self.state.events.pop_front() {
                return Some(event);
            }
            if !self.step(until) {
                break;
            }
        }
        None
    }

    /// Does the next thing, which may be to move the clock. False if there is none until then.
    /// The branches are in the order of a second's events.
    #[inline(always)]
    pub(crate) fn step(&mut self, until: i64) -> bool {
        let now = self.state.now;
        let next_run = self.state.runs.first();
        let ending = next_run.filter(|run| run.end == now);
        if let Some(run @ Run { is_early: false, slot: Some(slot), .. }) = ending {
            self.state.runs.remove_first();
            self.state.runs.push(Run { is_early: true, slot: None, ..run });
            self.state.end(slot);
        } else if self.has_backlog {
            self.admit_backlog();
        } else if let Some(slot) = self.state.gates.woken.pop_front() {
            self.admit(slot);
        } else if self.scheduler.is_pass_due() {
            self.scheduler.pass(&mut self.state);
        } else if let Some(slot) = self.arrivals.pop_due(now) {
            self.admit(slot);
        } else if let Some(run) = ending {
            self.state.runs.remove_first();
            run.slot.into_iter().for_each(|slot| self.state.end(slot));
            self.scheduler.room_changed(&self.state);
            if self.scheduler.is_pass_due() && self.state.gates.woken.is_empty() {
                self.scheduler.pass(&mut self.state);
            }
        } else {
            let alarm = self.state.gates.next_alarm();
            let timer = self.scheduler.next_time();
            if alarm.is_some_and(|time| time <= now) {
                self.state.gates.ring(now);
            } else if timer.is_some_and(|time| time <= now) {
                self.scheduler.on_time(&mut self.state);
            } else {
                let times = [next_run.map(|run| run.end), self.arrivals.next_time(), alarm, timer];
                self.state.now =
                    times.into_iter().fold(until, |next, time| next.min(time.unwrap_or(until)));
                return now < until;
            }
        }
        true
    }

    #[inline]
    fn admit(&mut self, slot: Slot) {
        if self.state.clears_gates(slot) {
            self.scheduler.arrive(&mut self.state, slot);
        }
    }

    #[cold]
    fn admit_backlog(&mut self) {
        self.has_backlog = false;
        self.state.ranked.expect_many();
        while let Some(slot) = self.arrivals.pop_due(self.state.now) {
            if self.state.clears_gates(slot) {
                self.state.enqueue(slot);
            }
        }
        self.state.ranked.sort();
        self.scheduler.room_changed(&self.state);
    }

    /// Removes a job, whether running, waiting or still to arrive, without an event.
    pub fn cancel(&mut self, id: u64) {
        for slot in self.state.jobs.with_id(id) {
            match self.state.jobs[slot].stage {
                Stage::Arriving => self.arrivals.remove(slot),
                _ => self.scheduler.room_changed(&self.state),
            }
            self.state.cancel(slot);
        }
    }

    /// Ends a job's hold.
    pub fn release(&mut self, id: u64) {
        for slot in self.state.jobs.with_id(id) {
            let job = &mut self.state.jobs[slot];
            let was_held = std::mem::take(&mut job.request.conditions_mut().is_held);
            if was_held && job.stage == Stage::Gated {
                self.state.gates.woken.push_back(slot);
            }
        }
    }

    /// Each running job with its start, earliest first.
    pub fn running(&self) -> impl Iterator<Item = (Job, i64)> + '_ {
        let jobs = &self.state.jobs;
        let mut runs: Vec<_> = self.state.runs.iter().collect();
        runs.sort_unstable_by_key(|&(slot, sequence)| (jobs[slot].since, sequence));
        runs.into_iter().map(|(slot, _)| (jobs[slot].request.job, jobs[slot].since))
    }

    /// The nodes of a running job, each with the cores that it has there.
    pub fn nodes_of(&self, id: u64) -> Vec<(u32, u32)> {
        let jobs = self.state.jobs.with_id(id).into_iter().map(|slot| &self.state.jobs[slot]);
        let running = jobs.filter(|job| job.stage == Stage::Running);
        running.flat_map(|job| &job.placement).map(|(node, size)| (*node, size.cores)).collect()
    }

    /// The jobs that have arrived and are waiting, in the order of their submission.
    pub fn queued(&self) -> impl Iterator<Item = Job> + '_ {
        let jobs = &self.state.jobs;
        let waiting = jobs.iter().filter(|(_, live)| {
            live.stage != Stage::Running && live.request.job.submit <= self.state.now
        });
        let mut turns: Vec<_> = waiting.map(|(slot, _)| jobs.turn(slot)).collect();
        turns.sort_unstable();
        turns.into_iter().map(|turn| jobs[turn.slot].request.job)
    }

    /// The reservations that backfill has, or would make now: each job and its start, in order of
    /// priority. This is what `squeue --start` shows.
    pub fn planned(&self) -> Vec<(Job, i64)> {
        self.scheduler.planned(self.state.clone())
    }
}

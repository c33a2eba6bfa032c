//! The state that changes as jobs arrive, start and end. The scheduler decides when they do.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::gates::Gates;
use crate::limits::Counters;
use crate::live::{LiveJob, LiveJobs, Slot, Stage};
use crate::machine::{Partition, Reservation};
use crate::priority::Priorities;
use crate::queue::{BySize, Entry, Ranked};
use crate::resources::{Placement, Resources};
use crate::runs::{Run, Runs};
use crate::settings::Qos;
use crate::{Event, Machine, Names, Obstacle, Policy, Request, Settings, Stint};

/// What a simulator's clones share.
#[derive(Debug)]
pub(crate) struct Rules {
    pub settings: Settings,
    pub names: Names,
    /// Indexed by the QOS number that `names` gave.
    pub qos: Vec<Qos>,
    partitions: Vec<Partition>,
    reservations: Vec<Reservation>,
}

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub now: i64,
    pub rules: Arc<Rules>,
    pub jobs: LiveJobs,
    pub resources: Resources,
    pub gates: Gates,
    pub counters: Counters,
    pub priorities: Priorities,
    /// The queue, unless `by_size` stands in for it.
    pub ranked: Ranked,
    /// FCFS and EASY on a pool, without priorities or limits, need look at very few jobs.
    pub by_size: Option<BySize>,
    /// No job has ended since the last pass over `by_size`.
    pub is_settled: bool,
    pub is_first_come: bool,
    /// Lent to each pass for the queue's indices of the jobs that it starts.
    pub started: Vec<usize>,
    pub urgent: VecDeque<Slot>,
    pub runs: Runs,
    runs_begun: u32,
    /// Events that the caller has not fetched yet.
    pub events: VecDeque<Event>,
    /// A replay wants these instead, each with its job's serial number as its index.
    pub stints: Option<Vec<Stint>>,
}

impl State {
    pub fn new(machine: &Machine, settings: &Settings, names: &Names, now: i64) -> Self {
        let (partitions, reservations) = match machine {
            Machine::Pool(_) => Default::default(),
            Machine::Nodes(cluster) => (cluster.partitions.clone(), cluster.reservations.clone()),
        };
        let qos =
            names.qos.all().iter().map(|name| settings.qos.get(name).cloned().unwrap_or_default());
        let (qos, names, settings) = (qos.collect(), names.clone(), settings.clone());
        let is_plain = matches!(settings.scheduler, Policy::Fcfs | Policy::Easy)
            && matches!(machine, Machine::Pool(_))
            && settings.is_first_come()
            && !settings.tells_owners_apart()
            && settings.backfill.depth == 0;
        Self {
            now,
            jobs: LiveJobs::default(),
            resources: Resources::new(machine),
            gates: Gates::default(),
            counters: Counters::new(&settings),
            priorities: Priorities::new(machine, &settings, &names),
            ranked: Ranked::default(),
            by_size: is_plain.then(BySize::default),
            is_first_come: settings.is_first_come() && matches!(machine, Machine::Pool(_)),
            is_settled: false,
            started: Vec::new(),
            urgent: VecDeque::new(),
            runs: Runs::default(),
            runs_begun: 0,
            events: VecDeque::new(),
            stints: None,
            rules: Arc::new(Rules { settings, names, qos, partitions, reservations }),
        }
    }

    /// Gives a job a slot. The obstacle is what would keep it from ever starting.
    #[inline(always)]
    pub fn add(&mut self, mut request: Request, serial: u32) -> (Slot, Option<Obstacle>) {
        let Rules { settings, names, qos, partitions, reservations } = &*self.rules;
        let qos = qos.get(request.qos as usize);
        if let Some(name) = qos.and_then(|qos| qos.partition.as_ref())
            && let Some(own) = partitions.iter().position(|partition| partition.name == *name)
        {
            request.partition = own as u32;
        }
        if let Some(reserved) =
            request.reservation.and_then(|index| reservations.get(index as usize))
        {
            let not_before = &mut request.conditions_mut().not_before;
            *not_before = (*not_before).max(Some(reserved.start));
        }
        let limit = request.job.limit.min(settings.max_time.bound().unwrap_or(i64::MAX));
        let of_partition =
            partitions.get(request.partition as usize).and_then(|partition| partition.max_time);
        let most = of_partition.into_iter().chain(qos.and_then(|qos| qos.max_time.bound())).min();
        let too_long = most.filter(|&most| limit > most).map(|most| Obstacle::TimeLimit { most });

        let (claim, too_large) = self.resources.claim(&request);
        let slot = self.jobs.insert(request, claim, serial);
        let over_limit = self.counters.assign(&mut self.jobs[slot], settings, names).err();
        self.priorities.submitted(&mut self.jobs[slot], settings, names);
        (slot, too_large.or(too_long).or(over_limit))
    }

    /// Whether the job's conditions are met. If so, it is for the caller to queue or start.
    #[inline]
    pub fn clears_gates(&mut self, slot: Slot) -> bool {
        let job = &mut self.jobs[slot];
        if job.stage == Stage::Gated {
            job.since = self.now;
        }
        if job.conditions().is_some() && !self.gates.lets_through(job, slot, self.now) {
            job.stage = Stage::Gated;
            return false;
        }
        if let Some(most) =
            self.rules.settings.max_time.bound().filter(|&most| job.claim.limit > most)
        {
            job.put_off += job.claim.limit - most;
            (job.claim.limit, job.request.job.limit) = (most, most);
        }
        true
    }

    #[inline]
    pub fn enqueue(&mut self, slot: Slot) {
        let job = &mut self.jobs[slot];
        job.stage = Stage::Queued;
        let (claim, is_urgent, turn) = (job.claim, job.request.is_urgent, self.jobs.turn(slot));
        if is_urgent {
            self.urgent.push_back(slot);
        } else if let Some(queue) = &mut self.by_size {
            queue.push(turn, claim.processors, claim.limit);
        } else {
            let priority = self.priorities.queued(&mut self.jobs[slot], self.now);
            let tier = self
                .rules
                .partitions
                .get(claim.partition as usize)
                .map_or(0, |partition| partition.tier);
            let (is_reserved, processors) = (claim.reservation.is_some(), claim.processors);
            self.ranked.push(Entry { is_reserved, tier, priority, turn, processors });
        }
    }

    /// Removes the started jobs from the queue after a pass. Returns whether there were any.
    pub fn dequeue(&mut self, mut started: Vec<usize>) -> bool {
        self.ranked.remove_all(&started);
        let has_any = !started.is_empty();
        started.clear();
        self.started = started;
        has_any
    }

    /// Starts a job of the ranked queue, where it stays until `dequeue`.
    pub fn start_ranked(&mut self, slot: Slot, placement: Placement) {
        self.priorities.dequeued(&self.jobs[slot], self.now);
        self.start(slot, placement);
    }

    #[inline(always)]
    pub fn start(&mut self, slot: Slot, placement: Placement) {
        let job = &mut self.jobs[slot];
        if let Some(index) = job.claim.reservation {
            let left = self.rules.reservations[index as usize].end - self.now;
            job.request.job.limit = job.request.job.limit.min(left);
        }
        if self.stints.is_none() {
            self.events.push_back(Event::Started { job: job.request.job, at: self.now });
        }
        self.run(slot, placement, self.now);
    }

    #[inline(always)]
    pub fn run(&mut self, slot: Slot, placement: Placement, started: i64) {
        let job = &mut self.jobs[slot];
        (job.stage, job.since, job.placement) = (Stage::Running, started, placement);
        let end = started.saturating_add(job.request.job.duration()).max(self.now);
        let (is_early, sequence) = (end < job.deadline(), self.runs_begun);
        self.runs.push(Run { end, is_early, sequence, slot: Some(slot) });
        self.runs_begun = sequence.wrapping_add(1);
        self.resources.occupy(slot, &job.claim, &job.placement, job.deadline());
        self.counters.count(job, u64::wrapping_add);
        self.priorities.charge(job, 1.0, self.now);
        self.gates.started(job);
    }

    /// Takes back what a running job has. Its run is the caller's to remove.
    #[inline]
    fn vacate(&mut self, slot: Slot) {
        let job = &self.jobs[slot];
        self.is_settled = false;
        self.resources.vacate(slot, &job.claim, job.deadline());
        self.counters.count(job, u64::wrapping_sub);
        self.priorities.charge(job, -1.0, self.now);
    }

    #[inline]
    fn report_end(&mut self, slot: Slot) {
        let LiveJob { request: Request { job, .. }, serial, since: started, .. } = self.jobs[slot];
        match &mut self.stints {
            Some(stints) => {
                stints.push(Stint { index: serial as usize, start: started, end: self.now })
            }
            None => self.events.push_back(Event::Ended { job, started, at: self.now }),
        }
    }

    #[inline]
    pub fn end(&mut self, slot: Slot) {
        self.vacate(slot);
        self.report_end(slot);
        let live = &mut self.jobs[slot];
        let job = &mut live.request.job;
        if live.put_off > 0 && job.runtime > job.limit {
            (job.submit, job.runtime) = (self.now, job.runtime - job.limit);
            job.limit = std::mem::take(&mut live.put_off);
            live.claim.limit = job.limit;
            self.requeue(slot);
        } else {
            self.finish(slot);
        }
    }

    pub fn preempt(&mut self, slot: Slot) {
        self.runs.remove(slot);
        self.vacate(slot);
        self.report_end(slot);
        match self.rules.qos.get(self.jobs[slot].request.qos as usize) {
            Some(qos) if qos.cancel_when_preempted => self.finish(slot),
            _ => self.requeue(slot),
        }
    }

    fn requeue(&mut self, slot: Slot) {
        self.jobs[slot].stage = Stage::Gated;
        self.gates.woken.push_back(slot);
    }

    #[inline]
    fn finish(&mut self, slot: Slot) {
        self.gates.finished(&mut self.jobs[slot]);
        self.jobs.remove(slot);
    }

    pub fn unbook(&mut self, slot: Slot) {
        if let Some(booking) = self.jobs[slot].booking.take() {
            self.resources.unbook(&booking);
        }
    }

    pub fn cancel(&mut self, slot: Slot) {
        self.unbook(slot);
        match (self.jobs[slot].stage, &mut self.by_size) {
            (Stage::Arriving | Stage::Gone, _) => {}
            (Stage::Gated, _) => self.gates.forget(slot),
            (Stage::Queued, _) if self.urgent.contains(&slot) => {
                self.urgent.retain(|&other| other != slot)
            }
            (Stage::Queued, Some(queue)) => queue.remove(slot),
            (Stage::Queued, None) => {
                self.ranked.remove(slot);
                self.priorities.dequeued(&self.jobs[slot], self.now);
            }
            (Stage::Running, _) => {
                self.runs.remove(slot);
                self.vacate(slot);
            }
        }
        self.finish(slot);
    }
}

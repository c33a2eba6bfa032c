//! The jobs that have been submitted and are not over. All else refers to one by its slot.

use std::ops::{Index, IndexMut};

use crate::resources::{Booking, Claim, Placement};
use crate::{Conditions, Request};

pub(crate) type Slot = u32;

/// Orders jobs of equal priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn {
    pub submit: i64,
    pub id: u64,
    /// How many jobs the simulator was given before this one. Real traces repeat ids.
    pub serial: u32,
    pub slot: Slot,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    #[default]
    Arriving,
    /// Its conditions are not met.
    Gated,
    Queued,
    Running,
    /// The slot is free.
    Gone,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct LiveJob {
    pub request: Request,
    pub claim: Claim,
    pub serial: u32,
    pub stage: Stage,
    /// When it was queued, or when it started.
    pub since: i64,
    /// The part of its time limit that the policy's `max_time` has put off to later runs.
    pub put_off: i64,
    pub has_started: bool,
    /// It counts against its array's throttle.
    pub has_array_place: bool,
    /// The part of its priority that never changes.
    pub fixed_priority: f64,
    /// Indices of its user's account in `FairShare`, and of its group in `Ageing`.
    pub association: u32,
    pub ageing_group: u32,
    /// Indices of the limits that it counts against.
    pub counters: Vec<u32>,
    pub placement: Placement,
    /// Its place in a plan that is kept between passes.
    pub booking: Option<Box<Booking>>,
}

impl LiveJob {
    pub fn conditions(&self) -> Option<&Conditions> {
        self.request.conditions.as_deref()
    }

    /// When it reaches its limit, if it is running.
    pub fn deadline(&self) -> i64 {
        self.since.saturating_add(self.request.job.limit.max(0))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct LiveJobs {
    slots: Vec<LiveJob>,
    vacant: Vec<Slot>,
}

impl LiveJobs {
    /// Reuses a vacant slot. Fields that are not reset here are set before they are next read.
    #[inline(always)]
    pub fn insert(&mut self, request: Request, claim: Claim, serial: u32) -> Slot {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(LiveJob::default());
            self.slots.len() as Slot - 1
        });
        let job = &mut self[slot];
        (job.since, job.claim, job.serial) = (request.job.submit, claim, serial);
        (job.stage, job.put_off) = (Stage::Arriving, 0);
        (job.has_started, job.has_array_place) = (false, false);
        job.request = request;
        job.counters.clear();
        slot
    }

    #[inline]
    pub fn remove(&mut self, slot: Slot) {
        self[slot].stage = Stage::Gone;
        self.vacant.push(slot);
    }

    #[inline]
    pub fn turn(&self, slot: Slot) -> Turn {
        let LiveJob { request: Request { job, .. }, serial, .. } = self[slot];
        Turn { submit: job.submit, id: job.id, serial, slot }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Slot, &LiveJob)> {
        (0..).zip(&self.slots).filter(|(_, job)| job.stage != Stage::Gone)
    }

    pub fn with_id(&self, id: u64) -> Vec<Slot> {
        self.iter().filter(|(_, live)| live.request.job.id == id).map(|(slot, _)| slot).collect()
    }
}

impl Index<Slot> for LiveJobs {
    type Output = LiveJob;

    #[inline]
    fn index(&self, slot: Slot) -> &LiveJob {
        &self.slots[slot as usize]
    }
}

impl IndexMut<Slot> for LiveJobs {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut LiveJob {
        &mut self.slots[slot as usize]
    }
}

//! Processors that are all alike: how many are free, and when the rest are promised back.

use super::timeline::Timeline;
use super::{Booking, Claim, Sight};
use crate::{Obstacle, Request};

#[derive(Clone, Debug)]
pub(crate) struct Pool {
    processors: u32,
    /// Negative while resumed jobs hold more than there is.
    free: i64,
    /// When processors come back: the latest deadline first, and at most one entry for each second.
    returns: Vec<Return>,
    /// What is free at each time, after bookings. It is built on demand, as most passes need none.
    plan: Timeline<i64>,
    has_plan: bool,
    /// The earliest first.
    pub fences: Vec<Fence>,
}

/// Processors that no job may hold from this moment on, such as those of a coming maintenance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fence {
    pub at: i64,
    pub processors: u32,
}

#[derive(Clone, Copy, Debug)]
struct Return {
    deadline: i64,
    processors: i64,
}

/// When a job that does not fit now is sure to, and how many processors it will leave over.
pub(crate) struct Shadow {
    pub time: i64,
    pub extra: i64,
}

impl Pool {
    pub(super) fn new(processors: u32) -> Self {
        let free = processors.into();
        let (returns, plan, fences) = (Vec::new(), Timeline::new(free), Vec::new());
        Self { processors, free, returns, plan, has_plan: false, fences }
    }

    #[inline]
    pub(super) fn claim(&self, request: &Request) -> (Claim, Option<Obstacle>) {
        let (needed, available) = (request.job.processors, self.processors);
        let claim = Claim {
            processors: needed,
            nodes: needed,
            limit: request.job.limit,
            ..Claim::default()
        };
        (claim, (needed > available).then_some(Obstacle::Processors { needed, available }))
    }

    pub fn free(&self) -> i64 {
        self.free
    }

    #[inline]
    pub(super) fn fits(&self, claim: &Claim, sight: &Sight) -> bool {
        !self.has_plan || {
            let mut steps = self.plan.during(sight.now, sight.clear_until(sight.now, claim.limit));
            steps.all(|&free| free >= claim.processors.into())
        }
    }

    /// Lends processors until `deadline`. A negative count takes them back.
    pub(super) fn lend(&mut self, processors: i64, deadline: i64) {
        self.free -= processors;
        match self.returns.binary_search_by(|due| deadline.cmp(&due.deadline)) {
            Ok(index) if self.returns[index].processors == -processors => {
                self.returns.remove(index);
            }
            Ok(index) => self.returns[index].processors += processors,
            Err(_) if processors == 0 => {}
            Err(index) => self.returns.insert(index, Return { deadline, processors }),
        }
        if self.has_plan {
            self.plan.change(i64::MIN..deadline, |free| *free -= processors);
        }
    }

    /// Finds when `needed` processors will be free, if every running job lasts to its limit.
    pub fn shadow(&self, needed: u32) -> Option<Shadow> {
        let mut extra = self.free - i64::from(needed);
        self.returns.iter().rev().find_map(|due| {
            extra += due.processors;
            (extra >= 0).then_some(Shadow { time: due.deadline, extra })
        })
    }

    /// How many more processors may be lent beyond the fence.
    pub fn room_past(&self, fence: &Fence) -> i64 {
        let late = self.returns.iter().take_while(|due| due.deadline > fence.at);
        let held: i64 = late.map(|due| due.processors).sum();
        i64::from(self.processors) - i64::from(fence.processors) - held
    }

    fn draw_plan(&mut self) {
        let mut free = self.free;
        self.plan.reset(free);
        for due in self.returns.iter().rev() {
            free += due.processors;
            self.plan.push(due.deadline, free);
        }
        self.has_plan = true;
    }

    pub(super) fn earliest(&mut self, claim: &Claim, sight: &Sight) -> Option<Booking> {
        if !self.has_plan {
            self.draw_plan();
        }
        let mut gap: Option<(i64, i64)> = None;
        for &(time, free) in self.plan.from(sight.from) {
            match gap {
                Some((_, needed_until)) if needed_until <= time => break,
                _ if free < claim.processors.into() => gap = None,
                Some(_) => {}
                None if time > sight.horizon => return None,
                None => {
                    let start = time.max(sight.from);
                    gap = Some((start, sight.clear_until(start, claim.limit)));
                }
            }
        }
        let (start, _) = gap?;
        Some(Booking {
            start,
            found_from: start,
            held: start..sight.booked_until(start, claim.limit),
            processors: claim.processors,
            nodes: Vec::new(),
        })
    }

    pub(super) fn book(&mut self, booking: &Booking) {
        self.plan.change(booking.held.clone(), |free| *free -= i64::from(booking.processors));
    }

    pub(super) fn unbook(&mut self, booking: &Booking) {
        self.plan.change(booking.held.clone(), |free| *free += i64::from(booking.processors));
    }

    pub(super) fn clear_plan(&mut self) {
        self.has_plan = false;
    }

    pub(super) fn forget_before(&mut self, now: i64) {
        self.plan.forget_before(now);
    }
}

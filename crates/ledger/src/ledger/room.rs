//! How much a job may hold, and which of several allocations it takes.

use purser_domain::plan::Funding;
use purser_domain::price::PriceBounds;
use purser_domain::units::NamedUnit;
use purser_domain::{AllocationId, Minutes, Refusal, RefusalCause};

use super::funds::Choice;

/// The most that a job may hold, and the refusal that one minute more would meet.
#[derive(Clone)]
pub struct Room {
    pub allocation: Option<AllocationId>,
    pub available: Minutes,
    pub cause: RefusalCause,
    /// Like `available`, without what a ladder allows beyond the credit.
    pub within_credit: Minutes,
    /// Whether even a job that costs nothing is refused.
    pub is_closed: bool,
    /// The QOS to which the agent would move the job.
    pub lowered_to: Option<String>,
    pub is_billed: bool,
    pub(super) unit: Option<NamedUnit>,
}

/// A job's room in each allocation that could pay for it, in the order of their use. With none, it
/// cannot be refused.
#[derive(Default)]
pub struct Rooms(pub Vec<Room>);

impl Rooms {
    /// The first that has the credit, or else the first whose ladder admits the job, or else the largest.
    pub fn for_job(&self, needed: Minutes) -> Option<&Room> {
        let admitting = || self.0.iter().filter(|room| room.refuses(needed).is_none());
        let has_credit = |room: &&Room| {
            needed <= room.within_credit.max(Minutes::ZERO) && room.lowered_to.is_none()
        };
        let largest = || self.0.iter().rev().max_by_key(|room| (!room.is_closed, room.available));
        admitting().find(has_credit).or_else(|| admitting().next()).or_else(largest)
    }

    /// The room for so many jobs of one cost, each of which chooses for itself.
    pub fn for_jobs(&self, count: i64, total: Minutes) -> Option<Room> {
        let mut room = self.for_job(total)?.clone();
        // A monthly limit is one for all of them.
        let is_limited = self.0.iter().any(|room| room.cause == RefusalCause::MonthlyLimit);
        if count > 1 && self.0.len() > 1 && !is_limited && room.refuses(total).is_some() {
            let each = (total.0 / count).max(1);
            let open = || self.0.iter().filter(|room| !room.is_closed);
            let fitting = Minutes(open().map(|room| room.available.0.max(0) / each * each).sum());
            room.available = room.available.max(fitting);
            room.within_credit = open().map(|room| room.within_credit.max(Minutes::ZERO)).sum();
        }
        Some(room)
    }

    pub(super) fn choice(&self, chosen: &Room) -> Option<Choice> {
        let allocation = chosen.allocation?;
        let before =
            self.0.iter().filter_map(|room| room.allocation).take_while(|id| *id != allocation);
        Some(Choice { allocation, passed_over: before.collect() })
    }
}

impl Room {
    /// One that belongs to no allocation.
    pub(super) fn without_allocation(
        cause: RefusalCause,
        available: Minutes,
        unit: Option<NamedUnit>,
    ) -> Self {
        Self {
            allocation: None,
            available,
            cause,
            within_credit: available,
            is_closed: false,
            lowered_to: None,
            is_billed: true,
            unit,
        }
    }

    pub fn refuses(&self, needed: Minutes) -> Option<Refusal> {
        let Self { available, cause, unit, .. } = *self;
        // Where all jobs are refused, even a free one needs some balance.
        let needed = if self.is_closed && cause != RefusalCause::QosClosed {
            needed.max(Minutes(1))
        } else {
            needed
        };
        (self.is_closed || needed > available.max(Minutes::ZERO)).then_some(Refusal {
            unit,
            cause,
            needed,
            available,
        })
    }
}

/// Whether the room is enough for so many tasks that are yet to be submitted, at the most that they can cost.
pub fn funding(room: Option<&Room>, price: &PriceBounds, tasks: i64, minutes: i64) -> Funding {
    let (likely, range) = price.of_all(tasks, minutes);
    let mut funding = funding_of_sum(room, range.map_or(likely, |range| range.most_cost));
    if let (Funding::Short { longest_limit_minutes, may_suffice, .. }, Some(room)) =
        (&mut funding, room.filter(|room| !room.is_closed))
    {
        *longest_limit_minutes = price.most.longest_limit(Minutes(room.available.0 / tasks));
        *may_suffice = range.is_some_and(|range| room.refuses(range.least_cost).is_none());
    }
    funding
}

pub fn funding_of_sum(room: Option<&Room>, cost: Minutes) -> Funding {
    let Some(room) = room else { return Funding::NotNeeded };
    match (room.allocation, room.refuses(cost).map(|refusal| refusal.cause)) {
        (Some(_), None) => Funding::Covered { available_after: room.within_credit - cost },
        (Some(_), Some(RefusalCause::QosClosed)) => Funding::QosClosed,
        (None, Some(RefusalCause::NoAllocation | RefusalCause::ProjectClosed)) => {
            Funding::NoAllocation
        }
        (_, Some(cause)) => Funding::Short {
            available: room.available,
            longest_limit_minutes: None,
            is_capped: cause == RefusalCause::MemberCap,
            may_suffice: false,
            is_over_monthly_limit: cause == RefusalCause::MonthlyLimit,
        },
        (None, None) => Funding::NotNeeded,
    }
}

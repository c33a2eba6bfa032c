//! Tracks free resources, now and in the plan. A pool only counts, and a cluster knows each node.

mod choice;
mod layout;
mod node_set;
mod nodes;
mod outlook;
mod pool;
mod timeline;

use std::ops::Range;

use self::layout::Size;
use self::nodes::Nodes;
pub use self::pool::Fence;
pub(crate) use self::pool::Pool;
use crate::live::Slot;
use crate::{Machine, Obstacle, Request};

/// A request as the machine sees it: some pieces of one size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Claim {
    pub processors: u32,
    /// The fewest that can hold it.
    pub nodes: u32,
    pub partition: u32,
    pub reservation: Option<u32>,
    pub limit: i64,
    pieces: u32,
    most_to_a_node: u32,
    shape: Shape,
}

impl Claim {
    /// The partition and reservation. Jobs of one lane wait for each other.
    pub fn lane(&self) -> (u32, Option<u32>) {
        (self.partition, self.reservation)
    }

    /// Slurm's priority counts one node for a job that asks only for cores. Where a node holds no
    /// more than one, the job is taken to have asked for nodes.
    pub fn nodes_asked(&self) -> u32 {
        if self.most_to_a_node > 1 { 1 } else { self.nodes }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Shape {
    piece: Size,
    packing: Packing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Packing {
    #[default]
    ManyToANode,
    OneToANode,
    WholeNodes,
}

/// What a job has of each of its nodes. Empty in a pool.
pub(crate) type Placement = Vec<(u32, Size)>;

/// A start that backfill has planned.
#[derive(Clone, Debug)]
pub(crate) struct Booking {
    pub start: i64,
    /// Where the search found it. The search for an identical job can begin here.
    pub found_from: i64,
    /// What it keeps from others, which the plan's resolution may have widened.
    held: Range<i64>,
    processors: u32,
    nodes: Vec<u32>,
}

/// How far and how finely a pass looks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sight {
    pub now: i64,
    /// Where the search for a booking begins and ends.
    pub from: i64,
    pub horizon: i64,
    pub resolution: i64,
    /// With 0 the search for a booking is exact. Otherwise it has Slurm's shortcuts.
    pub end_grouping: i64,
}

impl Sight {
    pub fn exact(now: i64) -> Self {
        Self { now, from: now, horizon: i64::MAX, resolution: 1, end_grouping: 0 }
    }

    /// Until when nothing may be booked for a job that starts then. Slurm rounds each booking
    /// down, and wants a job over before one begins, which comes to rounding this up.
    fn clear_until(&self, start: i64, limit: i64) -> i64 {
        let end = start.saturating_add(limit.max(1));
        if self.resolution > 1 { self.floor(end).saturating_add(self.resolution) } else { end }
    }

    /// Slurm 24.11 rounds a booking's end up, where 22.05 rounded it down.
    fn booked_until(&self, start: i64, limit: i64) -> i64 {
        self.ceil(start.saturating_add(limit.max(1)))
    }

    fn ceil(&self, time: i64) -> i64 {
        self.floor(time.saturating_add(self.resolution - 1))
    }

    fn floor(&self, time: i64) -> i64 {
        time.saturating_sub(time.rem_euclid(self.resolution))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Resources {
    Pool(Pool),
    Nodes(Box<Nodes>),
}

macro_rules! either {
    ($resources:expr, $inner:ident => $call:expr) => {
        match $resources {
            Resources::Pool($inner) => $call,
            Resources::Nodes($inner) => $call,
        }
    };
}

impl Resources {
    pub fn new(machine: &Machine) -> Self {
        match machine {
            Machine::Pool(processors) => Self::Pool(Pool::new(*processors)),
            Machine::Nodes(cluster) => Self::Nodes(Box::new(Nodes::new(cluster))),
        }
    }

    /// Turns a request into a claim, with the obstacle if it can never be met.
    #[inline]
    pub fn claim(&self, request: &Request) -> (Claim, Option<Obstacle>) {
        match self {
            Self::Pool(pool) => pool.claim(request),
            Self::Nodes(nodes) => nodes.layout.claim(request),
        }
    }

    /// The free processors. No job that needs more can start now.
    #[inline]
    pub fn free(&self) -> i64 {
        either!(self, inner => inner.free())
    }

    /// Whether it can start now without touching a booking or a reservation.
    #[inline]
    pub fn fits(&self, claim: &Claim, sight: &Sight) -> bool {
        i64::from(claim.processors) <= self.free()
            && either!(self, inner => inner.fits(claim, sight))
    }

    /// Where a job that fits goes.
    #[inline]
    pub fn place(&self, claim: &Claim, sight: &Sight) -> Placement {
        match self {
            Self::Pool(_) => Placement::new(),
            Self::Nodes(nodes) => nodes.place(claim, sight),
        }
    }

    /// Where a job that is running already is taken to be.
    pub fn place_running(&self, claim: &Claim) -> Placement {
        match self {
            Self::Pool(_) => Placement::new(),
            Self::Nodes(nodes) => nodes.place_running(claim),
        }
    }

    /// Whether a job that was vacated can have the same again.
    pub fn has_room(&self, claim: &Claim, placement: &Placement) -> bool {
        match self {
            Self::Pool(pool) => i64::from(claim.processors) <= pool.free(),
            Self::Nodes(nodes) => nodes.has_room(placement),
        }
    }

    #[inline]
    pub fn occupy(&mut self, slot: Slot, claim: &Claim, placement: &Placement, deadline: i64) {
        match self {
            Self::Pool(pool) => pool.lend(claim.processors.into(), deadline),
            Self::Nodes(nodes) => nodes.occupy(slot, placement, deadline),
        }
    }

    #[inline]
    pub fn vacate(&mut self, slot: Slot, claim: &Claim, deadline: i64) {
        match self {
            Self::Pool(pool) => pool.lend(-i64::from(claim.processors), deadline),
            Self::Nodes(nodes) => nodes.vacate(slot, deadline),
        }
    }

    /// The soonest start if every running job lasts to its limit. It is not booked yet.
    pub fn earliest(&mut self, claim: &Claim, sight: &Sight) -> Option<Booking> {
        either!(self, inner => inner.earliest(claim, sight))
    }

    pub fn book(&mut self, booking: &Booking) {
        either!(self, inner => inner.book(booking));
    }

    pub fn unbook(&mut self, booking: &Booking) {
        either!(self, inner => inner.unbook(booking));
    }

    pub fn clear_plan(&mut self) {
        either!(self, inner => inner.clear_plan());
    }

    pub fn forget_before(&mut self, now: i64) {
        either!(self, inner => inner.forget_before(now));
    }

    /// Closes a waiting job's nodes to the jobs behind it. Returns whether any may still be open.
    pub fn close(&mut self, claim: &Claim) -> bool {
        match self {
            Self::Pool(_) => false,
            Self::Nodes(nodes) => nodes.close(claim),
        }
    }

    pub fn reopen(&mut self) {
        if let Self::Nodes(nodes) = self {
            nodes.reopen();
        }
    }

    pub fn lanes(&self) -> usize {
        match self {
            Self::Pool(_) => 1,
            Self::Nodes(nodes) => nodes.layout.lanes(),
        }
    }

    /// When a reservation next gives its nodes back.
    pub fn next_reservation_end(&self, now: i64) -> Option<i64> {
        match self {
            Self::Pool(_) => None,
            Self::Nodes(nodes) => nodes.layout.next_reservation_end(now),
        }
    }
}

//! A cluster node by node: what is free of each, and which the plan has booked when.

use std::sync::Arc;

use super::choice::{Offer, choose};
use super::layout::{Layout, Size};
use super::node_set::NodeSet;
use super::outlook::Outlook;
use super::timeline::Timeline;
use super::{Booking, Claim, Placement, Shape, Sight};
use crate::live::Slot;
use crate::machine::Cluster;

#[derive(Clone, Debug)]
pub(crate) struct Nodes {
    pub(super) layout: Arc<Layout>,
    pub(super) free: Vec<Size>,
    /// The free cores of the nodes that are up.
    free_cores: i64,
    with_free_cores: NodeSet,
    /// The running jobs, sorted by deadline.
    pub(super) tenants: Vec<Tenant>,
    /// A booking takes its nodes whole, however little of them the job needs.
    pub(super) booked: Timeline<NodeSet>,
    closed: NodeSet,
    /// A cache that is valid until a job starts or ends.
    pub(super) outlooks: Vec<Outlook>,
}

#[derive(Clone, Debug)]
pub(super) struct Tenant {
    pub deadline: i64,
    slot: Slot,
    pub placement: Placement,
}

impl Nodes {
    pub(super) fn new(cluster: &Cluster) -> Self {
        let layout = Layout::new(cluster);
        let count = layout.sizes.len();
        Self {
            free: layout.sizes.clone(),
            free_cores: layout
                .up
                .iter()
                .map(|node| i64::from(layout.sizes[node as usize].cores))
                .sum(),
            with_free_cores: NodeSet::of(count, 0..count as u32),
            tenants: Vec::new(),
            booked: Timeline::new(NodeSet::of(count, [])),
            closed: NodeSet::of(count, []),
            outlooks: Vec::new(),
            layout: Arc::new(layout),
        }
    }

    pub(super) fn free(&self) -> i64 {
        self.free_cores
    }

    /// Leaves in `nodes` those that nothing is planned on from `start` to `end`. Gives up once they
    /// are too few.
    pub(super) fn narrow(&self, nodes: &mut NodeSet, claim: &Claim, start: i64, end: i64) -> bool {
        let fewest = claim.pieces.div_ceil(claim.most_to_a_node.max(1));
        self.booked.during(start, end).all(|booked| {
            nodes.remove(booked);
            nodes.count() >= fewest
        })
    }

    fn usable_now(&self, claim: &Claim, sight: &Sight) -> Option<NodeSet> {
        let mut nodes = self.with_free_cores.clone();
        if claim.reservation.is_none() {
            nodes.remove(&self.closed);
        }
        self.layout.narrow(&mut nodes, claim, sight.now);
        let end = sight.clear_until(sight.now, claim.limit);
        self.narrow(&mut nodes, claim, sight.now, end).then_some(nodes)
    }

    fn offers<'a>(&'a self, nodes: &'a NodeSet, shape: Shape) -> impl Iterator<Item = Offer> + 'a {
        self.layout.offers(&self.free, nodes, shape)
    }

    fn can_hold(&self, nodes: &NodeSet, shape: Shape, mut pieces: u32) -> bool {
        self.offers(nodes, shape).any(|offer| {
            pieces = pieces.saturating_sub(offer.pieces);
            pieces == 0
        })
    }

    fn place_on(&self, nodes: &NodeSet, shape: Shape, pieces: u32) -> Placement {
        let chosen = choose(&self.offers(nodes, shape).collect::<Vec<_>>(), pieces).into_iter();
        let size = |node: u32| self.layout.sizes[node as usize];
        chosen.map(|(node, pieces)| (node, shape.size_of(pieces, size(node)))).collect()
    }

    pub(super) fn fits(&self, claim: &Claim, sight: &Sight) -> bool {
        self.usable_now(claim, sight)
            .is_some_and(|nodes| self.can_hold(&nodes, claim.shape, claim.pieces))
    }

    pub(super) fn place(&self, claim: &Claim, sight: &Sight) -> Placement {
        let nodes = self.usable_now(claim, sight);
        nodes.map(|nodes| self.place_on(&nodes, claim.shape, claim.pieces)).unwrap_or_default()
    }

    /// A snapshot does not say where jobs run, and another packing than Slurm's can leave no room
    /// for the last. Those get the cores that there are.
    pub(super) fn place_running(&self, claim: &Claim) -> Placement {
        let Some(area) = self.layout.partitions.get(claim.partition as usize) else {
            return Placement::new();
        };
        let mut reserved = area.up.clone();
        if let Some(own) =
            claim.reservation.and_then(|index| self.layout.reservations.get(index as usize))
        {
            reserved.keep(&own.nodes);
        }
        let areas = [&reserved, &area.up, &area.all];
        match areas.into_iter().find(|nodes| self.can_hold(nodes, claim.shape, claim.pieces)) {
            Some(nodes) => self.place_on(nodes, claim.shape, claim.pieces),
            None => {
                let mut core = Shape::default();
                core.piece.cores = 1;
                self.place_on(&area.all, core, claim.processors)
            }
        }
    }

    pub(super) fn has_room(&self, placement: &Placement) -> bool {
        placement.iter().all(|&(node, size)| self.free[node as usize].holds(size))
    }

    pub(super) fn occupy(&mut self, slot: Slot, placement: &Placement, deadline: i64) {
        self.adjust(placement, |free, taken| free - taken);
        let index = self.tenants.partition_point(|tenant| tenant.deadline <= deadline);
        self.tenants.insert(index, Tenant { deadline, slot, placement: placement.clone() });
    }

    pub(super) fn vacate(&mut self, slot: Slot, deadline: i64) {
        let first = self.tenants.partition_point(|tenant| tenant.deadline < deadline);
        if let Some(offset) = self.tenants[first..].iter().position(|tenant| tenant.slot == slot) {
            let tenant = self.tenants.remove(first + offset);
            self.adjust(&tenant.placement, |free, taken| free + taken);
        }
    }

    fn adjust(&mut self, placement: &Placement, how: impl Fn(u32, u32) -> u32 + Copy) {
        self.outlooks.clear();
        for &(node, size) in placement {
            let before = self.free[node as usize];
            let after = before.combine(size, how);
            self.free[node as usize] = after;
            self.with_free_cores.set(node, after.cores > 0);
            if self.layout.up.contains(node) {
                self.free_cores += i64::from(after.cores) - i64::from(before.cores);
            }
        }
    }

    fn set_of(&self, booking: &Booking) -> NodeSet {
        NodeSet::of(self.free.len(), booking.nodes.iter().copied())
    }

    pub(super) fn book(&mut self, booking: &Booking) {
        let nodes = self.set_of(booking);
        self.booked.change(booking.held.clone(), |booked| booked.add(&nodes));
    }

    pub(super) fn unbook(&mut self, booking: &Booking) {
        let nodes = self.set_of(booking);
        self.booked.change(booking.held.clone(), |booked| booked.remove(&nodes));
    }

    pub(super) fn clear_plan(&mut self) {
        self.booked.reset(NodeSet::of(self.free.len(), []));
    }

    pub(super) fn forget_before(&mut self, now: i64) {
        self.booked.forget_before(now);
    }

    pub(super) fn close(&mut self, claim: &Claim) -> bool {
        if claim.reservation.is_none() {
            self.closed.add(&self.layout.partitions[claim.partition as usize].up);
        }
        !(self.layout.reservations.is_empty() && self.layout.up.is_within(&self.closed))
    }

    pub(super) fn reopen(&mut self) {
        self.closed.clear();
    }
}

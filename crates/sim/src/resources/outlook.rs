//! When a job can start on a cluster, and on which nodes, found as Slurm's backfill finds it: by
//! trying each time at which the plan gives nodes back.

use std::ops::Range;

use super::choice::choose;
use super::node_set::NodeSet;
use super::nodes::Nodes;
use super::{Booking, Claim, Shape, Sight};

/// How room for pieces of one shape grows as the running jobs reach their limits.
#[derive(Clone, Debug)]
pub(super) struct Outlook {
    shape: Shape,
    /// A time, a node and the pieces that it gains then, by time.
    gains: Vec<(i64, u32, u32)>,
}

impl Outlook {
    fn new(nodes: &Nodes, shape: Shape) -> Self {
        let room = |node: u32, free| shape.pieces_in(free, nodes.layout.sizes[node as usize]);
        let mut gains = Vec::new();
        let mut gain = |time, node, pieces| {
            if pieces > 0 {
                gains.push((time, node, pieces));
            }
        };
        let mut free = nodes.free.clone();
        (0..).zip(&free).for_each(|(node, &size)| gain(i64::MIN, node, room(node, size)));
        for tenant in &nodes.tenants {
            for &(node, size) in &tenant.placement {
                let before = free[node as usize];
                let after = before.combine(size, |free, taken| free + taken);
                free[node as usize] = after;
                gain(tenant.deadline, node, room(node, after) - room(node, before));
            }
        }
        Self { shape, gains }
    }

    /// When the nodes have room for the pieces, if that is by the time `latest`.
    fn time_for(&self, mut pieces: u32, nodes: &NodeSet, latest: i64) -> Option<i64> {
        self.gains.iter().take_while(|gain| gain.0 <= latest).find_map(|&(time, node, gain)| {
            pieces = pieces.saturating_sub(gain * u32::from(nodes.contains(node)));
            (pieces == 0).then_some(time)
        })
    }
}

impl Nodes {
    pub(super) fn earliest(&mut self, claim: &Claim, sight: &Sight) -> Option<Booking> {
        let known = self.outlooks.iter().position(|outlook| outlook.shape == claim.shape);
        let index = known.unwrap_or_else(|| {
            self.outlooks.push(Outlook::new(self, claim.shape));
            self.outlooks.len() - 1
        });
        let outlook = &self.outlooks[index];
        let allowed_at = |start| {
            let mut nodes = self.layout.up.clone();
            self.layout.narrow(&mut nodes, claim, start);
            nodes
        };
        let usable_from = |mut nodes: NodeSet, start, end| {
            self.narrow(&mut nodes, claim, start, end).then_some(nodes)
        };

        let soonest = outlook.time_for(
            claim.pieces,
            &self.layout.partitions[claim.partition as usize].up,
            i64::MAX,
        )?;
        let mut from = sight.from;
        while from <= sight.horizon {
            let allowed = allowed_at(from);
            let later = self.next_opening(from, &allowed, sight);
            let latest = later.unwrap_or(i64::MAX);
            if soonest <= latest
                && let Some(usable) =
                    usable_from(allowed.clone(), from, sight.clear_until(from, claim.limit))
                && let Some(ready) = outlook.time_for(claim.pieces, &usable, latest)
            {
                let start = self.grouped(ready, from..latest, &usable, sight);
                let nodes = self.choose_at(start, claim, &usable);
                let held = sight.floor(start)..sight.booked_until(start, claim.limit);
                // Slurm does not look again for a reservation in the way of the start that it found.
                let allowed = if sight.end_grouping > 0 { allowed } else { allowed_at(start) };
                if usable_from(allowed, start, held.end)
                    .is_some_and(|usable| nodes.iter().all(|&node| usable.contains(node)))
                {
                    let booking = Booking {
                        start,
                        found_from: from,
                        held,
                        processors: claim.processors,
                        nodes,
                    };
                    return (start <= sight.horizon).then_some(booking);
                }
                from = start;
            } else {
                from = later?;
            }
        }
        None
    }

    /// The nodes that the job would get at `time`.
    fn choose_at(&self, time: i64, claim: &Claim, usable: &NodeSet) -> Vec<u32> {
        let mut free = self.free.clone();
        let gone = self.tenants.iter().take_while(|tenant| tenant.deadline <= time);
        for &(node, size) in gone.flat_map(|tenant| &tenant.placement) {
            free[node as usize] = free[node as usize].combine(size, |free, taken| free + taken);
        }
        let offers: Vec<_> = self.layout.offers(&free, usable, claim.shape).collect();
        choose(&offers, claim.pieces).into_iter().map(|(node, _)| node).collect()
    }

    /// When a booking of some of `nodes` next ends, or a reservation. Slurm rounds a reservation's
    /// end up to the resolution, and adds a second.
    fn next_opening(&self, after: i64, nodes: &NodeSet, sight: &Sight) -> Option<i64> {
        let mut steps = self.booked.from(after).windows(2);
        let unbooked =
            steps.find(|pair| nodes.meets_only_first(&pair[0].1, &pair[1].1)).map(|pair| pair[1].0);
        let unreserved = self.layout.next_reservation_end(after);
        let unreserved =
            unreserved.map(|end| sight.ceil(end).saturating_add((sight.resolution > 1).into()));
        unbooked.into_iter().chain(unreserved).min()
    }

    /// Slurm does not test a job after each end within `times`, but after groups of ends, each of
    /// which spans twice as long as the one before. This is the last end of the group of `ready`.
    fn grouped(&self, ready: i64, times: Range<i64>, usable: &NodeSet, sight: &Sight) -> i64 {
        let mut span = sight.end_grouping;
        if span == 0 || ready <= sight.now || ready < times.start {
            return ready.max(times.start);
        }
        let [first, after] = [times.start.saturating_sub(1), times.end]
            .map(|time| self.tenants.partition_point(|tenant| tenant.deadline <= time));
        let is_in_the_way = |index: &usize| {
            self.tenants[*index].placement.iter().any(|&(node, _)| usable.contains(node))
        };
        let (mut origin, mut last) = (None, ready);
        for index in (first..after).filter(is_in_the_way) {
            last = self.tenants[index].deadline;
            let origin = *origin.get_or_insert(last.saturating_add(span - last.rem_euclid(span)));
            let Some(next) = self.tenants.get(index + 1) else { break };
            if last >= ready && next.deadline > origin.saturating_add(span) {
                break;
            }
            while next.deadline > origin.saturating_add(span) && span < i64::MAX {
                span = span.saturating_mul(2);
            }
        }
        last
    }
}

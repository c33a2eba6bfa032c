//! When a job can start on a cluster, and on which nodes, found as Slurm's backfill finds it: by
//! trying each time at which the plan gives nodes back.

use super::choice::{Offer, choose};
use super::node_set::NodeSet;
use super::nodes::Nodes;
use super::{Booking, Claim, Shape, Sight};

/// How room for pieces of one shape grows as the running jobs reach their limits.
#[derive(Clone, Debug)]
pub(super) struct Outlook {
    shape: Shape,
    /// By time. Each offer has the pieces that it adds.
    gains: Vec<(i64, Offer)>,
}

impl Outlook {
    fn new(nodes: &Nodes, shape: Shape) -> Self {
        let room = |node: u32, free| shape.pieces_in(free, nodes.layout.sizes[node as usize]);
        let mut gains = Vec::new();
        let mut gain = |time, node, pieces, free_cores| {
            if pieces > 0 {
                gains.push((time, Offer { node, pieces, free_cores }));
            }
        };
        let mut free = nodes.free.clone();
        (0..)
            .zip(&free)
            .for_each(|(node, &size)| gain(i64::MIN, node, room(node, size), size.cores));
        for tenant in &nodes.tenants {
            for &(node, size) in &tenant.placement {
                let before = free[node as usize];
                let after = before.combine(size, |free, taken| free + taken);
                free[node as usize] = after;
                gain(tenant.deadline, node, room(node, after) - room(node, before), after.cores);
            }
        }
        Self { shape, gains }
    }

    /// When the nodes have room for the pieces, if that is by the time `latest`.
    fn time_for(&self, mut pieces: u32, nodes: &NodeSet, latest: i64) -> Option<i64> {
        self.gains.iter().take_while(|gain| gain.0 <= latest).find_map(|(time, offer)| {
            pieces = pieces.saturating_sub(offer.pieces * u32::from(nodes.contains(offer.node)));
            (pieces == 0).then_some(*time)
        })
    }

    /// The room that these nodes have at `time`, in node order.
    fn offers_at(&self, time: i64, nodes: &NodeSet, cluster_size: usize) -> Vec<Offer> {
        let mut offers = vec![Offer::default(); cluster_size];
        for &(_, gain) in &self.gains[..self.gains.partition_point(|gain| gain.0 <= time)] {
            let offer = &mut offers[gain.node as usize];
            *offer = Offer { pieces: offer.pieces + gain.pieces, ..gain };
        }
        offers.retain(|offer| offer.pieces > 0 && nodes.contains(offer.node));
        offers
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
        let usable_from = |start| {
            let mut nodes = self.layout.up.clone();
            let end = sight.clear_until(start, claim.limit);
            self.narrow(&mut nodes, claim, start, end).then_some(nodes)
        };

        let soonest = outlook.time_for(
            claim.pieces,
            &self.layout.partitions[claim.partition as usize].up,
            i64::MAX,
        )?;
        let mut from = sight.from;
        while from <= sight.horizon {
            let later = self.next_opening(from);
            let is_soon = |time: &i64| later.is_none_or(|later| *time <= later);
            if is_soon(&soonest)
                && let Some(usable) = usable_from(from)
                && let Some(ready) =
                    outlook.time_for(claim.pieces, &usable, later.unwrap_or(i64::MAX))
                && let Some(start) =
                    Some(self.grouped(ready, &usable, sight).max(from)).filter(is_soon)
            {
                let chosen =
                    choose(&outlook.offers_at(start, &usable, self.free.len()), claim.pieces);
                let nodes: Vec<u32> = chosen.into_iter().map(|(node, _)| node).collect();
                if usable_from(start)
                    .is_some_and(|usable| nodes.iter().all(|&node| usable.contains(node)))
                {
                    let end = sight.booked_until(start, claim.limit);
                    let booking = Booking {
                        start,
                        found_from: from,
                        end,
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

    /// When a booking or a reservation next ends.
    fn next_opening(&self, after: i64) -> Option<i64> {
        let mut steps = self.booked.from(after).windows(2);
        let unbooked = steps.find(|pair| !pair[0].1.is_within(&pair[1].1)).map(|pair| pair[1].0);
        unbooked.into_iter().chain(self.layout.next_reservation_end(after)).min()
    }

    /// Slurm does not test a job after each end, but after groups of ends, each of which spans
    /// twice as long as the one before. This is the last end of the group that has `ready`.
    fn grouped(&self, ready: i64, usable: &NodeSet, sight: &Sight) -> i64 {
        let mut span = sight.end_grouping;
        if span == 0 || ready <= sight.now {
            return ready;
        }
        let is_in_the_way = |index: &usize| {
            self.tenants[*index].placement.iter().any(|&(node, _)| usable.contains(node))
        };
        let (mut origin, mut last) = (None, ready);
        for index in (0..self.tenants.len()).filter(is_in_the_way) {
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

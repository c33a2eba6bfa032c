//! Submits a new job to a node-by-node simulation of Slurm, at its own priority. The pool's
//! scenarios only look for a hole that the queue leaves, which is too rough to compare two requests.

use std::cmp::Reverse;
use std::sync::PoisonError;

use purser_domain::snapshot::QueuedJob;
use purser_sim::settings::Priority;
use purser_sim::site::Site;
use purser_sim::{Event, Machine, Policy, Request, Simulator};

use super::{ASKED, Bound, Prospect, asked};
use crate::live::{Forecast, Lane};
use crate::profile::NEVER;

/// Bounds the work for one request. A queue too long for the fewest scenarios is not rehearsed.
const SIMULATED_JOBS: usize = 4000;
const SCENARIOS: std::ops::RangeInclusive<usize> = 10..=40;

impl Forecast {
    /// The wait of a new job in scenarios that are the same for all jobs of its pool. `None` if the
    /// queue is too long, or the job waits for something else than room.
    pub fn rehearse(&self, queued: &QueuedJob, prospect: &Prospect) -> Option<Vec<i64>> {
        let lane = &self.lanes[self.pools.job(queued)?.0];
        let scenarios = (SIMULATED_JOBS / lane.indices.len().max(1)).min(*SCENARIOS.end());
        let is_delayed = |bound: &Bound| matches!(bound, Bound::Begin(_) | Bound::Dependency);
        if scenarios < *SCENARIOS.start()
            || queued.reservation.is_some()
            || prospect.bounds.iter().any(is_delayed)
        {
            return None;
        }
        if prospect.fits_gap {
            return Some(vec![0; scenarios]);
        }
        let (empty, requests) = self.stage(lane, queued)?;
        let queue = &lane.outlook.queue;
        let wait = |scenario| {
            let (mut simulator, runtimes) = (empty.clone(), queue.runtimes(&lane.memory, scenario));
            for (place, mut request) in requests.iter().cloned() {
                request.job.runtime = runtimes.get(place).copied().unwrap_or(request.job.limit);
                match queue.running.get(place) {
                    Some(run) => simulator.resume(request, run.start),
                    None => _ = simulator.submit(request),
                }
            }
            let mut events = std::iter::from_fn(|| simulator.next_event(self.now + NEVER));
            let wait = events.find_map(|event| match event {
                Event::Started { job, at } if job.id == ASKED => Some(at - self.now),
                _ => None,
            });
            wait.unwrap_or(NEVER)
        };
        Some((0..scenarios as u64).map(wait).collect())
    }

    /// An idle simulator, and the requests to fill it with, each with its place in the lane.
    fn stage(&self, lane: &Lane, new: &QueuedJob) -> Option<(Simulator, Vec<(usize, Request)>)> {
        let mut site = self.site.lock().unwrap_or_else(PoisonError::into_inner);
        let queue = &lane.outlook.queue;
        let mut requests = Vec::new();
        for (place, index) in lane.indices.iter().enumerate() {
            let queued = &self.queue()[*index];
            let mut request = site.request(queued)?;
            request.conditions = self.conditions.get(index).cloned().map(Box::new);
            // The lane enlarges a job that seems to want whole nodes.
            let waiting = place.checked_sub(queue.running.len()).map(|at| queue.waiting[at]);
            request.is_exclusive = waiting
                .is_some_and(|job| Some(job.size) > self.pools.job(queued).map(|own| own.1.size));
            requests.push((place, request));
        }
        requests[..queue.running.len()].sort_by_key(|entry| Reverse(entry.1.job.processors));

        let asked = asked(&mut site, new)?;
        let priority = self.priority(&site, new, &asked);
        let waiting = lane.indices[queue.running.len()..].iter().map(|index| &self.queue()[*index]);
        let ahead = waiting.take_while(|job| job.priority.is_none_or(|its| its >= priority));
        requests.insert(queue.running.len() + ahead.count(), (lane.indices.len(), asked));

        // Slurm has ranked the queue already, so the order of submission stands for its priorities.
        for (behind, (_, request)) in (0..).zip(requests.iter_mut().rev()) {
            request.job.submit = self.now - behind;
        }
        let mut settings = site.settings.clone();
        (settings.scheduler, settings.priority) = (Policy::Slurm, Priority::default());
        settings.backfill.reserve_above = 0;
        let machine = Machine::Nodes(site.cluster.clone());
        Some((Simulator::of(&machine, &settings, &site.names, self.now), requests))
    }

    /// The priority that Slurm would give a new job.
    fn priority(&self, site: &Site, new: &QueuedJob, request: &Request) -> i64 {
        let (weights, cluster) = (site.settings.priority, &site.cluster);
        let of_highest = |own: u32, all: &mut dyn Iterator<Item = u32>| {
            f64::from(own) / f64::from(all.max().unwrap_or(0).max(1))
        };
        let qos = new.qos.as_ref().and_then(|name| site.settings.qos.get(name));
        let qos = of_highest(
            qos.map_or(0, |qos| qos.priority),
            &mut site.settings.qos.values().map(|qos| qos.priority),
        );
        let partition = of_highest(
            cluster.partitions[request.partition as usize].priority,
            &mut cluster.partitions.iter().map(|partition| partition.priority),
        );
        let mut shares = self.snapshot.shares.iter().flatten();
        let share = shares
            .find(|row| row.account == new.account && row.user.as_ref() == Some(&new.user))
            .and_then(|row| row.fair_share);
        let cores: f64 = cluster.nodes.iter().map(|node| f64::from(node.cores)).sum();
        let size = (new.nodes as f64 / cluster.nodes.len() as f64 + new.cpus as f64 / cores) / 2.0;
        let factors = [
            (weights.qos, qos),
            (weights.partition, partition),
            (weights.fair_share, share.unwrap_or(0.0)),
            (weights.size, if weights.favor_small { 1.0 - size } else { size }),
        ];
        factors.iter().map(|(weight, factor)| f64::from(*weight) * factor).sum::<f64>() as i64
    }
}

//! Trains the demo's first wait model, scores some estimates, and plans the scheduler's own starts.

use std::collections::HashMap;

use anyhow::Result;
use chrono::Duration;
use purser_service::estimates::{scorecard, training};
use purser_service::{Actor, Portal};
use purser_sim::{Event, Job, Policy, Simulator};

use super::cast::CLUSTER;
use super::cluster::Cluster;

/// Few enough not to delay the demo's start.
const EXAMPLES: usize = 1500;
/// Less than the time between two trainings.
const SCORED_HOURS: i64 = 5;

/// Runs the cluster through its last hours, with a model that has not seen them. Safe to repeat.
pub async fn seed(portal: &Portal, cluster: &mut Cluster) -> Result<()> {
    let (system, now) = (&Actor::system(), portal.now());
    for hours in (1..=SCORED_HOURS).rev() {
        let then = now - Duration::hours(hours);
        cluster.run_until(portal, then).await?;
        if hours == SCORED_HOURS {
            training::train(&portal.at(then), system, CLUSTER, EXAMPLES).await?;
        }
        scorecard::observe(&portal.at(then), system, CLUSTER).await?;
    }
    Ok(())
}

/// What `squeue --start` would show: each waiting job's start if all ran to their limits.
pub fn planned_starts(partition: &Simulator, units: u32) -> HashMap<u64, i64> {
    let mut plan = Simulator::new(units, Policy::Easy, partition.now());
    let to_limit = |job: Job| Job { runtime: job.limit, ..job };
    partition.running().for_each(|(job, started)| plan.resume(to_limit(job), started));
    partition.queued().for_each(|job| _ = plan.submit(to_limit(job)));
    let starts = std::iter::from_fn(|| plan.next_event(i64::MAX)).filter_map(|event| match event {
        Event::Started { job, at } => Some((job.id, at)),
        Event::Ended { .. } => None,
    });
    starts.collect()
}

//! Estimates starts on a real cluster. Facts in its snapshot override the model's guesses.

mod gaps;
mod lane;
mod pools;
mod start;
mod unavailable_cores;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use purser_domain::estimate::Gap;
use purser_domain::snapshot::{QueuedJob, Snapshot};
use purser_sim::site::Site;
use purser_sim::{Conditions, Machine, Policy, Simulator};

use self::lane::Entry;
pub(crate) use self::lane::Lane;
pub use self::lane::is_limited;
pub use self::pools::{Past, Pools};
pub use self::start::{Ahead, Bound, Prospect, Start};
pub use self::unavailable_cores::Closure;
use crate::campaign::Arrivals;
use crate::{Model, remember};

/// All that is worked out once for a snapshot.
#[derive(Debug)]
pub struct Forecast {
    pub now: i64,
    pub snapshot: Snapshot,
    /// `None` while there is too little to learn from. The simulations then answer alone.
    pub model: Option<Arc<Model>>,
    pub gaps: Vec<Gap>,
    pub(crate) pools: Pools,
    pub(crate) lanes: Vec<Lane>,
    /// By index of the snapshot's queue: the job's lane and its place there.
    places: HashMap<usize, (usize, usize)>,
    conditions: HashMap<usize, Conditions>,
    /// The index of each job by its id, and of an array's last task by the array's.
    by_id: HashMap<u64, usize>,
    /// Behind a lock, because it assigns a number to each new name that it is asked about.
    site: Mutex<Site>,
    /// A node-by-node simulator with Slurm's limits, which holds only the running jobs.
    present: Simulator,
}

impl Forecast {
    pub fn new(snapshot: Snapshot, past: &[Past], model: Option<Arc<Model>>, now: i64) -> Self {
        let mut site = Site::of(&snapshot);
        let (pools, cluster) = (Pools::of(&site.cluster), site.cluster.clone());
        let queue = snapshot.queue();
        let conditions: HashMap<usize, Conditions> = purser_sim::site::conditions_of(queue)
            .into_iter()
            .enumerate()
            .filter(|entry| entry.1 != Conditions::default())
            .collect();

        let mut entries: Vec<Vec<Entry>> = pools.all.iter().map(|_| Vec::new()).collect();
        for (index, queued) in
            queue.iter().enumerate().filter(|entry| entry.1.reservation.is_none())
        {
            let Some((pool, job)) = pools.job(queued) else { continue };
            entries[pool].push(Entry {
                index,
                queued,
                job,
                conditions: conditions.get(&index).cloned().unwrap_or_default(),
            });
        }
        let log = pools.log(past, queue);
        let mut memories = remember(&log, now);
        let lane = |(pool, entries): (&pools::Pool, _)| {
            let arrivals =
                Arrivals::of(log.jobs.iter().filter(|logged| logged.job.pool == pool.key));
            Lane::new(
                &cluster,
                pool,
                entries,
                memories.remove(&pool.key).unwrap_or_default(),
                arrivals,
                now,
            )
        };
        let lanes: Vec<Lane> = pools.all.iter().zip(entries).map(lane).collect();

        let (mut places, mut gaps) = (HashMap::new(), Vec::new());
        let mut by_id: HashMap<u64, usize> =
            queue.iter().map(|job| job.job as u64).zip(0..).collect();
        for (number, (lane, pool)) in lanes.iter().zip(&pools.all).enumerate() {
            places.extend(
                lane.indices.iter().enumerate().map(|(place, index)| (*index, (number, place))),
            );
            by_id.extend(
                lane.indices
                    .iter()
                    .filter_map(|index| Some((conditions.get(index)?.array?.id, *index))),
            );
            let bookings = gaps::bookings(lane, &snapshot);
            let open =
                pool.partitions(&cluster).filter(|partition| is_up(&snapshot, &partition.name));
            gaps.extend(
                open.flat_map(|partition| gaps::of(partition, &cluster, &snapshot, &bookings, now)),
            );
        }
        let present = present(&mut site, queue, now);
        Self {
            now,
            snapshot,
            model,
            gaps,
            pools,
            lanes,
            places,
            conditions,
            by_id,
            site: Mutex::new(site),
            present,
        }
    }

    pub fn queue(&self) -> &[QueuedJob] {
        self.snapshot.queue()
    }
}

fn is_up(snapshot: &Snapshot, partition: &str) -> bool {
    let state = snapshot.partitions.iter().flatten().find(|state| state.name == partition);
    state.and_then(|state| state.properties.get("State")).is_none_or(|text| text == "UP")
}

fn present(site: &mut Site, queue: &[QueuedJob], now: i64) -> Simulator {
    let running: Vec<QueuedJob> =
        queue.iter().filter(|job| job.started_at.is_some()).cloned().collect();
    let running = site.queue(&running);
    let Site { settings, names, cluster, .. } = site;
    settings.scheduler = Policy::Easy;
    // Limits are looked up by number, so those of owners who run nothing now need one too.
    settings.qos.keys().for_each(|name| _ = names.qos.number(name));
    for (name, account) in &settings.accounts {
        names.accounts.number(name);
        account.users.keys().for_each(|name| _ = names.users.number(name));
    }
    let mut simulator = Simulator::of(&Machine::Nodes(cluster.clone()), settings, names, now);
    running.into_iter().for_each(|queued| {
        simulator.resume(queued.request, queued.started.unwrap_or(now).min(now))
    });
    simulator
}

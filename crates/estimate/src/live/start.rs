//! Estimates one job's start: the model's range, delayed by begin time, dependencies and closures.

mod rehearsal;

use std::sync::PoisonError;

use purser_domain::snapshot::QueuedJob;
use purser_sim::site::Site;
use purser_sim::{Conditions, Dependency, Event, Obstacle, Request};

use super::lane::{Lane, is_limited};
use super::unavailable_cores::{Barred, Closure};
use super::{Forecast, is_up};
use crate::profile::NEVER;
use crate::{Job, Range, Subject};

/// Further back in a chain of dependencies, the simulation's times are taken as they are.
const LONGEST_CHAIN: usize = 16;
/// The least wait of a job that cannot start now.
const LEAST_WAIT: i64 = 60;
const ASKED: u64 = u64::MAX;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    Likely(Prospect),
    Never(Obstacle),
    /// It is held, or depends on a job that is, or its nodes are out of service.
    Blocked,
    /// Its partition has no known nodes.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prospect {
    pub wait: Range,
    /// The wait in each of its pool's scenarios, by which two jobs of one pool can be compared.
    pub simulated: Vec<i64>,
    /// Run times that are equally likely, the shortest first.
    pub runtimes: Vec<i64>,
    /// Whether `runtimes` come from its user's own jobs.
    pub knows_user: bool,
    pub fits_gap: bool,
    pub bounds: Vec<Bound>,
    /// A closure that only a late start would run into, and the last start that avoids it.
    pub looming: Option<Box<(Closure, i64)>>,
    pub ahead: Ahead,
    barred: Barred,
}

/// Why a job cannot start now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Bound {
    /// It may not begin for this many seconds.
    Begin(i64),
    Dependency,
    Closure(Box<Closure>),
    /// Too little is free, or its owner is at a limit.
    Room,
}

/// The load in a job's way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ahead {
    pub running: usize,
    pub waiting: usize,
    /// Whether the sizes are GPUs, as they are for a job that wants some, or else cores.
    pub counts_gpus: bool,
    /// The job's size, going by the resource of which it takes the largest share.
    pub needed: i64,
    pub free: i64,
    pub total: i64,
    /// How long the waiting jobs would keep the whole pool busy.
    pub seconds_of_work: i64,
}

impl Prospect {
    /// Equally likely times from now to its end.
    pub fn ends(&self) -> Vec<i64> {
        let waits = (0..50).map(|step| self.wait.at((f64::from(step) + 0.5) / 50.0));
        let earliest =
            if self.bounds.iter().any(|bound| *bound != Bound::Room) { self.wait.p10 } else { 0 };
        let waits = waits.map(|wait| self.barred.clear(wait.max(earliest)));
        waits.flat_map(|wait| self.runtimes.iter().map(move |runtime| wait + runtime)).collect()
    }
}

impl Forecast {
    /// Estimates the start of a job that is submitted now.
    pub fn of_new(&self, queued: &QueuedJob) -> Start {
        let Some((lane, job)) = self.pools.job(queued) else { return Start::Unknown };
        let has_room = match self.has_room(queued) {
            Ok(has_room) => has_room,
            Err(obstacle) => return Start::Never(obstacle),
        };
        let mut conditions =
            purser_sim::site::conditions_of(std::slice::from_ref(queued)).remove(0);
        conditions.not_before = queued.eligible_at.map(|time| time.timestamp());
        let subject = Subject::New(Job { submit: self.now, ..job });
        let mut start = self.bound(&self.lanes[lane], subject, queued, &conditions, LONGEST_CHAIN);
        let Start::Likely(prospect) = &mut start else { return start };
        let mut gaps = self.gaps.iter().filter(|gap| gap.partition == queued.partition);
        prospect.fits_gap = has_room
            && prospect.bounds.is_empty()
            && queued.reservation.is_none()
            && gaps.any(|gap| {
                let is_narrow = queued.nodes <= gap.nodes
                    && i64::from(job.size) <= gap.nodes * gap.cores_per_node;
                is_narrow && gap.minutes.is_none_or(|minutes| job.limit <= minutes * 60)
            });
        if prospect.fits_gap {
            (prospect.wait.p10, prospect.wait.p50) = (0, 0);
            prospect.simulated.fill(0);
        } else if !has_room && prospect.bounds.is_empty() {
            prospect.wait = prospect.wait.map(|wait| prospect.barred.clear(wait.max(LEAST_WAIT)));
            prospect.bounds.push(Bound::Room);
        }
        start
    }

    /// Estimates the start of the waiting job with this index in the snapshot's queue.
    pub fn of_waiting(&self, index: usize) -> Start {
        let queued = &self.queue()[index];
        let is_suspect = queued
            .reason
            .as_ref()
            .is_some_and(|reason| reason.contains("Limit") || reason.contains("Max"));
        if let Some(Err(obstacle)) = is_suspect.then(|| self.has_room(queued)) {
            return Start::Never(obstacle);
        }
        // Slurm's word counts where the snapshot lacks the limit.
        if queued.reason.as_ref().is_some_and(|reason| reason.contains("PerJob")) {
            return Start::Never(Obstacle::Limit);
        }
        let mut start = self.of_queued(index, LONGEST_CHAIN);
        if let Start::Likely(prospect) = &mut start
            && prospect.bounds.is_empty()
            && queued.reservation.is_none()
            && (prospect.ahead.needed > prospect.ahead.free
                || is_limited(queued)
                || queued.reason.as_deref() == Some("Resources"))
        {
            prospect.bounds.push(Bound::Room);
        }
        start
    }

    fn of_queued(&self, index: usize, chain: usize) -> Start {
        let queued = &self.queue()[index];
        let conditions = self.conditions.get(&index).cloned().unwrap_or_default();
        let Some((lane, job)) = self.pools.job(queued) else { return Start::Unknown };
        let lane = &self.lanes[lane];
        let place = self
            .places
            .get(&index)
            .and_then(|place| place.1.checked_sub(lane.outlook.queue.running.len()));
        self.bound(
            lane,
            place.map_or(Subject::New(job), Subject::Waiting),
            queued,
            &conditions,
            chain,
        )
    }

    /// Whether it could start now if nobody were waiting.
    fn has_room(&self, queued: &QueuedJob) -> Result<bool, Obstacle> {
        let request = asked(&mut self.site.lock().unwrap_or_else(PoisonError::into_inner), queued);
        let mut request = request.ok_or(Obstacle::Nowhere)?;
        request.job.submit = self.now;
        let mut simulator = self.present.clone();
        simulator.submit(request).map_err(|error| error.obstacle)?;
        let mut events = std::iter::from_fn(|| simulator.next_event(self.now));
        Ok(events.any(|event| matches!(event, Event::Started { job, .. } if job.id == ASKED)))
    }

    fn bound(
        &self,
        lane: &Lane,
        subject: Subject,
        queued: &QueuedJob,
        conditions: &Conditions,
        chain: usize,
    ) -> Start {
        let (job, outlook) = (lane.outlook.job(subject), &lane.outlook);
        let mut simulated = outlook.waits(subject);
        let is_left_out =
            matches!(subject, Subject::Waiting(_)) && simulated.iter().all(|wait| *wait >= NEVER);
        if conditions.is_held || is_left_out || !is_up(&self.snapshot, queued.first_partition()) {
            return Start::Blocked;
        }
        let mut wait = match &self.model {
            Some(model) if chain > 0 => model.estimate(outlook, &lane.memory, subject),
            _ => outlook.simulated(subject),
        };
        let mut reservations = self.snapshot.reservations.iter().flatten();
        let reserved = reservations
            .find(|reservation| queued.reservations().any(|name| name == reservation.name));
        // Inside a reservation, only maintenance is in the way.
        let is_maintenance = |closure: &&Closure| {
            let mut all = self.snapshot.reservations.iter().flatten();
            all.any(|other| {
                other.name == closure.name && other.has_flag("MAINT") && Some(other) != reserved
            })
        };
        let inside: Option<Vec<Closure>> =
            reserved.map(|_| lane.closures.iter().filter(is_maintenance).cloned().collect());
        let closures = inside.as_deref().unwrap_or(&lane.closures);
        if reserved.is_some() {
            (wait, simulated) = (Range::default(), vec![0; simulated.len()]);
        }

        let begin = conditions
            .not_before
            .max(reserved.map(|reservation| reservation.starts_at.timestamp()))
            .map(|time| time - self.now);
        let mut bounds = Vec::from_iter(begin.filter(|wait| *wait > 0).map(Bound::Begin));
        let mut least = Range::default().map(|_| begin.unwrap_or(0).max(0));
        match self.after(&conditions.after, chain) {
            Some(Ok(after)) => {
                least = least.max(after);
                bounds.push(Bound::Dependency);
            }
            Some(Err(start)) => return start,
            None => {}
        }
        wait = wait.max(least);
        let met_after = |wait: i64| {
            let mut blocking = closures.iter().filter(|closure| {
                closure.bars(&queued.partition, job.size) && least.p10 < closure.end
            });
            blocking.find(|closure| wait + job.limit > closure.start)
        };
        let (certain, possible) = (met_after(wait.p10), met_after(wait.p90));
        let looming = possible
            .filter(|_| certain.is_none())
            .map(|closure| Box::new((closure.clone(), closure.start - job.limit)));
        if let Some(closure) = certain {
            // The model has seldom seen the backlog that a closure leaves.
            wait = wait.max(Range { p10: 0, ..Range::of(simulated.clone()) });
            bounds.push(Bound::Closure(Box::new(closure.clone())));
        }
        let barred = Barred::of(closures, &queued.partition, &job);
        let wait = wait.map(|wait| barred.clear(wait));
        simulated.iter_mut().for_each(|wait| *wait = barred.clear(least.p50.max(*wait)));
        let (runtimes, knows_user) = lane.memory.runtimes(&job);
        Start::Likely(Prospect {
            wait,
            simulated,
            runtimes,
            knows_user,
            fits_gap: false,
            bounds,
            looming,
            ahead: ahead(lane, subject, queued.gpus > 0),
            barred,
        })
    }

    /// When the last of these dependencies will be met. `None` if they all are already.
    fn after(&self, dependencies: &[Dependency], chain: usize) -> Option<Result<Range, Start>> {
        let open = dependencies.iter().filter_map(|&dependency| {
            let (Dependency::Started(id) | Dependency::Ended(id)) = dependency;
            let (index, needs_end) = (*self.by_id.get(&id)?, dependency == Dependency::Ended(id));
            let (lane, job) = self.pools.job(&self.queue()[index])?;
            let (lane, started) = (&self.lanes[lane], self.queue()[index].started_at);
            let elapsed = started.map_or(0, |start| self.now - start.timestamp());
            let mut left: Vec<i64> = lane
                .memory
                .runtimes(&job)
                .0
                .iter()
                .map(|runtime| runtime - elapsed)
                .filter(|left| *left > 0)
                .collect();
            left.extend(left.is_empty().then_some((job.limit - elapsed).max(LEAST_WAIT)));
            let place = self
                .places
                .get(&index)
                .and_then(|place| place.1.checked_sub(lane.outlook.queue.running.len()));
            let wait = place
                .map_or(Range::default(), |place| lane.outlook.simulated(Subject::Waiting(place)));
            let left = if needs_end { Range::of(left) } else { Range::default() };
            (needs_end || started.is_none()).then_some((index, started.is_none(), wait, left))
        });
        let (index, is_waiting, mut wait, left) =
            open.max_by_key(|entry| entry.2.p50 + entry.3.p50)?;
        if is_waiting && chain > 0 {
            match self.of_queued(index, chain - 1) {
                Start::Likely(prospect) => wait = prospect.wait,
                _ => return Some(Err(Start::Blocked)),
            }
        }
        Some(Ok(Range {
            p10: wait.p10 + left.p10,
            p50: wait.p50 + left.p50,
            p90: wait.p90 + left.p90,
        }))
    }
}

/// The simulator's request for the job that is asked about.
fn asked(site: &mut Site, queued: &QueuedJob) -> Option<Request> {
    let mut request = site.request(queued)?;
    request.job.id = ASKED;
    let nodes = site.cluster.partitions[request.partition as usize].nodes.iter();
    let cores = nodes.map(|node| site.cluster.nodes[*node as usize].cores).min().unwrap_or(0);
    // With more nodes than its cores fill, it must have asked for that many.
    if (queued.nodes - 1).saturating_mul(cores.into()) >= queued.cpus {
        request.nodes = u32::try_from(queued.nodes).unwrap_or(u32::MAX);
    }
    Some(request)
}

fn ahead(lane: &Lane, subject: Subject, wants_gpus: bool) -> Ahead {
    let (queue, total) = (&lane.outlook.queue, i64::from(lane.outlook.queue.processors));
    let place = if let Subject::Waiting(place) = subject { place } else { queue.waiting.len() };
    let jobs = queue.waiting[..place].iter().zip(&lane.outlook.runtimes[queue.running.len()..]);
    let work: f64 = jobs.map(|(job, runtime)| f64::from(job.size) * *runtime as f64).sum();
    let in_use: i64 = queue.running.iter().map(|run| i64::from(run.job.size)).sum();
    let counts_gpus = wants_gpus && lane.gpus_per_core > 0.0;
    let scale = if counts_gpus { lane.gpus_per_core } else { 1.0 };
    let counted = |cores: i64| (cores as f64 * scale).round() as i64;
    let is_closed = lane.closures.iter().any(|closure| closure.start <= 0 && closure.open == 0);
    Ahead {
        running: queue.running.len(),
        waiting: place,
        counts_gpus,
        needed: counted(lane.outlook.job(subject).size.into()),
        free: if is_closed { 0 } else { counted((total - in_use).max(0)) },
        total: counted(total),
        seconds_of_work: (work / total.max(1) as f64) as i64,
    }
}

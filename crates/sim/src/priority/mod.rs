//! Slurm's multifactor priority, and a base that grows by the minute.

mod ageing;
mod fair_share;

use self::ageing::Ageing;
use self::fair_share::FairShare;
use crate::live::{LiveJob, LiveJobs};
use crate::queue::Ranked;
use crate::settings::Priority;
use crate::{Machine, Names, Settings};

#[derive(Clone, Debug)]
pub(crate) struct Priorities {
    weights: Priority,
    /// What each QOS and each partition adds.
    of_qos: Vec<f64>,
    of_partition: Vec<f64>,
    processors: f64,
    nodes: f64,
    ageing: Ageing,
    pub fair_share: FairShare,
    needs_associations: bool,
    /// The last time at which all were worked out.
    as_of: i64,
}

fn share(weight: u32, own: u32, all: impl Iterator<Item = u32>) -> f64 {
    f64::from(weight) * f64::from(own) / f64::from(all.max().unwrap_or(0).max(1))
}

impl Priorities {
    pub fn new(machine: &Machine, settings: &Settings, names: &Names) -> Self {
        let weights = settings.priority;
        let of_qos = names.qos.all().iter().map(|name| match settings.qos.get(name) {
            None => weights.base.into(),
            Some(qos) => {
                let all = settings.qos.values().map(|other| other.priority);
                f64::from(qos.base.unwrap_or(weights.base)) + share(weights.qos, qos.priority, all)
            }
        });
        let (nodes, partitions) = match machine {
            Machine::Pool(processors) => (*processors as usize, &[][..]),
            Machine::Nodes(cluster) => (cluster.up().count(), &cluster.partitions[..]),
        };
        let all = || partitions.iter().map(|partition| partition.priority);
        Self {
            weights,
            of_qos: of_qos.collect(),
            of_partition: all().map(|own| share(weights.partition, own, all())).collect(),
            processors: machine.processors().max(1) as f64,
            nodes: nodes.max(1) as f64,
            ageing: Ageing::new(weights),
            fair_share: FairShare::new(settings, names),
            needs_associations: weights.fair_share > 0
                || settings.backfill.depth_per_association > 0,
            as_of: i64::MIN,
        }
    }

    /// Whether waiting can change a job's priority.
    pub fn change_with_time(&self) -> bool {
        [self.weights.per_minute, self.weights.age, self.weights.fair_share] != [0; 3]
    }

    pub fn period(&self) -> i64 {
        self.weights.period.0.max(1)
    }

    #[inline]
    pub fn submitted(&mut self, job: &mut LiveJob, settings: &Settings, names: &Names) {
        if self.needs_associations {
            job.association =
                self.fair_share.association(job.request.account, job.request.user, settings, names);
        }
    }

    /// Notes that a job has joined the queue, and returns its first priority.
    pub fn queued(&mut self, job: &mut LiveJob, now: i64) -> u32 {
        let of_nodes = (f64::from(job.claim.nodes_asked()) / self.nodes).min(1.0);
        let of_processors = (f64::from(job.claim.processors) / self.processors).min(1.0);
        let size = (of_nodes + of_processors) / 2.0;
        let size = if self.weights.favor_small { 1.0 - size } else { size };
        let of_qos = self.of_qos.get(job.request.qos as usize).copied();
        job.fixed_priority = of_qos.unwrap_or(self.weights.base.into())
            + self.of_partition.get(job.claim.partition as usize).unwrap_or(&0.0)
            + f64::from(self.weights.size) * size;
        self.ageing.join(job, now);
        self.of(job)
    }

    pub fn dequeued(&mut self, job: &LiveJob, now: i64) {
        self.ageing.leave(job, now);
    }

    /// The job's processors count as usage from now on, or with a `sign` of −1 no longer.
    #[inline]
    pub fn charge(&mut self, job: &LiveJob, sign: f64, now: i64) {
        if self.weights.fair_share > 0 {
            self.fair_share.charge(job.association, sign * f64::from(job.claim.processors), now);
        }
    }

    fn of(&mut self, job: &LiveJob) -> u32 {
        let weights = &self.weights;
        let age = self.ageing.since(job).map_or(0, |since| self.as_of.saturating_sub(since).max(0));
        let mut priority = job.fixed_priority + f64::from(weights.per_minute) * (age / 60) as f64;
        if weights.age > 0 {
            priority +=
                f64::from(weights.age) * (age as f64 / weights.max_age.0.max(1) as f64).min(1.0);
        }
        if weights.fair_share > 0 {
            priority += f64::from(weights.fair_share) * self.fair_share.factor(job.association);
        }
        (priority as u32).max(1)
    }

    /// Recomputes all priorities if a period has passed. Returns whether a job has passed another
    /// or crossed the priority `mark`.
    pub fn refresh(&mut self, queue: &mut Ranked, jobs: &LiveJobs, now: i64, mark: u32) -> bool {
        let mut has_crossed = false;
        if self.change_with_time() && now >= self.as_of.saturating_add(self.period()) {
            self.as_of = now.saturating_sub(now.rem_euclid(self.period()));
            if self.weights.fair_share > 0 {
                self.fair_share.refresh(now);
            }
            queue.reprioritize(|entry| {
                let priority = self.of(&jobs[entry.turn.slot]);
                has_crossed |= (priority > mark) != (entry.priority > mark);
                entry.priority = priority;
            });
        }
        queue.sort() || has_crossed
    }
}

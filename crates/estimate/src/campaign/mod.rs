//! Runs a campaign through the simulator, among the present queue and the arrivals of the past.

mod arrivals;
mod jumbo;
mod rules;
mod run;
mod standing;
mod tasks;

use purser_domain::snapshot::QueuedJob;

pub(crate) use self::arrivals::Arrivals;
pub use self::rules::Rules;
use self::run::Run;
pub use self::standing::Standing;
pub use self::tasks::Tasks;
use crate::Closed;
use crate::live::Forecast;

/// What each job spends before its first task begins.
pub const LAUNCH_SECONDS: i64 = 30;
pub const HORIZON_DAYS: i64 = 90;
/// The most scenarios: one for each day of the week that repeats.
pub const MOST_SCENARIOS: u64 = 7;
const UNBUNDLED_JOBS: u64 = 20_000;

/// One kind of job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// How many tasks run side by side.
    pub workers: u32,
    pub limit: i64,
    /// Whether a worker goes on to another task, while the longest would still end in time.
    pub refills: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub shape: Shape,
    /// The most of its jobs that run at once.
    pub throttle: u64,
    /// Jumbo jobs do the work while more tasks than this remain.
    pub jumbo_above: u64,
    pub jumbo_most_tasks: u64,
    /// Once this many are done, its jobs go to the head of the queue.
    pub boost_at: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// When each task was done.
    pub done: Vec<i64>,
    pub jobs: u64,
    /// Worker-seconds held by ordinary, by jumbo and by boosted jobs.
    pub held: [i64; 3],
    /// The worker-seconds that went into finished tasks.
    pub useful: i64,
    /// A measure of the work that it took to simulate.
    pub steps: u64,
    /// Whether only its first jobs were simulated, and the rest are taken to go at their pace.
    pub is_extrapolated: bool,
    /// The jobs that were simulated, and how many jobs each stands for as a fraction.
    stints: Vec<Stint>,
    scale: Option<(u64, u64)>,
}

/// One job's time on the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stint {
    /// Its place in `Outcome::held`.
    pub kind: usize,
    pub workers: u32,
    pub seconds: i64,
}

impl Outcome {
    /// The sum of a price over all the campaign's jobs. `None` if none of them ever ran.
    pub fn total(&self, price: impl Fn(Stint) -> i64) -> Option<i128> {
        let (times, over) = self.scale.unwrap_or((1, 1));
        let sum: i128 = self.stints.iter().map(|stint| i128::from(price(*stint))).sum();
        (!self.done.is_empty()).then(|| sum * i128::from(times) / i128::from(over))
    }

    fn hold(&mut self, stint: Stint) {
        self.held[stint.kind] += i64::from(stint.workers) * stint.seconds;
        self.stints.push(stint);
    }

    /// Scales the figures up from the simulated tasks to all tasks.
    fn scale_up(&mut self, simulated: u64, all: u64) {
        let whole = |part: i64| (i128::from(part) * i128::from(all) / i128::from(simulated)) as i64;
        (self.jobs, self.held, self.useful) =
            (whole(self.jobs as i64) as u64, self.held.map(whole), whole(self.useful));
        let (times, over) = self.scale.unwrap_or((1, 1));
        self.scale = Some((times * all, over * simulated));
    }
}

impl Forecast {
    /// The cores that one such task stands for, and those of its pool.
    pub fn share_of(&self, task: &QueuedJob) -> Option<(u32, u32)> {
        let (lane, job) = self.pools.job(task)?;
        let queue = &self.lanes[lane].outlook.queue;
        Some((job.size, queue.processors + queue.reserved))
    }

    /// How many reservations and maintenances its pool has, now or to come.
    pub fn closures_of(&self, task: &QueuedJob) -> usize {
        self.pools.job(task).map_or(0, |(lane, _)| self.lanes[lane].closures.len())
    }

    /// Simulates a plan. `task` gives one task's partition and size. Plans that run in the same
    /// scenario meet the same run times and the same arrivals.
    pub fn run_campaign(
        &self,
        task: &QueuedJob,
        tasks: &Tasks,
        plan: Plan,
        rules: &Rules,
        scenario: u64,
    ) -> Outcome {
        let Some((lane, job)) = self.pools.job(task) else { return Outcome::default() };
        let lane = &self.lanes[lane];
        let queue = &lane.outlook.queue;
        let processors = queue.processors + queue.reserved;
        // A partition within a larger pool is a limit on cores, and the pool closes with it.
        let own = lane.cores_of.get(task.first_partition()).filter(|cores| **cores < processors);
        let rules = &Rules {
            cores: rules.cores.into_iter().chain(own.map(|cores| u64::from(*cores))).min(),
            ..*rules
        };
        let closed = lane.closures.iter().zip(&queue.closed).map(|(closure, closed)| {
            if closure.bars(&task.partition, job.size) {
                Closed { processors, ..*closed }
            } else {
                *closed
            }
        });
        let (closed, room): (Vec<Closed>, _) = (closed.collect(), u64::from(processors / job.size));
        let bundle = match plan.shape.refills {
            true => 1,
            false => bundle(tasks.count, room.min(plan.throttle), job.size, rules),
        };
        let bundles = tasks.fewer(tasks.count.div_ceil(bundle));
        let plan = Plan { throttle: plan.throttle / bundle, ..plan };
        let (size, rules) = (job.size * bundle as u32, rules.for_bundles_of(bundle));
        let mut outcome = Run::new(lane, &closed, size, &bundles, plan, &rules, scenario).finish();
        if bundle > 1 {
            let done =
                outcome.done.iter().flat_map(|end| std::iter::repeat_n(*end, bundle as usize));
            outcome.done = done.take(tasks.count as usize).collect();
            outcome.scale_up(bundles.count, tasks.count);
        }
        outcome
    }
}

/// How many jobs of one task each are simulated as one: never over a hundredth of what runs at once.
fn bundle(count: u64, at_once: u64, size: u32, rules: &Rules) -> u64 {
    let limits = [rules.running, rules.ageing, rules.cores.map(|cores| cores / u64::from(size))];
    let narrowest = limits.into_iter().flatten().fold(at_once.min(rules.submitted), u64::min);
    (count / UNBUNDLED_JOBS).min(narrowest / 100).max(1)
}

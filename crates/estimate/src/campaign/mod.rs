//! Runs a campaign through the simulator, among the present queue and the arrivals of the past.

mod jumbo;
mod rules;
mod run;
mod tasks;

use purser_domain::snapshot::QueuedJob;

pub use self::rules::Rules;
use self::run::Run;
pub use self::tasks::Tasks;
use crate::Logged;
use crate::live::Forecast;

/// What each job spends before its first task begins.
pub const LAUNCH_SECONDS: i64 = 30;
pub const HORIZON_DAYS: i64 = 90;
const REPEATED_SECONDS: i64 = 7 * 86_400;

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
    /// Those of them that finished a task.
    pub useful: i64,
}

/// A stretch of other people's submissions, which is taken to repeat.
#[derive(Clone, Debug, Default)]
pub(crate) struct Arrivals {
    /// Submitted from 0 on.
    pub jobs: Vec<purser_sim::Job>,
    pub period: i64,
}

impl Arrivals {
    /// The last week of those that have ended. A shorter log counts as a day at least.
    pub fn of<'a>(log: impl Iterator<Item = &'a Logged> + Clone) -> Self {
        let ended = log.filter_map(|it| Some((it.job, it.end? - it.left_queue?)));
        let submits = ended.clone().map(|it| it.0.submit);
        let (Some(first), Some(last)) = (submits.clone().min(), submits.max()) else {
            return Self::default();
        };
        let period = (last + 1 - first).clamp(86_400, REPEATED_SECONDS);
        let job = |(job, runtime): (crate::Job, i64)| {
            let submit = job.submit - (last + 1 - period);
            (submit >= 0).then_some(purser_sim::Job {
                id: 0,
                submit,
                processors: job.size,
                limit: job.limit,
                runtime,
            })
        };
        Self { jobs: ended.filter_map(job).collect(), period }
    }
}

impl Forecast {
    /// The cores that one such task stands for, and those of its pool.
    pub fn share_of(&self, task: &QueuedJob) -> Option<(u32, u32)> {
        let (lane, job) = self.pools.job(task)?;
        Some((job.size, self.lanes[lane].outlook.queue.processors))
    }

    /// `task` gives the partition and the size of one.
    pub fn run_campaign(
        &self,
        task: &QueuedJob,
        tasks: &Tasks,
        plan: Plan,
        rules: &Rules,
    ) -> Outcome {
        let Some((lane, job)) = self.pools.job(task) else { return Outcome::default() };
        let lane = &self.lanes[lane];
        Run::new(&lane.outlook, &lane.arrivals, job.size, tasks, plan, rules).finish()
    }
}

//! Models other users' future submissions by repeating a recent stretch of the log.

use purser_sim::Job;

use super::MOST_SCENARIOS;
use crate::Logged;

const REPEATED_SECONDS: i64 = 7 * 86_400;

#[derive(Clone, Debug, Default)]
pub(crate) struct Arrivals {
    /// Submitted from 0 on, in that order.
    jobs: Vec<Job>,
    period: i64,
}

impl Arrivals {
    /// Takes the last week of ended jobs. A shorter log counts as a day at least.
    pub fn of<'a>(log: impl Iterator<Item = &'a Logged> + Clone) -> Self {
        let ended = log.filter_map(|logged| Some((logged.job, logged.end? - logged.left_queue?)));
        let submits = ended.clone().map(|run| run.0.submit);
        let (Some(first), Some(last)) = (submits.clone().min(), submits.max()) else {
            return Self::default();
        };
        let period = (last + 1 - first).clamp(86_400, REPEATED_SECONDS);
        let job = |(job, runtime): (crate::Job, i64)| {
            let submit = job.submit - (last + 1 - period);
            (submit >= 0).then_some(Job {
                id: 0,
                submit,
                processors: job.size,
                limit: job.limit,
                runtime,
            })
        };
        Self { jobs: ended.filter_map(job).collect(), period }
    }

    /// Repeats the jobs endlessly. Each scenario begins on another day of the week.
    pub(super) fn in_scenario(&self, scenario: u64) -> impl Iterator<Item = Job> {
        let skipped = self.period * (scenario % MOST_SCENARIOS) as i64 / MOST_SCENARIOS as i64;
        let rounds = (0..).take_while(move |_| !self.jobs.is_empty());
        let round = move |round: i64| {
            let shift = round * self.period - skipped;
            self.jobs.iter().map(move |job| Job { submit: job.submit + shift, ..*job })
        };
        rounds.flat_map(round).skip_while(|job| job.submit < 0)
    }
}

//! A stretch of other people's submissions, which is taken to repeat.

use purser_sim::Job;

use super::MOST_FUTURES;
use crate::Logged;

const REPEATED_SECONDS: i64 = 7 * 86_400;

#[derive(Clone, Debug, Default)]
pub(crate) struct Arrivals {
    /// Submitted from 0 on, in that order.
    jobs: Vec<Job>,
    period: i64,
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

    /// Without end. Each future begins on another day of the week.
    pub(super) fn in_future(&self, future: u64) -> impl Iterator<Item = Job> {
        let skipped = self.period * (future % MOST_FUTURES) as i64 / MOST_FUTURES as i64;
        let rounds = (0..).take_while(move |_| !self.jobs.is_empty());
        let round = move |round: i64| {
            let shift = round * self.period - skipped;
            self.jobs.iter().map(move |it| Job { submit: it.submit + shift, ..*it })
        };
        rounds.flat_map(round).skip_while(|it| it.submit < 0)
    }
}

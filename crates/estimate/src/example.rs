//! What a model learns from: a job as it looked at some moment, and the wait that followed.

use crate::chance::mix;
use crate::distribution::Outcome;
use crate::features::Features;
use crate::replay::Replay;
use crate::{Log, Logged, Outlook, Range, Settings, Subject};

/// At one submission in this many, a job that is already waiting becomes an example too.
const SUBMISSIONS_PER_WAITING: usize = 3;

#[derive(Clone, Debug)]
pub struct Example {
    pub at: i64,
    /// The job was submitted at that moment, rather than waiting already.
    pub is_new: bool,
    /// What the simulations alone said.
    pub simulated: Range,
    pub(crate) features: Features,
    /// How many jobs of its burst came before it.
    pub(crate) place_in_burst: u32,
    /// Its whole history. A model may only learn what `outcome` tells of it.
    pub logged: Logged,
}

impl Example {
    /// The wait as it stood before `now`. `None` if the job had been cancelled by then.
    pub(crate) fn outcome(&self, now: i64) -> Option<Outcome> {
        let left = self.logged.left_queue.filter(|at| *at < now);
        let wait = (left.unwrap_or(now) - self.at).max(0) as f32;
        (left.is_none() || self.logged.given > 0)
            .then_some(Outcome { wait, is_waiting: left.is_none() })
    }

    /// The jobs of a burst teach much the same, so the later ones count for less.
    pub(crate) fn weight_in_burst(&self, discount: f32) -> f32 {
        (self.place_in_burst as f32 + 1.0).powf(-discount)
    }

    /// How much it counts in training. A queue holds mostly the jobs that are stuck, which would
    /// teach the network to expect too much of that.
    pub(crate) fn weight(&self, settings: &Settings) -> f32 {
        let of_kind = if self.is_new { 1.0 } else { settings.waiting_weight };
        of_kind * self.weight_in_burst(settings.burst_discount)
    }

    /// Replays the log, and makes an example of each chosen job as it was submitted.
    pub fn each(log: &Log, is_chosen: impl Fn(usize) -> bool, mut visit: impl FnMut(Self)) {
        let (mut replay, mut chosen) = (Replay::new(log), 0_usize);
        for (index, Logged { job, .. }) in log.jobs.iter().enumerate() {
            replay.advance(job.submit);
            if is_chosen(index) {
                let (queue, memory, waiting) = replay.found_by(job);
                let outlook = Outlook::new(queue, memory);
                let example = |index: usize, subject| Self {
                    at: job.submit,
                    is_new: matches!(subject, Subject::New(_)),
                    simulated: outlook.simulated(subject),
                    features: Features::of(&outlook, memory, subject),
                    place_in_burst: memory.place_in_burst(&log.jobs[index].job),
                    logged: log.jobs[index],
                };
                visit(example(index, Subject::New(*job)));
                chosen += 1;
                let place = (mix(index as u64, 0) as usize).checked_rem(waiting.len());
                if let Some(place) =
                    place.filter(|_| chosen.is_multiple_of(SUBMISSIONS_PER_WAITING))
                    && let Some(index) = waiting.iter().nth(place)
                {
                    visit(example(*index, Subject::Waiting(place)));
                }
            }
            replay.submit(index);
        }
    }
}

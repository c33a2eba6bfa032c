//! Learns a centre's own waits, starting from the prior. The portal and the backtest take the
//! same walk through a log, on which each job is estimated before anything is learned from it.

use std::collections::VecDeque;

use crate::calibration::Calibration;
use crate::chance::Draws;
use crate::distribution::Distribution;
use crate::network::Trainer;
use crate::{Example, Log, Model, Network, Range, Settings, Trial};

pub const TRAINING_INTERVAL_SECONDS: i64 = 6 * 3600;
/// With fewer, too little is known of recent waits, and the simulations answer alone.
const LEAST_JOBS: usize = 50;
const MOST_EXAMPLES: usize = 30_000;

pub struct Learner {
    settings: Settings,
    trainer: Trainer,
    /// A slow average of the trainer's network. Their estimates are mixed, since the quick one
    /// follows a change of policy and the slow one is not misled by a strange week.
    settled: Network,
    /// The oldest first, each with what the network said before it had learned from it.
    examples: VecDeque<(Example, Distribution)>,
    /// For new and for waiting jobs. `None` before the first training.
    calibrations: Option<[Calibration; 2]>,
    jobs: usize,
    untaught: usize,
    trained_at: i64,
    draws: Draws,
}

impl Learner {
    pub fn new(prior: Network, settings: Settings) -> Self {
        Self {
            settings,
            settled: prior.clone(),
            trainer: Trainer::new(prior, settings.dropout),
            examples: VecDeque::new(),
            calibrations: None,
            jobs: 0,
            untaught: 0,
            trained_at: i64::MIN,
            draws: Draws::default(),
        }
    }

    /// Estimates the example's wait, and keeps it for the next training. Examples come in order.
    pub fn meet(&mut self, example: Example) -> Range {
        if example.at >= self.trained_at + TRAINING_INTERVAL_SECONDS {
            self.train(example.at);
        }
        let networks = [&self.trainer.network, &self.settled];
        let said = Distribution::either(networks.map(|network| network.predict(&example.features)));
        let range = match &self.calibrations {
            Some([new, waiting]) => if example.is_new { new } else { waiting }.range(&said),
            None => example.simulated,
        };
        self.jobs += usize::from(example.is_new);
        self.untaught += 1;
        if self.examples.len() == MOST_EXAMPLES {
            self.examples.pop_front();
        }
        self.examples.push_back((example, said));
        range
    }

    fn train(&mut self, now: i64) {
        if self.jobs < LEAST_JOBS {
            return;
        }
        let (settings, count) = (&self.settings, self.examples.len());
        let shown = std::mem::take(&mut self.untaught).min(count) * settings.repeats;
        for _ in 0..shown.div_ceil(Trainer::BATCH) {
            for _ in 0..Trainer::BATCH {
                let is_recent = self.draws.uniform() < settings.recent_share;
                let among = if is_recent { count.min(settings.recent_examples) } else { count };
                let example = &self.examples[count - 1 - self.draws.below(among)].0;
                if let Some(outcome) = example.outcome(now) {
                    let weight = example.weight(settings);
                    self.trainer.show(&example.features, outcome, weight);
                }
            }
            self.trainer.step(settings.rate, settings.pull);
        }
        self.settled.follow(&self.trainer.network, settings.settling);
        self.calibrations = Some([true, false].map(|is_new| {
            let past = self.examples.iter().rev().filter(|entry| entry.0.is_new == is_new);
            Calibration::new(past, now, settings)
        }));
        self.trained_at = now;
    }
}

/// Learns from at most `jobs` jobs, spread over the log. `None` if it has too few.
/// `between_jobs` lets the caller pause it.
pub fn train(log: &Log, jobs: usize, now: i64, between_jobs: fn()) -> Option<Model> {
    // A live queue may hold many jobs before any has started.
    log.jobs.iter().filter(|logged| logged.left_queue.is_some()).nth(LEAST_JOBS - 1)?;
    let step = log.jobs.len().div_ceil(jobs.max(1)).max(1);
    let (mut learner, mut tried) = (Learner::new(Network::prior(), Settings::CHOSEN), Vec::new());
    Example::each(
        log,
        |index| index.is_multiple_of(step),
        |example| {
            between_jobs();
            let started = example.logged.left_queue.filter(|_| example.is_new);
            let wait = started.map(|at| at - example.at);
            let range = learner.meet(example);
            tried.extend(wait.map(|wait| (range, wait)));
        },
    );
    learner.train(now);
    Some(Model {
        calibrations: learner.calibrations?,
        networks: [learner.trainer.network, learner.settled],
        learned_from: learner.jobs,
        trial: Trial::of(&tried[tried.len() * 3 / 4..]),
    })
}

/// Reports the estimate that each job whose id divides by `every` would have got at submission.
pub fn backtest(log: &Log, every: u64, mut tell: impl FnMut(u64, Range)) {
    let mut learner = Learner::new(Network::prior(), Settings::CHOSEN);
    Example::each(
        log,
        |index| log.jobs[index].job.id.is_multiple_of(every),
        |example| {
            let (job, is_new) = (example.logged.job.id, example.is_new);
            let range = learner.meet(example);
            if is_new {
                tell(job, range);
            }
        },
    );
}

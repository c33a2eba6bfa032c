//! Learning from a log: each example is a job as it looked at the time, and the wait that followed.

use serde::{Deserialize, Serialize};

use crate::calibration::Calibration;
use crate::chance::mix;
use crate::model::Outcome;
use crate::replay::Replay;
use crate::{Log, Logged, Memory, Model, Outlook, Range, Subject, Trial, features};

/// With fewer examples no model is trained, and the simulations answer alone.
const LEAST_EXAMPLES: usize = 300;
const MOST_EXAMPLES: usize = 30_000;
const FIT_EVERY: usize = 1000;
const CALIBRATE_EVERY: usize = 25;

/// The two wait models. Either is `None` if there was too little to learn from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Models {
    pub new: Option<Model>,
    /// For what is left of the wait of a job in the queue.
    pub waiting: Option<Model>,
}

impl Models {
    /// Stored models of another version read other features, and must be trained again.
    pub const VERSION: i32 = 1;

    /// Estimates the wait from now on, by the model if there is one and else by simulation.
    pub fn estimate(&self, outlook: &Outlook, memory: &Memory, subject: Subject) -> Range {
        let model = match subject {
            Subject::New(_) => &self.new,
            Subject::Waiting(_) => &self.waiting,
        };
        match model {
            Some(model) => model.estimate(outlook, memory, subject),
            None => outlook.simulated(subject),
        }
    }
}

struct Example {
    /// An index of the log.
    job: usize,
    at: i64,
    row: Vec<f32>,
    /// The uncalibrated prediction of a model that had not seen this example.
    said: Option<[f32; 3]>,
}

struct Learner<'a> {
    log: &'a Log,
    examples: Vec<Example>,
    model: Option<Model>,
    fitted_at: usize,
}

impl<'a> Learner<'a> {
    fn new(log: &'a Log) -> Self {
        Self { log, examples: Vec::new(), model: None, fitted_at: 0 }
    }

    /// The examples as they stood before `now`, without those that were cancelled.
    fn known(&self, now: i64) -> impl DoubleEndedIterator<Item = (&Example, Outcome)> {
        let newest = &self.examples[self.examples.len().saturating_sub(MOST_EXAMPLES)..];
        newest.iter().filter_map(move |example| {
            let logged = &self.log.jobs[example.job];
            let left = logged.left_queue.filter(|at| *at < now);
            let wait = (left.unwrap_or(now) - example.at).max(0) as f32;
            (left.is_none() || logged.given > 0)
                .then_some((example, Outcome { wait, is_waiting: left.is_none() }))
        })
    }

    fn fit(&mut self, now: i64) {
        let (rows, outcomes): (Vec<&[f32]>, Vec<_>) =
            self.known(now).map(|(example, outcome)| (&*example.row, outcome)).unzip();
        self.model = (rows.len() >= LEAST_EXAMPLES).then(|| Model::fit(&rows, &outcomes));
        self.fitted_at = self.examples.len();
        self.calibrate(now);
    }

    fn calibrate(&mut self, now: i64) {
        let past =
            self.known(now).rev().filter_map(|(example, outcome)| Some((example.said?, outcome)));
        let calibration = Calibration::new(past);
        self.model.iter_mut().for_each(|model| model.calibration = calibration.clone());
    }

    fn add(&mut self, mut example: Example) -> Option<Range> {
        if self.examples.len().is_multiple_of(CALIBRATE_EVERY) {
            self.calibrate(example.at);
        }
        example.said = self.model.as_ref().map(|model| model.uncalibrated(&example.row));
        let range = self.model.as_ref().zip(example.said).map(|(model, said)| model.range(said));
        self.examples.push(example);
        range
    }

    /// Adds an example and refits now and then, in place of the portal's scheduled training.
    fn add_in_turn(&mut self, example: Example) -> Option<Range> {
        let count = self.examples.len();
        if count - self.fitted_at >= (self.fitted_at / 4).clamp(LEAST_EXAMPLES, FIT_EVERY) {
            self.fit(example.at);
        }
        self.add(example)
    }

    /// Trains a model. The newest quarter is first estimated from the rest, to calibrate on.
    fn learn(log: &'a Log, examples: Vec<Example>, now: i64) -> Option<Model> {
        let (mut learner, held_from) = (Self::new(log), examples.len() * 3 / 4);
        let mut tried = Vec::new();
        for (index, example) in examples.into_iter().enumerate() {
            if index == held_from {
                learner.fit(example.at);
            }
            let wait = log.jobs[example.job].left_queue.map(|at| at - example.at);
            tried.extend(learner.add(example).zip(wait));
        }
        learner.fit(now);
        learner.model.map(|model| model.tried(Trial::of(&tried)))
    }
}

/// Replays the log, and visits each chosen job with the queue that it found at submission.
fn walk(
    log: &Log,
    is_chosen: impl Fn(usize) -> bool,
    mut visit: impl FnMut(usize, &Outlook, &Memory, Vec<usize>),
) {
    let mut replay = Replay::new(log);
    for (index, Logged { job, .. }) in log.jobs.iter().enumerate() {
        replay.advance(job.submit);
        if is_chosen(index) {
            let (queue, memory, waiting) = replay.found_by(job);
            visit(index, &Outlook::new(queue, memory), memory, waiting.iter().copied().collect());
        }
        replay.submit(index);
    }
}

fn example(job: usize, outlook: &Outlook, memory: &Memory, subject: Subject) -> Example {
    Example { job, at: outlook.queue.now, row: features::of(outlook, memory, subject), said: None }
}

/// Learns from at most `examples` jobs, spread over the log.
pub fn train(log: &Log, examples: usize, now: i64) -> Models {
    let step = log.jobs.len().div_ceil(examples.clamp(1, MOST_EXAMPLES)).max(1);
    let (mut new, mut queued) = (Vec::new(), Vec::new());
    walk(
        log,
        |index| index.is_multiple_of(step),
        |index, outlook, memory, waiting| {
            new.push(example(index, outlook, memory, Subject::New(log.jobs[index].job)));
            if let Some(place) = (mix(index as u64, 0) as usize).checked_rem(waiting.len()) {
                queued.push(example(waiting[place], outlook, memory, Subject::Waiting(place)));
            }
        },
    );
    Models { new: Learner::learn(log, new, now), waiting: Learner::learn(log, queued, now) }
}

/// Reports the estimate that each job whose id divides by `every` would have got at submission.
pub fn backtest(log: &Log, every: u64, mut tell: impl FnMut(u64, Range)) {
    let mut learner = Learner::new(log);
    walk(
        log,
        |index| log.jobs[index].job.id.is_multiple_of(every),
        |index, outlook, memory, _| {
            let job = log.jobs[index].job;
            let learned = learner.add_in_turn(example(index, outlook, memory, Subject::New(job)));
            tell(job.id, learned.unwrap_or_else(|| outlook.simulated(Subject::New(job))));
        },
    );
}

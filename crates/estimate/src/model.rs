//! The model that predicts the range of a job's wait from its features.

use serde::{Deserialize, Serialize};

use crate::calibration::Calibration;
use crate::profile::NEVER;
use crate::range::LEVELS;
use crate::trees::{Forest, Table};
use crate::{Memory, Outlook, Range, Subject, features};

/// By `LEVELS`.
const TREES: [usize; 3] = [50, 120, 100];
const ROUGH_TREES: usize = 30;
const HALF_LIFE_EXAMPLES: f32 = 4000.0;
/// A job that still waits is taken to wait this many times as long in the end.
const STILL_TO_COME: f32 = 2.5;

/// What was known of an example's wait at some moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outcome {
    pub wait: f32,
    /// If so, `wait` is only how long the job has waited so far.
    pub is_waiting: bool,
}

/// Waits run from seconds to weeks. A root evens them out, and keeps their quantiles.
pub(crate) fn to_scale(seconds: f32) -> f32 {
    seconds.cbrt()
}

pub(crate) fn to_seconds(scaled: f32) -> i64 {
    (scaled.max(0.0).powi(3).round() as i64).min(NEVER)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// By `LEVELS`.
    forests: [Forest; 3],
    pub(crate) calibration: Calibration,
    /// How many jobs it has learned from.
    pub examples: usize,
    pub trial: Option<Trial>,
}

/// How a model did on jobs that it had not seen. Times are seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub jobs: i64,
    pub started_in_time: i64,
    pub mean_wait: i64,
    pub mean_error: i64,
}

impl Trial {
    /// Scores estimates, each paired with the wait that followed.
    pub fn of(tried: &[(Range, i64)]) -> Option<Self> {
        let jobs = tried.len() as i64;
        Some(Self {
            jobs,
            started_in_time: tried.iter().filter(|(range, wait)| *wait <= range.p90).count() as i64,
            mean_wait: tried.iter().map(|pair| pair.1).sum::<i64>().checked_div(jobs)?,
            mean_error: tried.iter().map(|(range, wait)| (wait - range.p50).abs()).sum::<i64>()
                / jobs,
        })
    }
}

impl Model {
    /// Fits a model to examples, which must come oldest first.
    pub(crate) fn fit(rows: &[&[f32]], outcomes: &[Outcome]) -> Self {
        let table = Table::new(rows);
        let target = |outcome: &Outcome| {
            to_scale(if outcome.is_waiting { outcome.wait * STILL_TO_COME } else { outcome.wait })
        };
        let targets: Vec<f32> = outcomes.iter().map(target).collect();
        let recency = |age: usize| 0.5 + 0.5_f32.powf(age as f32 / HALF_LIFE_EXAMPLES);
        let mut weights: Vec<f32> = (0..rows.len()).rev().map(recency).collect();

        // Errors on long waits cost most. A weight that goes by the features alone, and not by the
        // wait itself, turns the trees to them and leaves the quantiles true.
        let rough = Forest::fit(&table, &targets, &weights, 0.8, ROUGH_TREES);
        let stakes: Vec<f32> =
            rows.iter().map(|row| rough.predict(row).max(0.0) + to_scale(60.0)).collect();
        let mean = stakes.iter().sum::<f32>() / stakes.len() as f32;
        weights.iter_mut().zip(stakes).for_each(|(weight, stake)| *weight *= stake / mean);

        let forests = [0, 1, 2]
            .map(|index| Forest::fit(&table, &targets, &weights, LEVELS[index], TREES[index]));
        Self { forests, calibration: Calibration::default(), examples: rows.len(), trial: None }
    }

    pub(crate) fn tried(self, trial: Option<Trial>) -> Self {
        Self { trial, ..self }
    }

    pub(crate) fn uncalibrated(&self, row: &[f32]) -> [f32; 3] {
        self.forests.each_ref().map(|forest| forest.predict(row))
    }

    pub(crate) fn range(&self, uncalibrated: [f32; 3]) -> Range {
        let [p10, p50, p90] = self.calibration.apply(uncalibrated).map(to_seconds);
        Range { p10, p50, p90 }
    }

    pub(crate) fn estimate(&self, outlook: &Outlook, memory: &Memory, subject: Subject) -> Range {
        self.range(self.uncalibrated(&features::of(outlook, memory, subject)))
    }
}

//! Corrects the model's bounds by its recent errors, so that nine in ten jobs start in time.

use serde::{Deserialize, Serialize};

use crate::model::{Outcome, to_scale, to_seconds};
use crate::range::LEVELS;

/// Medians above these are calibrated apart. One shift for all would leave long waits uncovered.
const BANDS: [f32; 2] = [300.0, 4.0 * 3600.0];
/// The newest estimates of a band that count.
const WINDOW: usize = 1000;
const LEAST_ESTIMATES: usize = 50;

/// By band, what is added to the lower and to the upper bound, on the model's scale.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Calibration([[f32; 2]; BANDS.len() + 1]);

fn band(median: f32) -> usize {
    BANDS.iter().filter(|edge| median > to_scale(**edge)).count()
}

impl Calibration {
    /// Calibrates on estimates that were made before their outcome was known, the newest first.
    pub fn new(past: impl Iterator<Item = ([f32; 3], Outcome)>) -> Self {
        let mut bands: [Vec<_>; BANDS.len() + 1] = Default::default();
        for (raw, outcome) in past.take(10 * WINDOW) {
            let own = &mut bands[band(raw[1])];
            own.extend((own.len() < WINDOW).then_some((raw, outcome)));
        }
        Self(bands.map(|past| {
            [0, 2].map(|bound| {
                let misses = past.iter().map(|(raw, outcome)| {
                    // The upper bound is never below the median, so such a job is always in time.
                    let is_safe = bound == 2 && outcome.wait as i64 <= to_seconds(raw[1]);
                    (
                        if is_safe { -raw[2] } else { to_scale(outcome.wait) - raw[bound] },
                        outcome.is_waiting,
                    )
                });
                if past.len() < LEAST_ESTIMATES {
                    0.0
                } else {
                    censored_quantile(misses.collect(), LEVELS[bound])
                }
            })
        }))
    }

    pub fn apply(&self, [low, median, high]: [f32; 3]) -> [f32; 3] {
        let [lower, upper] = self.0[band(median)];
        [(low + lower).min(median), median, (high + upper).max(median)]
    }
}

/// The Kaplan-Meier quantile, where a value marked true is only a lower bound. Leaving those out
/// would hide the longest waits, which are the last to be over.
fn censored_quantile(mut values: Vec<(f32, bool)>, level: f32) -> f32 {
    values.sort_unstable_by(|one, other| one.0.total_cmp(&other.0).then(one.1.cmp(&other.1)));
    let (mut beyond, mut reached) = (1.0, 0.0);
    for (index, &(value, is_open)) in values.iter().enumerate() {
        if !is_open {
            beyond *= 1.0 - 1.0 / (values.len() - index) as f32;
        }
        reached = value;
        if beyond <= 1.0 - level {
            break;
        }
    }
    reached
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_that_still_wait_push_the_bound_out() {
        let values = |open_from: usize| {
            (1..=100).map(|number| (number as f32, (open_from..=60).contains(&number))).collect()
        };
        assert_eq!(censored_quantile(values(61), 0.495), 50.0);
        assert_eq!(censored_quantile(values(41), 0.495), 67.0);
    }
}

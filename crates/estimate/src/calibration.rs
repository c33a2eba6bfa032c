//! Corrects the model's bounds by its recent errors, so that nine in ten jobs start in time.

use serde::{Deserialize, Serialize};

use crate::distribution::Distribution;
use crate::{Example, Range, Settings};

/// Medians above these are calibrated apart. One level for all would leave long waits uncovered.
const BANDS: [i64; 2] = [300, 4 * 3600];
/// The model's own levels count as this many estimates, so a few misses move them only a little.
const TRUSTED_ESTIMATES: usize = 50;
/// Further out, the network has seen too few waits to be believed.
const HIGHEST_LEVEL: f32 = 0.99;

/// By band, the levels of the model's distribution that serve as the lower and the upper bound.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Calibration([[f32; 2]; BANDS.len() + 1]);

/// The level that a job's wait reached in its estimate.
struct Reached {
    level: f32,
    /// If so, it will reach further.
    is_waiting: bool,
    weight: f32,
}

fn band(median: i64) -> usize {
    BANDS.partition_point(|edge| median > *edge)
}

impl Calibration {
    /// Calibrates on estimates that were made before their outcome was known, the newest first.
    pub fn new<'a>(
        past: impl Iterator<Item = &'a (Example, Distribution)>,
        now: i64,
        settings: &Settings,
    ) -> Self {
        let trusted = |index| Reached {
            level: (index as f32 + 0.5) / TRUSTED_ESTIMATES as f32,
            is_waiting: false,
            weight: 1.0,
        };
        let mut bands: [Vec<Reached>; BANDS.len() + 1] =
            std::array::from_fn(|_| (0..TRUSTED_ESTIMATES).map(trusted).collect());
        for (example, said) in past.take(5 * settings.calibration_window) {
            let own = &mut bands[band(said.median)];
            if own.len() < TRUSTED_ESTIMATES + settings.calibration_window
                && let Some(outcome) = example.outcome(now)
            {
                own.push(Reached {
                    level: said.level(outcome.wait),
                    is_waiting: outcome.is_waiting,
                    weight: example.weight_in_burst(settings.calibration_discount),
                });
            }
        }
        Self(std::array::from_fn(|band| {
            let reached = &mut bands[band];
            reached.sort_unstable_by(|one, other| {
                one.level.total_cmp(&other.level).then(one.is_waiting.cmp(&other.is_waiting))
            });
            let [lower, upper] = [0.1, settings.covered].map(|share| covering(reached, share));
            // A calm week says little of the next burst, so long waits never get a much tighter bound.
            let lowest = if band == 0 { 0.5 } else { settings.lowest_level };
            [lower.min(0.5), upper.clamp(lowest, HIGHEST_LEVEL)]
        }))
    }

    pub fn range(&self, said: &Distribution) -> Range {
        let p50 = said.median;
        let [p10, p90] = self.0[band(p50)].map(|level| said.quantile(level));
        Range { p10, p50, p90 }
    }
}

/// The level that this share of the sorted waits stay within, by the Kaplan-Meier estimate.
/// Leaving out the jobs that still wait would hide the longest waits, which are the last to end.
fn covering(sorted: &[Reached], share: f32) -> f32 {
    let (mut beyond, mut left) = (1.0, sorted.iter().map(|reached| reached.weight).sum::<f32>());
    for reached in sorted {
        if !reached.is_waiting {
            beyond *= 1.0 - reached.weight / left.max(reached.weight);
        }
        left -= reached.weight;
        if beyond <= 1.0 - share {
            return reached.level;
        }
    }
    1.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_that_still_wait_push_the_bound_out() {
        let covering_half = |waiting_from: u8| {
            let reached = (1..=100).map(|number| Reached {
                level: f32::from(number) / 100.0,
                is_waiting: (waiting_from..=60).contains(&number),
                weight: 1.0,
            });
            covering(&reached.collect::<Vec<_>>(), 0.495)
        };
        assert_eq!((covering_half(61), covering_half(41)), (0.5, 0.67));
    }
}

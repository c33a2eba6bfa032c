//! The distribution of a wait, as the chance to start in each span of time once it is reached.
//! In this form a job that is still waiting teaches exactly what is known of it.

/// Each is 1.42 times as long as the one before. Together they reach from 2 seconds to 71 days.
pub(crate) const SPANS: usize = 40;
const SCALE_SECONDS: f32 = 5.0;
const GROWTH: f32 = 0.3507;
/// From half a day on, a job has at least this chance to start in each span. Few waits get that far,
/// and without it the network's guesses there would run on for months.
const LATE_SPANS: (usize, f32) = (26, 0.1);

/// What was known of a wait at some moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outcome {
    pub wait: f32,
    /// If so, `wait` is only how long the job has waited so far.
    pub is_waiting: bool,
}

/// A wait's span, with how far into it as the fraction.
pub(crate) fn position(seconds: f32) -> f32 {
    ((seconds.max(0.0) / SCALE_SECONDS).ln_1p() / GROWTH).min(SPANS as f32 - 0.001)
}

fn chance(log_odds: f32) -> f32 {
    1.0 / (1.0 + (-log_odds.clamp(-20.0, 20.0)).exp())
}

/// The gradient of an outcome's negative log likelihood.
pub(crate) fn gradient(log_odds: &[f32; SPANS], outcome: Outcome) -> [f32; SPANS] {
    let reached = position(outcome.wait);
    let (last, mut slopes) = (reached as usize, [0.0; SPANS]);
    (0..=last).for_each(|span| slopes[span] = chance(log_odds[span]));
    match outcome.is_waiting {
        true => slopes[last] *= reached.fract(),
        false => slopes[last] -= 1.0,
    }
    slopes
}

#[derive(Clone, Debug)]
pub(crate) struct Distribution {
    /// The chance that the job has started by the beginning of each span, and by the end of the last.
    started: [f32; SPANS + 1],
    pub median: i64,
}

impl Distribution {
    pub fn of_log_odds(log_odds: &[f32; SPANS]) -> Self {
        let mut started = [0.0; SPANS + 1];
        for (span, odds) in log_odds.iter().enumerate() {
            let least = if span >= LATE_SPANS.0 { LATE_SPANS.1 } else { 0.0 };
            started[span + 1] = started[span] + (1.0 - started[span]) * chance(*odds).max(least);
        }
        Self::new(started)
    }

    /// The wait if either of the two is as likely to be right.
    pub fn either([one, other]: [Self; 2]) -> Self {
        Self::new(std::array::from_fn(|span| one.started[span].midpoint(other.started[span])))
    }

    fn new(started: [f32; SPANS + 1]) -> Self {
        Self { started, median: Self { started, median: 0 }.quantile(0.5) }
    }

    /// The chance that the job starts within this many seconds.
    pub fn level(&self, seconds: f32) -> f32 {
        let position = position(seconds);
        let (before, after) =
            (self.started[position as usize], self.started[position as usize + 1]);
        before + position.fract() * (after - before)
    }

    /// The seconds within which the job starts with this chance.
    pub fn quantile(&self, level: f32) -> i64 {
        let span = self.started[1..SPANS].partition_point(|started| *started < level);
        let (before, after) = (self.started[span], self.started[span + 1]);
        let into = ((level - before) / (after - before).max(f32::EPSILON)).clamp(0.0, 1.0);
        (SCALE_SECONDS * ((span as f32 + into) * GROWTH).exp_m1()).round() as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_the_wait_that_has_that_level() {
        let distribution = Distribution::of_log_odds(&[-2.5; SPANS]);
        for seconds in [0, 1, 60, 3600, 86_400] {
            assert_eq!(distribution.quantile(distribution.level(seconds as f32)), seconds);
        }
    }
}

//! An uncertain wait, as three percentiles.

/// Seconds within which one, five and nine in ten such jobs start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Range {
    pub p10: i64,
    pub p50: i64,
    pub p90: i64,
}

const LEVELS: [f32; 3] = [0.1, 0.5, 0.9];

/// The least of the values that this share of them does not exceed. It reorders them.
pub(crate) fn quantile<T: Copy + PartialOrd>(values: &mut [T], level: f32) -> Option<T> {
    let rank =
        ((values.len() as f32 * level).ceil() as usize).max(1).min(values.len()).checked_sub(1)?;
    let order = |one: &T, other: &T| one.partial_cmp(other).unwrap_or(std::cmp::Ordering::Equal);
    Some(*values.select_nth_unstable_by(rank, order).1)
}

impl Range {
    pub fn of(mut samples: Vec<i64>) -> Self {
        let [p10, p50, p90] = LEVELS.map(|level| quantile(&mut samples, level).unwrap_or(0));
        Self { p10, p50, p90 }
    }

    /// Applies `change` to each percentile. It must keep their order.
    pub fn map(self, change: impl Fn(i64) -> i64) -> Self {
        Self { p10: change(self.p10), p50: change(self.p50), p90: change(self.p90) }
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            p10: self.p10.max(other.p10),
            p50: self.p50.max(other.p50),
            p90: self.p90.max(other.p90),
        }
    }

    pub fn min(self, other: Self) -> Self {
        Self {
            p10: self.p10.min(other.p10),
            p50: self.p50.min(other.p50),
            p90: self.p90.min(other.p90),
        }
    }

    /// The wait at any quantile. Its square root is linear up to the median, and beyond that each
    /// halving of the remaining chance adds as much as the one before.
    pub fn at(&self, level: f64) -> i64 {
        let [low, middle, high] = [self.p10, self.p50, self.p90].map(|wait| (wait as f64).sqrt());
        let root = match level {
            ..0.5 => (low + (middle - low) * (level - 0.1) / 0.4).max(0.0),
            _ => middle + (high - middle) * (0.5 / (1.0 - level)).ln() / 5_f64.ln(),
        };
        (root * root).round() as i64
    }
}

//! What a job costs: billing × time × factor, in integer arithmetic.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::amount::{Minutes, Unit, format_thousandths, grouped};

pub const MAX_BILLING: i64 = 1_000_000_000;
/// Ten years.
pub const MAX_TIME_LIMIT_MINUTES: i64 = 10 * 366 * 24 * 60;

/// A charge factor in thousandths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
#[serde(transparent)]
pub struct Factor(pub i32);

impl Factor {
    pub const FREE: Self = Self(0);
    pub const ONE: Self = Self(1000);
    pub const MAX: Self = Self(100_000);
}

impl From<i32> for Factor {
    fn from(thousandths: i32) -> Self {
        Self(thousandths)
    }
}

impl fmt::Display for Factor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format_thousandths(self.0.into()))
    }
}

/// The factors in force at a run's start. Their product is never rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rate {
    pub partition: Factor,
    pub qos: Factor,
}

impl Rate {
    pub const STANDARD: Self = Self { partition: Factor::ONE, qos: Factor::ONE };
    pub const FREE: Self = Self { partition: Factor::FREE, qos: Factor::FREE };

    fn millionths(self) -> i128 {
        i128::from(self.partition.0) * i128::from(self.qos.0)
    }

    /// The price of billing × seconds, rounded up to a minute.
    pub fn charge(self, billing_seconds: i128) -> Minutes {
        const UNIT: i128 = 60 * 1_000_000;
        let minutes = (billing_seconds * self.millionths() + UNIT - 1) / UNIT;
        Minutes(minutes.min(Minutes::MAX.0.into()) as i64)
    }

    /// What a job costs if it runs to its limit.
    pub fn hold(self, billing: i64, time_limit_minutes: i64) -> Minutes {
        self.charge(i128::from(billing) * i128::from(time_limit_minutes) * 60)
    }

    /// The longest time limit that `available` pays for, or `None` if not even one minute.
    pub fn longest_limit(self, billing: i64, available: Minutes) -> Option<i64> {
        let per_minute = i128::from(billing) * self.millionths();
        let minutes = (i128::from(available.0) * 1_000_000).checked_div(per_minute);
        let minutes = minutes.unwrap_or(i128::MAX).min(MAX_TIME_LIMIT_MINUTES.into());
        (minutes > 0).then_some(minutes as i64)
    }
}

/// What a job may be billed where that depends on the nodes that it gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PriceRange {
    pub least_billing: i64,
    pub most_billing: i64,
    pub least_cost: Minutes,
    pub most_cost: Minutes,
}

impl PriceRange {
    /// `None` if the billing is certain.
    pub fn of([least, most]: [i64; 2], cost: impl Fn(i64) -> Minutes) -> Option<Self> {
        (least < most).then(|| Self {
            least_billing: least,
            most_billing: most,
            least_cost: cost(least),
            most_cost: cost(most),
        })
    }

    pub fn explain(self, unit: Unit) -> String {
        format!(
            "Its billing is from {} to {}, depending on the nodes that it gets, so its full time \
             costs from {} to {}.",
            grouped(self.least_billing),
            grouped(self.most_billing),
            unit.short(self.least_cost),
            unit.short(self.most_cost)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_charge_is_rounded_up_to_a_minute() {
        let charges = [0, 1, 60, 61].map(|seconds| Rate::STANDARD.charge(seconds).0);
        assert_eq!(charges, [0, 1, 1, 2]);
    }

    #[test]
    fn the_product_of_two_factors_is_exact() {
        let rate = Rate { partition: Factor(333), qos: Factor(1500) };
        assert_eq!(rate.hold(1000, 1000), Minutes(499_500));
    }

    #[test]
    fn the_longest_limit_fits_and_one_more_minute_does_not() {
        let rate = Rate { partition: Factor(1500), qos: Factor(700) };
        let limit = rate.longest_limit(6, Minutes(290)).unwrap();
        assert!(rate.hold(6, limit) <= Minutes(290));
        assert!(rate.hold(6, limit + 1) > Minutes(290));
        assert_eq!(rate.longest_limit(6, Minutes(6)), None);
        assert_eq!(rate.longest_limit(6, Minutes(-100)), None);
    }
}

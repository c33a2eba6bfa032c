//! What a job costs: billing × time × factor, in integer arithmetic.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::amount::{Minutes, format_thousandths};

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

/// What a whole job is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Size {
    pub cpus: i64,
    pub memory_mib: i64,
    pub gpus: i64,
}

/// A partition's `TRESBillingWeights`, in thousandths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Weights {
    pub cpu: i64,
    pub memory_gib: i64,
    pub gpu: i64,
    /// `PriorityFlags=MAX_TRES`: the dearest part is billed instead of the sum.
    pub max_tres: bool,
}

/// Slurm bills the cores where a partition has no weights.
impl Default for Weights {
    fn default() -> Self {
        Self { cpu: 1000, memory_gib: 0, gpu: 0, max_tres: false }
    }
}

impl Weights {
    /// A form's first guess. Slurm's own default counts cores, also where jobs spend GPU credit.
    pub fn usual_for(resource: crate::Resource) -> Self {
        match resource {
            crate::Resource::Gpu => Self { cpu: 0, gpu: 1000, ..Self::default() },
            _ => Self::default(),
        }
    }

    /// Slurm's `billing`, which it truncates. Only for quotes and for exports without TRES.
    pub fn billing(self, Size { cpus, memory_mib, gpus }: Size) -> i64 {
        let part = |weight: i64, count: i64| i128::from(weight) * i128::from(count);
        let parts = [
            part(self.cpu, cpus) * 1024,
            part(self.memory_gib, memory_mib),
            part(self.gpu, gpus) * 1024,
        ];
        let total = match self.max_tres {
            true => parts.into_iter().fold(0, i128::max),
            false => parts.into_iter().sum(),
        };
        (total / (1024 * 1000)).min(MAX_BILLING.into()) as i64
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

    #[test]
    fn max_tres_bills_the_cores_that_the_memory_stands_for() {
        let weights = Weights { memory_gib: 250, max_tres: true, ..Weights::default() };
        assert_eq!(weights.billing(Size { cpus: 4, memory_mib: 64 * 1024, gpus: 0 }), 16);
        assert_eq!(weights.billing(Size { cpus: 1, memory_mib: 7 * 1024, gpus: 0 }), 1);
        assert_eq!(
            Weights { max_tres: false, ..weights }.billing(Size {
                cpus: 4,
                memory_mib: 64 * 1024,
                gpus: 0
            }),
            20
        );
    }
}

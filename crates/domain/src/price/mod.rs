//! What a job costs. `rows` finds its rate, and `rate` prices it.

pub mod arithmetic;
mod range;
mod rate;
mod rows;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::range::{PriceBounds, PriceRange};
pub use self::rate::{Allotment, PricedJob, Rate};
pub use self::rows::{Circumstances, Combine, PerHour, RateRow, Round};
use crate::Fraction;
use crate::amount::format_thousandths;
pub use crate::duration::MAX_TIME_LIMIT_MINUTES;

pub const MAX_BILLING: i64 = 1_000_000_000;

/// A charge factor in thousandths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
#[serde(transparent)]
pub struct Factor(pub i32);

impl From<Factor> for Fraction {
    fn from(factor: Factor) -> Self {
        Self::new(factor.0.into(), 1000)
    }
}

impl Factor {
    pub const FREE: Self = Self(0);
    pub const ONE: Self = Self(1000);
    pub const MAX: Self = Self(100_000);

    pub fn nearest(fraction: Fraction) -> Self {
        Self((fraction.to_f64() * 1000.0).round() as i32)
    }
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

/// The factors set under Partitions that were in force at a run's start. Their product is never rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Rate"))]
pub struct Factors {
    pub partition: Factor,
    pub qos: Factor,
}

impl Factors {
    pub const STANDARD: Self = Self { partition: Factor::ONE, qos: Factor::ONE };
    pub const FREE: Self = Self { partition: Factor::FREE, qos: Factor::FREE };
}

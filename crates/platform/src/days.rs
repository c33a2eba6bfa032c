//! Ranges of days, as filters and reports take them.

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::checks::Checks;

/// The centre's days, both ends included. An open end narrows nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct Days {
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
}

/// The centre's days, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Period {
    pub from: NaiveDate,
    pub to: NaiveDate,
}

impl Days {
    pub fn check(self) -> Result<Self> {
        let mut checks = Checks::default();
        for (field, day) in [("from", self.from), ("to", self.to)] {
            if let Some(day) = day {
                checks.time(field, purser_domain::Calendar::UTC.midnight(day));
            }
        }
        let is_in_order = self.from.zip(self.to).is_none_or(|(from, to)| from <= to);
        checks.that(is_in_order, "to", "Enter a last day on or after the first").finish()?;
        Ok(self)
    }

    /// Fills the open ends from `whole`. The result is never empty.
    pub fn or(self, whole: Period) -> Period {
        let from = self.from.unwrap_or(whole.from.min(self.to.unwrap_or(whole.from)));
        Period { from, to: self.to.unwrap_or(whole.to.max(from)) }
    }
}

impl Period {
    pub fn days(self) -> i64 {
        (self.to - self.from).num_days() + 1
    }
}

//! What the amounts of one allocation are shown in: time, or for storage, GiB.

use std::ops::Range;

use chrono::{DateTime, Utc};

use crate::amount::{Minutes, Unit, grouped, never_zero};
use crate::resource::Resource;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Denomination {
    Time(Unit),
    /// Holds the credit that stands for one GiB.
    Gib(Minutes),
}

impl Resource {
    /// `CPU hours`
    pub fn unit_name(self, unit: Unit) -> String {
        format!("{} {unit}", self.measure())
    }
}

impl Denomination {
    /// Storage is in GiB that are kept for the whole period, so that its figures add up.
    pub fn of(resource: Resource, period: Range<DateTime<Utc>>, unit: Unit) -> Self {
        match resource {
            Resource::Storage => {
                Self::Gib(Minutes((period.end - period.start).num_minutes().max(1)))
            }
            _ => Self::Time(unit),
        }
    }

    /// The amount that reads as 1.
    pub fn one(self) -> Minutes {
        match self {
            Self::Time(unit) => Minutes(unit.minutes()),
            Self::Gib(one) => one,
        }
    }

    /// `20,000`
    pub fn figure(self, amount: Minutes) -> String {
        never_zero(amount.0, self.one().0, grouped, "−")
    }

    /// `20000`, for a program to read.
    pub fn plain(self, amount: Minutes) -> String {
        never_zero(amount.0, self.one().0, |whole| whole.to_string(), "-")
    }

    /// `20,000 GiB`
    pub fn short(self, amount: Minutes) -> String {
        match self {
            Self::Time(unit) => unit.short(amount),
            Self::Gib(_) => format!("{}\u{a0}GiB", self.figure(amount)),
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Time(unit) => unit.symbol(),
            Self::Gib(_) => "GiB",
        }
    }

    /// `CPU hours`, `GiB`
    pub fn name(self, resource: Resource) -> String {
        match self {
            Self::Time(unit) => resource.unit_name(unit),
            Self::Gib(_) => self.symbol().to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn storage_reads_as_it_was_granted_and_no_day_of_it_as_nothing() {
        let year = Denomination::Gib(Minutes::YEAR);
        let read =
            [20_000 * Minutes::YEAR.0, -1440, 1, 0].map(|minutes| year.figure(Minutes(minutes)));
        assert_eq!(read, ["20,000", "−0.003", "0.000002", "0"]);
        assert_eq!(year.plain(Minutes(-1440)), "-0.003");
    }
}

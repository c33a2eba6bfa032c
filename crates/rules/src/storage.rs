//! Prices a day of storage.

use chrono::NaiveDate;
use purser_domain::fraction::Exact;
use purser_domain::{Fraction, Minutes, Resource, text_enum};

use crate::Rules;

text_enum! {
    #[derive(Default)]
    pub enum Basis {
        #[default]
        Used = "used",
        Quota = "quota",
    }
}

text_enum! {
    #[derive(Default)]
    pub enum Size {
        Gb = "GB",
        #[default]
        Gib = "GiB",
        Tb = "TB",
        Tib = "TiB",
    }
}

impl Size {
    pub fn bytes(self) -> i64 {
        match self {
            Self::Gb => 1_000_000_000,
            Self::Gib => 1 << 30,
            Self::Tb => 1_000_000_000_000,
            Self::Tib => 1 << 40,
        }
    }
}

/// One `[[storage_rate]]`. Rows combine as those for jobs do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StorageRow {
    pub file_system: Vec<String>,
    pub since: Option<NaiveDate>,
    /// The unit, and how much of it one `Size` costs for an hour.
    pub price: Option<(Resource, Fraction, Size)>,
    pub basis: Option<Basis>,
    pub free: Option<(Fraction, Size)>,
    pub factor: Option<Fraction>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StorageRate {
    pub unit: Resource,
    pub per_hour: Fraction,
    pub size: Size,
    pub basis: Basis,
    pub free: Option<(Fraction, Size)>,
    pub factors: Vec<Fraction>,
    parts: i64,
}

impl Rules {
    pub fn storage_rate(&self, file_system: &str, day: NaiveDate) -> StorageRate {
        let matches = |row: &&StorageRow| {
            row.since <= Some(day)
                && (row.file_system.is_empty()
                    || row.file_system.iter().any(|name| name == file_system))
        };
        let rows = || self.storage_rates.iter().filter(matches).rev();
        let (unit, per_hour, size) = rows().find_map(|row| row.price).unwrap_or((
            Resource::Storage,
            Fraction::ONE,
            Size::Gib,
        ));
        StorageRate {
            unit,
            per_hour,
            size,
            basis: rows().find_map(|row| row.basis).unwrap_or_default(),
            free: rows().find_map(|row| row.free),
            factors: rows().rev().filter_map(|row| row.factor).collect(),
            parts: self.units.parts(unit),
        }
    }
}

impl StorageRate {
    /// What one day's reading costs, rounded up. A reading without a quota counts what is used.
    pub fn charge(&self, used_bytes: i64, quota_bytes: Option<i64>) -> Minutes {
        let bytes = quota_bytes
            .filter(|quota| self.basis == Basis::Quota && *quota > 0)
            .unwrap_or(used_bytes);
        let free = self.free.map_or(0, |(amount, size)| amount.of(Minutes(size.bytes())).0);
        let units =
            Exact::whole(bytes - free).over(self.size.bytes()).times(24).scaled(self.per_hour);
        Minutes(self.factors.iter().copied().fold(units, Exact::scaled).times(self.parts).ceil())
    }
}

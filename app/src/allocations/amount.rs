//! An amount of credit as people type it: hours, or of storage, GiB.

use chrono::{DateTime, Utc};
use purser_domain::amount::grouped;
use purser_domain::{Minutes, Resource};
use purser_service::queries::allocations::Allocation;
use purser_service::storage::one_gib;

use crate::ui::format::typed_hours;
use crate::web::Fields;

#[derive(Clone, Copy)]
pub enum Measure {
    Hours(Resource),
    /// With the credit that keeps one of them until the last day.
    Gib(Minutes),
}

impl Measure {
    /// For a job, whichever it used.
    pub const COMPUTE: Self = Self::Hours(Resource::Cpu);

    pub fn of(resource: Option<Resource>, one_gib: Option<Minutes>) -> Self {
        one_gib.map_or(Self::Hours(resource.unwrap_or(Resource::Cpu)), Self::Gib)
    }

    /// For credit that is asked for or given now.
    pub fn today(allocation: &Allocation, now: DateTime<Utc>) -> Self {
        match allocation.resource {
            Resource::Storage => Self::Gib(one_gib(allocation.starts_at..allocation.ends_at, now)),
            resource => Self::Hours(resource),
        }
    }

    pub fn label(self) -> String {
        match self {
            Self::Hours(resource) => format!("{} hours", resource.measure()),
            Self::Gib(_) => "Storage (GiB)".to_owned(),
        }
    }

    pub fn hint(self) -> &'static str {
        match self {
            Self::Hours(_) => "Such as 50,000",
            Self::Gib(_) => "Kept until the allocation's last day",
        }
    }

    pub fn typed(self, amount: Minutes) -> String {
        match self {
            Self::Hours(_) => typed_hours(amount),
            Self::Gib(one) => grouped(whole_gib(amount, one)),
        }
    }

    /// In a sentence.
    pub fn said(self, amount: Minutes) -> String {
        match self {
            Self::Hours(_) => amount.to_string(),
            Self::Gib(_) => format!("{}\u{a0}GiB", self.typed(amount)),
        }
    }

    pub fn required(self, fields: &mut Fields) -> Minutes {
        match self {
            Self::Hours(_) => fields.hours("amount"),
            Self::Gib(one) => Minutes(fields.gib("amount", "Enter the GiB").saturating_mul(one.0)),
        }
    }

    /// `shown` is what the field was filled from. Left as it is, it is not rounded to whole GiB.
    pub fn read(self, fields: &mut Fields, shown: Option<Minutes>) -> Option<Minutes> {
        let Self::Gib(one) = self else { return fields.optional_hours("amount") };
        let gib = fields.optional_gib("amount")?;
        shown.filter(|it| whole_gib(*it, one) == gib).or(Some(Minutes(gib.saturating_mul(one.0))))
    }
}

fn whole_gib(amount: Minutes, one: Minutes) -> i64 {
    (amount.0 + one.0 - 1) / one.0
}

/// The size that its credit pays for on every day of its period.
pub fn granted_gib(allocation: &Allocation) -> i64 {
    allocation.budget().0 / (allocation.ends_at - allocation.starts_at).num_minutes().max(1)
}

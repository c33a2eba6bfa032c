//! Reads and words amounts of credit as people type them: in hours or the centre's unit, or in GiB for storage.

use chrono::{DateTime, Utc};
use purser_domain::amount::grouped;
use purser_domain::{Minutes, Resource};
use purser_service::queries::allocations::Allocation;
use purser_service::storage::one_gib;

use crate::web::{Fields, centre};

#[derive(Clone, Copy)]
pub enum Measure {
    Units(Resource),
    /// Holds the credit that keeps one GiB until the allocation's last day.
    Gib(Minutes),
}

impl Measure {
    pub fn of(resource: Option<Resource>, one_gib: Option<Minutes>) -> Self {
        one_gib.map_or(Self::Units(resource.unwrap_or(Resource::Cpu)), Self::Gib)
    }

    /// The measure for credit that is requested or granted at `now`.
    pub fn today(allocation: &Allocation, now: DateTime<Utc>) -> Self {
        match allocation.resource {
            Resource::Storage => Self::Gib(one_gib(
                allocation.starts_at..allocation.ends_at,
                now,
                centre::calendar(),
            )),
            resource => Self::Units(resource),
        }
    }

    pub fn label(self) -> String {
        match self {
            Self::Units(resource) => {
                crate::ui::format::capitalized(&centre::rules().unit_name(resource))
            }
            Self::Gib(_) => "Storage (GiB)".to_owned(),
        }
    }

    /// For a form that already says which hardware it is about.
    pub fn short_label(self) -> String {
        match self {
            Self::Units(resource) if !centre::unit(resource).is_named() => "Hours".to_owned(),
            _ => self.label(),
        }
    }

    pub fn hint(self) -> &'static str {
        match self {
            Self::Units(_) => "Such as 50,000",
            Self::Gib(_) => "Kept until the allocation's last day",
        }
    }

    pub fn typed(self, amount: Minutes) -> String {
        match self {
            Self::Units(resource) => centre::unit(resource).typed(amount),
            Self::Gib(one) => grouped(whole_gib(amount, one)),
        }
    }

    /// Formats an amount with its unit, for use in a sentence.
    pub fn said(self, amount: Minutes) -> String {
        match self {
            Self::Units(resource) => centre::unit(resource).exact(amount),
            Self::Gib(_) => format!("{}\u{a0}GiB", self.typed(amount)),
        }
    }

    pub fn required(self, fields: &mut Fields) -> Minutes {
        match self {
            Self::Units(resource) => fields.amount("amount", centre::unit(resource)),
            Self::Gib(one) => Minutes(fields.gib("amount", "Enter the GiB").saturating_mul(one.0)),
        }
    }

    /// Reads the optional amount. A field still showing `shown` returns it, not rounded to GiB.
    pub fn read(self, fields: &mut Fields, shown: Option<Minutes>) -> Option<Minutes> {
        let one = match self {
            Self::Gib(one) => one,
            Self::Units(resource) => {
                return fields.optional_amount("amount", centre::unit(resource));
            }
        };
        let gib = fields.optional_gib("amount")?;
        shown
            .filter(|amount| whole_gib(*amount, one) == gib)
            .or(Some(Minutes(gib.saturating_mul(one.0))))
    }
}

fn whole_gib(amount: Minutes, one: Minutes) -> i64 {
    (amount.0 + one.0 - 1) / one.0
}

/// The GiB that an allocation's credit pays for on every day of its period.
pub fn granted_gib(allocation: &Allocation) -> i64 {
    allocation.budget().0 / (allocation.ends_at - allocation.starts_at).num_minutes().max(1)
}

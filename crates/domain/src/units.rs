//! The units that a centre has named.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::denomination::Label;
use crate::{Denomination, Minutes, Resource, Unit};

/// How many of the ledger's integers make one unit, unless the rules say otherwise.
pub const USUAL_PARTS: i64 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct NamedUnit {
    /// The centre's word for it, such as `node-hours`.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub label: Label,
    /// Amounts are whole numbers, of which this many make one unit.
    pub parts: i64,
}

/// By resource. One that is not listed is in sixtieths of an hour.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(with = "BTreeMap<String, NamedUnit>")
)]
#[serde(transparent)]
pub struct Units(pub BTreeMap<Resource, NamedUnit>);

impl Units {
    pub fn has(&self, resource: Resource) -> bool {
        Resource::BUILT_IN.contains(&resource) || self.0.contains_key(&resource)
    }

    pub fn parts(&self, resource: Resource) -> i64 {
        self.0.get(&resource).map_or(USUAL_PARTS, |unit| unit.parts)
    }

    /// `CPU`, `node-hours`
    pub fn label(&self, resource: Resource) -> String {
        self.0.get(&resource).map_or(resource.label(), |unit| &unit.label).to_owned()
    }

    /// What a job's amounts are shown in: the centre's unit, or else hours.
    pub fn of(&self, resource: Resource) -> Denomination {
        match self.0.get(&resource) {
            Some(unit) => Denomination::Named { unit: *unit, is_exact: false },
            None => Denomination::Time(Unit::Hours),
        }
    }

    /// Like `of`, but storage is in GiB that are kept for the whole period, so that its figures add up.
    pub fn over(&self, resource: Resource, period: Range<DateTime<Utc>>) -> Denomination {
        match resource {
            Resource::Storage => {
                Denomination::Gib(Minutes((period.end - period.start).num_minutes().max(1)))
            }
            _ => self.of(resource),
        }
    }

    /// `120 hours of CPU`, `120 node-hours`
    pub fn amount_of(&self, amount: Minutes, resource: Resource) -> String {
        match self.of(resource) {
            named @ Denomination::Named { .. } => named.exact(amount),
            hours => format!("{} of {}", hours.exact(amount), resource.label()),
        }
    }
}

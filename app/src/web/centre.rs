//! The centre's rules for the current request. Every amount and every day of accounting follows them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use chrono::{DateTime, NaiveDate, Utc};
use purser_domain::{Calendar, Denomination, Minutes, Resource, Unit};
use purser_service::policy::Rules;

tokio::task_local! {
    /// With the reader's choice of hours or minutes.
    pub(super) static CENTRE: (Arc<Rules>, Unit);
}

pub fn rules() -> Arc<Rules> {
    CENTRE.try_with(|centre| centre.0.clone()).unwrap_or_default()
}

pub fn calendar() -> Calendar {
    rules().calendar
}

pub fn day(time: DateTime<Utc>) -> NaiveDate {
    calendar().day(time)
}

pub fn midnight(day: NaiveDate) -> DateTime<Utc> {
    calendar().midnight(day)
}

pub fn last_day(ends_at: DateTime<Utc>) -> NaiveDate {
    calendar().last_day(ends_at)
}

fn chosen() -> Unit {
    CENTRE.try_with(|centre| centre.1).unwrap_or(Unit::Hours)
}

/// What this reader sees amounts of a resource in.
pub fn unit(resource: Resource) -> Denomination {
    rules().units.of(resource).in_unit(chosen())
}

/// What this reader sees the time of cores and GPUs in.
pub fn hardware_time() -> Denomination {
    Denomination::Time(chosen())
}

/// `CPU`, or the centre's word for its unit.
pub fn label(resource: Resource) -> String {
    rules().units.label(resource)
}

/// `120 h of CPU`, `120 node-hours`
pub fn amount_of(amount: Minutes, resource: Resource) -> String {
    let unit = unit(resource);
    if unit.is_named() {
        unit.short(amount)
    } else {
        format!("{} of {}", unit.short(amount), label(resource))
    }
}

/// The units that an allocation can have.
pub fn resources() -> Vec<Resource> {
    rules().charged_units().into_iter().chain([Resource::Storage]).collect()
}

/// Names the field of a form that is for one unit. Forms keep names for good, and a centre has few units.
pub fn field_name(name: String) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let name = names.get(&*name).copied().unwrap_or_else(|| name.leak());
    names.insert(name);
    name
}

//! Days, which are UTC throughout the ledger, and how messages spell them.

use std::fmt::Display;

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, TimeZone, Utc};

pub const MOMENT: &str = "%-d %b %Y, %H:%M";

pub fn midnight(day: NaiveDate) -> DateTime<Utc> {
    day.and_time(NaiveTime::MIN).and_utc()
}

/// The last day of a period that ends at this moment.
pub fn last_day(ends_at: DateTime<Utc>) -> NaiveDate {
    (ends_at - TimeDelta::seconds(1)).date_naive()
}

/// `25 Dec 2030`
pub fn date(day: NaiveDate) -> String {
    day.format("%-d %b %Y").to_string()
}

/// Formats the UTC date of a moment.
pub fn day(time: DateTime<Utc>) -> String {
    date(time.date_naive())
}

/// `25 Dec 2030, 09:30 CET`
pub fn moment(time: DateTime<Utc>, zone: impl TimeZone<Offset: Display>) -> String {
    spell(time, MOMENT, zone)
}

/// Formats a moment by this pattern, followed by the zone's abbreviation.
pub fn spell(time: DateTime<Utc>, pattern: &str, zone: impl TimeZone<Offset: Display>) -> String {
    let local = time.with_timezone(&zone);
    // Many zones have only their offset, such as -03.
    let name = local.format("%Z").to_string();
    let prefix = if name.starts_with(['+', '-']) { "UTC" } else { "" };
    format!("{} {prefix}{name}", local.format(pattern))
}

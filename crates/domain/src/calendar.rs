//! Days, which are UTC throughout the ledger, and how messages spell them.

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};

/// Pages find what [`moment`] wrote by this pattern, and show it in the reader's zone.
pub const MOMENT: &str = "%-d %b %Y, %H:%M";

pub fn midnight(day: NaiveDate) -> DateTime<Utc> {
    day.and_time(NaiveTime::MIN).and_utc()
}

/// Of a period that ends at this moment.
pub fn last_day(ends_at: DateTime<Utc>) -> NaiveDate {
    (ends_at - TimeDelta::seconds(1)).date_naive()
}

/// `25 Dec 2030`
pub fn date(day: NaiveDate) -> String {
    day.format("%-d %b %Y").to_string()
}

/// The date on which it falls.
pub fn day(time: DateTime<Utc>) -> String {
    date(time.date_naive())
}

/// `25 Dec 2030, 09:30 UTC`
pub fn moment(time: DateTime<Utc>) -> String {
    format!("{} UTC", time.format(MOMENT))
}

//! Formats points in time in the reader's own time zone.

use chrono::{DateTime, Datelike, Utc};
use chrono_tz::Tz;
use purser_domain::calendar::{MOMENT, spell};

use crate::web::zone;

/// `25 Dec 2030, 09:30 CET`
pub fn moment(time: DateTime<Utc>) -> String {
    spell(time, MOMENT, zone::current())
}

/// `25 Dec 2030, 09:30:15 CET`
pub fn exact_moment(time: DateTime<Utc>) -> String {
    spell(time, "%-d %b %Y, %H:%M:%S", zone::current())
}

/// Leaves out the zone and the current year, for a column whose heading is [`zoned`].
pub fn brief_moment(time: DateTime<Utc>, now: DateTime<Utc>) -> String {
    let [time, now] = [time, now].map(|time| time.with_timezone(&zone::current()));
    let pattern = if time.year() == now.year() { "%-d %b, %H:%M" } else { MOMENT };
    time.format(pattern).to_string().replace(' ', "\u{a0}")
}

/// The reader's day on which something happened.
pub fn day_of(time: DateTime<Utc>) -> String {
    super::date(time.with_timezone(&zone::current()).date_naive())
}

/// Formats a time for a `datetime-local` field.
pub fn typed_moment(time: DateTime<Utc>) -> String {
    time.with_timezone(&zone::current()).format("%Y-%m-%dT%H:%M").to_string()
}

/// `New York time`, or `UTC`. Unlike an abbreviation, it holds in summer and winter.
pub fn zone_name() -> String {
    name_of(zone::current())
}

pub fn centre_zone_name() -> String {
    name_of(crate::web::centre::calendar().0)
}

fn name_of(zone: Tz) -> String {
    let name = zone.name();
    match name.rsplit_once('/') {
        Some((region, city)) if region != "Etc" => format!("{} time", city.replace('_', " ")),
        _ => name.to_owned(),
    }
}

/// `Started (Oslo time)`, for a column or a field of moments.
pub fn zoned(label: &str) -> String {
    format!("{label} ({})", zone_name())
}

/// Marks days of accounting as the centre's, for a reader who would take them for their own.
pub fn centre_days(label: &str) -> String {
    if zone::current() == crate::web::centre::calendar().0 {
        label.to_owned()
    } else {
        format!("{label} ({})", centre_zone_name())
    }
}

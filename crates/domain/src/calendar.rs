//! The centre's days, and how messages spell days and moments.

use std::fmt::Display;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;

pub const MOMENT: &str = "%-d %b %Y, %H:%M";

/// Divides time into the days of one zone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Calendar(pub Tz);

impl Calendar {
    pub const UTC: Self = Self(Tz::UTC);

    pub fn day(self, time: DateTime<Utc>) -> NaiveDate {
        time.with_timezone(&self.0).date_naive()
    }

    pub fn midnight(self, day: NaiveDate) -> DateTime<Utc> {
        self.first_moment(day.and_time(NaiveTime::MIN))
    }

    /// When the clocks first show a time. If they skip it, that is when they jump.
    pub fn first_moment(self, local: NaiveDateTime) -> DateTime<Utc> {
        let later =
            (0..=96).filter_map(|step| local.checked_add_signed(TimeDelta::minutes(15 * step)));
        let mut moments = later.filter_map(|time| self.0.from_local_datetime(&time).earliest());
        moments.next().map_or(local.and_utc(), |moment| moment.to_utc())
    }

    /// The first moment after a day.
    pub fn end_of(self, day: NaiveDate) -> DateTime<Utc> {
        self.midnight(day.succ_opt().unwrap_or(day))
    }

    /// The last day of a period that ends at this moment.
    pub fn last_day(self, ends_at: DateTime<Utc>) -> NaiveDate {
        self.day(ends_at - TimeDelta::seconds(1))
    }

    /// Moves a moment by whole months, keeping its local time of day.
    pub fn months_later(self, time: DateTime<Utc>, months: u32) -> DateTime<Utc> {
        let day = self.day(time);
        self.midnight(day + chrono::Months::new(months)) + (time - self.midnight(day))
    }
}

/// `25 Dec 2030`
pub fn date(day: NaiveDate) -> String {
    day.format("%-d %b %Y").to_string()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_begins_when_the_zones_clocks_say() {
        for (zone, day, first_moment) in [
            (Tz::America__Los_Angeles, "2026-03-08", "2026-03-08T08:00:00Z"),
            (Tz::America__Los_Angeles, "2026-03-09", "2026-03-09T07:00:00Z"),
            // Chile skips from 00:00 to 01:00.
            (Tz::America__Santiago, "2026-09-06", "2026-09-06T04:00:00Z"),
        ] {
            let (calendar, day) = (Calendar(zone), day.parse().unwrap());
            assert_eq!(calendar.midnight(day), first_moment.parse::<DateTime<Utc>>().unwrap());
            assert_eq!(calendar.day(calendar.midnight(day)), day);
            assert_eq!(calendar.last_day(calendar.end_of(day)), day);
        }
    }
}

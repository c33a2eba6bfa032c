//! Formats times in a reader's own time zone, for pages and for mail.

use chrono::{DateTime, Days, Utc};
use chrono_tz::Tz;
use purser_domain::calendar::spell;

pub type Span = std::ops::Range<DateTime<Utc>>;

/// Parses a stored time zone name, and falls back to UTC.
pub fn zone_or_utc(name: Option<&str>) -> Tz {
    name.and_then(|name| name.parse().ok()).unwrap_or(Tz::UTC)
}

const WITH_WEEKDAY: &str = "%a %-d %b %Y, %H:%M";

/// `Sun 3 Mar 2030, 18:00 CET`
pub fn with_weekday(time: DateTime<Utc>, zone: Tz) -> String {
    spell(time, WITH_WEEKDAY, zone)
}

/// `Sun 3 Mar 2030, 18:00 – Mon 4 Mar, 06:00 CET`: what both ends share is said once.
pub fn span(span: &Span, zone: Tz) -> String {
    let [start, end] = [span.start, span.end].map(|time| time.with_timezone(&zone));
    let [first_zone, last_zone] = [start, end].map(|time| time.format(" %Z").to_string());
    let first_zone = if first_zone == last_zone { "" } else { &first_zone };
    let until = match end.date_naive() {
        day if day == start.date_naive() => "–%H:%M",
        day if Some(day) < start.date_naive().checked_add_days(Days::new(300)) => {
            " – %a %-d %b, %H:%M"
        }
        _ => " – %a %-d %b %Y, %H:%M",
    };
    format!("{}{first_zone}{}{last_zone}", start.format(WITH_WEEKDAY), end.format(until))
}

#[cfg(test)]
mod tests {
    use purser_domain::calendar::MOMENT;

    use super::*;

    #[test]
    fn a_moment_names_the_offset_that_held_at_the_time() {
        for (name, time, expected) in [
            (Tz::UTC, "2030-12-31T23:30:00Z", "31 Dec 2030, 23:30 UTC"),
            (Tz::Europe__Oslo, "2030-12-31T23:30:00Z", "1 Jan 2031, 00:30 CET"),
            (Tz::Europe__Oslo, "2030-07-01T12:00:00Z", "1 Jul 2030, 14:00 CEST"),
            (Tz::America__Sao_Paulo, "2030-07-01T12:00:00Z", "1 Jul 2030, 09:00 UTC-03"),
        ] {
            assert_eq!(spell(time.parse().unwrap(), MOMENT, name), expected);
        }
    }
}

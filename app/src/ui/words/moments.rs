//! Moments, in the reader's own time zone.

use chrono::{DateTime, Datelike, NaiveDateTime, Utc};
use chrono_tz::Tz;
use purser_domain::calendar::MOMENT;

use crate::web::zone;

/// `25 Dec 2030, 09:30 CET`
pub fn moment(time: DateTime<Utc>) -> String {
    with_abbreviation(time, MOMENT)
}

/// `25 Dec 2030, 09:30:15 CET`
pub fn exact_moment(time: DateTime<Utc>) -> String {
    with_abbreviation(time, "%-d %b %Y, %H:%M:%S")
}

fn with_abbreviation(time: DateTime<Utc>, pattern: &str) -> String {
    let local = time.with_timezone(&zone::current());
    // Many zones have only their offset, such as -03.
    let name = local.format("%Z").to_string();
    let prefix = if name.starts_with(['+', '-']) { "UTC" } else { "" };
    format!("{} {prefix}{name}", local.format(pattern))
}

/// For a column whose heading is [`zoned`]. This year goes without saying.
pub fn brief_moment(time: DateTime<Utc>, now: DateTime<Utc>) -> String {
    let [time, now] = [time, now].map(|it| it.with_timezone(&zone::current()));
    let pattern = if time.year() == now.year() { "%-d %b, %H:%M" } else { MOMENT };
    time.format(pattern).to_string().replace(' ', "\u{a0}")
}

/// The reader's day on which something happened.
pub fn day_of(time: DateTime<Utc>) -> String {
    super::date(time.with_timezone(&zone::current()).date_naive())
}

/// As a field shows it.
pub fn typed_moment(time: DateTime<Utc>) -> String {
    time.with_timezone(&zone::current()).format("%Y-%m-%dT%H:%M").to_string()
}

/// `New York time`, or `UTC`. Unlike an abbreviation, it holds in summer and winter.
pub fn zone_name() -> String {
    let name = zone::current().name();
    match name.rsplit_once('/') {
        Some((region, city)) if region != "Etc" => format!("{} time", city.replace('_', " ")),
        _ => name.to_owned(),
    }
}

/// `Started (Oslo time)`, for a column or a field of moments.
pub fn zoned(label: &str) -> String {
    format!("{label} ({})", zone_name())
}

/// Marks days of accounting as UTC, for a reader who would take them for their own.
pub fn utc_days(label: &str) -> String {
    if zone::current() == Tz::UTC { label.to_owned() } else { format!("{label} (UTC)") }
}

/// Moves each `25 Dec 2030, 08:30 UTC` of a sentence into the reader's zone. Explanations, notices
/// and the facts of a ticket are worded once, for every reader.
pub fn in_zone(text: &str) -> String {
    const LONGEST: usize = "25 Dec 2030, 08:30".len();
    let localized = |piece: &str| {
        let before = piece.strip_suffix(" UTC")?;
        [LONGEST, LONGEST - 1].into_iter().find_map(|length| {
            let (words, time) = before.split_at_checked(before.len().checked_sub(length)?)?;
            let time = Some(time).filter(|it| it.starts_with(|c: char| c.is_ascii_digit()))?;
            let time = NaiveDateTime::parse_from_str(time, MOMENT).ok()?;
            Some(format!("{words}{}", moment(time.and_utc())))
        })
    };
    text.split_inclusive(" UTC").map(|it| localized(it).unwrap_or_else(|| it.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn read_in(name: Tz, spell: impl FnOnce() -> String) -> String {
        zone::scope(name, async { spell() }).now_or_never().unwrap()
    }

    #[test]
    fn a_moment_names_the_offset_that_held_at_the_time() {
        for (name, time, expected) in [
            (Tz::UTC, "2030-12-31T23:30:00Z", "31 Dec 2030, 23:30 UTC"),
            (Tz::Europe__Oslo, "2030-12-31T23:30:00Z", "1 Jan 2031, 00:30 CET"),
            (Tz::Europe__Oslo, "2030-07-01T12:00:00Z", "1 Jul 2030, 14:00 CEST"),
            (Tz::America__Sao_Paulo, "2030-07-01T12:00:00Z", "1 Jul 2030, 09:00 UTC-03"),
        ] {
            assert_eq!(read_in(name, || moment(time.parse().unwrap())), expected);
        }
    }

    #[test]
    fn only_the_moments_of_a_sentence_change() {
        let text = "Nødstopp from 1 Mar 2030, 23:00 UTC to 12 Mar 2030, 06:00 UTC. Days are UTC.";
        assert_eq!(
            read_in(Tz::Asia__Tokyo, || in_zone(text)),
            "Nødstopp from 2 Mar 2030, 08:00 JST to 12 Mar 2030, 15:00 JST. Days are UTC."
        );
    }
}

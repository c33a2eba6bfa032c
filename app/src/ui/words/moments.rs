//! Moments, in the reader's own time zone.

use chrono::{DateTime, Datelike, NaiveDateTime, Utc};
use chrono_tz::Tz;
use purser_domain::calendar::MOMENT;
use purser_service::reservations::schedule::{self, Span, WITH_WEEKDAY};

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

/// Moves each moment and each span that a sentence gives in UTC into the reader's zone. Explanations,
/// notices and the facts of a ticket are worded once, for every reader.
pub fn in_zone(text: &str) -> String {
    let localized = |piece: &str| {
        let (before, zone) = (piece.strip_suffix(" UTC")?, zone::current());
        let span = || last_span(before).map(|(words, it)| (words, schedule::in_words(&it, zone)));
        let of_weekday = || {
            last_moment(before, WITH_WEEKDAY).map(|(words, it)| (words, schedule::moment(it, zone)))
        };
        let plain = || last_moment(before, MOMENT).map(|(words, it)| (words, moment(it)));
        let (words, when) = span().or_else(of_weekday).or_else(plain)?;
        Some(format!("{words}{when}"))
    };
    text.split_inclusive(" UTC").map(|it| localized(it).unwrap_or_else(|| it.to_owned())).collect()
}

/// What a text ends with, and the words before it.
fn last_moment<'a>(text: &'a str, pattern: &str) -> Option<(&'a str, DateTime<Utc>)> {
    // Only the day of the month can be shorter.
    let shortest = DateTime::UNIX_EPOCH.format(pattern).to_string().len();
    [shortest + 1, shortest].into_iter().find_map(|length| {
        let (words, time) = text.split_at_checked(text.len().checked_sub(length)?)?;
        let time = Some(time).filter(|it| !it.starts_with(' '))?;
        Some((words, NaiveDateTime::parse_from_str(time, pattern).ok()?.and_utc()))
    })
}

/// As `schedule::in_words` wrote it: its end may leave out the day, or the year.
fn last_span(text: &str) -> Option<(&str, Span)> {
    let (first, last) = text.rsplit_once('–')?;
    let (words, start) = last_moment(first.trim_end(), WITH_WEEKDAY)?;
    let in_year = |year: i32| last.trim().replacen(',', &format!(" {year},"), 1);
    let same_day = format!("{}, {last}", start.format("%a %-d %b %Y"));
    let ends = [same_day, last.trim().to_owned(), in_year(start.year()), in_year(start.year() + 1)];
    let end = ends.iter().find_map(|it| NaiveDateTime::parse_from_str(it, WITH_WEEKDAY).ok())?;
    Some((words, start..end.and_utc()))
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

    #[test]
    fn a_span_moves_as_a_whole_and_a_weekday_with_its_date() {
        let (start, zone) = ("2030-12-31T02:00:00Z".parse().unwrap(), Tz::America__Los_Angeles);
        for hours in [1, 21, 30, 24 * 320] {
            let span = start..start + chrono::Duration::hours(hours);
            let text = |zone| {
                format!(
                    "Free until {} – on {}.",
                    schedule::moment(start, zone),
                    schedule::in_words(&span, zone)
                )
            };
            assert_eq!(read_in(zone, || in_zone(&text(Tz::UTC))), text(zone));
        }
    }
}

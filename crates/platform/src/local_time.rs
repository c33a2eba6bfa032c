//! Moments in a reader's own time zone, for pages and for mail.

use chrono::{DateTime, Datelike, Days, NaiveDateTime, Utc};
use chrono_tz::Tz;
use purser_domain::calendar::MOMENT;

pub type Span = std::ops::Range<DateTime<Utc>>;

/// Of a stored name.
pub fn zone_or_utc(name: Option<&str>) -> Tz {
    name.and_then(|it| it.parse().ok()).unwrap_or(Tz::UTC)
}

/// By this pattern, and with the zone's abbreviation.
pub fn spell(time: DateTime<Utc>, pattern: &str, zone: Tz) -> String {
    let local = time.with_timezone(&zone);
    // Many zones have only their offset, such as -03.
    let name = local.format("%Z").to_string();
    let prefix = if name.starts_with(['+', '-']) { "UTC" } else { "" };
    format!("{} {prefix}{name}", local.format(pattern))
}

/// Pages find moments and spans by this pattern, and show them in the reader's zone.
pub const WITH_WEEKDAY: &str = "%a %-d %b %Y, %H:%M";

/// `Sun 3 Mar 2030, 18:00 CET`
pub fn with_weekday(time: DateTime<Utc>, zone: Tz) -> String {
    spell(time, WITH_WEEKDAY, zone)
}

/// `Sun 3 Mar 2030, 18:00 – Mon 4 Mar, 06:00 CET`: what both ends share is said once.
pub fn span(span: &Span, zone: Tz) -> String {
    let [start, end] = [span.start, span.end].map(|it| it.with_timezone(&zone));
    let [first_zone, last_zone] = [start, end].map(|it| it.format(" %Z").to_string());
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

/// Moves each moment and each span that a sentence gives in UTC into this zone. Explanations,
/// notices and the facts of a ticket are worded once, for every reader.
pub fn in_zone(text: &str, zone: Tz) -> String {
    let localized = |piece: &str| {
        let before = piece.strip_suffix(" UTC")?;
        let span = || last_span(before).map(|(words, it)| (words, self::span(&it, zone)));
        let moment = |pattern| {
            last_moment(before, pattern).map(|(words, it)| (words, spell(it, pattern, zone)))
        };
        let (words, when) = span().or_else(|| moment(WITH_WEEKDAY)).or_else(|| moment(MOMENT))?;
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

/// As `self::span` wrote it: its end may leave out the day, or the year.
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

    #[test]
    fn only_the_moments_of_a_sentence_change() {
        let text = "Nødstopp from 1 Mar 2030, 23:00 UTC to 12 Mar 2030, 06:00 UTC. Days are UTC.";
        assert_eq!(
            in_zone(text, Tz::Asia__Tokyo),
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
                    with_weekday(start, zone),
                    super::span(&span, zone)
                )
            };
            assert_eq!(in_zone(&text(Tz::UTC), zone), text(zone));
        }
    }
}

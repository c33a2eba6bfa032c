//! Works out the times of a reservation's blocks, across daylight saving changes.

use chrono::offset::LocalResult;
use chrono::{DateTime, Duration, NaiveDateTime, SubsecRound, Utc};
use chrono_tz::Tz;
use purser_domain::text_enum;
use purser_platform::checks::Checks;
use purser_platform::local_time::Span;
use purser_platform::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const MOST_BLOCKS: i64 = 60;
const MOST_NODES: i64 = 1_000_000;
const LONGEST_DAYS: i64 = 92;
const FURTHEST_DAYS: i64 = 2 * 366;

text_enum! {
    pub enum Every {
        Day = "day",
        Week = "week",
    }
}

text_enum! {
    /// Which occurrence is meant of a local time that comes twice, when the clocks go back.
    pub enum Pass {
        First = "first",
        Second = "second",
    }
}

purser_domain::text_schema!(Every);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repeat {
    pub every: Every,
    /// The first block counts.
    pub times: i64,
}

/// A reservation's first block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Slot {
    pub nodes: i64,
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
}

impl Slot {
    pub fn span(&self) -> Span {
        self.starts_at..self.ends_at
    }

    /// Validates the slot, and cuts its times to whole seconds, as Slurm's are.
    pub(super) fn checked(self, repeat: Option<Repeat>, now: DateTime<Utc>) -> Result<Self> {
        let (starts_at, ends_at) = (self.starts_at.trunc_subsecs(0), self.ends_at.trunc_subsecs(0));
        let length = ends_at - starts_at;
        let mut checks = Checks::default();
        checks
            .within("nodes", self.nodes, 1..=MOST_NODES)
            .that(starts_at > now, "starts_at", "Enter a start in the future")
            .that(
                starts_at - now <= Duration::days(FURTHEST_DAYS),
                "starts_at",
                "Enter a start within two years",
            )
            .that(
                length >= Duration::minutes(1),
                "ends_at",
                "Enter an end at least a minute after the start",
            )
            .that(
                length <= Duration::days(LONGEST_DAYS),
                "ends_at",
                format!("Enter an end within {LONGEST_DAYS} days of the start"),
            );
        if let Some(Repeat { times, .. }) = repeat {
            checks.within("times", times, 2..=MOST_BLOCKS);
        }
        checks.finish().map(|()| Self { starts_at, ends_at, ..self })
    }
}

pub fn overlap(one: &Span, other: &Span) -> bool {
    one.start < other.end && other.start < one.end
}

pub fn zone(name: &str) -> Result<Tz> {
    let remedy = "Name a time zone as in Europe/Berlin, America/Chicago or UTC";
    Tz::from_str_insensitive(name.trim()).map_err(|_| Error::invalid("timezone", remedy))
}

/// Converts a typed local time to UTC. It never guesses: a wrong hour can lose beam time.
pub fn resolve(
    local: NaiveDateTime,
    zone: Tz,
    pass: Option<Pass>,
) -> Result<DateTime<Utc>, String> {
    let (clock, day) = (local.format("%H:%M"), local.format("%-d %b %Y"));
    match (local.and_local_timezone(zone), pass) {
        (LocalResult::Single(time), _)
        | (LocalResult::Ambiguous(time, _), Some(Pass::First))
        | (LocalResult::Ambiguous(_, time), Some(Pass::Second)) => Ok(time.to_utc()),
        (LocalResult::Ambiguous(first, second), None) => Err(format!(
            "{clock} comes twice on {day} in {zone}, first in {} and then in {}, because the clocks \
            go back. Choose the first or the second",
            first.format("%Z"),
            second.format("%Z")
        )),
        (LocalResult::None, _) => Err(format!(
            "There is no {clock} on {day} in {zone}, because the clocks go forward. Enter another \
            time, such as {}",
            nearest(local, zone).with_timezone(&zone).format("%H:%M")
        )),
    }
}

/// Converts a local time as calendars do (RFC 5545): a repeated time means the first, and a skipped
/// one takes the offset from before the jump.
fn nearest(local: NaiveDateTime, zone: Tz) -> DateTime<Utc> {
    let hours_before = (0..=48).map(Duration::hours);
    let mut found = hours_before.filter_map(|back| {
        Some(local.checked_sub_signed(back)?.and_local_timezone(zone).earliest()?.to_utc() + back)
    });
    found.next().unwrap_or(local.and_utc())
}

/// The same time on the clock, so many days later.
pub(super) fn days_later(time: DateTime<Utc>, days: i64, zone: Tz) -> DateTime<Utc> {
    match days {
        0 => time,
        _ => nearest(time.with_timezone(&zone).naive_local() + Duration::days(days), zone),
    }
}

/// Lists the blocks. All keep the first one's local times, so a clock change alters a length.
pub(super) fn blocks(first: Span, repeat: Option<Repeat>, zone: Tz) -> Result<Vec<Span>> {
    let Some(Repeat { every, times }) = repeat else { return Ok(vec![first]) };
    let step = if every == Every::Day { 1 } else { 7 };
    let block = |index: i64| {
        let [start, end] =
            [first.start, first.end].map(|time| days_later(time, index * step, zone));
        start..if end > start { end } else { start + (first.end - first.start) }
    };
    let blocks: Vec<Span> = (0..times).map(block).collect();
    match blocks.windows(2).all(|pair| pair[0].end <= pair[1].start) {
        true => Ok(blocks),
        false => Err(Error::invalid(
            "ends_at",
            format!(
                "Enter the end of the first block: one that repeats each {every} cannot last longer than that"
            ),
        )),
    }
}

#[cfg(test)]
mod tests {
    use chrono_tz::Europe::Berlin;

    use super::*;

    fn typed(text: &str, pass: Option<Pass>) -> Result<String, String> {
        resolve(text.parse().unwrap(), Berlin, pass).map(|time| time.format("%H:%M").to_string())
    }

    fn nights(start: &str, end: &str) -> Vec<String> {
        let first = start.parse().unwrap()..end.parse().unwrap();
        let blocks = blocks(first, Some(Repeat { every: Every::Day, times: 3 }), Berlin).unwrap();
        let hours = |span: &Span| (span.end - span.start).num_minutes() as f64 / 60.0;
        blocks
            .iter()
            .map(|span| format!("{} {}", span.start.format("%H:%M"), hours(span)))
            .collect()
    }

    #[test]
    fn a_skipped_time_is_refused_with_one_that_exists() {
        let error = typed("2030-03-31T02:30:00", Some(Pass::First)).unwrap_err();
        assert!(error.starts_with("There is no 02:30 on 31 Mar 2030 in Europe/Berlin"), "{error}");
        assert!(error.ends_with("such as 03:30"), "{error}");
    }

    #[test]
    fn a_repeated_time_needs_a_choice() {
        let error = typed("2030-10-27T02:30:00", None).unwrap_err();
        assert!(error.contains("first in CEST and then in CET"), "{error}");
        assert_eq!(typed("2030-10-27T02:30:00", Some(Pass::First)).unwrap(), "00:30");
        assert_eq!(typed("2030-10-27T02:30:00", Some(Pass::Second)).unwrap(), "01:30");
        assert_eq!(typed("2030-10-27T03:30:00", Some(Pass::First)).unwrap(), "02:30");
    }

    #[test]
    fn nights_keep_their_times_on_the_clock() {
        let spring = nights("2030-03-29T22:00:00+01:00", "2030-03-30T06:00:00+01:00");
        assert_eq!(spring, ["21:00 8", "21:00 7", "20:00 8"]);
        let autumn = nights("2030-10-25T22:00:00+02:00", "2030-10-26T06:00:00+02:00");
        assert_eq!(autumn, ["20:00 8", "20:00 9", "21:00 8"]);
    }

    #[test]
    fn a_repetition_that_falls_into_the_jump_is_not_lost() {
        let skipped = nights("2030-03-30T02:30:00+01:00", "2030-03-30T03:00:00+01:00");
        assert_eq!(skipped, ["01:30 0.5", "01:30 0.5", "00:30 0.5"]);
        let repeated = nights("2030-10-26T02:30:00+02:00", "2030-10-26T04:00:00+02:00");
        assert_eq!(repeated, ["00:30 1.5", "00:30 2.5", "01:30 1.5"]);
    }

    #[test]
    fn a_span_names_both_zones_only_across_a_change() {
        let words = |start: &str, end: &str| {
            purser_platform::local_time::span(
                &(start.parse().unwrap()..end.parse().unwrap()),
                Berlin,
            )
        };
        assert_eq!(
            words("2030-03-04T08:00:00Z", "2030-03-04T16:00:00Z"),
            "Mon 4 Mar 2030, 09:00–17:00 CET"
        );
        assert_eq!(
            words("2030-03-30T21:00:00Z", "2030-03-31T04:00:00Z"),
            "Sat 30 Mar 2030, 22:00 CET – Sun 31 Mar, 06:00 CEST"
        );
    }
}

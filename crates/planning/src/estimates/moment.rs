//! Parses the times that `sbatch --begin` and `--deadline` take.

use chrono::{DateTime, Duration, NaiveDate, NaiveTime, Utc};
use chrono_tz::Tz;

pub(super) const FORMS: &str = "now+2hours, 16:00, tomorrow or 2030-03-01T16:00";

/// Parses a time in the cluster's zone. A time of day that has passed means tomorrow.
pub(super) fn parse(text: &str, now: DateTime<Utc>, zone: Tz) -> Option<DateTime<Utc>> {
    let (text, today) = (text.to_ascii_lowercase(), now.with_timezone(&zone).date_naive());
    if let Some(offset) = text.strip_prefix("now") {
        let offset = if offset.is_empty() { "0" } else { offset.strip_prefix('+')? };
        let (count, unit) =
            offset.split_at(offset.find(|c: char| !c.is_ascii_digit()).unwrap_or(offset.len()));
        let units = [
            ("", 1),
            ("second", 1),
            ("minute", 60),
            ("hour", 3600),
            ("day", 86_400),
            ("week", 604_800),
        ];
        let seconds = units.iter().find(|known| known.0 == unit.trim_end_matches('s'))?.1;
        return now.checked_add_signed(Duration::seconds(
            i64::from(count.parse::<u32>().ok()?) * seconds,
        ));
    }
    let clock = |text: &str| {
        let named = [
            ("midnight", "00:00"),
            ("elevenses", "11:00"),
            ("noon", "12:00"),
            ("fika", "15:00"),
            ("teatime", "16:00"),
        ];
        let text = named.iter().find(|entry| entry.0 == text).map_or(text, |entry| entry.1);
        ["%H:%M:%S", "%H:%M", "%I:%M%p"]
            .iter()
            .find_map(|form| NaiveTime::parse_from_str(text, form).ok())
    };
    let date = |text: &str| match text {
        "today" => Some(today),
        "tomorrow" => today.succ_opt(),
        _ => ["%Y-%m-%d", "%m/%d/%y"]
            .iter()
            .find_map(|form| NaiveDate::parse_from_str(text, form).ok()),
    };
    let at = |day: NaiveDate, time| {
        Some(day.and_time(time).and_local_timezone(zone).earliest()?.to_utc())
    };
    match (date(&text), clock(&text)) {
        (Some(day), _) => at(day, NaiveTime::MIN),
        (_, Some(time)) => {
            at(today, time).filter(|start| *start >= now).or_else(|| at(today.succ_opt()?, time))
        }
        _ => text.split_once('t').and_then(|(day, time)| at(date(day)?, clock(time)?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_in_the_zone_of_the_cluster() {
        let now = "2030-03-01T12:00:00Z".parse().unwrap();
        let read = |text| {
            parse(text, now, chrono_tz::Europe::Berlin)
                .map(|time| time.format("%d %H:%M").to_string())
        };
        for (text, expected) in [
            ("now+90", "01 12:01"),
            ("now+2hours", "01 14:00"),
            ("16:00", "01 15:00"),
            ("noon", "02 11:00"),
            ("tomorrow", "01 23:00"),
            ("2030-03-05T08:30", "05 07:30"),
        ] {
            assert_eq!(read(text).as_deref(), Some(expected), "{text}");
        }
        assert_eq!(["soon", "now+1fortnight", "25:00"].map(read), [None, None, None]);
    }
}

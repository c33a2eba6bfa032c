//! Parses a form's fields. A wrong field gives a placeholder value and records an error, so that
//! `finish` can report all of them at once.

use std::str::FromStr;

use chrono::{DateTime, MappedLocalTime, NaiveDate, NaiveDateTime, Utc};
use purser_domain::amount::parse_thousandths;
use purser_domain::duration::parse_typed_limit;
use purser_domain::{Denomination, FieldError, Minutes};
use purser_service::{Error, Result, storage};

use super::zone;
use crate::ui::format;

pub struct Fields<'a> {
    values: &'a [(String, String)],
    errors: Vec<FieldError>,
}

impl<'a> Fields<'a> {
    pub fn new(values: &'a [(String, String)]) -> Self {
        Self { values, errors: Vec::new() }
    }

    pub fn all(&self, name: &str) -> Vec<&'a str> {
        let named = self.values.iter().filter(|(key, _)| key == name);
        named.map(|(_, value)| value.trim()).filter(|value| !value.is_empty()).collect()
    }

    pub fn optional_text(&self, name: &str) -> Option<&'a str> {
        self.all(name).first().copied()
    }

    /// `None` if the field is empty or wrong.
    pub fn optional<T, E: ToString>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        let parsed = parse(self.optional_text(name)?);
        parsed.map_err(|error| self.errors.push(FieldError::new(name, error))).ok()
    }

    pub fn required<T, E: ToString>(
        &mut self,
        name: &str,
        missing: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        if self.optional_text(name).is_none() {
            self.errors.push(FieldError::new(name, missing));
        }
        self.optional(name, parse)
    }

    pub fn text(&mut self, name: &str, missing: &str) -> String {
        self.required(name, missing, String::from_str).unwrap_or_default()
    }

    pub fn amount(&mut self, name: &str, unit: Denomination) -> Minutes {
        let missing = if unit.is_named() { "Enter the amount" } else { "Enter the hours" };
        self.required(name, missing, |text| amount(text, unit)).unwrap_or_default()
    }

    pub fn optional_amount(&mut self, name: &str, unit: Denomination) -> Option<Minutes> {
        self.optional(name, |text| amount(text, unit))
    }

    pub fn thousandths(&mut self, name: &str, missing: &str) -> i64 {
        self.required(name, missing, parse_thousandths).unwrap_or_default()
    }

    pub fn count(&mut self, name: &str, missing: &str) -> i64 {
        self.required(name, missing, count).unwrap_or_default()
    }

    pub fn optional_count(&mut self, name: &str) -> Option<i64> {
        self.optional(name, count)
    }

    pub fn gib(&mut self, name: &str, missing: &str) -> i64 {
        self.required(name, missing, gib).unwrap_or_default()
    }

    pub fn optional_gib(&mut self, name: &str) -> Option<i64> {
        self.optional(name, gib)
    }

    pub fn date(&mut self, name: &str, missing: &str) -> NaiveDate {
        self.required(name, missing, date).unwrap_or_default()
    }

    pub fn optional_date(&mut self, name: &str) -> Option<NaiveDate> {
        self.optional(name, date)
    }

    /// Reads a period's last day, and returns the midnight at which that day ends.
    pub fn optional_end(&mut self, name: &str) -> Option<DateTime<Utc>> {
        self.optional_date(name)?.succ_opt().map(super::centre::midnight)
    }

    /// Reads a day and a time in the user's time zone.
    pub fn moment(&mut self, name: &str, missing: &str) -> DateTime<Utc> {
        self.required(name, missing, moment).unwrap_or_default()
    }

    pub fn optional_moment(&mut self, name: &str) -> Option<DateTime<Utc>> {
        self.optional(name, moment)
    }

    /// Reads a time limit, and returns it in minutes.
    pub fn optional_time_limit(&mut self, name: &str) -> Option<i64> {
        self.optional(name, parse_typed_limit)
    }

    /// Reads a choice from a list. If it is wrong, records an error and returns `stand_in`.
    pub fn choice<T: FromStr>(&mut self, name: &str, missing: &str, stand_in: T) -> T {
        self.required(name, missing, |text| text.parse().map_err(|_| missing)).unwrap_or(stand_in)
    }

    pub fn finish(self) -> Result<()> {
        if self.errors.is_empty() { Ok(()) } else { Err(Error::Invalid(self.errors)) }
    }
}

/// Refuses a number such as `50.000`, which much of the world reads as fifty thousand.
fn unambiguous(text: &str) -> Result<&str, String> {
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let is_leading = |part: &str| (1..=3).contains(&part.len()) && !part.starts_with('0');
    match text.split_once('.') {
        Some((whole, rest))
            if is_leading(whole) && rest.len() == 3 && is_digits(whole) && is_digits(rest) =>
        {
            let decimal = match rest.trim_end_matches('0') {
                "" => whole.to_owned(),
                short if short.len() < 3 => format!("{whole}.{short}"),
                _ => format!("{text}0"),
            };
            Err(format!("{text} can be read in two ways. Enter {whole}{rest} or {decimal}"))
        }
        _ => Ok(text),
    }
}

fn amount(text: &str, unit: Denomination) -> Result<Minutes, String> {
    unit.parse(unambiguous(text)?).map_err(|error| error.to_string())
}

fn count(text: &str) -> Result<i64, String> {
    let whole = parse_thousandths(unambiguous(text)?).ok().filter(|number| number % 1000 == 0);
    whole.map(|number| number / 1000).ok_or_else(|| "Enter a whole number, such as 4".to_owned())
}

/// Reads whole GiB, or a size with its unit, which is rounded to the nearest GiB.
fn gib(text: &str) -> Result<i64, String> {
    let number = unambiguous(text.trim_end_matches(char::is_alphabetic).trim_end())?;
    let size = match text[number.len()..].trim().to_lowercase().as_str() {
        "" => count(number).ok(),
        unit => storage::bytes_in(unit).zip(parse_thousandths(number).ok()).and_then(
            |(unit, thousandths)| {
                i64::try_from(i128::from(unit) * i128::from(thousandths) / 1000)
                    .ok()
                    .map(storage::gib)
            },
        ),
    };
    size.ok_or_else(|| "Enter whole GiB or a size with its unit, such as 500 or 1.5 TiB".to_owned())
}

fn date(text: &str) -> Result<NaiveDate, &'static str> {
    let date = text.parse().ok().filter(|_| text.len() <= 10);
    date.ok_or("Enter a date as year-month-day, such as 2030-01-31")
}

/// Reads a day and a time that have no zone.
pub fn local_moment(text: &str) -> Result<NaiveDateTime, &'static str> {
    let text = text.replace(' ', "T");
    let time = ["%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"]
        .iter()
        .find_map(|pattern| NaiveDateTime::parse_from_str(&text, pattern).ok());
    let time = time.filter(|_| text.find('-') == Some(4));
    time.ok_or("Enter a day and a time, such as 2030-01-31 14:00")
}

fn moment(text: &str) -> Result<DateTime<Utc>, String> {
    let time = local_moment(text)?;
    let what = match time.and_local_timezone(zone::current()) {
        MappedLocalTime::Single(time) => return Ok(time.to_utc()),
        MappedLocalTime::Ambiguous(..) => "comes twice on that day, as the clocks go back",
        MappedLocalTime::None => "does not exist on that day, as the clocks go forward",
    };
    let (clock, zone) = (time.format("%H:%M"), format::zone_name());
    Err(format!("{clock} {zone} {what}. Enter a time before or after the change"))
}

#[cfg(test)]
mod tests {
    use chrono_tz::Tz;
    use futures_util::FutureExt;

    use super::*;

    fn hours(text: &str) -> Result<Minutes, String> {
        amount(text, Denomination::HOURS)
    }

    #[test]
    fn a_point_before_three_digits_is_asked_about_and_both_answers_are_taken() {
        for (text, answers) in
            [("50.000", "50000 or 50"), ("1.500", "1500 or 1.5"), ("1.125", "1125 or 1.1250")]
        {
            assert_eq!(
                hours(text),
                Err(format!("{text} can be read in two ways. Enter {answers}"))
            );
            assert!(answers.split(" or ").all(|answer| hours(answer).is_ok()));
        }
        assert!(count("2.000").is_err());
        assert_eq!(["0.125", "1000.500"].map(hours), [Ok(Minutes(8)), Ok(Minutes(60_030))]);
    }

    #[test]
    fn a_size_is_in_gib_unless_it_names_its_unit() {
        let sizes = ["500", "1,500 GiB", "1.5TiB", "2 tib", "1 TB"].map(|text| gib(text).unwrap());
        assert_eq!(sizes, [500, 1500, 1536, 2048, 931]);
        assert!(["1.5", "5 hours", "TiB", "99999999999 TiB"].iter().all(|text| gib(text).is_err()));
    }

    #[test]
    fn an_amount_that_a_field_shows_reads_back_the_same() {
        for amount in (0..200).map(Minutes) {
            assert_eq!(hours(&Denomination::HOURS.typed(amount)), Ok(amount));
        }
    }

    #[test]
    fn a_moment_is_local_and_never_guessed_when_the_clocks_change() {
        let read = |text| zone::scope(Tz::Europe__Oslo, async move { moment(text) }).now_or_never();
        assert_eq!(read("2030-07-01 14:00"), Some(Ok("2030-07-01T12:00:00Z".parse().unwrap())));
        for (text, what) in
            [("2030-03-31T02:30", "does not exist"), ("2030-10-27T02:30", "comes twice")]
        {
            assert!(
                read(text).unwrap().unwrap_err().starts_with(&format!("02:30 Oslo time {what}"))
            );
        }
    }
}

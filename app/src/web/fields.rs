//! Reads typed text into values. A field that is wrong gives a stand-in and an error, so that
//! `finish` can report all of them at once.

use std::str::FromStr;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use purser_domain::amount::parse_thousandths;
use purser_domain::duration::parse_limit;
use purser_domain::{FieldError, Minutes, midnight};
use purser_service::{Error, Result};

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

    fn required<T, E: ToString>(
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

    pub fn hours(&mut self, name: &str) -> Minutes {
        self.required(name, "Enter the hours", Minutes::parse_hours).unwrap_or_default()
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

    pub fn date(&mut self, name: &str, missing: &str) -> NaiveDate {
        self.required(name, missing, date).unwrap_or_default()
    }

    pub fn optional_date(&mut self, name: &str) -> Option<NaiveDate> {
        self.optional(name, date)
    }

    /// The end of a period whose last day was typed.
    pub fn optional_end(&mut self, name: &str) -> Option<DateTime<Utc>> {
        self.optional_date(name)?.succ_opt().map(midnight)
    }

    /// In UTC.
    pub fn moment(&mut self, name: &str, missing: &str) -> DateTime<Utc> {
        self.required(name, missing, moment).unwrap_or_default()
    }

    /// In minutes.
    pub fn time_limit(&mut self, name: &str) -> i64 {
        self.required(name, "Enter a time limit", time_limit).unwrap_or_default()
    }

    pub fn optional_time_limit(&mut self, name: &str) -> Option<i64> {
        self.optional(name, time_limit)
    }

    /// One of a list; `stand_in` is returned beside an error.
    pub fn choice<T: FromStr>(&mut self, name: &str, missing: &str, stand_in: T) -> T {
        self.required(name, missing, |text| text.parse().map_err(|_| missing)).unwrap_or(stand_in)
    }

    pub fn finish(self) -> Result<()> {
        if self.errors.is_empty() { Ok(()) } else { Err(Error::Invalid(self.errors)) }
    }
}

fn count(text: &str) -> Result<i64, &'static str> {
    let whole = parse_thousandths(text).ok().filter(|it| it % 1000 == 0);
    whole.map(|it| it / 1000).ok_or("Enter a whole number, such as 4")
}

fn date(text: &str) -> Result<NaiveDate, &'static str> {
    let date = text.parse().ok().filter(|_| text.len() <= 10);
    date.ok_or("Enter a date as year-month-day, such as 2030-01-31")
}

fn moment(text: &str) -> Result<DateTime<Utc>, &'static str> {
    let text = text.replace(' ', "T");
    let time = ["%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"]
        .iter()
        .find_map(|it| NaiveDateTime::parse_from_str(&text, it).ok());
    time.map(|it| it.and_utc()).ok_or("Enter a day and a time, such as 2030-01-31 14:00")
}

fn time_limit(text: &str) -> Result<i64, &'static str> {
    parse_limit(text).ok_or("Enter hours, such as 4 or 1.5, or a Slurm limit such as 1-12:00:00")
}

//! Reads one cell as a date, in each way that is possible.

use chrono::{Datelike, Days, NaiveDate};

use crate::text::{self, is_among};

purser_domain::text_enum! {
    /// Whether 01/02/2026 starts with its day or with its month.
    pub enum DateOrder {
        Dmy = "dmy",
        Mdy = "mdy",
    }
}

/// Outside these, a date is a typing mistake or another kind of number.
pub const YEARS: std::ops::RangeInclusive<i32> = 1990..=2100;
const LONGEST_DATE: usize = 60;

/// English, German, French, Spanish, Italian and Dutch. A name may be cut to three letters or more.
const MONTHS: [&str; 12] = [
    "january|jänner|janvier|enero|gennaio|januari",
    "february|février|fevrier|febrero|febbraio|februari",
    "march|märz|mrz|mars|marzo|maart|mrt",
    "april|avril|abril|aprile",
    "may|mai|mayo|maggio|mei",
    "june|juni|juin|junio|giugno",
    "july|juli|juillet|julio|luglio",
    "august|août|aout|agosto|augustus",
    "september|septembre|septiembre|settembre",
    "october|oktober|octobre|octubre|ottobre",
    "november|novembre|noviembre",
    "december|dezember|décembre|decembre|diciembre|dicembre",
];
const FILLERS: &str = "st|nd|rd|th|er|of|the|de|t|年|月|日|년|월|일|mon|monday|tue|tues|tuesday|\
                       wed|wednesday|thu|thur|thurs|thursday|fri|friday|sat|saturday|sun|sunday";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Time {
    Midnight,
    EndOfDay,
    Other,
}

pub fn split_time(cell: &str) -> (String, Time) {
    let cell = text::lowercase(cell.trim());
    let Some(colon) = cell.find(':') else { return (cell, Time::Midnight) };
    let (date, time) = cell.split_at(cell[..colon].trim_end_matches(char::is_numeric).len());
    let time = time.replace(' ', "");
    let zones = ["z", "utc", "gmt", "+00:00", "+0000", "+00"];
    let time = zones.iter().find_map(|zone| time.strip_suffix(zone)).unwrap_or(&time);
    let is_zero = |clock: &str| clock.chars().all(|c| "0:.".contains(c));
    let is_midnight = match time.strip_suffix("am") {
        Some(clock) => is_zero(clock.strip_prefix("12").unwrap_or(clock)),
        None => is_zero(time),
    };
    let ends_day = is_among(
        time.trim_end_matches(".999"),
        "23:59|23:59:00|23:59:59|24:00|24:00:00|11:59pm|11:59:00pm|11:59:59pm",
    );
    let time = match (is_midnight, ends_day) {
        (true, _) => Time::Midnight,
        (_, true) => Time::EndOfDay,
        _ => Time::Other,
    };
    (date.to_owned(), time)
}

fn month_named(word: &str) -> Option<u32> {
    let names_it = |names: &str| names.split('|').any(|name| name.starts_with(word));
    let mut months = (1..).zip(MONTHS).filter(|(_, names)| word.len() >= 3 && names_it(names));
    let (month, _) = months.next()?;
    months.next().is_none().then_some(month)
}

fn date_of(year: &str, month: u32, day: &str) -> Option<NaiveDate> {
    let year = match (year.len(), year.parse().ok()?) {
        (2, short @ 90..) => 1900 + short,
        (2, short) => 2000 + short,
        (_, year) => year,
    };
    NaiveDate::from_ymd_opt(year, month, day.parse().ok()?)
}

fn from_serial(days: &str) -> Option<NaiveDate> {
    NaiveDate::from_ymd_opt(1899, 12, 30)?.checked_add_days(Days::new(days.parse().ok()?))
}

pub fn parts(cell: &str) -> Vec<String> {
    if cell.len() > LONGEST_DATE || cell.contains(['?', '<', '>', '~']) {
        return Vec::new();
    }
    let mut words = text::words(&split_time(cell).0);
    words.retain(|word| !is_among(word, FILLERS));
    words
}

/// Reads a cell twice: with the day first, and with the month first.
pub fn readings(cell: &str) -> [Option<NaiveDate>; 2] {
    let parts = parts(cell);
    let numeric = |year, month: &str, day| date_of(year, month.parse().ok()?, day);
    let named = |year, month, day| date_of(year, month_named(month)?, day);
    let readings = match parts.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [days] | [days, "0" | "00"] if days.len() == 5 => [from_serial(days); 2],
        [ymd] if ymd.len() == 8 && ymd.is_ascii() => [numeric(&ymd[..4], &ymd[4..6], &ymd[6..]); 2],
        [year, month, day] if year.len() == 4 && year.starts_with(char::is_numeric) => {
            [numeric(year, month, day).or_else(|| named(year, month, day)); 2]
        }
        [one, other, year] => match named(year, other, one).or_else(|| named(year, one, other)) {
            Some(date) => [Some(date); 2],
            None => [numeric(year, other, one), numeric(year, one, other)],
        },
        _ => [None; 2],
    };
    readings.map(|date| date.filter(|date| YEARS.contains(&date.year())))
}

pub fn is_date(cell: &str) -> bool {
    readings(cell).iter().any(Option::is_some)
}

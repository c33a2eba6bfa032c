//! Dates.

use chrono::{Datelike, Days, NaiveDate};

use crate::Problem;
use crate::evidence::{Convention, Evidence, Readings};
use crate::record::Record;
use crate::text::{self, is_among};

purser_domain::text_enum! {
    /// Whether 01/02/2026 starts with its day or with its month.
    pub enum DateOrder {
        Dmy = "dmy",
        Mdy = "mdy",
    }
}

impl Convention for DateOrder {
    const BOTH: [Self; 2] = [Self::Dmy, Self::Mdy];
    const FLAG: &'static str = "--date-order";
}

/// Outside these, a date is a typing mistake or another kind of number.
const YEARS: std::ops::RangeInclusive<i32> = 1990..=2100;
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
enum Time {
    Midnight,
    EndOfDay,
    Other,
}

fn split_time(cell: &str) -> (String, Time) {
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

fn parts(cell: &str) -> Vec<String> {
    if cell.len() > LONGEST_DATE || cell.contains(['?', '<', '>', '~']) {
        return Vec::new();
    }
    let mut words = text::words(&split_time(cell).0);
    words.retain(|word| !is_among(word, FILLERS));
    words
}

fn readings(cell: &str) -> Readings<NaiveDate> {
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

/// The first and last numbers of a date like 26-01-31.
fn short_ends(cell: &str) -> Option<(u32, u32)> {
    let [first, month, last] = &parts(cell)[..] else { return None };
    month.parse::<u32>().ok()?;
    first.parse().ok().zip(last.parse().ok()).filter(|_| first.len() <= 2 && last.len() == 2)
}

/// 26-01-01 and 26-12-31 are valid day first too, but then the days stay put and the years scatter.
fn years_seem_first(short_dates: &[(u32, u32)]) -> bool {
    const EARLIEST_LIKELY_YEAR: u32 = 15;
    let spread = |pick: fn(&(u32, u32)) -> u32| {
        let values = || short_dates.iter().map(pick);
        values().max().unwrap_or(0) - values().min().unwrap_or(0)
    };
    short_dates.iter().all(|&(first, last)| first >= EARLIEST_LIKELY_YEAR && last <= 31)
        && spread(|it| it.0) <= spread(|it| it.1)
}

/// Reads the dates of one file.
pub struct Dates {
    evidence: Evidence<DateOrder>,
    years_seem_first: bool,
}

impl Dates {
    pub fn survey(
        header: &Record,
        rows: &[&Record],
        columns: &[usize],
        stated: Option<DateOrder>,
    ) -> Self {
        let mut evidence = Evidence::new(stated);
        let mut short_dates = Vec::new();
        for &column in columns {
            let heading = text::words(header.cell(column)).join(" ");
            let hints = ["dd mm yy", "mm dd yy"].map(|it| heading.contains(it).then_some(()));
            evidence.observe(header, column, &hints);
            for record in rows {
                evidence.observe(record, column, &readings(record.cell(column)));
                short_dates.extend(short_ends(record.cell(column)));
            }
        }
        let years_seem_first = !evidence.is_stated() && years_seem_first(&short_dates);
        Self { evidence, years_seem_first }
    }

    /// A day that is meant from its start.
    pub fn read(&self, record: &Record, column: usize) -> Result<NaiveDate, Problem> {
        match self.read_end(record, column)? {
            (day, false) => Ok(day),
            (_, true) => Err(record.reject(column, HAS_TIME)),
        }
    }

    /// A day, and whether its time says that all of it is meant (23:59).
    pub fn read_end(&self, record: &Record, column: usize) -> Result<(NaiveDate, bool), Problem> {
        let day = self.read_day_of(record, column)?;
        match split_time(record.cell(column)).1 {
            Time::Other => Err(record.reject(column, HAS_TIME)),
            time => Ok((day, time == Time::EndOfDay)),
        }
    }

    /// The day as it is written, whatever time follows it.
    pub fn read_day_of(&self, record: &Record, column: usize) -> Result<NaiveDate, Problem> {
        let cell = record.cell(column);
        if cell.is_empty() {
            return Err(record.problem(column, "A date is missing. Enter one such as 2026-12-31."));
        }
        if self.years_seem_first && short_ends(cell).is_some() {
            let complaint = "could start with its year or with its day. Write the year with four \
                             digits, or add --date-order dmy if the day comes first.";
            return Err(record.reject(column, complaint));
        }
        self.evidence.choose(record, column, readings(cell))?.ok_or_else(|| {
            let (first, last) = YEARS.into_inner();
            let complaint = format!(
                "is not a date from {first} to {last}. Enter year, month and day, as in 2026-12-31."
            );
            record.reject(column, &complaint)
        })
    }
}

const HAS_TIME: &str = "is not at midnight UTC, and only whole days are kept. Remove the time.";

//! Reads the dates of one file, whose cells settle whether the day or the month comes first.

use chrono::NaiveDate;

use crate::date::{DateOrder, Time, YEARS, parts, readings, split_time};
use crate::evidence::{Convention, Evidence};
use crate::record::Record;
use crate::{Problem, text};

impl Convention for DateOrder {
    const BOTH: [Self; 2] = [Self::Dmy, Self::Mdy];
    const FLAG: &'static str = "--date-order";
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
        && spread(|ends| ends.0) <= spread(|ends| ends.1)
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
            let hints = ["dd mm yy", "mm dd yy"].map(|hint| heading.contains(hint).then_some(()));
            evidence.observe(header, column, &hints);
            for record in rows {
                evidence.observe(record, column, &readings(record.cell(column)));
                short_dates.extend(short_ends(record.cell(column)));
            }
        }
        let years_seem_first = !evidence.is_stated() && years_seem_first(&short_dates);
        Self { evidence, years_seem_first }
    }

    /// Reads a day, and refuses any time but midnight.
    pub fn read(&self, record: &Record, column: usize) -> Result<NaiveDate, Problem> {
        match self.read_end(record, column)? {
            (day, false) => Ok(day),
            (_, true) => Err(record.reject(column, HAS_TIME)),
        }
    }

    /// Reads a day, and whether its time (23:59) says that the whole day is included.
    pub fn read_end(&self, record: &Record, column: usize) -> Result<(NaiveDate, bool), Problem> {
        let day = self.read_day_of(record, column)?;
        match split_time(record.cell(column)).1 {
            Time::Other => Err(record.reject(column, HAS_TIME)),
            time => Ok((day, time == Time::EndOfDay)),
        }
    }

    /// Reads the day as it is written, and ignores any time after it.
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

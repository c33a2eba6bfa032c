//! Reads the keys of one TOML table, and notes each mistake with its line.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::{Range, RangeInclusive};

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, TimeZone, Utc};
use purser_domain::amount::grouped;
use purser_domain::{Calendar, Fraction};
use toml_edit::{Item, TableLike, Value};

use super::Problem;

const MAX_ROWS: usize = 1000;
const MAX_NAME_CHARS: usize = 128;

pub struct File<'a> {
    pub text: &'a str,
    pub problems: RefCell<Vec<Problem>>,
}

impl File<'_> {
    pub fn line_at(&self, span: Option<Range<usize>>) -> usize {
        let before =
            &self.text.as_bytes()[..span.map_or(0, |span| span.start.min(self.text.len()))];
        before.iter().filter(|byte| **byte == b'\n').count() + 1
    }
}

#[derive(Clone)]
pub struct Section<'a> {
    file: &'a File<'a>,
    table: &'a dyn TableLike,
    span: Option<Range<usize>>,
}

pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = String::from_iter(word.to_lowercase().chars().take(64));
    let scored = choices
        .into_iter()
        .map(|choice| (strsim::jaro_winkler(&word, &choice.to_lowercase()), choice));
    scored.filter(|score| score.0 > 0.85).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

impl<'a> Section<'a> {
    pub fn new(file: &'a File<'a>, table: &'a dyn TableLike, span: Option<Range<usize>>) -> Self {
        Self { file, table, span }
    }

    /// Notes a mistake at a key, or at the table if the key is missing.
    pub fn reject<T>(&self, key: &str, message: impl Display) -> Option<T> {
        let mut problems = self.file.problems.borrow_mut();
        if problems.len() < super::MAX_PROBLEMS {
            let span = self.table.key(key).and_then(|key| key.span()).or(self.span.clone());
            let key = key.chars().take(MAX_NAME_CHARS).collect();
            problems.push(Problem {
                line: self.file.line_at(span),
                key,
                message: message.to_string(),
            });
        }
        None
    }

    pub fn check(&self, is_right: bool, key: &str, message: impl Display) {
        if !is_right {
            self.reject::<()>(key, message);
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.table.iter().map(|entry| entry.0)
    }

    pub fn has(&self, key: &str) -> bool {
        self.table.contains_key(key)
    }

    /// Rejects every other key. `place` names the table.
    pub fn allow(&self, place: &str, known: &[&str]) {
        for key in self.keys().filter(|key| !known.contains(key)) {
            let remedy = match nearest(key, known.iter().copied()) {
                Some(near) => format!("Write {near}"),
                None if super::TOP_VALUES.contains(&key) => {
                    "Move it above the first heading in brackets".to_owned()
                }
                None => format!("Remove it, or use one of: {}", known.join(", ")),
            };
            self.reject::<()>(key, format!("This is not a key of {place}. {remedy}"));
        }
    }

    pub fn require(&self, key: &str, example: &str) {
        self.check(
            self.has(key),
            key,
            format!("This key is missing. Add a line such as {key} = {example}"),
        );
    }

    pub fn table(&self, key: &str, example: &str) -> Option<Self> {
        let item = self.table.get(key)?;
        let span = self.table.key(key).and_then(|key| key.span());
        let table = item.as_table_like().map(|table| Self::new(self.file, table, span));
        table
            .or_else(|| self.reject(key, format!("This must be a table. Write it as in {example}")))
    }

    /// The tables that are written `[[heading]]`.
    pub fn rows(&self, key: &str, heading: &str) -> Vec<Self> {
        let rows = match self.table.get(key) {
            None => Some(Vec::new()),
            Some(Item::ArrayOfTables(rows)) => {
                Some(rows.iter().map(|row| Self::new(self.file, row, row.span())).collect())
            }
            Some(Item::Value(Value::Array(rows))) => rows
                .iter()
                .map(|row| Some(Self::new(self.file, row.as_inline_table()?, row.span())))
                .collect(),
            Some(_) => None,
        };
        match rows {
            Some(rows) if rows.len() <= MAX_ROWS => Some(rows),
            Some(_) => self.reject(
                key,
                format!("There are over {MAX_ROWS} of these. Combine some, with lists of names"),
            ),
            None => {
                self.reject(key, format!("Begin each of these with two brackets: [[{heading}]]"))
            }
        }
        .unwrap_or_default()
    }

    pub fn text(&self, key: &str) -> Option<&'a str> {
        let text = self.table.get(key)?.as_str().map(str::trim);
        let is_fit = |text: &&str| {
            (1..=MAX_NAME_CHARS).contains(&text.chars().count()) && !text.contains(char::is_control)
        };
        text.filter(is_fit).or_else(|| {
            self.reject(key, format!("Write 1 to {MAX_NAME_CHARS} characters, in quotes"))
        })
    }

    /// A list of names, or a single one.
    pub fn names(&self, key: &str) -> Vec<String> {
        let Some(item) = self.table.get(key) else { return Vec::new() };
        let names: Option<Vec<&str>> = match item.as_array() {
            Some(names) => names.iter().map(Value::as_str).collect(),
            None => item.as_str().map(|name| vec![name]),
        };
        let is_name = |name: &&str| {
            (1..=MAX_NAME_CHARS).contains(&name.trim().len())
                && !name.contains([',', '*'])
                && !name.contains(char::is_control)
        };
        let names = names.filter(|names| !names.is_empty() && names.iter().all(is_name));
        let remedy = "List whole names, as in [\"one\", \"other\"], or leave the key out";
        let names = names.or_else(|| self.reject(key, remedy)).unwrap_or_default();
        names.into_iter().map(|name| name.trim().to_owned()).collect()
    }

    /// Names that Slurm or the portal keeps in lower case.
    pub fn lower_names(&self, key: &str) -> Vec<String> {
        self.names(key).iter().map(|name| name.to_lowercase()).collect()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.table
            .get(key)?
            .as_bool()
            .or_else(|| self.reject(key, "Write true or false, without quotes"))
    }

    pub fn word<T: Copy + Display>(&self, key: &str, choices: &[T]) -> Option<T> {
        let written = self.table.get(key)?.as_str().unwrap_or_default().trim();
        let found = choices.iter().find(|choice| choice.to_string().eq_ignore_ascii_case(written));
        found.copied().or_else(|| {
            let choices = Vec::from_iter(choices.iter().map(|choice| format!("\"{choice}\"")));
            self.reject(key, format!("Write one of: {}", choices.join(", ")))
        })
    }

    pub fn whole(&self, key: &str, range: RangeInclusive<i64>) -> Option<i64> {
        let number =
            self.written(key)?.parse::<Fraction>().ok().filter(|number| number.denominator() == 1);
        number.map(Fraction::numerator).filter(|number| range.contains(number)).or_else(|| {
            self.reject(
                key,
                format!("Write a whole number from {} to {}", range.start(), grouped(*range.end())),
            )
        })
    }

    /// A value as it was typed, since a float would lose the exact number.
    pub fn written(&self, key: &str) -> Option<&'a str> {
        let item = self.table.get(key)?;
        Some(item.as_str().or_else(|| self.file.text.get(item.span()?)).unwrap_or_default().trim())
    }

    pub fn number(&self, key: &str, most: i64) -> Option<Fraction> {
        let written = self.written(key)?;
        match written.parse::<Fraction>() {
            Ok(number) if number <= Fraction::whole(most) => Some(number),
            Ok(_) => self.reject(
                key,
                format!("{written:.40} is too large to be meant. Write at most {}", grouped(most)),
            ),
            Err(error) => self.reject(key, format!("{written:.40} {error}")),
        }
    }

    /// A share of the award, of at most `most` times the whole.
    pub fn share(&self, key: &str, most: i64) -> Option<Fraction> {
        let share = self.number(key, i64::MAX)?;
        if share <= Fraction::whole(most) {
            return Some(share);
        }
        self.reject(
            key,
            format!(
                "{share} is {} of the whole. Write a share such as 0.25 or \"25%\"",
                share.percent()
            ),
        )
    }

    pub fn day(&self, key: &str) -> Option<NaiveDate> {
        let day = self
            .written(key)?
            .parse::<NaiveDate>()
            .ok()
            .filter(|day| (1970..2200).contains(&day.year()));
        day.or_else(|| self.reject(key, "Write a date from 1970 to 2199, such as 2027-01-01"))
    }

    /// A day's first moment, or a time. Without an offset it is in the centre's zone.
    pub fn moment(&self, key: &str, calendar: Calendar) -> Option<DateTime<Utc>> {
        let written = self.written(key)?.replacen(' ', "T", 1);
        let local = |time: NaiveDateTime| {
            calendar.0.from_local_datetime(&time).single().map(|time| time.to_utc())
        };
        let moment = (written.parse().ok().map(|day| calendar.midnight(day)))
            .or_else(|| written.parse().ok())
            .or_else(|| local(written.parse().ok()?));
        moment.filter(|time| (1969..2200).contains(&time.year())).or_else(|| {
            self.reject(
                key,
                "Write a date such as 2027-01-01, or a time such as 2027-01-01T12:00:00+01:00",
            )
        })
    }
}

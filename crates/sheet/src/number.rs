//! Reads numbers exactly, with either decimal mark and any grouping of digits.

use std::fmt;

use crate::evidence::{Convention, Evidence, Readings};
use crate::record::Record;
use crate::unit::Unit;
use crate::{Problem, text};

purser_domain::text_enum! {
    /// What separates a number's whole part from its fraction.
    pub enum DecimalMark {
        Point = "point",
        Comma = "comma",
    }
}

impl Convention for DecimalMark {
    const BOTH: [Self; 2] = [Self::Point, Self::Comma];
    const FLAG: &'static str = "--decimal";
}

const MAX_DIGITS: usize = 30;
const ROUNDED: &str = "looks rounded by the spreadsheet. Format the column as a number, so that \
    all digits show, and save again.";

/// `digits` × 10^`exponent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    pub fn is_zero(self) -> bool {
        self.digits == 0
    }

    /// Converts to the nearest whole minute, or `None` on overflow.
    pub fn minutes(self, unit: Unit) -> Option<i64> {
        let exponent = self.exponent + unit.power_of_ten.unwrap_or(0);
        Self { exponent, ..self }.times(unit.minutes.unwrap_or(60))
    }

    /// Multiplies and rounds to the nearest whole number, or gives `None` on overflow.
    pub fn times(self, factor: i64) -> Option<i64> {
        let product = self.digits.checked_mul(factor.into())?;
        let rounded = match 10i128.checked_pow(self.exponent.unsigned_abs()) {
            scale if self.exponent >= 0 => product.checked_mul(scale?)?,
            Some(scale) => product.checked_add(scale / 2)? / scale,
            None => 0,
        };
        rounded.try_into().ok()
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = self.exponent.unsigned_abs() as usize;
        if self.exponent >= 0 {
            return write!(f, "{}{}", self.digits, "0".repeat(places));
        }
        let digits = format!("{:0>width$}", self.digits, width = places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        f.write_str(format!("{whole}.{fraction}").trim_end_matches('0').trim_end_matches('.'))
    }
}

/// A cell split into its figures, exponent and suffix.
struct Spelling {
    figures: String,
    exponent: Option<i8>,
    suffix: String,
}

impl Spelling {
    fn of(cell: &str) -> Self {
        let cell = text::narrow(cell).replace(['\'', '’', '‘', 'ʼ', '´', '_'], " ");
        let cell = cell.trim_start_matches(['+', ' ']);
        let end = cell.find(|c: char| !c.is_ascii_digit() && !" .,".contains(c));
        let (figures, suffix) = cell.split_at(end.unwrap_or(cell.len()));
        let exponent = suffix.strip_prefix(['e', 'E']).and_then(|power| power.parse().ok());
        Self { figures: figures.trim_end().to_owned(), exponent, suffix: suffix.to_owned() }
    }

    fn unit(&self) -> Option<Unit> {
        if self.suffix.is_empty() || self.exponent.is_some() {
            return Some(Unit::default());
        }
        // A digit would be the second half of a range, a product or a time.
        Unit::parse(&self.suffix).filter(|_| !self.suffix.contains(|c: char| c.is_ascii_digit()))
    }

    fn readings(&self) -> Readings<Decimal> {
        if self.unit().is_some() { self.figure_readings() } else { [None, None] }
    }

    /// Reads the figures with each decimal mark, and ignores the suffix.
    fn figure_readings(&self) -> Readings<Decimal> {
        [('.', ','), (',', '.')].map(|(mark, grouper)| {
            let (whole, fraction) = self.figures.split_once(mark).unwrap_or((&self.figures, ""));
            let grouper = if whole.contains(' ') { ' ' } else { grouper };
            if whole.contains(grouper) && (self.exponent.is_some() || !is_grouped(whole, grouper)) {
                return None;
            }
            let digits = whole.replace(grouper, "") + fraction;
            if digits.len() > MAX_DIGITS {
                return None;
            }
            let exponent = i32::from(self.exponent.unwrap_or(0)) - fraction.len() as i32;
            Some(Decimal { digits: digits.parse().ok()?, exponent })
        })
    }

    /// Excel writes `1.23457E+11` for a number that does not fit its cell. If the digits shown
    /// stop above the units and do not look round, the rest is lost.
    fn is_rounded(&self, number: Decimal) -> bool {
        self.suffix.starts_with("E+")
            && number.exponent > 0
            && number.digits > 100
            && number.digits % 10 != 0
    }
}

/// Whether digits are grouped in threes, or the Indian way: twos, and three at the end.
fn is_grouped(whole: &str, grouper: char) -> bool {
    let sizes: Vec<_> = whole.split(grouper).map(str::len).collect();
    let [first, middle @ .., 3] = &sizes[..] else { return false };
    let in_groups_of =
        |size| (1..=size).contains(first) && middle.iter().all(|&length| length == size);
    !whole.starts_with('0') && (in_groups_of(3) || in_groups_of(2))
}

pub fn is_number(cell: &str) -> bool {
    Spelling::of(cell).readings().iter().any(Option::is_some)
}

/// Reads the numbers of one file.
pub struct Numbers(Evidence<DecimalMark>);

impl Numbers {
    pub fn survey(rows: &[&Record], columns: &[usize], stated: Option<DecimalMark>) -> Self {
        let mut evidence = Evidence::new(stated);
        for record in rows {
            for &column in columns {
                evidence.observe(
                    record,
                    column,
                    &Spelling::of(record.cell(column)).figure_readings(),
                );
            }
        }
        Self(evidence)
    }

    /// Reads a number that is not an amount of time, and whatever is written after it.
    pub fn read_before_suffix(
        &self,
        record: &Record,
        column: usize,
        complaint: &str,
    ) -> Result<(Decimal, String), Problem> {
        let spelling = Spelling::of(record.cell(column));
        match self.0.choose(record, column, spelling.figure_readings())? {
            None => Err(record.reject(column, complaint)),
            Some(number) if spelling.is_rounded(number) => Err(record.reject(column, ROUNDED)),
            Some(number) if spelling.exponent.is_some() => Ok((number, String::new())),
            Some(number) => Ok((number, spelling.suffix)),
        }
    }

    /// The number, which is not negative, and the unit written after it.
    pub fn read(&self, record: &Record, column: usize) -> Result<(Decimal, Unit), Problem> {
        let cell = record.cell(column);
        let spelling = Spelling::of(cell);
        let number = self.0.choose(record, column, spelling.readings())?;
        let complaint = match number.zip(spelling.unit()) {
            None if spelling.suffix == "m" => {
                "could be in minutes or in millions. Write \"min\" or \"M\"."
            }
            Some((number, _)) if spelling.is_rounded(number) => ROUNDED,
            Some(amount) => return Ok(amount),
            None if is_number(cell.trim_matches(['-', '−', '(', ')'])) => {
                "is negative. Enter zero or more."
            }
            None => "is not an amount. Enter a number of hours, such as 5000 or 12.5.",
        };
        Err(record.reject(column, complaint))
    }
}

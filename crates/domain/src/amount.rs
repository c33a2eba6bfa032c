//! Amounts, and how people read and type them.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Neg, Sub};

use serde::{Deserialize, Serialize};

/// The ledger's integer: a sixtieth of a unit, unless the unit has other `parts`. Signed,
/// because a balance can be overdrawn and an entry can correct another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
#[serde(transparent)]
pub struct Minutes(pub i64);

impl Minutes {
    pub const ZERO: Self = Self(0);
    /// The most that one entry may move: far above any centre's year, far below an overflow.
    pub const MAX: Self = Self(1_000_000_000_000_000);
    /// The minutes of 365 days, which is the credit that keeps one GiB for a year.
    pub const YEAR: Self = Self(365 * 24 * 60);

    pub const fn from_hours(hours: i64) -> Self {
        Self(hours * 60)
    }
}

impl From<i64> for Minutes {
    fn from(minutes: i64) -> Self {
        Self(minutes)
    }
}

impl Add for Minutes {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl AddAssign for Minutes {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl Sub for Minutes {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Neg for Minutes {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl Sum for Minutes {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

text_enum! {
    /// How a person has chosen to see amounts.
    pub enum Unit {
        Hours = "hours",
        Minutes = "minutes",
    }
}

impl Unit {
    pub fn minutes(self) -> i64 {
        if self == Self::Hours { 60 } else { 1 }
    }
}

/// Formats `amount` ÷ `one` as a whole number, or with decimals if it would otherwise read as 0.
pub(crate) fn never_zero(amount: i64, one: i64, whole: fn(i64) -> String, minus: &str) -> String {
    let rounded = |size: i128| (2 * size + i128::from(one)) / (2 * i128::from(one));
    let size = i128::from(amount).abs();
    if size == 0 || rounded(size) > 0 {
        return whole((rounded(size) * i128::from(amount.signum())) as i64);
    }
    let places = (1..).find(|power| size * 10_i128.pow(*power) >= one.into()).unwrap_or_default();
    let (digits, width) = (rounded(size * 10_i128.pow(places)), places as usize);
    let text = format!("{}0.{digits:0width$}", if amount < 0 { minus } else { "" });
    text.trim_end_matches('0').to_owned()
}

/// Formats `amount` ÷ `one` with at most so many decimals.
pub(crate) fn decimal(amount: i64, one: i64, places: u32) -> String {
    let (scale, one, width) = (10_i128.pow(places), i128::from(one), places as usize);
    let scaled = (2 * i128::from(amount).abs() * scale + one) / (2 * one);
    let sign = if amount < 0 { "−" } else { "" };
    let text = format!("{sign}{}.{:0width$}", grouped((scaled / scale) as i64), scaled % scale);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// `−1,234,567`
pub fn grouped(number: i64) -> String {
    let digits = number.unsigned_abs().to_string();
    let mut text = String::from(if number < 0 { "−" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 job`, `2,000 jobs`
pub fn counted(count: i64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count.abs() == 1 { "" } else { "s" })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    #[error("Enter a number of zero or more, such as 5000 or 12.5")]
    NotANumber,
    #[error("Use a point for decimals, and commas only between thousands: 1,500 or 1.5")]
    Comma,
    #[error("Enter fewer decimals")]
    TooPrecise,
    #[error("Enter a smaller number")]
    TooLarge,
}

/// Reads a typed decimal such as `1,500` or `0.25` exactly, in thousandths.
pub fn parse_thousandths(text: &str) -> Result<i64, NumberError> {
    parse_decimal(text, 3)?.try_into().map_err(|_| NumberError::TooLarge)
}

/// Reads a typed decimal as a whole number of its last place.
pub(crate) fn parse_decimal(text: &str, places: u32) -> Result<i128, NumberError> {
    let width = places as usize;
    let text: String = text.chars().filter(|c| !c.is_whitespace()).collect();
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let digits = whole.replace(',', "");
    let all_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || byte == b',');
    if !all_digits(whole) || !all_digits(fraction) || digits.len() + fraction.len() == 0 {
        return Err(NumberError::NotANumber);
    }
    let misplaced_comma =
        whole.split(',').skip(1).any(|group| group.len() != 3) || whole.starts_with([',', '0']);
    if fraction.contains(',') || (whole.contains(',') && misplaced_comma) {
        return Err(NumberError::Comma);
    }
    let fraction = fraction.trim_end_matches('0');
    if fraction.len() > width {
        return Err(NumberError::TooPrecise);
    }
    format!("{digits}{fraction:0<width$}").parse().map_err(|_| NumberError::TooLarge)
}

/// The inverse of [`parse_thousandths`]: `1500` is `1.5`.
pub fn format_thousandths(thousandths: i64) -> String {
    let text = format!("{}.{:03}", grouped(thousandths / 1000), thousandths % 1000);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousandths_print_without_trailing_zeros() {
        assert_eq!([0, 250, 1500, 10_000].map(format_thousandths), ["0", "0.25", "1.5", "10"]);
    }
}

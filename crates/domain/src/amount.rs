//! Amounts, and how people read and type them.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Neg, Sub};

use serde::{Deserialize, Serialize};

use crate::Denomination;

/// Whole SU-minutes. Signed, because a balance can be overdrawn and an entry can correct another.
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

    /// Rounds to the nearest hour, halves away from zero, so a debit and its refund look alike.
    pub fn hours(self) -> i64 {
        self.0 / 60 + self.0 % 60 / 30
    }

    /// Formats hours with up to two decimals, which is enough to read back the same minutes.
    pub fn decimal_hours(self) -> String {
        let sign = if self.0 < 0 { "−" } else { "" };
        let (whole, minutes) = ((self.0 / 60).abs(), (self.0 % 60).abs());
        let text = format!("{sign}{}.{:02}", grouped(whole), (minutes * 100 + 30) / 60);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    }

    /// Reads hours as typed into a form, to the nearest minute.
    pub fn parse_hours(text: &str) -> Result<Self, NumberError> {
        let thousandths = parse_thousandths(text)?;
        let minutes = (i128::from(thousandths) * 60 + 500) / 1000;
        let amount = Self(i64::try_from(minutes).map_err(|_| NumberError::TooLarge)?);
        if amount > Self::MAX { Err(NumberError::TooLarge) } else { Ok(amount) }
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

/// Formats the exact amount for a sentence: in hours, or in minutes if it is under an hour.
impl fmt::Display for Minutes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0 / 60, self.0 % 60) {
            (hours, 0) => f.write_str(&counted(hours, "hour")),
            (0, minutes) => f.write_str(&counted(minutes, "minute")),
            _ => write!(f, "{} hours", self.decimal_hours()),
        }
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
    /// `33,333`, or `0.02` for what would read as 0.
    pub fn figure(self, amount: Minutes) -> String {
        Denomination::Time(self).figure(amount)
    }

    /// `33,333 h`, or `1 min` for what would read as 0.
    pub fn short(self, amount: Minutes) -> String {
        let unit = if amount.0 != 0 && amount.hours() == 0 { Self::Minutes } else { self };
        format!("{}\u{a0}{}", unit.figure(amount), unit.symbol())
    }

    pub fn symbol(self) -> &'static str {
        if self == Self::Hours { "h" } else { "min" }
    }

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
    #[error("Enter at most three decimals")]
    TooPrecise,
    #[error("Enter a smaller number")]
    TooLarge,
}

/// Reads a typed decimal such as `1,500` or `0.25` exactly, in thousandths.
pub fn parse_thousandths(text: &str) -> Result<i64, NumberError> {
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
    if fraction.len() > 3 {
        return Err(NumberError::TooPrecise);
    }
    format!("{digits}{fraction:0<3}").parse().map_err(|_| NumberError::TooLarge)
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
    fn each_figure_rounds_to_the_nearest_hour_by_itself() {
        let cases = [
            (2_000_000, "33,333"),
            (-51_281, "−855"),
            (1_948_719, "32,479"),
            (-240, "−4"),
            (0, "0"),
            (1, "0.02"),
            (29, "0.5"),
            (-20, "−0.3"),
            (30, "1"),
            (-30, "−1"),
        ];
        for (minutes, hours) in cases {
            assert_eq!(Unit::Hours.figure(Minutes(minutes)), hours);
        }
        assert_eq!(
            [1, 30].map(|minutes| Unit::Hours.short(Minutes(minutes))),
            ["1\u{a0}min", "1\u{a0}h"]
        );
    }

    #[test]
    fn a_sentence_says_hours_that_can_be_typed_back() {
        assert_eq!(
            [0, 22, 60, 90, 600, -61, 60_001].map(|minutes| Minutes(minutes).to_string()),
            [
                "0 hours",
                "22 minutes",
                "1 hour",
                "1.5 hours",
                "10 hours",
                "−1.02 hours",
                "1,000.02 hours"
            ]
        );
    }

    #[test]
    fn typed_hours_forgive_spaces_and_thousands_commas() {
        for (text, minutes) in [(" 5 000 ", 300_000), ("1,500", 90_000), ("1.5", 90), (".25", 15)] {
            assert_eq!(Minutes::parse_hours(text), Ok(Minutes(minutes)), "{text}");
        }
    }

    #[test]
    fn a_decimal_comma_is_never_read_as_thousands() {
        for text in ["1,5", "0,500", "1.000,5", "12,34,5"] {
            assert_eq!(Minutes::parse_hours(text), Err(NumberError::Comma), "{text}");
        }
    }

    #[test]
    fn what_is_no_amount_is_refused() {
        for text in ["", ".", "-5", "five", "1e3", "1.2.3"] {
            assert_eq!(Minutes::parse_hours(text), Err(NumberError::NotANumber), "{text}");
        }
        assert_eq!(Minutes::parse_hours("99999999999999999999"), Err(NumberError::TooLarge));
    }

    #[test]
    fn thousandths_print_without_trailing_zeros() {
        assert_eq!([0, 250, 1500, 10_000].map(format_thousandths), ["0", "0.25", "1.5", "10"]);
    }
}

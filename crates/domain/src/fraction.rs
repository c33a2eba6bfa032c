//! Exact numbers for weights, factors and shares.

use std::fmt;
use std::str::FromStr;

use num_bigint::BigUint;
use num_rational::Ratio;
use serde::{Deserialize, Serialize};

use crate::Minutes;
use crate::amount::grouped;

/// The largest numerator or denominator. `job_submit.lua` multiplies exactly up to this.
const MAX_TERM: i64 = 1_000_000_000_000;

/// A number of zero or more, written as `2`, `0.25`, `1/104` or `30%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(try_from = "String", into = "String")]
pub struct Fraction(Ratio<i64>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FractionError {
    #[error("is not a number. Write one such as 2, 0.25 or \"1/104\"")]
    NotANumber,
    #[error("is negative. Write zero or more")]
    Negative,
    #[error("divides by zero. Write a fraction such as \"1/104\"")]
    DividesByZero,
    #[error("has too many digits. Write at most twelve, or a fraction such as \"1/3\"")]
    TooLong,
}

impl Fraction {
    pub const ZERO: Self = Self::whole(0);
    pub const ONE: Self = Self::whole(1);

    pub const fn whole(number: i64) -> Self {
        Self(Ratio::new_raw(number, 1))
    }

    pub fn new(numerator: i64, denominator: i64) -> Self {
        Self(Ratio::new(numerator, denominator))
    }

    pub fn numerator(self) -> i64 {
        *self.0.numer()
    }

    pub fn denominator(self) -> i64 {
        *self.0.denom()
    }

    /// This share of an amount, rounded down.
    pub fn of(self, amount: Minutes) -> Minutes {
        let share = i128::from(amount.0) * i128::from(self.numerator());
        let most = i128::from(Minutes::MAX.0) * 1000;
        Minutes(share.div_euclid(self.denominator().into()).clamp(-most, most) as i64)
    }

    pub fn to_f64(self) -> f64 {
        self.numerator() as f64 / self.denominator() as f64
    }

    /// `12.5%`, to a tenth.
    pub fn percent(self) -> String {
        format!("{}%", (self.to_f64() * 1000.0).round() / 10.0)
    }
}

fn decimal(text: &str) -> Result<Ratio<i128>, FractionError> {
    let text = text.trim().replace('_', "").to_lowercase();
    if text.strip_prefix('-').is_some_and(|rest| decimal(rest).is_ok()) {
        return Err(FractionError::Negative);
    }
    let text = text.strip_prefix('+').unwrap_or(&text);
    let (figures, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let (whole, places) = figures.split_once('.').unwrap_or((figures, ""));
    let digits = format!("{whole}{places}");
    let exponent: i8 = exponent.parse().map_err(|_| FractionError::NotANumber)?;
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(FractionError::NotANumber);
    }
    if digits.len() > 18 || exponent.unsigned_abs() > 18 {
        return Err(FractionError::TooLong);
    }
    let digits: i128 = digits.parse().map_err(|_| FractionError::NotANumber)?;
    let number =
        Ratio::from(digits) * Ratio::from(10).pow(i32::from(exponent) - places.len() as i32);
    short(number)
}

fn short(number: Ratio<i128>) -> Result<Ratio<i128>, FractionError> {
    let is_short = *number.numer().max(number.denom()) <= MAX_TERM.into();
    is_short.then_some(number).ok_or(FractionError::TooLong)
}

impl FromStr for Fraction {
    type Err = FractionError;

    fn from_str(text: &str) -> Result<Self, FractionError> {
        let (above, below) = match text.trim().strip_suffix('%') {
            Some(percent) => (percent, "100"),
            None => text.split_once('/').unwrap_or((text, "1")),
        };
        let (above, below) = (decimal(above)?, decimal(below)?);
        if *below.numer() == 0 {
            return Err(FractionError::DividesByZero);
        }
        let number = short(above / below)?;
        Ok(Self::new(*number.numer() as i64, *number.denom() as i64))
    }
}

/// As a decimal if six places are enough, and else as a fraction.
impl fmt::Display for Fraction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MILLION: i64 = 1_000_000;
        let (above, below) = (self.numerator(), self.denominator());
        if MILLION % below != 0 {
            return write!(f, "{above}/{below}");
        }
        let text = format!("{}.{:06}", above / below, above % below * (MILLION / below));
        f.write_str(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl TryFrom<String> for Fraction {
    type Error = FractionError;

    fn try_from(text: String) -> Result<Self, FractionError> {
        text.parse()
    }
}

impl From<Fraction> for String {
    fn from(fraction: Fraction) -> Self {
        fraction.to_string()
    }
}

/// A number of any size, for the steps of a price. It is never reduced, which would be slow.
#[derive(Clone, Debug)]
pub struct Exact {
    pub numerator: BigUint,
    pub denominator: BigUint,
}

impl Exact {
    pub fn whole(number: i64) -> Self {
        Self { numerator: number.max(0).unsigned_abs().into(), denominator: 1_u8.into() }
    }

    /// Reads a numerator and a denominator as the database stores them.
    pub fn from_digits(numerator: &str, denominator: &str) -> Option<Self> {
        Some(Self { numerator: numerator.parse().ok()?, denominator: denominator.parse().ok()? })
    }

    pub fn times(mut self, number: i64) -> Self {
        self.numerator *= number.max(0).unsigned_abs();
        self
    }

    pub fn over(mut self, number: i64) -> Self {
        self.denominator *= number.max(1).unsigned_abs();
        self
    }

    pub fn scaled(self, fraction: Fraction) -> Self {
        self.times(fraction.numerator()).over(fraction.denominator())
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            numerator: self.numerator * &other.denominator + other.numerator * &self.denominator,
            denominator: self.denominator * other.denominator,
        }
    }

    pub fn max(self, other: Self) -> Self {
        let is_less = &self.numerator * &other.denominator < &other.numerator * &self.denominator;
        if is_less { other } else { self }
    }

    pub fn is_zero(&self) -> bool {
        self.numerator == BigUint::ZERO
    }

    /// Rounds down, to at most `Minutes::MAX`.
    pub fn floor(&self) -> i64 {
        capped(&self.numerator / &self.denominator)
    }

    /// Rounds up, to at most `Minutes::MAX`.
    pub fn ceil(&self) -> i64 {
        capped((&self.numerator + &self.denominator - 1_u8) / &self.denominator)
    }

    pub fn to_f64(&self) -> f64 {
        let scaled: BigUint = (&self.numerator << 80) / &self.denominator;
        let digits = scaled.iter_u32_digits().rev();
        digits.fold(0.0, |sum, digit| sum * 2_f64.powi(32) + f64::from(digit)) / 2_f64.powi(80)
    }
}

fn capped(number: BigUint) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX).min(Minutes::MAX.0)
}

/// To about four figures, for people.
impl fmt::Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = self.to_f64();
        let places = if self.is_zero() {
            0
        } else {
            (3.0 - number.log10().floor()).clamp(0.0, 12.0) as usize
        };
        let text = format!("{number:.places$}");
        let (whole, decimals) = text.split_once('.').unwrap_or((&text, ""));
        let text = format!("{}.{decimals}", grouped(whole.parse().unwrap_or(i64::MAX)));
        f.write_str(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_writing_a_number_is_exact() {
        for (text, above, below) in [
            ("0.1", 1, 10),
            (" 1 / 104 ", 1, 104),
            ("12.5%", 1, 8),
            ("1e-3", 1, 1000),
            ("1_000", 1000, 1),
            ("0.5/3", 1, 6),
        ] {
            let read: Fraction = text.parse().unwrap();
            assert_eq!(read, Fraction::new(above, below), "{text}");
            assert_eq!(read.to_string().parse(), Ok(read));
        }
    }

    #[test]
    fn what_is_no_number_says_why() {
        for (text, error) in [
            ("-1", FractionError::Negative),
            ("1/-2", FractionError::Negative),
            ("1/0", FractionError::DividesByZero),
            ("nan", FractionError::NotANumber),
            ("0,5", FractionError::NotANumber),
            ("1e18", FractionError::TooLong),
            ("0.3333333333333333", FractionError::TooLong),
        ] {
            assert_eq!(text.parse::<Fraction>(), Err(error), "{text}");
        }
    }
}

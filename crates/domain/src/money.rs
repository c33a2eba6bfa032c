//! Amounts of money. They are exact until a bill is rounded to its currency's minor unit.

use std::fmt;

use num_bigint::BigInt;
use num_rational::BigRational;
use serde::{Serialize, Serializer};

use crate::Fraction;
use crate::amount::grouped;

/// How many decimals a currency has, as ISO 4217 lists them.
pub fn decimals(currency: &str) -> u32 {
    match currency {
        "BIF" | "CLP" | "DJF" | "GNF" | "ISK" | "JPY" | "KMF" | "KRW" | "PYG" | "RWF" | "UGX"
        | "UYI" | "VND" | "VUV" | "XAF" | "XOF" | "XPF" => 0,
        "BHD" | "IQD" | "JOD" | "KWD" | "LYD" | "OMR" | "TND" => 3,
        "CLF" | "UYW" => 4,
        _ => 2,
    }
}

pub fn is_currency(code: &str) -> bool {
    code.len() == 3 && code.bytes().all(|letter| letter.is_ascii_uppercase())
}

/// How many minor units, such as cents, make one.
pub fn minor_units(currency: &str) -> i64 {
    10_i64.pow(decimals(currency))
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Money {
    pub currency: String,
    pub minor: i64,
}

impl Money {
    /// `None` if the amount is finer than the minor unit, or too large.
    pub fn exactly(amount: Fraction, currency: &str) -> Option<Self> {
        let scaled = amount.numerator().checked_mul(minor_units(currency))?;
        (scaled % amount.denominator() == 0)
            .then(|| Self { currency: currency.to_owned(), minor: scaled / amount.denominator() })
    }

    /// Reads `-120.50`. `None` for anything else, and for an amount that no bill could hold.
    pub fn parse(text: &str, currency: &str) -> Option<Self> {
        let text = text.trim();
        let (sign, digits) = text.strip_prefix(['-', '−']).map_or((1, text), |digits| (-1, digits));
        // Much of the world writes a thousand as 1.000.
        let places = digits.split_once('.').map_or(0, |halves| halves.1.len());
        let is_decimal = digits.chars().all(|letter| letter.is_ascii_digit() || letter == '.')
            && places <= decimals(currency) as usize;
        let money = Self::exactly(digits.parse().ok().filter(|_| is_decimal)?, currency)?;
        (money.minor <= 10_i64.pow(14)).then(|| Self { minor: sign * money.minor, ..money })
    }

    /// `−1,234.50`
    pub fn figure(&self) -> String {
        let (one, width) = (minor_units(&self.currency), decimals(&self.currency) as usize);
        let sign = if self.minor < 0 { "−" } else { "" };
        let whole = grouped((self.minor / one).saturating_abs());
        match width {
            0 => format!("{sign}{whole}"),
            _ => format!("{sign}{whole}.{:0width$}", (self.minor % one).abs()),
        }
    }

    /// `-1234.50`, for a program to read.
    pub fn plain(&self) -> String {
        self.figure().replace(',', "").replace('−', "-")
    }
}

/// `USD 1,234.50`
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\u{a0}{}", self.currency, self.figure())
    }
}

/// Only the figure, as text, so that no reader turns it into a float.
impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.plain())
    }
}

/// An amount that has not been rounded yet.
#[derive(Clone, Debug, Default)]
pub struct Unrounded(BigRational);

impl Unrounded {
    /// What `quantity` costs, of which `parts` make the unit that has this price.
    pub fn cost(quantity: i64, parts: i64, price: Fraction) -> Self {
        Self(BigRational::new(quantity.into(), parts.into())).times(price)
    }

    pub fn times(self, factor: Fraction) -> Self {
        Self(self.0 * BigRational::new(factor.numerator().into(), factor.denominator().into()))
    }

    /// How many parts of a unit at this price are left of `limit` after this amount. The price is not zero.
    pub fn leaves_of(&self, limit: &Money, parts: i64, price: Fraction) -> i64 {
        let left =
            BigRational::new(limit.minor.into(), minor_units(&limit.currency).into()) - &self.0;
        let most = BigInt::from(crate::Minutes::MAX.0);
        let parts = (left / Self::cost(1, parts, price).0).floor().to_integer();
        parts.clamp(-most.clone(), most).try_into().unwrap_or_default()
    }

    /// Rounds half up. `None` if no ledger could hold the result.
    pub fn rounded(&self, currency: &str) -> Option<Money> {
        let minor =
            &self.0 * BigInt::from(minor_units(currency)) + BigRational::new(1.into(), 2.into());
        Some(Money {
            currency: currency.to_owned(),
            minor: minor.floor().to_integer().try_into().ok()?,
        })
    }
}

impl std::iter::Sum for Unrounded {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        Self(amounts.map(|amount| amount.0).sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_rounded_once_and_half_up_to_its_own_minor_unit() {
        let third = || Unrounded::cost(750, 1, "0.0049".parse().unwrap());
        let sum: Unrounded = [third(), third(), third()].into_iter().sum();
        let totals = ["USD", "JPY", "KWD"].map(|currency| sum.rounded(currency).unwrap().plain());
        assert_eq!(totals, ["11.03", "11", "11.025"]);
    }

    #[test]
    fn a_credit_of_less_than_one_keeps_its_sign() {
        let money = |minor| Money { currency: "EUR".to_owned(), minor };
        assert_eq!([money(-5).plain(), money(-123_450).figure()], ["-0.05", "−1,234.50"]);
        assert_eq!(
            ["-0.05", "0.005", "1.000", "1,5"].map(|text| Money::parse(text, "EUR")),
            [Some(money(-5)), None, None, None]
        );
    }
}

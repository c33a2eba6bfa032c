//! What a chart's values count.

use purser_domain::amount::grouped;
use purser_domain::{Minutes, Unit};

#[derive(Clone, Copy)]
pub(super) enum Gauge {
    Time(Unit),
    /// Whole numbers of the unit with this symbol.
    Plain(&'static str),
}

impl Gauge {
    pub fn per_unit(self) -> f64 {
        match self {
            Self::Time(unit) => unit.minutes() as f64,
            Self::Plain(_) => 1.0,
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Time(unit) => unit.symbol(),
            Self::Plain(symbol) => symbol,
        }
    }

    pub fn figure(self, value: Minutes) -> String {
        match self {
            Self::Time(unit) => unit.figure(value),
            Self::Plain(_) => grouped(value.0),
        }
    }

    pub fn short(self, value: Minutes) -> String {
        let space = if self.symbol() == "%" { "" } else { "\u{a0}" };
        format!("{}{space}{}", self.figure(value), self.symbol())
    }

    pub fn axis_name(self, measure: &str) -> String {
        match self {
            Self::Time(unit) => format!("{measure} {unit}"),
            Self::Plain(symbol) => format!("{measure}, in {symbol}"),
        }
    }
}

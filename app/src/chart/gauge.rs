//! The unit of a chart's values, and how they are formatted in it.

use purser_domain::amount::grouped;
use purser_domain::{Denomination, Minutes};

#[derive(Clone, Copy)]
pub(super) enum Gauge {
    Credit(Denomination),
    /// Whole numbers of the unit with this symbol.
    Plain(&'static str),
}

impl Gauge {
    pub fn per_unit(self) -> f64 {
        match self {
            Self::Credit(unit) => unit.one().0 as f64,
            Self::Plain(_) => 1.0,
        }
    }

    pub fn symbol(&self) -> &str {
        match self {
            Self::Credit(unit) => unit.symbol(),
            Self::Plain(symbol) => symbol,
        }
    }

    pub fn figure(self, value: Minutes) -> String {
        match self {
            Self::Credit(unit) => unit.figure(value),
            Self::Plain(_) => grouped(value.0),
        }
    }

    pub fn short(self, value: Minutes) -> String {
        let space = if self.symbol() == "%" { "" } else { "\u{a0}" };
        format!("{}{space}{}", self.figure(value), self.symbol())
    }

    pub fn axis_name(self, measure: &str) -> String {
        match self {
            Self::Credit(Denomination::Time(unit)) => format!("{measure} {unit}"),
            Self::Credit(named @ Denomination::Named { .. })
                if measure.ends_with(named.symbol()) =>
            {
                measure.to_owned()
            }
            _ => format!("{measure}, in {}", self.symbol()),
        }
    }
}

//! Shows and reads amounts: as time, as GiB of storage, or in a unit of the centre's own.

use arrayvec::ArrayString;

use crate::amount::{
    Minutes, NumberError, Unit, counted, decimal, grouped, never_zero, parse_decimal,
};
use crate::resource::Resource;
use crate::units::NamedUnit;

pub type Label = ArrayString<48>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Denomination {
    Time(Unit),
    /// Holds the credit that stands for one GiB.
    Gib(Minutes),
    Named {
        unit: NamedUnit,
        is_exact: bool,
    },
}

impl Denomination {
    pub const HOURS: Self = Self::Time(Unit::Hours);

    /// Follows a reader's choice. Where there are no minutes, they stand for every decimal.
    pub fn in_unit(self, chosen: Unit) -> Self {
        match self {
            Self::Time(_) => Self::Time(chosen),
            Self::Gib(_) => self,
            Self::Named { unit, .. } => Self::Named { unit, is_exact: chosen == Unit::Minutes },
        }
    }

    pub fn is_named(self) -> bool {
        matches!(self, Self::Named { .. })
    }

    /// Shows amounts unrounded if `is_needed`, as for a near miss.
    pub fn finest_if(self, is_needed: bool) -> Self {
        if is_needed { self.in_unit(Unit::Minutes) } else { self }
    }

    /// The amount that reads as 1.
    pub fn one(self) -> Minutes {
        match self {
            Self::Time(unit) => Minutes(unit.minutes()),
            Self::Gib(one) => one,
            Self::Named { unit, .. } => Minutes(unit.parts),
        }
    }

    /// Rounds to the nearest unit, halves away from zero, so that a debit and its refund look alike.
    pub fn whole(self, amount: Minutes) -> i64 {
        let one = self.one().0;
        amount.0 / one + 2 * (amount.0 % one) / one
    }

    /// `20,000`. A unit such as the node-hour is large, so below 100 it keeps two decimals.
    pub fn figure(self, amount: Minutes) -> String {
        let one = self.one().0;
        match self {
            Self::Named { is_exact: true, .. } => self.typed(amount),
            Self::Named { .. } if (one / 100..100 * one).contains(&amount.0.abs()) => {
                decimal(amount.0, one, 2)
            }
            _ => never_zero(amount.0, one, grouped, "−"),
        }
    }

    /// `3.2 million`, for a glance. It never reads as more than there is, and an exact unit stays exact.
    pub fn brief(self, amount: Minutes) -> String {
        let is_exact =
            matches!(self, Self::Time(Unit::Minutes) | Self::Named { is_exact: true, .. });
        let units = amount.0 / self.one().0;
        let sizes =
            [(1_000_000_000_000, "trillion"), (1_000_000_000, "billion"), (1_000_000, "million")];
        match sizes.into_iter().find(|(size, _)| !is_exact && units.abs() >= *size) {
            Some((size, word)) => format!("{}\u{a0}{word}", decimal(units / (size / 10), 10, 1)),
            None => self.figure(amount),
        }
    }

    /// `3.2 million h`
    pub fn brief_with_symbol(self, amount: Minutes) -> String {
        match self.brief(amount) {
            brief if brief == self.figure(amount) => self.short(amount),
            brief => format!("{brief}\u{a0}{}", self.symbol()),
        }
    }

    /// `20000`, for a program to read.
    pub fn plain(self, amount: Minutes) -> String {
        self.figure(amount).replace(',', "").replace('−', "-")
    }

    /// `20,000 GiB`, or `1 min` for what would read as 0 hours.
    pub fn short(self, amount: Minutes) -> String {
        let is_hidden = matches!(self, Self::Time(_)) && amount.0 != 0 && self.whole(amount) == 0;
        let shown = self.finest_if(is_hidden);
        let figure = shown.figure(amount);
        format!("{figure}\u{a0}{}", shown.symbol_after(&figure))
    }

    pub fn symbol(&self) -> &str {
        match self {
            Self::Time(Unit::Hours) => "h",
            Self::Time(Unit::Minutes) => "min",
            Self::Gib(_) => "GiB",
            Self::Named { unit, .. } => &unit.label,
        }
    }

    fn symbol_after(&self, figure: &str) -> &str {
        self.symbol().strip_suffix('s').filter(|_| figure == "1").unwrap_or(self.symbol())
    }

    /// `CPU hours`, `GiB`, `node-hours`
    pub fn name(self, resource: Resource) -> String {
        match (self, resource) {
            (Self::Time(unit), Resource::Storage) => format!("GiB {unit}"),
            (Self::Time(unit), _) => format!("{} {unit}", resource.label()),
            _ => self.symbol().to_owned(),
        }
    }

    /// `20,000 CPU hours`
    pub fn named(self, amount: Minutes, resource: Resource) -> String {
        format!("{} {}", self.figure(amount), self.name(resource))
    }

    /// The whole amount for a sentence: `1.5 hours`, `22 minutes`, `1.75 node-hours`.
    pub fn exact(self, amount: Minutes) -> String {
        match (self, amount.0 / 60, amount.0 % 60) {
            (Self::Time(_), hours, 0) => counted(hours, "hour"),
            (Self::Time(_), 0, minutes) => counted(minutes, "minute"),
            (Self::Time(_), ..) => format!("{} hours", self.typed(amount)),
            (Self::Gib(_), ..) => self.short(amount),
            (Self::Named { .. }, ..) => {
                let figure = self.typed(amount);
                format!("{figure} {}", self.symbol_after(&figure))
            }
        }
    }

    /// As a form has it, with enough decimals for `parse` to give the same amount. Time is in hours.
    pub fn typed(self, amount: Minutes) -> String {
        let one = self.in_unit(Unit::Hours).one().0;
        let text = decimal(amount.0, one, (one - 1).checked_ilog10().map_or(0, |power| power + 1));
        // Forms refuse 1.125, which much of the world reads as a thousand and more.
        let is_ambiguous = text
            .split_once('.')
            .is_some_and(|(whole, rest)| rest.len() == 3 && whole.len() <= 3 && whole != "0");
        if is_ambiguous { text + "0" } else { text }
    }

    /// Reads what was typed into a form, to the nearest of the ledger's integers.
    pub fn parse(self, text: &str) -> Result<Minutes, NumberError> {
        let one = i128::from(self.in_unit(Unit::Hours).one().0);
        let places = (one.ilog10() + 1).max(3);
        let scale = 10_i128.pow(places);
        let scaled = parse_decimal(text, places)?.checked_mul(one).ok_or(NumberError::TooLarge)?;
        let amount = i64::try_from((scaled + scale / 2) / scale).map(Minutes);
        amount.ok().filter(|amount| *amount <= Minutes::MAX).ok_or(NumberError::TooLarge)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOURS: Denomination = Denomination::HOURS;

    fn node_hours(parts: i64) -> Denomination {
        let unit = NamedUnit { label: Label::from("node-hours").unwrap(), parts };
        Denomination::Named { unit, is_exact: false }
    }

    #[test]
    fn storage_reads_as_it_was_granted_and_no_day_of_it_as_nothing() {
        let year = Denomination::Gib(Minutes::YEAR);
        let read =
            [20_000 * Minutes::YEAR.0, -1440, 1, 0].map(|minutes| year.figure(Minutes(minutes)));
        assert_eq!(read, ["20,000", "−0.003", "0.000002", "0"]);
        assert_eq!(year.plain(Minutes(-1440)), "-0.003");
    }

    #[test]
    fn a_centres_unit_keeps_its_decimals_while_it_is_small() {
        let read =
            [6300, 3600, 1, 0, 3_601_800].map(|parts| node_hours(3600).short(Minutes(parts)));
        let expected = [
            "1.75 node-hours",
            "1 node-hour",
            "0.0003 node-hours",
            "0 node-hours",
            "1,001 node-hours",
        ];
        assert_eq!(read.map(|text| text.replace('\u{a0}', " ")), expected);
    }

    #[test]
    fn what_a_form_shows_is_read_back_as_the_same_amount() {
        for parts in [1, 7, 60, 1000, 3600, 7680, 1_000_000_000] {
            for amount in [0, 1, 59, 12_345_677, Minutes::MAX.0].map(Minutes) {
                let unit = node_hours(parts);
                assert_eq!(unit.parse(&unit.typed(amount)), Ok(amount), "{parts}");
            }
        }
    }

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
            assert_eq!(HOURS.figure(Minutes(minutes)), hours);
        }
        assert_eq!(
            [1, 30].map(|minutes| HOURS.short(Minutes(minutes))),
            ["1\u{a0}min", "1\u{a0}h"]
        );
    }

    #[test]
    fn a_sentence_says_hours_that_can_be_typed_back() {
        assert_eq!(
            [0, 22, 60, 90, 600, -61, 60_001].map(|minutes| HOURS.exact(Minutes(minutes))),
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
    fn a_large_figure_is_rounded_down_to_words() {
        let brief = |hours: i64| HOURS.brief(Minutes(60 * hours)).replace('\u{a0}', " ");
        assert_eq!(
            [999_999, 1_000_000, 3_299_999, -2_500_000_000].map(brief),
            ["999,999", "1 million", "3.2 million", "−2.5 billion"]
        );
        assert_eq!(HOURS.finest_if(true).brief(Minutes(3_299_999)), "3,299,999");
    }

    #[test]
    fn typed_hours_forgive_spaces_and_thousands_commas() {
        for (text, minutes) in [(" 5 000 ", 300_000), ("1,500", 90_000), ("1.5", 90), (".25", 15)] {
            assert_eq!(HOURS.parse(text), Ok(Minutes(minutes)), "{text}");
        }
    }

    #[test]
    fn a_decimal_comma_is_never_read_as_thousands() {
        for text in ["1,5", "0,500", "1.000,5", "12,34,5"] {
            assert_eq!(HOURS.parse(text), Err(NumberError::Comma), "{text}");
        }
    }

    #[test]
    fn what_is_no_amount_is_refused() {
        for text in ["", ".", "-5", "five", "1e3", "1.2.3"] {
            assert_eq!(HOURS.parse(text), Err(NumberError::NotANumber), "{text}");
        }
        assert_eq!(HOURS.parse("99999999999999999999"), Err(NumberError::TooLarge));
    }
}

//! What a bill has besides usage: monthly fees, and a yearly amount that is free.

use std::collections::BTreeSet;

use chrono::NaiveDate;
use purser_domain::money::Unrounded;
use purser_domain::{Fraction, Minutes, Money, Month, Resource, text_enum};

use crate::Rules;

text_enum! {
    #[derive(Default)]
    pub enum FeeFor {
        /// Each person who ran a job in the project.
        #[default]
        User = "user",
        Project = "project",
    }
}

/// Due for each month in which a project that has a payer ran a job.
#[derive(Clone, Debug, PartialEq)]
pub struct Fee {
    pub name: String,
    pub per: FeeFor,
    pub currency: String,
    pub amount: Fraction,
    pub since: Option<NaiveDate>,
    pub until: Option<NaiveDate>,
}

impl Fee {
    pub fn is_due_in(&self, month: Month) -> bool {
        self.since <= Some(month.first_day())
            && self.until.is_none_or(|until| month.first_day() < until)
    }
}

/// How much of each payer's bills is returned in a calendar year.
#[derive(Clone, Debug, PartialEq)]
pub struct FreeTier {
    pub amount: Money,
    pub since: Option<NaiveDate>,
}

impl Rules {
    pub fn free_tier(&self, currency: &str, month: Month) -> Option<&Money> {
        let tiers = self.free_tiers.iter().filter(|tier| {
            tier.amount.currency == currency && tier.since <= Some(month.first_day())
        });
        tiers.max_by_key(|tier| tier.since).map(|tier| &tier.amount)
    }

    /// Whether the same usage of this month costs the same money under both.
    pub fn bills_alike(&self, other: &Self, month: Month) -> bool {
        let [one, two] = [self, other].map(|rules| {
            let days = month.first_day().iter_days().take_while(|day| *day <= month.last_day());
            let units = BTreeSet::from_iter(rules.prices.iter().map(|price| price.unit));
            let prices = days.flat_map(|day| {
                units.iter().filter_map(move |unit| {
                    let price = rules.price_at(*unit, rules.calendar.midnight(day))?;
                    Some((day, *unit, &price.currency, price.per_unit))
                })
            });
            let fees = rules
                .fees
                .iter()
                .filter(|fee| fee.is_due_in(month))
                .map(|fee| (&fee.name, fee.per, &fee.currency, fee.amount));
            (rules.calendar, Vec::from_iter(prices), Vec::from_iter(fees))
        });
        one == two
    }

    pub fn currencies(&self) -> BTreeSet<String> {
        self.prices
            .iter()
            .map(|price| &price.currency)
            .chain(self.fees.iter().map(|fee| &fee.currency))
            .cloned()
            .collect()
    }

    /// What an amount that is used on this day costs, if its unit has a price.
    pub fn in_money(
        &self,
        unit: Resource,
        amount: Minutes,
        day: NaiveDate,
    ) -> Option<(&str, Unrounded)> {
        let price = self.price_at(unit, self.calendar.midnight(day))?;
        Some((&price.currency, Unrounded::cost(amount.0, self.units.parts(unit), price.per_unit)))
    }

    /// Whether anything costs money.
    pub fn has_bills(&self) -> bool {
        !(self.prices.is_empty() && self.fees.is_empty())
    }
}

//! Reads prices, fees and free tiers.

use purser_domain::Money;

use super::known_unit;
use super::section::Section;
use crate::fees::{Fee, FeeFor, FreeTier};
use crate::{Price, Rules};

const MAX_PRICE: i64 = 1_000_000;
const MAX_AMOUNT: i64 = 1_000_000_000;

fn currency(row: &Section) -> Option<String> {
    row.require("currency", "\"EUR\"");
    let code = row.text("currency")?.to_uppercase();
    let is_code = purser_domain::money::is_currency(&code);
    row.check(is_code, "currency", "Write a code of three letters, such as \"EUR\"");
    Some(code)
}

pub fn price(row: &Section, rules: &Rules) -> Option<Price> {
    row.allow("a price", &["unit", "currency", "per_unit", "since"]);
    row.require("unit", "\"cpu\"");
    row.require("per_unit", "\"0.01\"");
    let unit = row.text("unit").and_then(|name| known_unit(row, "unit", name, rules));
    let (currency, per_unit, since) =
        (currency(row), row.number("per_unit", MAX_PRICE), row.moment("since", rules.calendar));
    Some(Price { unit: unit?, currency: currency?, per_unit: per_unit?, since })
}

pub fn fee(row: &Section) -> Option<Fee> {
    row.allow("a fee", &["name", "per", "currency", "amount", "since", "until"]);
    row.require("per", "\"user\"");
    row.require("amount", "25");
    let (currency, amount) = (currency(row), row.number("amount", MAX_AMOUNT));
    let (name, per) =
        (row.text("name").unwrap_or("Monthly fee").to_owned(), row.word("per", FeeFor::ALL));
    let (since, until) = (row.day("since"), row.day("until"));
    row.check(until.is_none() || since < until, "until", "Write a date after since");
    Some(Fee { name, per: per?, currency: currency?, amount: amount?, since, until })
}

pub fn free_tier(row: &Section) -> Option<FreeTier> {
    row.allow("a free tier", &["currency", "amount", "since"]);
    row.require("amount", "1000");
    let (currency, amount, since) =
        (currency(row), row.number("amount", MAX_AMOUNT), row.day("since"));
    let amount = Money::exactly(amount?, &currency?)
        .or_else(|| row.reject("amount", "Write no more decimals than the currency has"));
    Some(FreeTier { amount: amount?, since })
}

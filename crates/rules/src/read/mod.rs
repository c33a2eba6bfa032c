//! Reads a rules file. One with any mistake is refused whole.

mod awards;
mod money;
mod rates;
mod section;

use std::fmt;

use chrono_tz::{TZ_VARIANTS, Tz};
use purser_domain::units::{NamedUnit, USUAL_PARTS};
use purser_domain::{Calendar, Label, Resource};
use serde::Serialize;
use toml_edit::{ImDocument, TomlError};

use self::section::{File, Section, nearest};
use crate::Rules;

pub const MAX_BYTES: usize = 256 * 1024;
const MAX_PROBLEMS: usize = 50;
const MAX_PARTS: i64 = 1_000_000_000;
const MAX_UNITS: usize = 50;
const TOP_VALUES: [&str; 4] = ["timezone", "balances", "outputs", "wckey_accounts"];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    pub line: usize,
    /// Empty if the line has none.
    pub key: String,
    /// The cause and the remedy.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = if self.key.is_empty() { "" } else { ", " };
        write!(f, "line {}{comma}{}: {}.", self.line, self.key, self.message)
    }
}

impl Rules {
    pub fn parse(text: &str) -> Result<Self, Vec<Problem>> {
        if text.len() > MAX_BYTES {
            let message = format!(
                "The file is over {} KiB. Check that it is the right one",
                MAX_BYTES / 1024
            );
            return Err(vec![Problem { line: 1, key: String::new(), message }]);
        }
        let file = File { text, problems: Default::default() };
        let document = ImDocument::parse(text).map_err(|error| vec![not_toml(&file, &error)])?;
        let rules = read(&Section::new(&file, document.as_table(), None));
        let mut problems = file.problems.take();
        problems.sort_by_key(|problem| problem.line);
        if problems.is_empty() { Ok(rules) } else { Err(problems) }
    }
}

fn not_toml(file: &File, error: &TomlError) -> Problem {
    let line = file.line_at(error.span());
    let content = file.text.lines().nth(line - 1).unwrap_or_default();
    let key = content.split_once('=').map_or("", |halves| halves.0.trim());
    let remedy = match content.contains(['“', '”', '‘', '’']) {
        _ if content.contains('\r') => "Save the file with Unix or Windows line ends",
        true => "Use straight quotes",
        false => {
            "Give each key once, and put words, fractions, percentages and keys such as \"gres/gpu\" in quotes"
        }
    };
    let cause = error.message().trim().replace('\n', ", ");
    Problem {
        line,
        key: format!("{key:.60}"),
        message: format!("This is not valid TOML ({cause:.200}). {remedy}"),
    }
}

fn read(top: &Section) -> Rules {
    top.allow(
        "the rules",
        &[
            "timezone",
            "balances",
            "outputs",
            "wckey_accounts",
            "units",
            "rate",
            "storage_rate",
            "price",
            "fee",
            "free_tier",
            "schedule",
            "ladder",
            "fair_share",
        ],
    );
    let zone = zone(top);
    let mut rules = Rules {
        calendar: zone.map(Calendar).unwrap_or_default(),
        has_zone: zone.is_some(),
        is_without_balances: top.flag("balances") == Some(false),
        collects_outputs: top.flag("outputs") == Some(true),
        earlier_wckey_accounts: Vec::new(),
        wckey_accounts: top
            .names("wckey_accounts")
            .iter()
            .map(|name| name.to_lowercase())
            .collect(),
        ..Rules::default()
    };
    if let Some(units) = top.table("units", "[units.su]") {
        top.check(
            units.keys().count() <= MAX_UNITS,
            "units",
            format!("Define at most {MAX_UNITS} units"),
        );
        units.keys().for_each(|name| _ = add_unit(&mut rules, &units, name));
    }
    let each = |key| top.rows(key, key).into_iter();
    rules.rates = each("rate").map(|row| rates::rate(&row, &rules)).collect();
    rules.storage_rates =
        each("storage_rate").map(|row| rates::storage_rate(&row, &rules)).collect();
    rules.prices = each("price").filter_map(|row| money::price(&row, &rules)).collect();
    rules.fees = each("fee").filter_map(|row| money::fee(&row)).collect();
    rules.free_tiers = each("free_tier").filter_map(|row| money::free_tier(&row)).collect();
    rules.schedules = each("schedule").map(|row| awards::schedule(&row, &rules)).collect();
    rules.ladders = each("ladder").map(|row| awards::ladder(&row, &rules)).collect();
    rules.fair_share =
        top.table("fair_share", "[fair_share]").map(|table| awards::fair_share(&table, &rules));
    top.check(
        !rules.is_without_balances || (rules.schedules.is_empty() && rules.ladders.is_empty()),
        "balances",
        "Schedules and ladders need balances. Remove them, or this line",
    );
    rules
}

fn zone(top: &Section) -> Option<Tz> {
    let name = top.text("timezone")?;
    // PostgreSQL reads a name such as CET as a fixed offset, without daylight saving.
    let is_place = |zone: &Tz| zone.name().contains('/') || *zone == Tz::UTC;
    Tz::from_str_insensitive(name).ok().filter(is_place).or_else(|| {
        let near = nearest(name, TZ_VARIANTS.iter().filter(|zone| is_place(zone)).map(|zone| zone.name()));
        let example = near.unwrap_or("Europe/Berlin");
        top.reject("timezone", format!("\"{name}\" is not a known time zone. Give a region and a city, such as \"{example}\""))
    })
}

fn add_unit(rules: &mut Rules, units: &Section, name: &str) -> Option<()> {
    let resource = match name.parse() {
        Ok(Resource::Storage) => units.reject(
            name,
            "This unit is always GiB over time. For another, define one such as [units.tb_hours] and name it in a [[storage_rate]]",
        ),
        Ok(resource) if rules.units.0.contains_key(&resource) => units.reject(name, "This unit is defined twice. Remove one"),
        Ok(Resource::Own(own)) if ["cores", "normalized", "gpus"].contains(&own.as_str()) => {
            units.reject(name, "Reports use this name for hardware. Choose another, such as core_hours")
        }
        Ok(resource) => Some(resource),
        Err(_) => units.reject(name, "Name a unit with up to 32 letters, digits and underscores, beginning with a letter"),
    }?;
    let unit = units.table(name, "[units.su]")?;
    unit.allow("a unit", &["label", "parts", "credits"]);
    let usual = if matches!(resource, Resource::Own(_)) {
        name.to_owned()
    } else {
        format!("{} hours", resource.label())
    };
    let label = Label::from(unit.text("label").unwrap_or(&usual)).ok();
    let label =
        label.or_else(|| unit.reject("label", "Write a shorter word, such as \"node-hours\""));
    let parts = unit.whole("parts", 1..=MAX_PARTS).unwrap_or(USUAL_PARTS);
    rules.units.0.insert(resource, NamedUnit { label: label.unwrap_or_default(), parts });
    rules.credits.extend(unit.number("credits", 1_000_000).map(|credits| (resource, credits)));
    Some(())
}

/// A unit that jobs or storage can be charged in. `key` is where a mistake is noted.
fn known_unit(section: &Section, key: &str, name: &str, rules: &Rules) -> Option<Resource> {
    name.parse().ok().filter(|unit| rules.units.has(*unit)).or_else(|| {
        let own = rules.units.0.keys().filter(|unit| matches!(unit, Resource::Own(_)));
        let known = Vec::from_iter(own.chain(&[Resource::Cpu, Resource::Gpu]).map(Resource::as_str)).join(", ");
        section.reject(key, format!("\"{name:.60}\" is an unknown unit. Use one of: {known}. Or define it under [units.{name:.60}]"))
    })
}

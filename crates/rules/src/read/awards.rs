//! Reads the rules for awards: schedules, ladders and fair shares.

use chrono::{Datelike, NaiveDate};
use purser_domain::Fraction;
use purser_domain::ladder::Admitted;
use purser_domain::membership::is_plain_name;

use super::known_unit;
use super::section::Section;
use crate::ladder::{Ladder, Step, Surcharge};
use crate::schedule::{By, CutOf, Schedule, Terms, Unused, Windows};
use crate::{FairShare, Rules, Scope};

const SCOPE: [&str; 5] = ["name", "category", "account", "unit", "since"];
/// A larger number is a percentage without its sign.
const MAX_STEP: i64 = 10;

fn scope(row: &Section, rules: &Rules) -> Scope {
    Scope {
        category: row.lower_names("category"),
        account: row.lower_names("account"),
        unit: row
            .names("unit")
            .iter()
            .filter_map(|name| known_unit(row, "unit", name, rules))
            .collect(),
        since: row.moment("since", rules.calendar),
    }
}

pub fn schedule(row: &Section, rules: &Rules) -> Schedule {
    row.allow(
        "a schedule",
        &[&SCOPE[..], &["every", "unused", "borrow", "prorate", "checkpoint"]].concat(),
    );
    for key in ["unused", "borrow"] {
        row.check(
            row.has("every") || !row.has(key),
            key,
            "This needs windows. Add every = \"month\" or every = \"quarter\"",
        );
    }
    let every = row.word("every", &["month", "quarter"]);
    let unused = row.word("unused", Unused::ALL).unwrap_or_default();
    let borrow = row.whole("borrow", 0..=12).unwrap_or(0) as usize;
    Schedule {
        name: row.text("name").unwrap_or("Schedule").to_owned(),
        scope: scope(row, rules),
        windows: every.map(|every| Windows {
            months: if every == "month" { 1 } else { 3 },
            unused,
            borrow,
        }),
        prorate: row.flag("prorate") == Some(true),
        checkpoints: row
            .rows("checkpoint", "schedule.checkpoint")
            .iter()
            .filter_map(checkpoint)
            .collect(),
    }
}

fn checkpoint(row: &Section) -> Option<(By, Terms)> {
    row.allow("a checkpoint", &["by", "after_months", "ceiling", "floor", "cut", "cut_of"]);
    let terms = Terms {
        ceiling: row.share("ceiling", 1).unwrap_or(Fraction::ONE),
        floor: row.share("floor", 1).unwrap_or(Fraction::ZERO),
        cut: row.share("cut", 1).unwrap_or(Fraction::ONE),
        cut_of: row.word("cut_of", CutOf::ALL).unwrap_or_default(),
    };
    if !row.has("ceiling") || row.has("cut") || row.has("cut_of") {
        row.require("floor", "\"25%\"");
    }
    if terms.cut_of != CutOf::Shortfall {
        row.require("cut", "\"30%\"");
    }
    row.check(
        terms.floor <= terms.ceiling,
        "floor",
        "Nobody could use this much under the ceiling. Lower the floor, or raise the ceiling",
    );
    let by = match (row.written("by"), row.has("after_months")) {
        (Some(by), false) => match format!("2000-{by}").parse::<NaiveDate>() {
            Ok(day) => By::EachYear { month: day.month(), day: day.day() },
            Err(_) => By::Date(by.parse().ok().or_else(|| {
                row.reject(
                    "by",
                    "Write a month and day such as \"03-31\", or a date such as 2027-03-31",
                )
            })?),
        },
        (None, true) => By::MonthsAfterStart(row.whole("after_months", 1..=120)? as u32),
        _ => {
            return row.reject(
                "by",
                "Give either the last day, as in by = \"03-31\", or after_months = 3",
            );
        }
    };
    Some((by, terms))
}

pub fn ladder(row: &Section, rules: &Rules) -> Ladder {
    row.allow("a ladder", &[&SCOPE[..], &["step", "surcharge"]].concat());
    let mut steps: Vec<Step> = Vec::new();
    for row in row.rows("step", "ladder.step") {
        let Some(step) = step(&row) else { continue };
        row.check(
            steps.last().is_none_or(|last| last.at < step.at),
            "at",
            "List the steps from the lowest share to the highest, each share once",
        );
        let runs_again =
            step.jobs == Some(Admitted::All) && steps.iter().any(Step::stops_paid_jobs);
        row.check(
            !runs_again,
            "jobs",
            "An earlier step has stopped jobs, so this one is never reached. Remove one of them",
        );
        steps.push(step);
    }
    Ladder {
        name: row.text("name").unwrap_or("Ladder").to_owned(),
        scope: scope(row, rules),
        steps,
        surcharges: row
            .rows("surcharge", "ladder.surcharge")
            .iter()
            .filter_map(surcharge)
            .collect(),
    }
}

/// These names become arguments of Slurm's commands.
fn qos_names(row: &Section, key: &str) -> Vec<String> {
    let names = row.lower_names(key);
    row.check(
        names.iter().all(|name| is_plain_name(name)),
        key,
        "Name a QOS with letters, digits, hyphens and underscores",
    );
    names
}

fn one_qos(row: &Section) -> Option<String> {
    let mut names = qos_names(row, "qos");
    row.check(names.len() <= 1, "qos", "Name one QOS");
    names.pop()
}

fn step(row: &Section) -> Option<Step> {
    let effects = ["jobs", "qos", "open", "close"];
    row.allow("a step", &[&["at"][..], &effects].concat());
    row.require("at", "\"100%\"");
    row.check(
        effects.iter().any(|key| row.has(key)),
        "at",
        "This step does nothing. Add jobs, qos, open or close",
    );
    let (jobs, qos) = (row.word("jobs", Admitted::ALL), one_qos(row));
    let (open, close) = (qos_names(row, "open"), qos_names(row, "close"));
    Some(Step { at: row.share("at", MAX_STEP)?, jobs, qos, open, close })
}

fn surcharge(row: &Section) -> Option<Surcharge> {
    row.allow("a surcharge", &["qos", "at", "factor"]);
    for (key, example) in [("qos", "\"premium\""), ("at", "\"20%\""), ("factor", "2")] {
        row.require(key, example);
    }
    let (qos, at, factor) = (one_qos(row), row.share("at", MAX_STEP), row.number("factor", 100));
    Some(Surcharge { qos: qos?, at: at?, factor: factor? })
}

pub fn fair_share(table: &Section, rules: &Rules) -> FairShare {
    table.allow("fair_share", &["one_share", "minimum"]);
    table.require("one_share", "{ cpu = 1000 }");
    let amounts = table.table("one_share", "one_share = { cpu = 1000 }");
    let one_share = amounts.iter().flat_map(|amounts| {
        amounts.keys().filter_map(move |name| {
            let amount = amounts.number(name, 1_000_000_000)?;
            amounts.check(amount > Fraction::ZERO, name, "Write an amount above zero");
            Some((known_unit(amounts, name, name, rules)?, amount))
        })
    });
    FairShare {
        one_share: one_share.collect(),
        minimum: table.whole("minimum", 0..=1_000_000_000).unwrap_or(1),
    }
}

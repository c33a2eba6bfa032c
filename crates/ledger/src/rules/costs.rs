//! Writes What jobs cost from the rules in force.

use chrono::{DateTime, Utc};
use purser_domain::calendar::date;
use purser_domain::price::{Circumstances, RateRow};
use purser_domain::{Fraction, Rate};
use purser_platform::rules::Rules;
use purser_platform::{Actor, Portal, Power, Result};
use purser_rules::Scope;
use schemars::JsonSchema;
use serde::Serialize;

use crate::clusters::partitions::{self, Partition};
use crate::storage::file_systems;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Costs {
    /// The price of an ordinary job that starts now.
    pub partitions: Vec<PartitionCost>,
    /// Jobs that are priced otherwise.
    pub exceptions: Vec<Clause>,
    /// Rates that are yet to begin or to end.
    pub changes: Vec<Clause>,
    pub storage: Vec<Clause>,
    pub money: Vec<String>,
    /// The schedules, ladders and fair shares.
    pub awards: Vec<Clause>,
    /// False if no job is refused for its balance.
    pub has_balances: bool,
    /// That of days and periods.
    pub timezone: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PartitionCost {
    pub cluster: String,
    pub partition: String,
    /// The centre's word for the unit.
    pub unit: String,
    pub price: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Clause {
    pub subject: String,
    pub text: String,
}

/// Leaves out the rules for projects that the reader may not see.
pub async fn for_reader(portal: &Portal, actor: &Actor) -> Result<Costs> {
    let (rules, now) = (portal.rules().await?, portal.now());
    let own = sqlx::query_scalar!(
        "select name from projects where id = any($1)",
        actor.visible_projects(false).unwrap_or_default() as _
    );
    let own = own.fetch_all(&portal.db).await?;
    // `None` if they name only other projects.
    let seen = |accounts: &[String]| {
        let visible = Vec::from_iter(
            accounts
                .iter()
                .filter(|name| actor.can(Power::ReadAllProjects) || own.contains(name))
                .cloned(),
        );
        (accounts.is_empty() || !visible.is_empty()).then_some(visible)
    };
    let rows = rules.rates.iter().cloned().chain(super::page_rows(portal).await?);
    let rows = Vec::from_iter(
        rows.filter_map(|row| Some(RateRow { account: seen(&row.account)?, ..row })),
    );
    let clause = |row: &RateRow| Clause {
        subject: rules.conditions_in_words(row),
        text: rules.effect_in_words(row),
    };
    let is_news = |row: &&RateRow| {
        (!row.from_page || row.factor != Some(Fraction::ONE))
            && !rules.effect_in_words(row).is_empty()
    };
    let award = |name: &str, scope: &Scope, sentences: Vec<String>| {
        let scope =
            rules.scope_in_words(&Scope { account: seen(&scope.account)?, ..scope.clone() });
        Some(Clause { subject: name.to_owned(), text: format!("{scope} {}", sentences.join(" ")) })
    };
    let schedules =
        rules.schedules.iter().filter_map(|one| award(&one.name, &one.scope, one.in_words()));
    let ladders =
        rules.ladders.iter().filter_map(|one| award(&one.name, &one.scope, one.in_words()));
    let shares =
        rules.fair_share_in_words().map(|text| Clause { subject: "Fair share".to_owned(), text });
    let partitions = partitions::list(portal, actor).await?;
    let storage = file_systems::list(portal, actor).await?.into_iter().map(|system| Clause {
        text: match system.is_charged {
            true => {
                rules.storage_in_words(&rules.storage_rate(&system.name, rules.calendar.day(now)))
            }
            false => "Free.".to_owned(),
        },
        subject: system.name,
    });
    let mut changes = Vec::new();
    for row in rows.iter().filter(is_news) {
        for (at, opening) in [(row.since, "From"), (row.until, "No longer from")] {
            if let Some(at) = at.filter(|at| *at > now) {
                let Clause { subject, text } = clause(row);
                changes.push((
                    at,
                    Clause {
                        subject: format!("{opening} {}", date(rules.calendar.day(at))),
                        text: format!("{subject}: {text}"),
                    },
                ));
            }
        }
    }
    changes.sort_by_key(|change| change.0);
    Ok(Costs {
        partitions: partitions
            .iter()
            .filter(|partition| !partition.retired)
            .map(|partition| ordinary(&rules, &rows, partition, now))
            .collect(),
        exceptions: rows
            .iter()
            .filter(is_news)
            .filter(|row| row.is_in_force(now) && !row.is_for_every_job())
            .map(clause)
            .collect(),
        changes: changes.into_iter().map(|change| change.1).collect(),
        storage: storage.collect(),
        money: [money(&rules, now), fees(&rules, now)].concat(),
        awards: schedules.chain(ladders).chain(shares).collect(),
        has_balances: !rules.is_without_balances,
        timezone: rules.calendar.0.name().to_owned(),
    })
}

fn ordinary(
    rules: &Rules,
    rows: &[RateRow],
    partition: &Partition,
    now: DateTime<Utc>,
) -> PartitionCost {
    let job = Circumstances {
        cluster: &partition.cluster,
        partition: &partition.name,
        partition_resource: partition.resource,
        account: "",
        qos: None,
        nodes: Some(0),
        started_at: now,
        is_reserved_block: false,
    };
    let rate = Rate::of(rows, &rules.units, &job);
    let weights = partition.weights.as_ref().filter(|_| rate.weighs_billing() && !rate.is_free());
    let weights = weights
        .map(|weights| format!(" {}", purser_rules::wording::billing_in_words(weights)))
        .unwrap_or_default();
    PartitionCost {
        cluster: partition.cluster.clone(),
        partition: partition.name.clone(),
        unit: rules.unit_name(rate.resource),
        price: rules.rate_in_words(&rate) + &weights,
    }
}

fn fees(rules: &Rules, now: DateTime<Utc>) -> Vec<String> {
    let month = rules.calendar.day(now).into();
    let fees = rules.fees.iter().filter(|fee| fee.is_due_in(month)).map(|fee| {
        format!(
            "In a month with jobs, a paying project also pays {} {} for each {}.",
            fee.currency, fee.amount, fee.per
        )
    });
    let tiers =
        rules.currencies().into_iter().filter_map(|currency| rules.free_tier(&currency, month));
    fees.chain(
        tiers.map(|amount| format!("Each payer's first {amount} of a calendar year is free.")),
    )
    .collect()
}

fn money(rules: &Rules, now: DateTime<Utc>) -> Vec<String> {
    let prices = rules
        .prices
        .iter()
        .filter(|price| price.since > Some(now) || rules.price_at(price.unit, now) == Some(price));
    let sentence = |price: &purser_rules::Price| {
        let since = price
            .since
            .filter(|since| *since > now)
            .map(|since| format!(", from {}", date(rules.calendar.day(since))));
        format!(
            "{} cost {} {} each{}.",
            rules.unit_name(price.unit),
            price.currency,
            price.per_unit,
            since.unwrap_or_default()
        )
    };
    prices.map(sentence).collect()
}

//! Reads the rows that say what things cost.

use purser_domain::price::{Combine, PerHour, RateRow, Round};
use purser_domain::{Factor, Fraction, Resource};

use super::known_unit;
use super::section::Section;
use crate::Rules;
use crate::storage::{Basis, Size, StorageRow};

const MAX_WEIGHT: i64 = 1_000_000;
const MAX_FACTOR: i64 = 10_000;
const MAX_MINIMUM_MINUTES: i64 = 31 * 24 * 60;

const CONDITIONS: [&str; 8] =
    ["cluster", "partition", "qos", "account", "from_nodes", "since", "until", "reserved"];
const EFFECTS: [&str; 6] = ["unit", "per_hour", "combine", "round", "factor", "minimum_minutes"];

pub fn rate(row: &Section, rules: &Rules) -> RateRow {
    row.allow("a rate", &[&CONDITIONS[..], &EFFECTS, &["from_page"]].concat());
    let rate = RateRow {
        cluster: row.text("cluster").map(str::to_lowercase),
        partition: row.names("partition"),
        qos: row.lower_names("qos"),
        account: row.lower_names("account"),
        from_nodes: row.whole("from_nodes", 1..=1_000_000),
        since: row.moment("since", rules.calendar),
        until: row.moment("until", rules.calendar),
        reserved: row.flag("reserved"),
        unit: row.text("unit").and_then(|name| known_unit(row, "unit", name, rules)),
        per_hour: weights(row),
        combine: row.word("combine", Combine::ALL),
        round: row.word("round", Round::ALL),
        factor: row.number("factor", MAX_FACTOR),
        minimum_minutes: row.whole("minimum_minutes", 0..=MAX_MINIMUM_MINUTES),
        from_page: row.flag("from_page") == Some(true),
    };
    row.check(
        rate.unit != Some(Resource::Storage),
        "unit",
        "Jobs cannot be charged in storage. Name another unit",
    );
    row.check(rate.until.is_none() || rate.since < rate.until, "until", "Write a date after since");
    row.check(!rate.from_page || is_page_factor(&rate), "from_page", "Only a factor of up to 100 with three decimals, for one cluster and one partition or QOS, can have this key. Remove it");
    rate
}

fn is_page_factor(row: &RateRow) -> bool {
    let RateRow { cluster, partition, qos, since, until, factor, .. } = row.clone();
    let is_stored_exactly =
        |factor: Fraction| factor == Factor::nearest(factor).into() && factor <= Factor::MAX.into();
    cluster.is_some()
        && partition.len() + qos.len() == 1
        && factor.is_some_and(is_stored_exactly)
        && *row
            == RateRow {
                cluster,
                partition,
                qos,
                since,
                until,
                factor,
                from_page: true,
                ..RateRow::default()
            }
}

fn weights(row: &Section) -> Option<PerHour> {
    let table = row.table("per_hour", "per_hour = { cpu = 1 }")?;
    row.check(
        table.keys().next().is_some(),
        "per_hour",
        "Give at least one weight. For free jobs, write factor = 0",
    );
    let mut weights = PerHour::new();
    for key in table.keys() {
        let name = key.trim().to_lowercase();
        let kind = name
            .split_once('/')
            .filter(|(_, rest)| !rest.is_empty() && !rest.contains([' ', ',', '=']))
            .map(|halves| halves.0);
        let is_tres = ["billing", "cpu", "mem", "node", "pages", "vmem"].contains(&&*name)
            || matches!(kind, Some("gres" | "license" | "bb" | "fs" | "ic"));
        table.check(is_tres, key, "This key of per_hour is no resource that Slurm allocates. Use cpu, mem, node, billing, \"gres/gpu\", \"gres/gpu:TYPE\" or another name in AllocTRES, such as \"license/NAME\"");
        let is_misspelt = name.starts_with("gres/gpus");
        table.check(!is_misspelt, key, "Slurm calls this resource gres/gpu. Write that");
        if let Some(weight) = table.number(key, MAX_WEIGHT) {
            table.check(
                weights.insert(name, weight).is_none(),
                key,
                "This weight is given twice. Remove one",
            );
        }
    }
    Some(weights)
}

pub fn storage_rate(row: &Section, rules: &Rules) -> StorageRow {
    row.allow(
        "a storage rate",
        &["file_system", "since", "unit", "per_hour", "size", "basis", "free", "factor"],
    );
    let unit = row.text("unit").and_then(|name| known_unit(row, "unit", name, rules));
    let (per_hour, size) =
        (row.number("per_hour", MAX_WEIGHT), row.word("size", Size::ALL).unwrap_or_default());
    match unit {
        Some(Resource::Storage) | None => row.check(
            !row.has("per_hour") || (row.has("unit") && unit.is_none()),
            "per_hour",
            "Name the unit that this is an amount of, or use factor",
        ),
        Some(_) => row.require("per_hour", "1"),
    }
    StorageRow {
        file_system: row
            .lower_names("file_system")
            .iter()
            .map(|name| name.trim_matches('/').to_owned())
            .collect(),
        since: row.day("since"),
        price: unit.map(|unit| {
            per_hour.map_or((unit, Fraction::ONE, Size::Gib), |per_hour| (unit, per_hour, size))
        }),
        basis: row.word("basis", Basis::ALL),
        free: row.number("free", 100_000).map(|free| (free, size)),
        factor: row.number("factor", MAX_FACTOR),
    }
}

//! Generates `job_submit.lua`, and the file of balances that it reads.

use std::collections::BTreeMap;
use std::fmt::Write;

use chrono::Utc;
use purser_domain::price::RateRow;
use purser_domain::scheduler::{AllocationBalance, Balances, OpenHold};
use purser_domain::snapshot::{Node, PartitionState};
use purser_domain::weights::{BillingRule, Weights};
use purser_domain::{Fraction, JobState};
use purser_slurm::squeue::Entry;
use serde_json::{Map, Value, json};

use crate::budget::{Claims, Waiting};
use crate::config::{AtSubmission, Config};
use crate::state_dir::StateDir;

const SCRIPT: &str = include_str!("job_submit.lua");
const PRICE: &str = include_str!("price.lua");

pub fn script(config: &Config) -> String {
    let path = StateDir(&config.state_dir).balances();
    SCRIPT
        .replace("-- @PRICE@\n", PRICE)
        .replace("\"@BALANCES@\"", &lua_string(&path.to_string_lossy()))
}

/// For how long the balances are trusted: several polls, and at least five minutes.
pub fn shelf_life_seconds(config: &Config) -> i64 {
    (i64::from(config.poll_seconds) * 4).max(300)
}

pub struct BalanceSheet<'a> {
    balances: &'a Balances,
    partitions: &'a [PartitionState],
    nodes: &'a [Node],
    held: Claims,
    queued: Claims,
}

impl<'a> BalanceSheet<'a> {
    pub fn new(
        balances: &'a Balances,
        (partitions, nodes): (&'a [PartitionState], &'a [Node]),
        holds: &[OpenHold],
        queue: &[Entry],
    ) -> Self {
        let (mut held, mut queued) = (Claims::default(), Claims::default());
        for hold in holds {
            hold.allocation.inspect(|id| held.add(*id, &hold.user, hold.amount.0));
        }
        for entry in queue.iter().filter(|entry| entry.state == JobState::Pending) {
            queued.add_waiting(balances, &Waiting::of(entry));
        }
        Self { balances, partitions, nodes, held, queued }
    }

    /// Renders the balances file. Its first line changes with each write, and gives the expiry.
    pub fn to_lua(&self, config: &Config) -> String {
        let accounts = self.balances.accounts.iter().map(|(name, account)| {
            let allocations: Vec<Value> =
                account.allocations.iter().map(|allocation| self.allocation(allocation)).collect();
            (name.clone(), json!({"is_enforced": account.is_enforced, "allocations": allocations, "left_under_limit": account.left_under_limit}))
        });
        let partitions = self.partitions.iter().filter_map(|partition| self.partition(partition));
        let sheet = json!({
            "link": config.link_base(),
            "refuses": config.at_submission == AtSubmission::Refuse,
            "is_enforced": self.balances.is_enforced,
            "default_partition": self.partitions.iter().find(|partition| partition.is_default).map(|partition| &partition.name),
            "partitions": partitions.collect::<Map<_, _>>(),
            "rates": Vec::from_iter(self.balances.rates.iter().map(row)),
            "units": self.balances.units,
            "paid_reservations": set(&self.balances.paid_reservations),
            "wckey_accounts": set(&self.balances.wckey_accounts),
            "accounts": accounts.collect::<Map<_, _>>(),
        });
        let now = Utc::now();
        let expiry = now.timestamp() + shelf_life_seconds(config);
        format!("-- expires {expiry}, written {now}\nreturn {}\n", lua(&sheet))
    }

    /// A partition's weights and time limits, or `None` if the portal does not know it.
    fn partition(&self, partition: &PartitionState) -> Option<(String, Value)> {
        let terms = self.balances.partitions.get(&partition.name)?;
        let facts = json!({
            "resource": terms.resource,
            "confirmed": terms.confirmed,
            "weights": self.weights(partition),
            "default_minutes": partition.default_time_minutes,
            "max_minutes": partition.max_time_minutes,
        });
        Some((partition.name.clone(), facts))
    }

    fn weights(&self, partition: &PartitionState) -> Value {
        let weights: Weights = partition.billing_weights().unwrap_or_default();
        let own = self.nodes.iter().filter(|node| node.partitions.contains(&partition.name));
        let types = own
            .flat_map(|node| node.gres.keys())
            .filter(|name| name.split(':').next() == Some("gpu"));
        let types: BTreeMap<String, f64> = types
            .map(|name| name.split_once(':').map_or(String::new(), |parts| parts.1.to_lowercase()))
            .map(|name| (name.clone(), weights.of(&format!("gres/gpu:{name}"))))
            .collect();
        // Where only the dearest part counts, a mix of types is cheaper than any one of them.
        let any_type = match weights.rule() {
            BillingRule::MaxTres if types.len() > 1 => {
                1.0 / types.values().map(|weight| 1.0 / weight).sum::<f64>()
            }
            _ => types.values().copied().reduce(f64::min).unwrap_or(0.0),
        };
        json!({
            "rule": weights.rule(),
            "cpu": weights.of("cpu"),
            "mib": weights.of("mem"),
            "node": weights.of("node"),
            "gpu": weights.of("gres/gpu"),
            "only_gpu_type": types.keys().next().filter(|name| types.len() == 1 && !name.is_empty()),
            "gpu_types": types,
            "any_gpu_type": any_type,
        })
    }

    fn allocation(&self, allocation: &AllocationBalance) -> Value {
        let id = allocation.id;
        let caps = allocation.left_under_cap.iter().map(|(user, left)| {
            let (held, queued) = (self.held.of_user(id, user), self.queued.of_user(id, user));
            (user.to_ascii_lowercase(), json!({"available": left, "held": held, "queued": queued}))
        });
        json!({
            "partitions": set(&allocation.partitions),
            "account": allocation.account,
            "qos": (!allocation.qos.is_empty()).then(|| set(&allocation.qos)),
            "is_billed": allocation.is_billed,
            "unit": allocation.resource,
            "admits": allocation.rung.jobs,
            "low_qos": allocation.rung.qos.as_ref().filter(|_| self.balances.moves_jobs),
            "open_qos": set(&allocation.rung.open_qos),
            "closed_qos": set(&allocation.rung.closed_qos),
            "surcharges": Map::from_iter(allocation.surcharges.iter().map(|(qos, factor)| (qos.clone(), pair(*factor)))),
            "available": allocation.available,
            "held": self.held.total(id),
            "queued": self.queued.total(id),
            "caps": caps.collect::<Map<_, _>>(),
        })
    }
}

fn pair(fraction: Fraction) -> Value {
    json!([fraction.numerator(), fraction.denominator()])
}

fn row(row: &RateRow) -> Value {
    let condition = |names: &[String]| (!names.is_empty()).then(|| set(names));
    let weights = row.per_hour.as_ref().map(|weights| {
        Map::from_iter(weights.iter().map(|(tres, weight)| (tres.clone(), pair(*weight))))
    });
    json!({
        "partition": condition(&row.partition),
        "qos": condition(&row.qos),
        "account": condition(&row.account),
        "from_nodes": row.from_nodes,
        "factor": row.factor.map(pair),
        "sets": {
            "unit": row.unit,
            "per_hour": weights,
            "combine": row.combine,
            "round": row.round,
            "minimum_minutes": row.minimum_minutes,
        },
    })
}

fn set(names: &[String]) -> Map<String, Value> {
    names.iter().map(|name| (name.clone(), Value::Bool(true))).collect()
}

fn lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    let field = |(name, value): (&String, &Value)| format!("[{}]={}", lua_string(name), lua(value));
    match value {
        Value::Null => "nil".to_owned(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::String(text) => lua_string(text),
        Value::Array(items) => table(items.iter().map(lua).collect()),
        Value::Object(fields) => table(fields.iter().map(field).collect()),
    }
}

/// The controller runs this file, so no name may end its string.
fn lua_string(text: &str) -> String {
    let mut quoted = String::from('"');
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b" _-./:".contains(&byte) {
            quoted.push(byte.into());
        } else {
            let _ = write!(quoted, "\\{byte:03}");
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use purser_domain::price::{Allotment, Circumstances, Combine, PricedJob, Round};
    use purser_domain::tres::AllocTres;
    use purser_domain::{Rate, Resource};
    use rand::prelude::*;

    use super::*;

    /// Random rows and jobs, priced by the ledger's function and by the controller's script.
    #[test]
    fn the_lua_and_the_rust_agree_on_every_price() {
        let mut random = StdRng::seed_from_u64(18);
        let (mut program, mut expected) = (PRICE.to_owned(), Vec::new());
        for _ in 0..300 {
            let rows =
                Vec::from_iter((0..random.random_range(0..7)).map(|_| random_row(&mut random)));
            let most = 10_i64.pow(random.random_range(1..8));
            let amounts =
                TRES.map(|name| (name, random.random_range(i64::from(name == "node")..most)));
            let allotment =
                Allotment::new(amounts[0].1, Some(AllocTres::of(amounts[1..].iter().copied())));
            let [partition, qos, account] = [(); 3].map(|()| *NAMES.choose(&mut random).unwrap());
            let job = Circumstances {
                cluster: "",
                partition,
                partition_resource: Resource::Cpu,
                account,
                qos: Some(qos),
                nodes: allotment.amount("node"),
                started_at: Default::default(),
                is_reserved_block: false,
            };
            let (minutes, parts) = (
                random.random_range(1..3000),
                *[1, 60, 3600, 7_680_000].choose(&mut random).unwrap(),
            );
            let rate = Rate { parts, ..Rate::of(&rows, &Default::default(), &job) };
            expected.push(format!(
                "{} {}",
                rate.resource,
                PricedJob { rate: rate.clone(), allotment }.hold(minutes).0
            ));
            let job = json!({"partition": partition, "qos": qos, "account": account, "tres": BTreeMap::from(amounts)});
            let (rows, job) = (lua(&Value::from_iter(rows.iter().map(row))), lua(&job));
            program += &format!(
            ";(function() local job = {job}; local rate = rate_of({rows}, job)
            print(('%s %.0f'):format(rate.unit or 'cpu', price_of(rate, job.tres, {minutes}, {parts}))) end)()\n"
        );
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, program).unwrap();
        for interpreter in ["lua5.1", "lua5.4"] {
            let output = std::process::Command::new(interpreter)
                .arg(file.path())
                .output()
                .expect("Run ./dev tools");
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            assert_eq!(
                Vec::from_iter(String::from_utf8(output.stdout).unwrap().lines()),
                expected,
                "{interpreter}"
            );
        }
    }

    const TRES: [&str; 6] = ["billing", "cpu", "mem", "node", "gres/gpu", "gres/gpu:a100"];
    const NAMES: [&str; 2] = ["a", "b"];

    fn random_row(random: &mut StdRng) -> RateRow {
        let number = |random: &mut StdRng| {
            let most = *[4, 200, 1_000_000_000_000].choose(random).unwrap();
            Fraction::new(random.random_range(0..most), random.random_range(1..most))
        };
        let mut names = || {
            Vec::from_iter(
                NAMES
                    .choose(random)
                    .filter(|_| random.random_bool(0.25))
                    .map(|name| name.to_string()),
            )
        };
        let (partition, qos, account) = (names(), names(), names());
        let chosen = Vec::from_iter(TRES.iter().filter(|_| random.random_bool(0.5)));
        let weights = chosen.into_iter().map(|tres| (tres.to_string(), number(random)));
        RateRow {
            partition,
            qos,
            account,
            per_hour: Some(weights.collect()).filter(|_| random.random()),
            from_nodes: random.random_bool(0.3).then(|| random.random_range(1..12)),
            unit: random.random_bool(0.3).then_some(Resource::Gpu),
            combine: Combine::ALL.get(random.random_range(0..4)).copied(),
            round: Round::ALL.get(random.random_range(0..6)).copied(),
            factor: random.random_bool(0.6).then(|| number(random)),
            minimum_minutes: random.random_bool(0.3).then(|| random.random_range(0..1000)),
            ..RateRow::default()
        }
    }

    #[test]
    fn a_name_stays_inside_its_string() {
        let sheet = json!({"a\"]=os.exit()\n": [1, null, "é\\"]});
        let expected = r#"{["a\034\093\061os.exit\040\041\010"]={1,nil,"\195\169\092"}}"#;
        assert_eq!(lua(&sheet), expected);
    }
}

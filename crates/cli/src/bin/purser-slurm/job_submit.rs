//! Generates `job_submit.lua`, and the file of balances that it reads.

use std::collections::BTreeMap;
use std::fmt::Write;

use chrono::Utc;
use purser_domain::JobState;
use purser_domain::scheduler::{AllocationBalance, Balances, OpenHold};
use purser_domain::snapshot::{Node, PartitionState};
use purser_domain::weights::{BillingRule, Weights};
use purser_slurm::squeue::Entry;
use serde_json::{Map, Value, json};

use crate::budget::Claims;
use crate::config::{AtSubmission, Config};
use crate::state_dir::StateDir;

const SCRIPT: &str = include_str!("job_submit.lua");

pub fn script(config: &Config) -> String {
    let path = StateDir(&config.state_dir).balances();
    SCRIPT.replace("\"@BALANCES@\"", &lua_string(&path.to_string_lossy()))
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
            queued.add_waiting(balances, &entry.job);
        }
        Self { balances, partitions, nodes, held, queued }
    }

    /// Renders the balances file. Its first line changes with each write, and gives the expiry.
    pub fn to_lua(&self, config: &Config) -> String {
        let accounts = self.balances.accounts.iter().map(|(name, account)| {
            let allocations: Vec<Value> =
                account.allocations.iter().map(|allocation| self.allocation(allocation)).collect();
            (name.clone(), json!({"is_enforced": account.is_enforced, "allocations": allocations}))
        });
        let partitions = self.partitions.iter().filter_map(|partition| self.partition(partition));
        let sheet = json!({
            "link": config.link_base(),
            "refuses": config.at_submission == AtSubmission::Refuse,
            "is_enforced": self.balances.is_enforced,
            "default_partition": self.partitions.iter().find(|partition| partition.is_default).map(|partition| &partition.name),
            "partitions": partitions.collect::<Map<_, _>>(),
            "qos_factors": self.balances.qos_factors,
            "paid_reservations": set(&self.balances.paid_reservations),
            "accounts": accounts.collect::<Map<_, _>>(),
        });
        let now = Utc::now();
        let expiry = now.timestamp() + shelf_life_seconds(config);
        format!("-- expires {expiry}, written {now}\nreturn {}\n", lua(&sheet))
    }

    /// A partition's prices and time limits, or `None` if no job is refused there.
    fn partition(&self, partition: &PartitionState) -> Option<(String, Value)> {
        let terms =
            self.balances.partitions.get(&partition.name).filter(|terms| terms.confirmed)?;
        let facts = json!({
            "factor": terms.factor,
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
            "available": allocation.available,
            "held": self.held.total(id),
            "queued": self.queued.total(id),
            "caps": caps.collect::<Map<_, _>>(),
        })
    }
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
    use super::*;

    #[test]
    fn a_name_stays_inside_its_string() {
        let sheet = json!({"a\"]=os.exit()\n": [1, null, "é\\"]});
        let expected = r#"{["a\034\093\061os.exit\040\041\010"]={1,nil,"\195\169\092"}}"#;
        assert_eq!(lua(&sheet), expected);
    }
}

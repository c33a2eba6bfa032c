//! Lists the accounts, partitions and other choices that a cluster offers a user.

use std::collections::BTreeSet;

use purser_domain::snapshot::Node;
use purser_domain::why::Cause;

use super::{Cluster, timing};
use crate::format::{code, list, memory, names, time};

impl Cluster {
    pub(super) fn accounts_of<'a>(&'a self, user: &'a str) -> BTreeSet<&'a str> {
        self.associations_of(user).map(|row| row.account.as_str()).collect()
    }

    pub(super) fn listed_partitions(&self) -> impl Iterator<Item = &str> + Clone {
        let is_hidden = |partition: &purser_domain::snapshot::PartitionState| {
            partition.properties.get("Hidden").is_some_and(|flag| flag == "YES")
        };
        self.partitions()
            .iter()
            .filter(move |partition| !is_hidden(partition))
            .map(|partition| partition.name.as_str())
    }

    /// The names of the cluster's generic resources, such as `gpu:a100`.
    pub(super) fn gres_names(&self) -> BTreeSet<&str> {
        let untyped =
            self.nodes().iter().any(|node| node.gpus > 0 && node.gres.is_empty()).then_some("gpu");
        self.nodes()
            .iter()
            .flat_map(|node| node.gres.keys())
            .map(String::as_str)
            .chain(untyped)
            .collect()
    }

    pub(super) fn max_array_size(&self) -> Option<i64> {
        self.setting("MaxArraySize")?.parse().ok()
    }
}

/// A sentence that lists the valid choices, for an error that was pasted without its request.
pub fn for_cause(cluster: &Cluster, cause: Cause) -> Option<String> {
    let user = &cluster.user;
    let listed = || {
        cluster
            .partitions()
            .iter()
            .filter(|partition| cluster.listed_partitions().any(|name| name == partition.name))
    };
    let (opening, items): (&str, Vec<String>) = match cause {
        Cause::InvalidAccount => {
            ("Your accounts are", cluster.accounts_of(user).into_iter().map(code).collect())
        }
        Cause::InvalidPartition => {
            ("The partitions are", cluster.listed_partitions().map(code).collect())
        }
        Cause::InvalidGres => {
            ("The cluster has", cluster.gres_names().into_iter().map(code).collect())
        }
        Cause::InvalidQos => {
            let granted = cluster
                .associations_of(user)
                .filter_map(|row| Some((&row.account, row.properties.get("QOS")?)));
            (
                "You may use",
                granted
                    .map(|(account, qos)| format!("{} in {}", names(qos.split(',')), code(account)))
                    .collect(),
            )
        }
        Cause::TimeOverLimit => {
            let limits = listed().filter_map(|partition| {
                Some(format!("{} in {}", time(partition.max_time_minutes?), code(&partition.name)))
            });
            ("The partitions allow", limits.collect())
        }
        Cause::UnsatisfiableRequest => {
            let sizes = listed().filter_map(|partition| {
                let most = |part: fn(&Node) -> i64| cluster.nodes_of(partition).map(part).max();
                let gpus = most(|node| node.gpus)
                    .filter(|count| *count > 0)
                    .map(|count| format!(", {count} GPUs"));
                let size = format!(
                    "{} CPUs, {}{}",
                    most(|node| node.cpus)?,
                    memory(most(|node| node.memory_mib)?),
                    gpus.unwrap_or_default()
                );
                Some(format!("{} ({size})", code(&partition.name)))
            });
            ("The largest nodes are those of", sizes.collect())
        }
        Cause::ArrayTooLarge => (
            "The highest index here is",
            cluster.max_array_size().map(|size| (size - 1).to_string()).into_iter().collect(),
        ),
        Cause::Maintenance => {
            return timing::next_maintenance(cluster, None)
                .map(|next| timing::announce(cluster, next));
        }
        _ => return None,
    };
    (!items.is_empty()).then(|| format!("{opening} {}.", list(items)))
}

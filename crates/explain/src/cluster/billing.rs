//! Predicts the `billing` that Slurm would give a job, as a range over the nodes that it may get.
//!
//! No weight is negative, so the least of every resource gives the least billing, and the most of
//! every resource the most.

use std::collections::{BTreeSet, HashSet};

use purser_domain::price::Allotment;
use purser_domain::snapshot::Node;
use purser_domain::weights::{BillingRule, OtherTres, Size, Weights};
use purser_slurm::hostlist;
use purser_slurm::script::{Gres, values};

use super::demand::{Demand, Grain, PLENTY, has_room, share, times};
use super::hardware::{amount_on, has_features};
use super::{Cluster, Job, number};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Billing {
    pub least: i64,
    /// The billing on an idle cluster, with the dearest type of GPU.
    pub likely: i64,
    pub most: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum Bound {
    Least,
    Most,
}

impl Bound {
    fn of(self, values: impl Iterator<Item = i64>) -> Option<i64> {
        if self == Self::Least { values.min() } else { values.max() }
    }
}

/// A job, and the nodes that it can get.
struct Placement<'a> {
    demand: Demand<'a>,
    weights: Weights,
    /// One node of each kind, and how many there are.
    kinds: Vec<(&'a Node, i64)>,
}

impl Cluster {
    /// Predicts a job's billing. `memory_mib` overrides its total memory, which options may round.
    pub fn billing(&self, job: &Job, memory_mib: Option<i64>) -> Billing {
        let [least, likely, most] =
            self.allotments(job, memory_mib, None).map(|allotment| allotment.billing);
        Billing { least, likely, most }
    }

    /// The least, the likeliest and the most that a job may get. Where its nodes decide, as with the
    /// type of GPU, the centre's own weights say which choice is the cheapest, or else Slurm's.
    pub fn allotments(
        &self,
        job: &Job,
        memory_mib: Option<i64>,
        own: Option<Weights>,
    ) -> [Allotment; 3] {
        let slurms = job.partition.billing_weights().unwrap_or_default();
        let demand = Demand::of(self, job.request, job.partition);
        let mut placement = Placement {
            kinds: self.kinds_for(job, &demand),
            weights: own.unwrap_or_else(|| slurms.clone()),
            demand,
        };
        let (mut fewest, most) = (job.shape.nodes, placement.most_nodes(job));
        if most == 1 {
            placement.kinds.retain(|kind| has_room(kind.0, job.shape.node_needs));
        }
        let with_memory =
            |size: Size| Size { memory_mib: memory_mib.unwrap_or(size.memory_mib), ..size };
        let bill = |size: Size, bound| {
            let others = placement.other_tres(size, bound);
            Allotment::of_size(
                slurms.billing_with(with_memory(size), &others),
                with_memory(size),
                &others,
            )
        };
        if placement.kinds.is_empty() {
            let size = with_memory(job.shape.size());
            let asked = Allotment::of_size(
                slurms.billing(size),
                size,
                &placement.other_tres(size, Bound::Most),
            );
            return [asked.clone(), asked.clone(), asked];
        }
        fewest = fewest.max(placement.packed_nodes(Bound::Most)).min(most);
        // With `--gpus`, Slurm 22.05 can put more tasks on a node than `--ntasks-per-node` says.
        if job.request.nodes.is_none()
            && job.request.tasks_per_node.is_some()
            && placement.demand.gpus_in_all > 0
        {
            let most_gpus = placement.each(Bound::Most, |node| node.gpus);
            fewest = fewest.min(share(placement.demand.gpus_in_all, most_gpus));
        }
        // Of a range of nodes, Slurm gives as many as it can.
        let likely = match job.request.text("nodes").and_then(values::nodes) {
            Some((from, to)) if from < to => placement.size(most, Bound::Least),
            _ => job.shape.size(),
        };
        let [least, mut most] = [(fewest, Bound::Least), (most, Bound::Most)]
            .map(|(nodes, bound)| bill(placement.size(nodes, bound), bound));
        let mut likely = bill(likely, Bound::Most);
        most.billing = most.billing.max(least.billing);
        likely.billing = likely.billing.clamp(least.billing, most.billing);
        [least, likely, most]
    }

    /// Groups into kinds the nodes that can take at least one of the job's tasks.
    fn kinds_for<'a>(&'a self, job: &Job<'a>, demand: &Demand) -> Vec<(&'a Node, i64)> {
        let request = job.request;
        let names = |option| {
            request.text(option).and_then(hostlist::expand).map(HashSet::<String>::from_iter)
        };
        // Slurm adds to the named nodes if the job needs more.
        let only = names("nodelist").filter(|named| named.len() as i64 >= job.shape.nodes);
        let excluded = names("exclude").unwrap_or_default();
        let tasks = request.tasks_per_node.filter(|_| request.tasks.is_none()).unwrap_or(1);
        let cpus = times(tasks, demand.cpus_per_task);
        let gpus = demand.gpus_per_node.max(times(tasks, demand.gpus_per_task));
        let needs = [cpus, demand.memory_mib([1, cpus, gpus], 0), gpus];
        let is_eligible = |node: &&Node| {
            only.as_ref().is_none_or(|named| named.contains(&node.name))
                && !excluded.contains(&node.name)
                && has_room(node, needs)
                && request.text("constraint").is_none_or(|wanted| {
                    node.features.is_empty() && node.sockets.is_none() || has_features(node, wanted)
                })
                && request.gres.iter().all(|gres| amount_on(node, gres) >= gres.count)
                && request
                    .gpus
                    .iter()
                    .chain(&request.gpus_per_task)
                    .all(|gres| amount_on(node, gres) > 0)
        };
        let figures = |node: &Node| {
            (node.cpus, node.memory_mib, node.gpus, node.threads_per_core, node.sockets)
        };
        let mut kinds: Vec<(&Node, i64)> = Vec::new();
        for node in self.nodes_of(job.partition).filter(is_eligible) {
            let is_alike = |kind: &&mut (&Node, i64)| {
                figures(kind.0) == figures(node) && kind.0.gres == node.gres
            };
            // Neighbours are mostly alike. Trying only the last few kinds keeps this quick.
            match kinds.iter_mut().rev().take(8).find(is_alike) {
                Some(kind) => kind.1 += 1,
                None => kinds.push((node, 1)),
            }
        }
        kinds
    }
}

impl Placement<'_> {
    fn each(&self, bound: Bound, part: impl Fn(&Node) -> i64) -> i64 {
        bound.of(self.kinds.iter().map(|kind| part(kind.0))).unwrap_or(0)
    }

    /// Sums `part` over the `count` nodes that have the least of it, or the most.
    fn sum(&self, count: i64, bound: Bound, part: impl Fn(&Node) -> i64) -> i64 {
        let mut kinds: Vec<(i64, i64)> =
            self.kinds.iter().map(|kind| (part(kind.0), kind.1)).collect();
        kinds.sort_by_key(|kind| if bound == Bound::Least { kind.0 } else { -kind.0 });
        let (mut sum, mut left) = (0_i64, count);
        for (each, present) in &kinds {
            sum = sum.saturating_add(each.saturating_mul(left.min(*present)));
            left -= left.min(*present);
        }
        sum.saturating_add(kinds.last().map_or(0, |kind| kind.0.saturating_mul(left)))
    }

    /// How many nodes the job needs when packed onto the smallest nodes, or the largest.
    fn packed_nodes(&self, bound: Bound) -> i64 {
        let demand = &self.demand;
        let usable_cpus = |node: &Node| match demand.uses_one_thread {
            true => node.cpus / node.threads_per_core.unwrap_or(1).max(1),
            false => node.cpus,
        };
        let gpus = |node: &Node| {
            let asked = demand.request.gpus.iter().chain(&demand.request.gpus_per_task);
            asked.map(|gres| amount_on(node, gres)).min().unwrap_or(node.gpus)
        };
        let has = [
            self.each(bound, usable_cpus),
            self.each(bound, |node| node.memory_mib),
            self.each(bound, gpus),
        ];
        demand.packed_nodes(has.map(|amount| if amount > 0 { amount } else { PLENTY }))
    }

    /// The most nodes that the job can get: a busy cluster spreads it over whatever is free.
    fn most_nodes(&self, job: &Job) -> i64 {
        let (demand, request) = (&self.demand, job.request);
        // Its GPUs can even be on more nodes than it has tasks.
        let pieces = request.tasks.unwrap_or(1).max(demand.gpus_in_all);
        let most = match request.text("nodes").and_then(values::nodes) {
            Some((_, most)) => most.min(request.tasks.unwrap_or(PLENTY)),
            None if demand.grain == Grain::Node && request.text("spread-job").is_none() => {
                self.packed_nodes(Bound::Least)
            }
            None => pieces,
        };
        let present = self.kinds.iter().map(|kind| kind.1).sum();
        let allowed = number(&job.partition.properties, "MaxNodes").unwrap_or(PLENTY);
        most.min(present).min(allowed).max(job.shape.nodes)
    }

    fn size(&self, nodes: i64, bound: Bound) -> Size {
        let demand = &self.demand;
        let sum = |part: fn(&Node) -> i64| self.sum(nodes, bound, part);
        let (cpus, gpus) = match demand.grain {
            Grain::Node => (
                sum(|node| node.cpus).max(demand.cpus(nodes)),
                sum(|node| node.gpus).max(demand.gpus(nodes)),
            ),
            // Slurm counts `--cpus-per-gpu` on each node before it knows how many GPUs that gives.
            _ if bound == Bound::Most && nodes > 1 && demand.gpus_per_node == 0 => {
                let considered = sum(|node| node.gpus).min(times(demand.gpus(nodes), nodes));
                (
                    self.cpus(nodes, bound).max(times(considered, demand.cpus_per_gpu)),
                    demand.gpus(nodes),
                )
            }
            _ => (self.cpus(nodes, bound), demand.gpus(nodes)),
        };
        let threads = match (demand.uses_one_thread, bound) {
            (true, Bound::Least) => {
                self.each(Bound::Most, |node| node.threads_per_core.unwrap_or(1))
            }
            (true, Bound::Most) => {
                self.each(Bound::Least, |node| node.threads_per_core.unwrap_or(1))
            }
            (false, _) => 1,
        };
        let used_cpus = match demand.grain {
            Grain::Core if demand.uses_one_thread => demand.cpus(nodes),
            _ => share(cpus, threads).max(demand.cpus(nodes)),
        };
        let memory_mib = demand.memory_mib([nodes, used_cpus, gpus], sum(|node| node.memory_mib));
        Size { nodes, cpus, gpus, memory_mib }
    }

    /// The CPUs that the job is given. Each node rounds its part up to whole cores or sockets.
    fn cpus(&self, nodes: i64, bound: Bound) -> i64 {
        let demand = &self.demand;
        let is_even = nodes == 1
            || demand.request.tasks.is_none_or(|tasks| tasks == nodes) && demand.gpus_in_all == 0;
        self.each(bound, |node| {
            let (grain, taken) = (demand.threads_in_grain(node), demand.threads_taken(nodes, node));
            let per_task = share(taken, demand.tasks(nodes));
            let tasks_on_each = demand.request.tasks_per_node.filter(|_| demand.gpus_in_all > 0);
            let on_all = times(times(per_task, tasks_on_each.unwrap_or(1)), nodes);
            let taken = if bound == Bound::Most { taken.max(on_all) } else { taken };
            let grains = match bound {
                _ if is_even => times(share(share(taken, nodes), grain), nodes),
                Bound::Most if per_task % grain != 0 || demand.gpus_in_all > 0 => {
                    (taken + times(nodes, grain - 1)) / grain
                }
                _ => share(taken, grain).max(nodes),
            };
            times(grains, grain)
        })
    }

    /// The job's other billed resources: licences, types of GPU and other generic resources.
    fn other_tres(&self, size: Size, bound: Bound) -> OtherTres {
        let (request, mut all) = (self.demand.request, OtherTres::new());
        let mut add =
            |name: String, count: f64| *all.entry(name.to_lowercase()).or_default() += count;
        let mut licenses: Vec<(String, f64)> = request
            .licenses
            .iter()
            .map(|license| {
                (format!("license/{}", license.name.to_lowercase()), license.count as f64)
            })
            .collect();
        if request.needs_one_license {
            let price = |license: &(String, f64)| self.weights.of(&license.0) * license.1;
            licenses.sort_by(|a, b| price(a).total_cmp(&price(b)));
            if bound == Bound::Most {
                licenses.reverse();
            }
            licenses.truncate(1);
        }
        licenses.into_iter().for_each(|(name, count)| add(name, count));
        if self.demand.grain == Grain::Node {
            let names: BTreeSet<String> =
                self.kinds.iter().flat_map(|kind| kind.0.other_tres().into_keys()).collect();
            for name in names.into_iter().filter(|name| self.weights.of(name) > 0.0) {
                let on =
                    |node: &Node| node.other_tres().get(&name).map_or(0, |count| *count as i64);
                let count = self.sum(size.nodes, bound, on) as f64;
                add(name, count);
            }
            return all;
        }
        let counts = (request.gres.iter().map(|gres| (gres, size.nodes)))
            .chain(request.gpus_per_task.iter().map(|gres| (gres, self.demand.tasks(size.nodes))))
            .chain(request.gpus.iter().map(|gres| (gres, 1)));
        let mut typed_gpus = 0;
        for (Gres { name, kind, count }, repeats) in counts {
            let mut count = times(*count, repeats);
            if name != "gpu" {
                add(format!("gres/{name}"), count as f64);
            } else if kind.is_some() {
                count = count.min(size.gpus - typed_gpus);
                typed_gpus += count;
            }
            kind.iter().for_each(|kind| add(format!("gres/{name}:{kind}"), count as f64));
        }
        for (name, count) in self.types_for(size.gpus - typed_gpus, bound) {
            add(name, count);
        }
        all
    }

    /// Picks the cheapest or dearest types for GPUs that were requested without a type.
    fn types_for(&self, gpus: i64, bound: Bound) -> Vec<(String, f64)> {
        let on_nodes = self.kinds.iter().flat_map(|kind| kind.0.gres.keys());
        let types: BTreeSet<String> = on_nodes
            .filter(|name| name.split(':').next() == Some("gpu"))
            .map(|name| format!("gres/{}", name.to_lowercase()))
            .collect();
        let mut types: Vec<(String, f64)> = match types.is_empty() {
            true => {
                self.weights.gpu_types().map(|(name, weight)| (name.to_owned(), weight)).collect()
            }
            false => (types.into_iter())
                .map(|name| (if name.contains(':') { self.weights.of(&name) } else { 0.0 }, name))
                .map(|(weight, name)| (name, weight))
                .collect(),
        };
        types.sort_by(|a, b| a.1.total_cmp(&b.1));
        let has_free_type = types.first().is_some_and(|kind| kind.1 == 0.0);
        // Where only the dearest part counts, a mix of types is cheaper than any one of them.
        if bound == Bound::Least
            && gpus > 1
            && self.weights.rule() == BillingRule::MaxTres
            && !has_free_type
            && types.len() > 1
        {
            let each = gpus as f64 / types.iter().map(|kind| 1.0 / kind.1).sum::<f64>();
            return types
                .into_iter()
                .map(|(name, weight)| (name, (each / weight).floor()))
                .collect();
        }
        let chosen = if bound == Bound::Least { types.into_iter().next() } else { types.pop() };
        chosen.filter(|kind| kind.1 > 0.0).map(|kind| (kind.0, gpus as f64)).into_iter().collect()
    }
}

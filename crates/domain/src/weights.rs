//! A partition's `TRESBillingWeights`, and the `billing` that Slurm works out from them.
//!
//! Slurm multiplies in floating point and then truncates, so this does too: at a weight of 0.29 it
//! bills 100 cores as 28.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Resource;
use crate::amount::format_thousandths;
use crate::price::MAX_BILLING;

const MAX_LIST_BYTES: usize = 10_000;
const MAX_WEIGHT: f64 = 1e12;
const GPU: &str = "gres/gpu";
const GPU_TYPE: &str = "gres/gpu:";

/// What a whole job is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Size {
    pub cpus: i64,
    pub memory_mib: i64,
    pub gpus: i64,
    #[serde(default)]
    pub nodes: i64,
}

/// What a job is given besides its `Size`, by Slurm's names in lower case, such as `gres/gpu:a100`
/// or `license/matlab`.
pub type OtherTres = BTreeMap<String, f64>;

text_enum! {
    /// How the weighted parts add up, as `PriorityFlags` says.
    pub enum BillingRule {
        Sum = "sum",
        /// Of cores, memory, nodes and generic resources, only the dearest counts.
        MaxTres = "max_tres",
        /// Generic resources are added to the dearest of cores, memory and nodes.
        MaxTresGres = "max_tres_gres",
    }
}

impl BillingRule {
    pub fn of_priority_flags(flags: &str) -> Self {
        let has = |flag| flags.split(',').any(|known| known.trim() == flag);
        match (has("MAX_TRES"), has("MAX_TRES_GRES")) {
            (_, true) => Self::MaxTresGres,
            (true, false) => Self::MaxTres,
            (false, false) => Self::Sum,
        }
    }

    pub fn takes_dearest_of(self, tres: &str) -> bool {
        let is_of_node = ["cpu", "mem", "node"].contains(&tres);
        match self {
            Self::Sum => false,
            Self::MaxTres => is_of_node || tres.starts_with("gres/"),
            Self::MaxTresGres => is_of_node,
        }
    }
}

/// A partition's weights, as `slurm.conf` has them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ExactWeights {
    /// The value of `TRESBillingWeights`, such as `CPU=0.0078125,Mem=0.25G,GRES/gpu:a100=4`.
    pub list: String,
    pub rule: BillingRule,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "ExactWeights", into = "ExactWeights")]
pub struct Weights {
    written: ExactWeights,
    /// By name in lower case. Memory and burst buffers are weighed by the MiB.
    by_tres: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "\"{0:.60}\" is no weight. Write them as in TRESBillingWeights, such as \
     CPU=1,Mem=0.25G,GRES/gpu=8, each from 0 up"
)]
pub struct BadWeight(String);

impl Weights {
    pub fn parse(list: &str, rule: BillingRule) -> Result<Self, BadWeight> {
        let list: String = list.trim().trim_matches('"').split_whitespace().collect();
        let entries = list.split(',').filter(|entry| !entry.is_empty());
        let by_tres: BTreeMap<_, _> = entries
            .map(|entry| weight_of(entry).ok_or_else(|| BadWeight(entry.to_owned())))
            .collect::<Result<_, _>>()?;
        match by_tres.is_empty() || list.len() > MAX_LIST_BYTES {
            true => Err(BadWeight(list)),
            false => Ok(Self { written: ExactWeights { list, rule }, by_tres }),
        }
    }

    /// The weights that a form suggests. Slurm's own default counts cores, even on GPU partitions.
    pub fn usual_for(resource: Resource) -> Self {
        let (name, tres) =
            if resource == Resource::Gpu { ("GRES/gpu", GPU) } else { ("CPU", "cpu") };
        let written = ExactWeights { list: format!("{name}=1"), rule: BillingRule::Sum };
        Self { written, by_tres: [(tres.to_owned(), 1.0)].into() }
    }

    pub fn list(&self) -> &str {
        &self.written.list
    }

    pub fn rule(&self) -> BillingRule {
        self.written.rule
    }

    /// The weight of one core, MiB, node and so on.
    pub fn of(&self, tres: &str) -> f64 {
        self.by_tres.get(tres).copied().unwrap_or(0.0)
    }

    /// Each weight above zero, with that of memory by the GiB.
    pub fn listed(&self) -> impl Iterator<Item = (&str, f64)> {
        let weighted = self.by_tres.iter().filter(|(_, weight)| **weight > 0.0);
        weighted.map(|(name, weight)| {
            (name.as_str(), if name == "mem" { weight * 1024.0 } else { *weight })
        })
    }

    /// The types of GPU that have a weight of their own, each with its full name.
    pub fn gpu_types(&self) -> impl Iterator<Item = (&str, f64)> {
        let typed = self.by_tres.iter().filter(|(name, _)| name.starts_with(GPU_TYPE));
        typed.map(|(name, weight)| (name.as_str(), *weight))
    }

    pub fn counts_gpus(&self) -> bool {
        self.of(GPU) > 0.0 || self.gpu_types().any(|(_, weight)| weight > 0.0)
    }

    /// Computes a job's billing. Its GPUs, of unknown type, count as the cheapest weighted type.
    pub fn billing(&self, size: Size) -> i64 {
        let cheapest = self.gpu_types().min_by(|a, b| a.1.total_cmp(&b.1));
        let typed = cheapest.map(|(name, _)| (name.to_owned(), size.gpus as f64));
        self.billing_with(size, &typed.into_iter().collect())
    }

    pub fn billing_with(&self, size: Size, others: &OtherTres) -> i64 {
        let own =
            [("cpu", size.cpus), ("mem", size.memory_mib), ("node", size.nodes), (GPU, size.gpus)];
        let own = own.map(|(name, count)| (name, count as f64));
        let (mut dearest, mut sum) = (0.0_f64, 0.0);
        for (tres, count) in
            own.into_iter().chain(others.iter().map(|other| (&**other.0, *other.1)))
        {
            match self.rule().takes_dearest_of(tres) {
                true => dearest = dearest.max(count * self.of(tres)),
                false => sum += count * self.of(tres),
            }
        }
        ((dearest + sum) as i64).clamp(0, MAX_BILLING)
    }

    pub fn rounded(&self) -> RoundedWeights {
        let thousandths = |weight: f64| (weight * 1000.0).round() as i64;
        let cheapest_type = self.gpu_types().map(|typed| typed.1).reduce(f64::min);
        RoundedWeights {
            cpu: thousandths(self.of("cpu")),
            memory_gib: thousandths(self.of("mem") * 1024.0),
            gpu: thousandths(
                Some(self.of(GPU)).filter(|weight| *weight > 0.0).or(cheapest_type).unwrap_or(0.0),
            ),
            max_tres: self.rule() != BillingRule::Sum,
        }
    }
}

/// Reads one entry's name and weight. `Mem=0.25G` is a quarter for each GiB.
fn weight_of(entry: &str) -> Option<(String, f64)> {
    let entry = entry.to_lowercase();
    let (name, weight) = entry.split_once('=')?;
    let is_tres = name.contains('/')
        || ["billing", "cpu", "energy", "mem", "node", "pages", "vmem"].contains(&name);
    let without_bytes = weight.strip_suffix('b').unwrap_or(weight);
    let number = without_bytes.strip_suffix(['k', 'm', 'g', 't', 'p']).unwrap_or(weight);
    let unit = weight[number.len()..].chars().next().and_then(|suffix| "kmgtp".find(suffix));
    let own_unit = if name == "mem" || name.starts_with("bb/") { 2 } else { 0 };
    let power = unit.map_or(0, |index| (index as i32 + 1 - own_unit).max(0));
    let number = number.parse::<f64>().ok().filter(|number| (0.0..=MAX_WEIGHT).contains(number))?;
    is_tres.then(|| (name.to_owned(), number / 1024_f64.powi(power)))
}

/// Slurm bills the cores where a partition has no weights.
impl Default for Weights {
    fn default() -> Self {
        Self::usual_for(Resource::Cpu)
    }
}

impl PartialEq for Weights {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl Eq for Weights {}

impl TryFrom<ExactWeights> for Weights {
    type Error = BadWeight;

    fn try_from(written: ExactWeights) -> Result<Self, BadWeight> {
        Self::parse(&written.list, written.rule)
    }
}

impl From<Weights> for ExactWeights {
    fn from(weights: Weights) -> Self {
        weights.written
    }
}

impl fmt::Display for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rule() {
            BillingRule::Sum => f.write_str(self.list()),
            rule => write!(f, "{} under {}", self.list(), rule.as_str().to_uppercase()),
        }
    }
}

/// The commonest three of a partition's weights, to the nearest thousandth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Weights"))]
pub struct RoundedWeights {
    pub cpu: i64,
    pub memory_gib: i64,
    pub gpu: i64,
    /// `PriorityFlags=MAX_TRES`: the dearest part is billed instead of the sum.
    pub max_tres: bool,
}

impl TryFrom<RoundedWeights> for Weights {
    type Error = BadWeight;

    fn try_from(rounded: RoundedWeights) -> Result<Self, BadWeight> {
        let [cpu, memory, gpu] = [rounded.cpu, rounded.memory_gib, rounded.gpu]
            .map(|weight| format_thousandths(weight).replace(',', ""));
        let rule = if rounded.max_tres { BillingRule::MaxTres } else { BillingRule::Sum };
        Self::parse(&format!("CPU={cpu},Mem={memory}G,GRES/gpu={gpu}"), rule)
    }
}

#[cfg(test)]
mod tests {
    use super::BillingRule::*;
    use super::*;

    fn billing(list: &str, rule: BillingRule, [nodes, cpus, gib, gpus]: [i64; 4]) -> i64 {
        let size = Size { cpus, memory_mib: gib * 1024, gpus, nodes };
        Weights::parse(list, rule).unwrap().billing(size)
    }

    #[test]
    fn fine_weights_and_nodes_count_exactly() {
        assert_eq!(billing("Node=1", Sum, [3, 192, 0, 0]), 3);
        assert_eq!(billing("CPU=0.0104167", Sum, [1, 96, 0, 0]), 1);
        assert_eq!(billing("CPU=0.0078125", Sum, [50, 6400, 0, 0]), 50);
        assert_eq!(billing("CPU=0.29", Sum, [1, 100, 0, 0]), 28);
    }

    #[test]
    fn each_rule_adds_the_parts_up_in_its_own_way() {
        let list = "CPU=1,Mem=0.25G,GRES/gpu=16";
        let all = [Sum, MaxTres, MaxTresGres].map(|rule| billing(list, rule, [1, 4, 64, 1]));
        assert_eq!(all, [36, 16, 32]);
        assert_eq!(BillingRule::of_priority_flags("NO_FAIR_TREE,MAX_TRES_GRES"), MaxTresGres);
    }

    #[test]
    fn a_type_of_gpu_counts_beside_the_gpu_and_a_licence_beside_everything() {
        let weights = Weights::parse("CPU=1,GRES/gpu=10,GRES/gpu:A100=30,License/cfd=5", MaxTres);
        let others = [("gres/gpu:a100".to_owned(), 2.0), ("license/cfd".to_owned(), 3.0)].into();
        let size = Size { cpus: 8, gpus: 2, nodes: 1, memory_mib: 0 };
        assert_eq!(weights.unwrap().billing_with(size, &others), 75);
    }

    #[test]
    fn a_unit_divides_the_weight() {
        for list in ["Mem=.25G", "mem=256T", "Mem=0.000244140625", "\"Mem = 2.5e-1GB\""] {
            assert_eq!(billing(list, Sum, [1, 1, 64, 0]), 16, "{list}");
        }
        assert_eq!(billing("CPU=512K", Sum, [1, 64, 0, 0]), 32);
    }

    #[test]
    fn what_is_no_weight_is_named() {
        for entry in ["CPU", "CPU=-1", "CPU=one", "GPU=2", "CPU=inf", "CPU=1X"] {
            let refusal = Weights::parse(&format!("Node=1,{entry}"), Sum).unwrap_err();
            assert_eq!(refusal, BadWeight(entry.to_owned()));
        }
    }

    #[test]
    fn thousandths_come_back_as_they_were_given() {
        let rounded = RoundedWeights { cpu: 1_234_567, memory_gib: 31, gpu: 0, max_tres: true };
        assert_eq!(Weights::try_from(rounded).unwrap().rounded(), rounded);
    }
}

//! Says how a price comes about, to someone who has never heard of Slurm's billing.

use purser_domain::{Factor, Factors};

pub const WHAT_SIZE_IS: &str =
    "A job's size is one figure for its cores, memory and GPUs together.";

/// ` × 2 for the partition × 0.5 for the QOS`, without those that change nothing.
pub fn multipliers(rate: Factors) -> String {
    let named = [(rate.partition, "partition"), (rate.qos, "QOS")];
    let changing = named.into_iter().filter(|(factor, _)| *factor != Factor::ONE);
    changing.map(|(factor, what)| format!(" × {factor} for the {what}")).collect()
}

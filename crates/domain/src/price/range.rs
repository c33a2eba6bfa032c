//! The price of a job that is yet to be submitted, which can depend on the nodes that it gets.

use serde::{Deserialize, Serialize};

use super::PricedJob;
use crate::amount::grouped;
use crate::{Denomination, Minutes};

/// A job at its cheapest, its likeliest and its dearest.
#[derive(Clone, Debug)]
pub struct PriceBounds {
    pub least: PricedJob,
    pub likely: PricedJob,
    pub most: PricedJob,
}

impl PriceBounds {
    /// The likeliest cost of so many tasks, and its range if there is one.
    pub fn of_all(&self, tasks: i64, minutes: i64) -> (Minutes, Option<PriceRange>) {
        let cost = |job: &PricedJob| {
            Minutes(job.hold(minutes).0.saturating_mul(tasks).min(Minutes::MAX.0))
        };
        let range = PriceRange {
            least_billing: self.least.allotment.billing,
            most_billing: self.most.allotment.billing,
            least_cost: cost(&self.least),
            most_cost: cost(&self.most),
        };
        let is_open = match self.likely.rate.is_plain() {
            true => range.least_billing < range.most_billing,
            false => range.least_cost < range.most_cost,
        };
        (cost(&self.likely), is_open.then_some(range))
    }
}

/// What a job may be billed where that depends on the nodes that it gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PriceRange {
    pub least_billing: i64,
    pub most_billing: i64,
    pub least_cost: Minutes,
    pub most_cost: Minutes,
}

impl PriceRange {
    /// `is_by_billing` says that the price is Slurm's billing, and not the centre's own weights.
    pub fn explain(self, unit: Denomination, is_by_billing: bool) -> String {
        let [least, most] = [self.least_billing, self.most_billing].map(grouped);
        let cause = match is_by_billing {
            true => format!(
                "Slurm counts its size as from {least} to {most}, depending on the nodes that it gets, so"
            ),
            false => "Depending on the nodes that it gets,".to_owned(),
        };
        format!(
            "{cause} its full time costs from {} to {}.",
            unit.short(self.least_cost),
            unit.short(self.most_cost)
        )
    }
}

//! Prices a job that is yet to be submitted, for the planner and the script checker.

use chrono::{DateTime, Utc};
use purser_domain::price::{Allotment, PriceBounds, PricedJob};
use purser_domain::run::Details;
use purser_domain::{PartitionId, Rate};
use purser_explain::cluster::{Cluster, Job};
use purser_ledger::ledger::tariff::Tariff;

/// A job's sizes, of which the price can be asked under any QOS.
#[derive(Clone)]
pub(crate) struct SizedJob {
    account: String,
    partition: PartitionId,
    reservation: Option<String>,
    at: DateTime<Utc>,
    /// The least, the likeliest and the most that it may get.
    allotments: [Allotment; 3],
}

impl SizedJob {
    /// `memory_mib` overrides the job's total memory, which options may round.
    pub fn of(
        cluster: &Cluster,
        tariff: &Tariff,
        (job, partition): (&Job, PartitionId),
        memory_mib: Option<i64>,
    ) -> Self {
        let mut sized = Self {
            account: job.account.clone().unwrap_or_default().to_lowercase(),
            partition,
            reservation: job.request.text("reservation").map(str::to_owned),
            at: cluster.now,
            allotments: Default::default(),
        };
        let rate = sized.rate(tariff, job.qos.as_deref(), Some(job.shape.nodes));
        sized.allotments = cluster.allotments(job, memory_mib, rate.own_weights());
        sized
    }

    fn rate(&self, tariff: &Tariff, qos: Option<&str>, nodes: Option<i64>) -> Rate {
        let details = Details {
            qos: qos.map(str::to_lowercase),
            reservation: self.reservation.clone(),
            nodes,
            ..Details::default()
        };
        tariff.rate_ahead(&self.account, self.partition, &details, self.at)
    }

    pub fn price(&self, tariff: &Tariff, qos: Option<&str>, minutes: i64) -> PriceBounds {
        let jobs = self.allotments.clone().map(|allotment| PricedJob {
            rate: self.rate(tariff, qos, allotment.amount("node")),
            allotment,
        });
        let likely = jobs[1].clone();
        // A discount for large jobs can make the largest size the cheapest.
        let mut by_cost = jobs;
        by_cost.sort_by_key(|job| job.hold(minutes));
        let [least, _, most] = by_cost;
        PriceBounds { least, likely, most }
    }
}

pub(crate) fn lowered(qos: &str) -> String {
    format!(
        "The project has used so much of its award that the rules put its jobs under the QOS {qos}, until it gets more credit."
    )
}

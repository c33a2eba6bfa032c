//! Works out, from the portal's balances, what waiting jobs would cost and whether they fit.

use std::collections::HashMap;

use purser_domain::ladder::Admitted;
use purser_domain::price::{Allotment, Circumstances, PricedJob};
use purser_domain::scheduler::{AllocationBalance, Balances};
use purser_domain::snapshot::QueuedJob;
use purser_domain::{AllocationId, Factors, Rate};
use purser_slurm::squeue::Entry;

/// What would become of a job if it started now.
pub enum Prospect<'a> {
    NeverRefused,
    /// No allocation covers it, or its ladder admits no such job.
    Refused,
    /// The cost, and the allocation that would pay it.
    Costs(i64, &'a AllocationBalance),
}

/// A job that waits, as far as its price depends on it.
pub struct Waiting<'a> {
    pub job: &'a QueuedJob,
    pub qos: Option<&'a str>,
    pub allotment: Allotment,
}

impl<'a> Waiting<'a> {
    pub fn of(entry: &'a Entry) -> Self {
        let allotment =
            Allotment::new(entry.job.billing, Some(entry.tres.clone().unwrap_or_default()));
        Self { job: &entry.job, qos: entry.job.qos.as_deref(), allotment }
    }

    /// `None` where no job is refused.
    fn rate(&self, balances: &Balances, partition: &str) -> Option<Rate> {
        let terms = balances.partitions.get(partition)?;
        let job = Circumstances {
            cluster: "",
            partition,
            partition_resource: terms.resource,
            account: &self.job.account,
            qos: self.qos,
            nodes: self.allotment.amount("node"),
            started_at: self.job.submitted_at,
            is_reserved_block: false,
        };
        let is_enforced = balances
            .accounts
            .get(&self.job.account)
            .map_or(balances.is_enforced, |account| account.is_enforced);
        Some(Rate::of(&balances.rates, &balances.units, &job))
            .filter(|rate| is_enforced && (terms.confirmed || rate.is_complete()))
    }
}

/// The allocation that would pay for a job, if it is enforced.
pub fn allocation<'a>(
    balances: &'a Balances,
    job: &Waiting,
    partition: &str,
) -> Option<&'a AllocationBalance> {
    let unit = job.rate(balances, partition)?.resource;
    let mut own = balances.accounts.get(&job.job.account)?.allocations.iter();
    own.find(|allocation| {
        allocation.resource == unit && allocation.partitions.iter().any(|name| name == partition)
    })
}

pub fn prospect<'a>(balances: &'a Balances, waiting: &Waiting, partition: &str) -> Prospect<'a> {
    let Some(mut rate) = waiting.rate(balances, partition) else { return Prospect::NeverRefused };
    let (job, allocation) = (waiting.job, allocation(balances, waiting, partition));
    rate.factors.extend(
        allocation.zip(waiting.qos).and_then(|(allocation, qos)| allocation.surcharges.get(qos)),
    );
    if job.reservations().any(|name| balances.paid_reservations.iter().any(|paid| paid == name)) {
        rate.page = Factors::FREE;
    }
    let cost = PricedJob { rate, allotment: waiting.allotment.clone() }
        .hold(job.time_limit_minutes.unwrap_or(UNLIMITED_MINUTES))
        .0;
    match allocation {
        Some(AllocationBalance { rung, .. })
            if rung.jobs == Admitted::Nothing || rung.is_closed(waiting.qos) =>
        {
            Prospect::Refused
        }
        _ if cost == 0 => Prospect::NeverRefused,
        Some(allocation) => Prospect::Costs(cost, allocation),
        None => Prospect::Refused,
    }
}

/// What Slurm itself shows for a job without a limit.
pub const UNLIMITED_MINUTES: i64 = 365 * 24 * 60;

/// Minutes that jobs lay claim to, by allocation and user.
#[derive(Default)]
pub struct Claims(HashMap<AllocationId, HashMap<String, i64>>);

impl Claims {
    pub fn add(&mut self, allocation: AllocationId, user: &str, minutes: i64) {
        let claim =
            self.0.entry(allocation).or_default().entry(user.to_ascii_lowercase()).or_default();
        *claim = claim.saturating_add(minutes);
    }

    pub fn add_waiting(&mut self, balances: &Balances, waiting: &Waiting) {
        if let Prospect::Costs(cost, allocation) =
            prospect(balances, waiting, waiting.job.first_partition())
        {
            self.add(allocation.id, &waiting.job.user, cost);
        }
    }

    pub fn total(&self, allocation: AllocationId) -> i64 {
        let claims = self.0.get(&allocation).into_iter().flat_map(HashMap::values);
        claims.copied().fold(0, i64::saturating_add)
    }

    pub fn of_user(&self, allocation: AllocationId, user: &str) -> i64 {
        self.0
            .get(&allocation)
            .and_then(|claims| claims.get(&user.to_ascii_lowercase()))
            .copied()
            .unwrap_or(0)
    }

    /// Adds the job if it fits beside the others. Slurm may start it in any of its partitions, so
    /// it has to fit in each.
    pub fn admit(&mut self, balances: &Balances, waiting: &Waiting) -> bool {
        let job = waiting.job;
        let fits = job.partition.split(',').all(|partition| {
            match prospect(balances, waiting, partition) {
                Prospect::NeverRefused => true,
                Prospect::Refused => false,
                Prospect::Costs(cost, allocation) => {
                    let own = self.of_user(allocation.id, &job.user).saturating_add(cost);
                    let mut caps = allocation.left_under_cap.iter();
                    self.total(allocation.id).saturating_add(cost) <= allocation.available.0
                        && caps.all(|(user, left)| {
                            own <= left.0 || !user.eq_ignore_ascii_case(&job.user)
                        })
                }
            }
        });
        if fits {
            self.add_waiting(balances, waiting);
        }
        fits
    }
}

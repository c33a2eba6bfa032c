//! Works out, from the portal's balances, what waiting jobs would cost and whether they fit.

use std::collections::HashMap;

use purser_domain::scheduler::{AllocationBalance, Balances};
use purser_domain::snapshot::QueuedJob;
use purser_domain::{AllocationId, Factor, Rate};

/// What would become of a job if it started now.
pub enum Prospect<'a> {
    NeverRefused,
    NoAllocation,
    /// The cost in minutes, and the allocation that would pay it.
    Costs(i64, &'a AllocationBalance),
}

pub fn prospect<'a>(balances: &'a Balances, job: &QueuedJob, partition: &str) -> Prospect<'a> {
    let account = balances.accounts.get(&job.account);
    let is_enforced = account.map_or(balances.is_enforced, |account| account.is_enforced);
    let is_prepaid =
        job.reservations().any(|name| balances.paid_reservations.iter().any(|paid| paid == name));
    let terms = balances.partitions.get(partition).filter(|terms| terms.confirmed);
    let Some(terms) = terms.filter(|_| is_enforced && !is_prepaid) else {
        return Prospect::NeverRefused;
    };
    let qos = job.qos.as_ref().and_then(|qos| balances.qos_factors.get(qos));
    let rate = Rate { partition: terms.factor, qos: qos.copied().unwrap_or(Factor::ONE) };
    let cost = rate.hold(job.billing, job.time_limit_minutes.unwrap_or(UNLIMITED_MINUTES)).0;
    let mut allocations = account.into_iter().flat_map(|account| &account.allocations);
    match allocations.find(|allocation| allocation.partitions.iter().any(|name| name == partition))
    {
        _ if cost == 0 => Prospect::NeverRefused,
        Some(allocation) => Prospect::Costs(cost, allocation),
        None => Prospect::NoAllocation,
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

    pub fn add_waiting(&mut self, balances: &Balances, job: &QueuedJob) {
        if let Prospect::Costs(cost, allocation) = prospect(balances, job, job.first_partition()) {
            self.add(allocation.id, &job.user, cost);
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
    pub fn admit(&mut self, balances: &Balances, job: &QueuedJob) -> bool {
        let fits =
            job.partition.split(',').all(|partition| match prospect(balances, job, partition) {
                Prospect::NeverRefused => true,
                Prospect::NoAllocation => false,
                Prospect::Costs(cost, allocation) => {
                    let own = self.of_user(allocation.id, &job.user).saturating_add(cost);
                    let mut caps = allocation.left_under_cap.iter();
                    self.total(allocation.id).saturating_add(cost) <= allocation.available.0
                        && caps.all(|(user, left)| {
                            own <= left.0 || !user.eq_ignore_ascii_case(&job.user)
                        })
                }
            });
        if fits {
            self.add_waiting(balances, job);
        }
        fits
    }
}

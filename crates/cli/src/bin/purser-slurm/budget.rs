//! Works out, from the portal's balances, what waiting jobs would cost and whether they fit.

use std::collections::HashMap;

use purser_domain::ladder::Admitted;
use purser_domain::price::{Allotment, Circumstances, PricedJob};
use purser_domain::scheduler::{AccountBalances, AllocationBalance, Balances};
use purser_domain::snapshot::QueuedJob;
use purser_domain::{AllocationId, Factors, Rate, Resource};
use purser_slurm::squeue::Entry;

/// A job that waits, as far as its price depends on it.
pub struct Waiting<'a> {
    pub job: &'a QueuedJob,
    /// That of its project, which a wckey may have named.
    pub account: String,
    pub qos: Option<&'a str>,
    pub allotment: Allotment,
}

impl<'a> Waiting<'a> {
    pub fn of(entry: &'a Entry) -> Self {
        let allotment =
            Allotment::new(entry.job.billing, Some(entry.tres.clone().unwrap_or_default()));
        Self {
            job: &entry.job,
            account: entry.job.account.clone(),
            qos: entry.job.qos.as_deref(),
            allotment,
        }
    }

    /// `None` in a partition where no job is refused.
    fn rate(&self, balances: &Balances, partition: &str) -> Option<Rate> {
        let terms = balances.partitions.get(partition)?;
        let job = Circumstances {
            cluster: "",
            partition,
            partition_resource: terms.resource,
            account: &self.account,
            qos: self.qos,
            nodes: self.allotment.amount("node"),
            started_at: self.job.submitted_at,
            is_reserved_block: false,
        };
        let mut rate = Rate::of(&balances.rates, &balances.units, &job);
        if self
            .job
            .reservations()
            .any(|name| balances.paid_reservations.iter().any(|paid| paid == name))
        {
            rate.page = Factors::FREE;
        }
        Some(rate).filter(|rate| terms.confirmed || rate.is_complete())
    }

    fn cost(&self, mut rate: Rate, allocation: Option<&AllocationBalance>) -> i64 {
        rate.factors.extend(
            allocation.zip(self.qos).and_then(|(allocation, qos)| allocation.surcharges.get(qos)),
        );
        PricedJob { rate, allotment: self.allotment.clone() }
            .hold(self.job.time_limit_minutes.unwrap_or(UNLIMITED_MINUTES))
            .0
    }

    /// The allocations among which it would choose: those of the nearest account that has one for it.
    fn candidates<'b>(
        &self,
        account: &'b AccountBalances,
        unit: Resource,
        partition: &str,
    ) -> Vec<&'b AllocationBalance> {
        let mut covering = Vec::from_iter(account.allocations.iter().filter(|allocation| {
            allocation.resource == unit
                && allocation.partitions.iter().any(|name| name == partition)
                && (allocation.qos.is_empty()
                    || allocation.qos.iter().any(|qos| Some(&**qos) == self.qos))
        }));
        let nearest = covering.iter().find_map(|allocation| allocation.account.as_ref());
        covering.retain(|allocation| {
            allocation.account.is_none() || allocation.account.as_ref() == nearest
        });
        covering
    }
}

/// What would become of a job if it started now.
#[derive(Default)]
pub struct Prospect<'a> {
    pub is_refused: bool,
    /// The one that would pay, or else the first that could not.
    pub allocation: Option<&'a AllocationBalance>,
    cost: i64,
    /// The unit, if the cost counts towards the project's monthly limit.
    limited: Option<Resource>,
}

/// What Slurm itself shows for a job without a limit.
pub const UNLIMITED_MINUTES: i64 = 365 * 24 * 60;

/// Minutes that jobs lay claim to, by allocation and user, and under each monthly limit.
#[derive(Default)]
pub struct Claims {
    by_allocation: HashMap<AllocationId, HashMap<String, i64>>,
    under_limit: HashMap<(String, Resource), i64>,
}

impl Claims {
    pub fn add(&mut self, allocation: AllocationId, user: &str, minutes: i64) {
        let claim = self
            .by_allocation
            .entry(allocation)
            .or_default()
            .entry(user.to_ascii_lowercase())
            .or_default();
        *claim = claim.saturating_add(minutes);
    }

    pub fn add_waiting(&mut self, balances: &Balances, waiting: &Waiting) {
        let Prospect { allocation, cost, limited, .. } =
            self.prospect(balances, waiting, waiting.job.first_partition());
        allocation.inspect(|allocation| self.add(allocation.id, &waiting.job.user, cost));
        if let Some(unit) = limited {
            let claim = self.under_limit.entry((waiting.account.clone(), unit)).or_default();
            *claim = claim.saturating_add(cost);
        }
    }

    pub fn total(&self, allocation: AllocationId) -> i64 {
        let claims = self.by_allocation.get(&allocation).into_iter().flat_map(HashMap::values);
        claims.copied().fold(0, i64::saturating_add)
    }

    pub fn of_user(&self, allocation: AllocationId, user: &str) -> i64 {
        self.by_allocation
            .get(&allocation)
            .and_then(|claims| claims.get(&user.to_ascii_lowercase()))
            .copied()
            .unwrap_or(0)
    }

    fn has_room(&self, allocation: &AllocationBalance, user: &str, cost: i64) -> bool {
        let own = self.of_user(allocation.id, user).saturating_add(cost);
        let mut caps = allocation.left_under_cap.iter();
        self.total(allocation.id).saturating_add(cost) <= allocation.available.0
            && caps.all(|(name, left)| own <= left.0 || !name.eq_ignore_ascii_case(user))
    }

    pub fn prospect<'a>(
        &self,
        balances: &'a Balances,
        waiting: &Waiting,
        partition: &str,
    ) -> Prospect<'a> {
        let Some(rate) = waiting.rate(balances, partition) else { return Prospect::default() };
        let Some(account) = balances.accounts.get(&waiting.account) else {
            return Prospect {
                is_refused: balances.is_enforced && waiting.cost(rate, None) > 0,
                ..Prospect::default()
            };
        };
        let (unit, limit) = (rate.resource, account.left_under_limit.get(&rate.resource));
        let with = |allocation: Option<&'a AllocationBalance>| {
            let cost = waiting.cost(rate.clone(), allocation);
            let limit = limit.filter(|_| allocation.is_none_or(|allocation| allocation.is_billed));
            let claimed = self
                .under_limit
                .get(&(waiting.account.clone(), unit))
                .map_or(cost, |claim| claim.saturating_add(cost));
            let is_short = match allocation {
                Some(AllocationBalance { rung, .. })
                    if rung.jobs == Admitted::Nothing || rung.is_closed(waiting.qos) =>
                {
                    true
                }
                Some(allocation) => cost > 0 && !self.has_room(allocation, &waiting.job.user, cost),
                None => cost > 0 && account.is_enforced,
            };
            let is_refused = is_short || (cost > 0 && limit.is_some_and(|left| claimed > left.0));
            Prospect { is_refused, allocation, cost, limited: limit.map(|_| unit) }
        };
        let candidates = waiting
            .candidates(account, unit, partition)
            .into_iter()
            .filter(|_| account.is_enforced);
        let is_lowered = |prospect: &Prospect| {
            prospect.allocation.is_some_and(|allocation| allocation.rung.qos.is_some())
        };
        let best = candidates
            .map(|allocation| with(Some(allocation)))
            .min_by_key(|prospect| (prospect.is_refused, is_lowered(prospect)));
        best.unwrap_or_else(|| with(None))
    }

    /// Adds the job if it fits beside the others. Slurm may start it in any of its partitions, so
    /// it has to fit in each.
    pub fn admit(&mut self, balances: &Balances, waiting: &Waiting) -> bool {
        let fits = waiting
            .job
            .partition
            .split(',')
            .all(|partition| !self.prospect(balances, waiting, partition).is_refused);
        if fits {
            self.add_waiting(balances, waiting);
        }
        fits
    }
}

//! Models fair share as a head start in the queue. Slurm adds a job's age to its owner's share, so
//! a lead in share is worth a fixed time of waiting.

use std::collections::HashMap;
use std::f64::consts::LN_2;

use purser_domain::snapshot::{QueuedJob, Share, Snapshot};
use purser_sim::site::Site;

/// A head start that no waiting makes up for.
pub(super) const FOR_EVER: i64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    /// Fair-share factors, from 0 to 1. The others' is the mean of those whose jobs are queued.
    pub own: f64,
    pub others: f64,
    /// The age that is worth a whole factor, and the age beyond which a job gains no more.
    seconds_per_factor: f64,
    max_age: f64,
    /// The core-seconds of use that halve one's own factor.
    halving: f64,
}

impl Standing {
    /// `None` where fair share has no weight, or the snapshot has no share of the job's owner.
    pub(super) fn of(snapshot: &Snapshot, job: &QueuedJob) -> Option<Self> {
        let rows = snapshot.shares.as_deref()?;
        let users: HashMap<(&str, &str), &Share> = rows
            .iter()
            .filter_map(|row| Some(((&*row.account, row.user.as_deref()?), row)))
            .collect();
        let row = users.get(&(&*job.account, &*job.user))?;
        let site = Site::of(snapshot);
        let (weights, rules) = (site.settings.priority, &site.settings.fair_share);
        let own = row.fair_share.filter(|_| weights.fair_share > 0)?;

        let queued = snapshot.queue().iter().filter(|other| other.user != job.user);
        let queued =
            queued.filter_map(|other| users.get(&(&*other.account, &*other.user))?.fair_share);
        let listed = rows.iter().filter(|row| row.user.is_some()).filter_map(|row| row.fair_share);
        let others = mean(queued).or(mean(listed))?;

        // Fair Tree gives shares among siblings, and the classic formula of the whole cluster.
        let account = rows.iter().find(|row| row.account == job.account && row.user.is_none());
        let above =
            if rules.tree { account.and_then(|row| row.normalized_shares) } else { Some(1.0) };
        let share = row
            .normalized_shares
            .zip(above)
            .map(|pair| pair.0 * pair.1)
            .filter(|share| *share > 0.0);
        let recorded: f64 = users.values().map(|row| row.raw_usage as f64).sum();
        let cores: f64 = site.cluster.up().map(|node| f64::from(node.cores)).sum();
        let usage = if recorded > 0.0 { recorded } else { cores * rules.half_life.0 as f64 / LN_2 };
        let max_age = weights.max_age.0.max(1) as f64;
        Some(Self {
            own,
            others,
            seconds_per_factor: max_age * f64::from(weights.fair_share)
                / f64::from(weights.age).max(1e-6),
            max_age,
            halving: (usage * share.unwrap_or(1.0 / users.len() as f64)).max(1.0),
        })
    }

    /// How much later the others may submit and still go first, once the campaign has used this much.
    pub(super) fn lead_of_others(&self, core_seconds: f64) -> i64 {
        let own = self.own * (-core_seconds / self.halving).exp2();
        let lead = (self.others - own) * self.seconds_per_factor;
        if lead.abs() < self.max_age.min(FOR_EVER as f64) {
            lead as i64
        } else {
            lead.signum() as i64 * FOR_EVER
        }
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0_u32), |all, number| (all.0 + number, all.1 + 1));
    (count > 0).then(|| sum / f64::from(count))
}

//! Works out what should be booked for a run, and posts the difference from what is.

use chrono::{DateTime, Utc};
use purser_domain::run::RunFacts;
use purser_domain::{
    AllocationId, EntryKind, Minutes, PartitionId, ProjectId, Rate, RunId, Standing, UserId,
};

use super::books::{Books, Entry, UsageKey};
use super::tariff::Tariff;

/// With the cluster, this names a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunKey {
    pub job: i64,
    pub started_at: DateTime<Utc>,
}

/// Who ran it, under which account, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Party {
    pub user: UserId,
    pub project: ProjectId,
    pub partition: PartitionId,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub id: RunId,
    pub key: RunKey,
    pub party: Party,
    pub facts: RunFacts,
    /// What staff have refunded. Less is booked while the charge is smaller.
    pub refund_granted: Minutes,
    pub booking: Booking,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Booking {
    pub standing: Standing,
    pub allocation: Option<AllocationId>,
    pub rate: Rate,
    pub held: Minutes,
    /// The cost, also where no allocation bears it yet.
    pub charged: Minutes,
    pub refunded: Minutes,
}

impl Booking {
    pub const NOTHING: Self = Self {
        standing: Standing::Unconfirmed,
        allocation: None,
        rate: Rate::STANDARD,
        held: Minutes::ZERO,
        charged: Minutes::ZERO,
        refunded: Minutes::ZERO,
    };
}

/// Returns the allocation that pays for a run, or the reason why none does.
pub fn place(
    books: &Books,
    tariff: &Tariff,
    party: Party,
    started_at: DateTime<Utc>,
) -> (Standing, Option<AllocationId>) {
    let partition = tariff.partition(party.partition);
    if !partition.confirmed {
        return (Standing::Unconfirmed, None);
    }
    let covering = books.allocations_of(party.project).find(|allocation| {
        allocation.resource == partition.resource
            && (allocation.starts_at..allocation.ends_at).contains(&started_at)
            && allocation.pool.as_ref().is_none_or(|pool| pool.contains(&party.partition))
    });
    match covering {
        Some(allocation) if allocation.cutover_at.is_some_and(|cutover| started_at < cutover) => {
            (Standing::BeforeCutover, None)
        }
        Some(allocation) => (Standing::Booked, Some(allocation.id)),
        None if books.is_exempt(party.project) => (Standing::Exempt, None),
        None => (Standing::Uncovered, None),
    }
}

impl Run {
    /// Applies `change` to the run's facts and brings the books into line with the result.
    /// Returns whether the run differs from what it was.
    pub fn update(
        &mut self,
        books: &mut Books,
        tariff: &Tariff,
        reason: &str,
        change: impl FnOnce(&mut Self),
    ) -> bool {
        let before = self.clone();
        change(self);
        if before.booking.standing == Standing::Unconfirmed {
            // The weights are part of what is confirmed.
            self.facts.compute_billing(tariff.partition(self.party.partition).weights(), &[]);
        }
        self.booking = self.due(books, tariff);
        if *self == before {
            return false;
        }
        self.post_difference(&before, books, reason);
        before.count_usage(books, -1);
        self.count_usage(books, 1);
        true
    }

    fn due(&self, books: &Books, tariff: &Tariff) -> Booking {
        let started_at = self.key.started_at;
        let (standing, allocation) = place(books, tariff, self.party, started_at);
        let rate = tariff.rate(self.party.partition, &self.facts.details, started_at);
        let charged = self.facts.charge(started_at, rate);
        let held = allocation.map_or(Minutes::ZERO, |_| self.facts.held(started_at, rate));
        let refunded = self.refund_granted.min(charged);
        Booking { standing, allocation, rate, held, charged, refunded }
    }

    fn post_difference(&self, before: &Self, books: &mut Books, reason: &str) {
        let account = |run: &Self| run.booking.allocation.map(|id| (id, run.party.user));
        let amounts = |booking: Booking| [booking.held, booking.charged, -booking.refunded];
        let (old, new) = (amounts(before.booking), amounts(self.booking));
        let changes = if account(before) == account(self) {
            [(account(self), [0, 1, 2].map(|index| new[index] - old[index])), (None, new)]
        } else {
            [(account(before), old.map(|amount| -amount)), (account(self), new)]
        };
        let started_at = self.key.started_at;
        let ended_at = self.facts.ended_at().unwrap_or(books.now);
        for (account, [held, charged, refunded]) in changes {
            let Some((allocation, user)) = account else { continue };
            let held_at = if held > Minutes::ZERO { started_at } else { ended_at };
            for (kind, amount, happened_at) in [
                (EntryKind::Hold, held, held_at),
                (EntryKind::Charge, charged, ended_at),
                (EntryKind::Refund, refunded, books.now),
            ] {
                let (run, reason) = (Some((self.id, user)), reason.to_owned());
                books.post(Entry { allocation, kind, amount, run, reason, happened_at });
            }
        }
    }

    fn count_usage(&self, books: &mut Books, sign: i64) {
        if self.facts.segments.is_empty() || self.facts.was_kept_from_running() {
            return;
        }
        let Party { user, project, partition } = self.party;
        let Booking { standing, allocation, charged, refunded, .. } = self.booking;
        let day = self.key.started_at.date_naive();
        let usage = books.usage(UsageKey { project, day, user, partition, standing, allocation });
        usage.runs += sign;
        usage.charged += Minutes(sign * charged.0);
        usage.refunded += Minutes(sign * refunded.0);
    }
}

//! Works out what should be booked for a run, and posts the difference from what is.

use chrono::{DateTime, NaiveDate, Utc};
use purser_domain::run::RunFacts;
use purser_domain::{
    AllocationId, EntryKind, Factors, Minutes, PartitionId, ProjectId, Rate, Resource, RunId,
    Standing, UserId,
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
    pub rate: Factors,
    /// `None` is the partition's resource.
    pub unit: Option<Resource>,
    /// The centre's day of its start.
    pub day: NaiveDate,
    /// What it would hold if an allocation covered it, where the rules file sets its price.
    pub unbooked_hold: Option<Minutes>,
    pub held: Minutes,
    /// The cost, also where no allocation bears it yet.
    pub charged: Minutes,
    pub refunded: Minutes,
}

impl Booking {
    pub const NOTHING: Self = Self {
        standing: Standing::Unconfirmed,
        allocation: None,
        rate: Factors::STANDARD,
        unit: None,
        day: NaiveDate::MIN,
        unbooked_hold: None,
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
    rate: &Rate,
    started_at: DateTime<Utc>,
) -> (Standing, Option<AllocationId>) {
    match tariff.partition(party.partition).confirmed || rate.is_complete() {
        true => cover(books, party, rate.resource, started_at),
        false => (Standing::Unconfirmed, None),
    }
}

fn cover(
    books: &Books,
    party: Party,
    unit: Resource,
    started_at: DateTime<Utc>,
) -> (Standing, Option<AllocationId>) {
    let covering = books
        .allocations_of(party.project)
        .find(|allocation| allocation.covers(unit, party.partition, started_at));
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
        self.booking = self.due(books, tariff, &before);
        if *self == before {
            return false;
        }
        self.post_difference(&before, books, reason);
        before.count_usage(books, -1);
        self.count_usage(books, 1);
        true
    }

    pub fn rate(&self, tariff: &Tariff) -> Rate {
        tariff.rate(
            tariff.account(self.party.project),
            self.party.partition,
            &self.facts.details,
            self.key.started_at,
        )
    }

    /// The unit that it is booked in.
    pub fn unit(&self, tariff: &Tariff) -> Resource {
        self.booking.unit.unwrap_or(tariff.partition(self.party.partition).resource)
    }

    /// What it holds and what it costs at a rate. `None` if it lacks a fact that the rate needs.
    pub fn price(&self, rate: &Rate) -> Option<(Minutes, Minutes)> {
        self.facts.held(self.key.started_at, rate).zip(self.facts.charge(self.key.started_at, rate))
    }

    fn due(&self, books: &Books, tariff: &Tariff, before: &Self) -> Booking {
        let (started_at, rate, old) = (self.key.started_at, self.rate(tariff), before.booking);
        let priced = Booking { rate: rate.page, unit: rate.named_unit, ..Booking::NOTHING };
        // A run that was priced before a rule needed more facts keeps its price.
        let keeps_price = || {
            !matches!(old.standing, Standing::Unconfirmed | Standing::Unpriced)
                && (&self.facts.segments, self.facts.waiver())
                    == (&before.facts.segments, before.facts.waiver())
        };
        let ((standing, allocation), (held, charged), booking) = match self.price(&rate) {
            Some(price) => (place(books, tariff, self.party, &rate, started_at), price, priced),
            None if keeps_price() => (
                cover(books, self.party, before.unit(tariff), started_at),
                (old.unbooked_hold.unwrap_or(old.held), old.charged),
                old,
            ),
            None => ((Standing::Unpriced, None), Default::default(), priced),
        };
        Booking {
            standing,
            allocation,
            day: tariff.rules.calendar.day(started_at),
            held: allocation.map_or(Minutes::ZERO, |_| held),
            unbooked_hold: Some(held)
                .filter(|_| allocation.is_none() && !rate.is_plain() && !self.facts.has_ended()),
            charged,
            refunded: self.refund_granted.min(charged),
            ..booking
        }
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
            books.note_change(allocation, started_at);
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
        let Booking { standing, allocation, unit, day, charged, refunded, .. } = self.booking;
        let usage =
            books.usage(UsageKey { project, day, user, partition, standing, allocation, unit });
        usage.runs += sign;
        usage.charged += Minutes(sign * charged.0);
        usage.refunded += Minutes(sign * refunded.0);
    }
}

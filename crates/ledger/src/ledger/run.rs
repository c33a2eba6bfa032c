//! Works out what should be booked for a run, and posts the difference from what is.

use chrono::{DateTime, NaiveDate, Utc};
use purser_domain::run::RunFacts;
use purser_domain::{
    AllocationId, EntryKind, Factors, ImportId, Minutes, PartitionId, ProjectId, Rate, Resource,
    RunId, Standing, UserId,
};

use super::books::{Books, Entry, UsageKey};
use super::funds::{self, Choice, Spending};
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
    /// The allocations that came before its own, and could not pay for it at its start.
    pub passed_over: Vec<AllocationId>,
    /// The import that made it. `tellings` keeps this up to date.
    pub import: Option<ImportId>,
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

/// Whether a run can be booked at this rate, or has to wait until its partition is confirmed.
pub fn is_confirmed(tariff: &Tariff, party: Party, rate: &Rate) -> bool {
    tariff.partition(party.partition).confirmed || rate.is_complete()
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
        self.update_as_admitted(books, tariff, reason, None, change)
    }

    /// As `update`, where `choice` may be the allocation that has just admitted it.
    pub(super) fn update_as_admitted(
        &mut self,
        books: &mut Books,
        tariff: &Tariff,
        reason: &str,
        choice: Option<Choice>,
        change: impl FnOnce(&mut Self),
    ) -> bool {
        let before = self.clone();
        change(self);
        if before.booking.standing == Standing::Unconfirmed {
            // The weights are part of what is confirmed.
            self.facts.compute_billing(tariff.partition(self.party.partition).weights(), &[]);
        }
        (self.booking, self.passed_over) = self.due(books, tariff, &before, choice);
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

    fn due(
        &self,
        books: &Books,
        tariff: &Tariff,
        before: &Self,
        admitted: Option<Choice>,
    ) -> (Booking, Vec<AllocationId>) {
        let (started_at, rate, old) = (self.key.started_at, self.rate(tariff), before.booking);
        let priced = Booking { rate: rate.page, unit: rate.named_unit, ..Booking::NOTHING };
        // A run that was priced before a rule needed more facts keeps its price.
        let keeps_price = || {
            !matches!(old.standing, Standing::Unconfirmed | Standing::Unpriced)
                && (&self.facts.segments, self.facts.waiver())
                    == (&before.facts.segments, before.facts.waiver())
        };
        let (unit, (held, charged), booking) = match self.price(&rate) {
            Some(price) if is_confirmed(tariff, self.party, &rate) => {
                (Ok(rate.resource), price, priced)
            }
            Some(price) => (Err(Standing::Unconfirmed), price, priced),
            None if keeps_price() => {
                (Ok(before.unit(tariff)), (old.unbooked_hold.unwrap_or(old.held), old.charged), old)
            }
            None => (Err(Standing::Unpriced), Default::default(), priced),
        };
        let was_admitted = admitted.is_some() || before.facts.hold.is_some();
        // A run that is only known to be running has not chosen yet.
        let booked = old.allocation.filter(|_| was_admitted || old.charged > Minutes::ZERO);
        let earlier = admitted
            .or(booked
                .map(|allocation| Choice { allocation, passed_over: before.passed_over.clone() }));
        let choice = unit.and_then(|unit| {
            let job = Spending {
                party: self.party,
                unit,
                qos: self.facts.details.qos.as_deref(),
                at: started_at,
            };
            funds::choose(books, job, held + charged, earlier, was_admitted)
        });
        let (standing, allocation, passed_over) = match choice {
            Ok(choice) => (Standing::Booked, Some(choice.allocation), choice.passed_over),
            Err(standing) => (standing, None, Vec::new()),
        };
        let booking = Booking {
            standing,
            allocation,
            day: tariff.rules.calendar.day(started_at),
            held: allocation.map_or(Minutes::ZERO, |_| held),
            unbooked_hold: Some(held)
                .filter(|_| allocation.is_none() && !rate.is_plain() && !self.facts.has_ended()),
            charged,
            refunded: self.refund_granted.min(charged),
            ..booking
        };
        (booking, passed_over)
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
        let ended_at = self.facts.ended_at().or(before.facts.ended_at()).unwrap_or(books.now);
        for (account, [held, charged, refunded]) in changes {
            let Some((allocation, user)) = account else { continue };
            books.note_change(allocation, started_at);
            let held_at = if held > Minutes::ZERO { started_at } else { ended_at };
            for (kind, amount, happened_at) in [
                (EntryKind::Hold, held, held_at),
                (EntryKind::Charge, charged, ended_at),
                (EntryKind::Refund, refunded, books.now),
            ] {
                if amount != Minutes::ZERO {
                    let (run, reason) = (Some((self.id, user)), reason.to_owned());
                    books.post(Entry { allocation, kind, amount, run, reason, happened_at });
                }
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

//! Decides whether a job may start.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use purser_domain::ladder::Admitted;
use purser_domain::{AllocationId, Minutes, Rate, RefusalCause, Standing, UserId};
use purser_platform::Result;
use purser_platform::portal::Tx;

use super::books::{Allocation, Books};
use super::funds::{self, Spending};
use super::left_under_limit::Limits;
use super::room::{Room, Rooms};
use super::run::{Party, Run, is_confirmed};
use super::tariff::Tariff;

struct Overdraft {
    allocation: AllocationId,
    amount: Minutes,
    valid_until: DateTime<Utc>,
}

/// The overdrafts, caps, cost limits and unbooked usage that adjust a balance when a job asks to start.
#[derive(Default)]
pub struct Gate {
    overdrafts: Vec<Overdraft>,
    left_under_cap: HashMap<(AllocationId, UserId), Minutes>,
    /// Usage that a rebooking is about to move into the allocation.
    waiting: HashMap<(AllocationId, UserId), Minutes>,
    limits: Limits,
}

/// A job, as far as its room depends on it.
#[derive(Clone, Copy)]
pub struct Applicant<'a> {
    pub party: Party,
    pub rate: &'a Rate,
    pub qos: Option<&'a str>,
}

impl Gate {
    pub async fn read(tx: &mut Tx, books: &Books, users: &[UserId]) -> Result<Self> {
        let allocations: Vec<AllocationId> =
            books.allocations().map(|allocation| allocation.id).collect();
        let rows = sqlx::query!(
            r#"select allocation_id as "allocation!: AllocationId", amount as "amount!: Minutes",
                valid_until, null::int as "capped: UserId", null::int as "spender: UserId"
            from overdrafts where allocation_id = any($1)
            union all
            select allocation_id, cap - held - debit, null, user_id, null from member_totals
            where allocation_id = any($1) and user_id = any($2) and cap is not null
            union all
            select a.id, w.amount, null, null, w.user_id
            from (select a.*, spender from allocations a, lateral (
                    select distinct project_id as spender from rebookings where project_id = any(a.project_id || array(
                        select project_id from inherited_allocations where allocation_id = a.id and during <> '{}'))) s
                where id = any($1) and not cancelled and exists (select from rebookings) offset 0) a,
            lateral (
                select user_id, sum(greatest(charged - refunded, case when state = 'RUNNING' then
                    coalesce(unbooked_hold,
                        ceil(hold_billing::numeric * hold_minutes * partition_factor * qos_factor / 1e6))
                    end))::bigint as amount
                from runs r join partitions p on p.id = partition_id
                where r.project_id = spender and allocation_id is null and (a.qos = '{}' or r.qos = any(a.qos))
                    and started_at >= greatest(a.starts_at, a.cutover_at) and started_at < a.ends_at
                    and (confirmed or standing <> 'unconfirmed')
                    and coalesce(r.unit, p.resource) = a.resource and a.pool @> p.id
                group by user_id) w"#,
            &allocations as _,
            users as _
        );
        let limited = books.projects().filter(|project| project.has_limit && !users.is_empty());
        let limits = Limits::read(
            tx,
            &books.rules,
            &Vec::from_iter(limited.map(|project| project.id)),
            books.now,
        )
        .await?;
        let mut gate = Self { limits, ..Self::default() };
        for row in rows.fetch_all(&mut **tx).await? {
            let (allocation, amount) = (row.allocation, row.amount);
            gate.overdrafts.extend(row.valid_until.map(|valid_until| Overdraft {
                allocation,
                amount,
                valid_until,
            }));
            if let Some(user) = row.spender {
                *gate.waiting.entry((allocation, user)).or_default() += amount;
            }
            gate.left_under_cap.extend(row.capped.map(|user| ((allocation, user), amount)));
        }
        Ok(gate)
    }

    /// Returns how much a job may hold. It cannot be refused if its partition is unconfirmed or it
    /// predates the cut-over, nor if its account is exempt and has no monthly limit.
    pub fn rooms(
        &self,
        books: &Books,
        tariff: &Tariff,
        applicant: Applicant,
        at: DateTime<Utc>,
    ) -> Rooms {
        let Applicant { party, rate, qos } = applicant;
        let no_allocation =
            Room::without_allocation(RefusalCause::NoAllocation, Minutes::ZERO, None);
        if books.terms(party.project).is_closed_at(at) {
            return Rooms(vec![Room {
                is_closed: true,
                cause: RefusalCause::ProjectClosed,
                ..no_allocation
            }]);
        }
        if !is_confirmed(tariff, party, rate) {
            return Rooms::default();
        }
        let left = self.limits.left(&books.rules, party.project, rate.resource, at);
        let rooms = match funds::candidates(books, Spending { party, unit: rate.resource, qos, at })
        {
            Err(Standing::Uncovered) => vec![no_allocation],
            Err(Standing::BeforeCutover) => Vec::new(),
            Ok(candidates) if !books.is_exempt(party.project) => {
                let rooms = candidates
                    .into_iter()
                    .map(|allocation| self.room(books, tariff, (applicant, allocation), at));
                rooms
                    .map(|room| {
                        match left.filter(|left| {
                            room.is_billed && !room.is_closed && *left < room.available
                        }) {
                            Some(available) => {
                                Room { available, cause: RefusalCause::MonthlyLimit, ..room }
                            }
                            None => room,
                        }
                    })
                    .collect()
            }
            _ => Vec::from_iter(left.map(|left| {
                Room::without_allocation(
                    RefusalCause::MonthlyLimit,
                    left,
                    books.rules.units.0.get(&rate.resource).copied(),
                )
            })),
        };
        Rooms(rooms)
    }

    /// Counts a run that has just been given its hold, for the starts that follow it in one batch.
    pub(super) fn count_towards_limit(&mut self, books: &Books, run: &Run, tariff: &Tariff) {
        if run.booking.allocation.is_none_or(|id| books.allocation(id).is_billed) {
            let held = run.price(&run.rate(tariff)).unwrap_or_default().0;
            self.limits.add(
                &books.rules,
                run.party.project,
                run.unit(tariff),
                held,
                run.booking.day,
            );
        }
    }

    fn room(
        &self,
        books: &Books,
        tariff: &Tariff,
        (Applicant { party, qos, .. }, allocation): (Applicant, &Allocation),
        at: DateTime<Utc>,
    ) -> Room {
        let id = allocation.id;
        let in_force = self
            .overdrafts
            .iter()
            .filter(|overdraft| overdraft.allocation == id && at < overdraft.valid_until);
        let mut extra: Minutes = in_force.map(|overdraft| overdraft.amount).sum();
        if books.successor(allocation).is_none() {
            // A job that starts in the period's last second asks after the expiry. With a
            // successor, its hold would take back credit that may already be spent there.
            extra += allocation.expired;
        }
        let waiting: Minutes =
            self.waiting.iter().filter(|usage| usage.0.0 == id).map(|usage| *usage.1).sum();
        let limits = allocation.limits(&books.rules, extra, at);
        let mut room = Room {
            allocation: Some(id),
            is_billed: allocation.is_billed,
            unit: books.rules.units.0.get(&allocation.resource).copied(),
            available: limits.available - waiting,
            cause: if limits.released < allocation.credit {
                RefusalCause::Ceiling
            } else {
                RefusalCause::InsufficientCredit
            },
            within_credit: limits.released + extra - allocation.held - allocation.debit - waiting,
            is_closed: limits.rung.jobs == Admitted::Nothing,
            lowered_to: limits
                .rung
                .lowers(qos.unwrap_or("normal"))
                .filter(|_| tariff.moves_jobs && tariff.enforces(party.project))
                .map(str::to_owned),
        };
        let unbooked = self.waiting.get(&(id, party.user)).copied().unwrap_or_default();
        let under_cap = self.left_under_cap.get(&(id, party.user));
        if let Some(left) =
            under_cap.map(|&left| left - books.spent_here(id, party.user) - unbooked)
        {
            room.within_credit = room.within_credit.min(left);
            if left < room.available {
                (room.available, room.cause) = (left, RefusalCause::MemberCap);
            }
        }
        if limits.rung.is_closed(qos) {
            (room.available, room.cause, room.is_closed) =
                (room.within_credit, RefusalCause::QosClosed, true);
        }
        room
    }
}

/// The room that a job would find now. Roll the transaction back afterwards.
pub async fn rooms_now(
    tx: &mut Tx,
    tariff: &Tariff,
    job: Applicant<'_>,
    now: DateTime<Utc>,
) -> Result<Rooms> {
    let books = Books::open(tx, job.party.user, now, &[job.party.project]).await?;
    let gate = Gate::read(tx, &books, &[job.party.user]).await?;
    Ok(gate.rooms(&books, tariff, job, now))
}

//! Decides whether a job may start, and records those that may not.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use purser_domain::ladder::Admitted;
use purser_domain::plan::Funding;
use purser_domain::price::{PriceBounds, PricedJob};
use purser_domain::run::Hold;
use purser_domain::units::NamedUnit;
use purser_domain::{
    AllocationId, ClusterId, Minutes, Rate, Refusal, RefusalCause, Standing, UserId,
};
use purser_platform::Result;
use purser_platform::bulk::column;
use purser_platform::portal::Tx;
use sqlx::types::Json;

use super::books::Books;
use super::run::{Party, RunKey, place};
use super::tariff::Tariff;

/// How many of the running jobs that held the credit a failure lists.
const HOLDERS_KEPT: i64 = 10;

struct Overdraft {
    allocation: AllocationId,
    amount: Minutes,
    valid_until: DateTime<Utc>,
}

/// The overdrafts, member caps and unbooked usage that adjust a balance when a job asks to start.
#[derive(Default)]
pub struct Gate {
    overdrafts: Vec<Overdraft>,
    left_under_cap: HashMap<(AllocationId, UserId), Minutes>,
    /// Usage that a rebooking is about to move into the allocation.
    waiting: HashMap<(AllocationId, UserId), Minutes>,
}

/// The most that a job may hold, and the refusal that one minute more would meet.
pub struct Room {
    pub allocation: Option<AllocationId>,
    pub available: Minutes,
    pub cause: RefusalCause,
    /// Like `available`, without what a ladder allows beyond the credit.
    pub within_credit: Minutes,
    /// Whether even a job that costs nothing is refused.
    pub is_closed: bool,
    /// The QOS to which the agent would move the job.
    pub lowered_to: Option<String>,
    unit: Option<NamedUnit>,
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
            from (select * from allocations a where id = any($1) and not cancelled
                and exists (select from rebookings where project_id = a.project_id) offset 0) a,
            lateral (
                select user_id, sum(greatest(charged - refunded, case when state = 'RUNNING' then
                    coalesce(unbooked_hold,
                        ceil(hold_billing::numeric * hold_minutes * partition_factor * qos_factor / 1e6))
                    end))::bigint as amount
                from runs r join partitions p on p.id = partition_id
                where r.project_id = a.project_id and allocation_id is null
                    and started_at >= greatest(a.starts_at, a.cutover_at) and started_at < a.ends_at
                    and (confirmed or standing <> 'unconfirmed')
                    and coalesce(r.unit, p.resource) = a.resource and a.pool @> p.id
                group by user_id) w"#,
            &allocations as _,
            users as _
        );
        let mut gate = Self::default();
        for row in rows.fetch_all(&mut **tx).await? {
            let (allocation, amount) = (row.allocation, row.amount);
            gate.overdrafts.extend(row.valid_until.map(|valid_until| Overdraft {
                allocation,
                amount,
                valid_until,
            }));
            gate.waiting.extend(row.spender.map(|user| ((allocation, user), amount)));
            gate.left_under_cap.extend(row.capped.map(|user| ((allocation, user), amount)));
        }
        Ok(gate)
    }

    /// Returns how much a job may hold. `None` means that it cannot be refused: the account is
    /// exempt, or the partition's resource is unconfirmed, or the job predates the cut-over.
    pub fn room(
        &self,
        books: &Books,
        tariff: &Tariff,
        Applicant { party, rate, qos }: Applicant,
        at: DateTime<Utc>,
    ) -> Option<Room> {
        let id = match place(books, tariff, party, rate, at) {
            _ if books.is_exempt(party.project) => return None,
            (_, Some(id)) => id,
            (Standing::Uncovered, None) => {
                let cause = RefusalCause::NoAllocation;
                let [available, within_credit] = [Minutes::ZERO; 2];
                return Some(Room {
                    allocation: None,
                    available,
                    cause,
                    within_credit,
                    is_closed: false,
                    lowered_to: None,
                    unit: None,
                });
            }
            (_, None) => return None,
        };
        let allocation = books.allocation(id);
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
        Some(room)
    }
}

/// The room that a job would find now. Roll the transaction back afterwards.
pub async fn room_now(
    tx: &mut Tx,
    tariff: &Tariff,
    job: Applicant<'_>,
    now: DateTime<Utc>,
) -> Result<Option<Room>> {
    let books = Books::open(tx, job.party.user, now, &[job.party.project]).await?;
    let gate = Gate::read(tx, &books, &[job.party.user]).await?;
    Ok(gate.room(&books, tariff, job, now))
}

impl Room {
    pub fn refuses(&self, needed: Minutes) -> Option<Refusal> {
        let Self { available, cause, unit, .. } = *self;
        // Where all jobs are refused, even a free one needs some balance.
        let needed = if self.is_closed && cause != RefusalCause::QosClosed {
            needed.max(Minutes(1))
        } else {
            needed
        };
        (self.is_closed || needed > available.max(Minutes::ZERO)).then_some(Refusal {
            unit,
            cause,
            needed,
            available,
        })
    }
}

/// Whether the room is enough for so many tasks that are yet to be submitted, at the most that they can cost.
pub fn funding(room: Option<&Room>, price: &PriceBounds, tasks: i64, minutes: i64) -> Funding {
    let (likely, range) = price.of_all(tasks, minutes);
    let mut funding = funding_of_sum(room, range.map_or(likely, |range| range.most_cost));
    if let (Funding::Short { longest_limit_minutes, may_suffice, .. }, Some(room)) =
        (&mut funding, room.filter(|room| !room.is_closed))
    {
        *longest_limit_minutes = price.most.longest_limit(Minutes(room.available.0 / tasks));
        *may_suffice = range.is_some_and(|range| room.refuses(range.least_cost).is_none());
    }
    funding
}

pub fn funding_of_sum(room: Option<&Room>, cost: Minutes) -> Funding {
    let Some(room) = room else { return Funding::NotNeeded };
    match (room.allocation, room.refuses(cost).map(|refusal| refusal.cause)) {
        (Some(_), None) => Funding::Covered { available_after: room.within_credit - cost },
        (Some(_), Some(RefusalCause::QosClosed)) => Funding::QosClosed,
        (Some(_), Some(cause)) => Funding::Short {
            available: room.available,
            longest_limit_minutes: None,
            is_capped: cause == RefusalCause::MemberCap,
            may_suffice: false,
        },
        (None, Some(_)) => Funding::NoAllocation,
        (None, None) => Funding::NotNeeded,
    }
}

pub(super) struct Failure {
    pub party: Party,
    pub label: Option<String>,
    pub allocation: Option<AllocationId>,
    pub hold: Hold,
    pub qos: Option<String>,
    pub job: PricedJob,
    pub refusal: Refusal,
    /// If false, the refusal is only recorded and the job starts anyway.
    pub is_enforced: bool,
}

/// Stores refusals. A start that is refused again keeps its one row, with the latest figures.
pub(super) async fn record(
    tx: &mut Tx,
    cluster: ClusterId,
    failures: &[(&RunKey, &Failure)],
) -> Result<()> {
    if failures.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "insert into failures (cluster_id, job_id, started_at, user_id, project_id, partition_id,
            allocation_id, cause, message, needed, available, billing, time_limit_minutes,
            partition_factor, qos_factor, enforced, label, unit, qos, priced, held, holders, reserved)
        select $1, f.*, coalesce(h.held, 0), coalesce(h.holders, '[]'),
            (select coalesce(sum(held), 0) from reservation_blocks
                where allocation_id = f.allocation and stage = 'booked' and f.cause <> 'member_cap')
        from unnest($2::bigint[], $3::timestamptz[], $4::int[], $5::int[], $6::int[], $7::int[],
            $8::text[], $9::text[], $10::bigint[], $11::bigint[], $12::bigint[], $13::bigint[],
            $14::int[], $15::int[], $17::bool[], $18::text[], $19::text[], $20::text[], $21::jsonb[])
            f (job, start, user_id, project, partition, allocation, cause),
        lateral (
            select max(total) as held, jsonb_agg(jsonb_build_array(id, held)) as holders
            from (
                select id, held, sum(held) over () as total from runs
                where allocation_id = f.allocation and held > 0 and job_id <> f.job
                    and (f.cause <> 'member_cap' or user_id = f.user_id)
                order by held desc, id limit $16) largest) h
        on conflict (job_id, cluster_id, started_at) do update set
            allocation_id = excluded.allocation_id, cause = excluded.cause,
            message = excluded.message, needed = excluded.needed, available = excluded.available,
            billing = excluded.billing, time_limit_minutes = excluded.time_limit_minutes,
            partition_factor = excluded.partition_factor, qos_factor = excluded.qos_factor,
            enforced = excluded.enforced, held = excluded.held, holders = excluded.holders,
            unit = excluded.unit, qos = excluded.qos, priced = excluded.priced,
            reserved = excluded.reserved, label = coalesce(excluded.label, failures.label)",
        cluster.0,
        &column(failures, |(key, _)| key.job),
        &column(failures, |(key, _)| key.started_at),
        &column(failures, |(_, failure)| failure.party.user.0),
        &column(failures, |(_, failure)| failure.party.project.0),
        &column(failures, |(_, failure)| failure.party.partition.0),
        &column(failures, |(_, failure)| failure.allocation) as _,
        &column(failures, |(_, failure)| failure.refusal.cause.as_str()) as _,
        &column(failures, |(_, failure)| failure.refusal.message()),
        &column(failures, |(_, failure)| failure.refusal.needed.0),
        &column(failures, |(_, failure)| failure.refusal.available.0),
        &column(failures, |(_, failure)| failure.hold.billing),
        &column(failures, |(_, failure)| failure.hold.minutes),
        &column(failures, |(_, failure)| failure.job.rate.page.partition.0),
        &column(failures, |(_, failure)| failure.job.rate.page.qos.0),
        HOLDERS_KEPT,
        &column(failures, |(_, failure)| failure.is_enforced),
        &column(failures, |(_, failure)| failure.label.clone()) as _,
&column(failures, |(_, failure)| failure.job.rate.named_unit.map(String::from)) as _,
&column(failures, |(_, failure)| failure.qos.as_deref()) as _,
&column(failures, |(_, failure)| Json(&failure.job)) as _,
    )
    .execute(&mut **tx)
    .await?;
    Ok(())
}

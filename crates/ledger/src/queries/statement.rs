//! An allocation's statement: credit less debit, from an opening to a closing balance.

use chrono::{DateTime, Datelike, NaiveDate, Utc};
use purser_domain::{EntryKind, Minutes, ReservationId, RunId};
use purser_platform::days::{Days, Period};
use purser_platform::{Actor, Portal, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::allocations::Allocation;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Statement {
    pub period: Period,
    pub opening: Minutes,
    pub lines: Vec<Line>,
    pub closing: Minutes,
}

/// One entry, or the charges of some days: of the jobs that started then, or of storage.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Line {
    pub from: NaiveDate,
    pub to: NaiveDate,
    pub kind: EntryKind,
    /// The change to the balance.
    pub amount: Minutes,
    pub balance: Minutes,
    pub jobs: i64,
    pub is_storage: bool,
    pub reason: Option<String>,
    pub actor: Option<String>,
    /// The job that a refund is for, if the reader may see it.
    pub run: Option<RunId>,
    /// The reservation that a charge or refund is for.
    pub reservation: Option<ReservationId>,
    pub booked_at: Option<DateTime<Utc>>,
}

/// Holds are left out: they come and go. What was booked before or after the allocation's period
/// counts on its first or last day. Expiry and carry-over appear once, as last corrected, also if
/// the end has moved since. What was spent before a cut-over counts on the day before it.
pub async fn statement(
    portal: &Portal,
    actor: &Actor,
    allocation: &Allocation,
    days: Days,
) -> Result<Statement> {
    actor.require_sight(allocation.project_id, "allocation")?;
    let whole = allocation.period();
    let period = days.check()?.or(whole);
    let permit = actor.permit_to_see_jobs();
    let mut lines = sqlx::query_as!(
        Line,
        r#"select day as "from!", day as "to!", kind as "kind!: _", amount::bigint as "amount!",
            (sum(amount) over (order by day, turn, id))::bigint as "balance!", jobs as "jobs!",
            turn = 2 as "is_storage!",
            case when is_shown then reason end as reason,
            (select name from users where id = actor_id and id <> 0) as actor,
            case when is_shown then run_id end as "run: _", booked_at,
            (select reservation_id from reservation_blocks where id = block_id) as "reservation: _"
        from (
            select least(greatest(case when kind in ('expiry', 'carry_out') then coalesce(lapsed_on, $3)
                    when kind = 'opening' then ((happened_at - interval '1 second') at time zone $8)::date
                    else (happened_at at time zone $8)::date end, $2), $3) as day,
                case when kind in ('expiry', 'carry_out') then 3 else 0 end as turn, min(id) as id,
                kind, sum(case when kind in ('opening', 'refund') then -amount else amount end)
                    as amount,
                0::bigint as jobs, (array_agg(reason order by id))[1] as reason,
                min(actor_id) filter (where kind not in ('expiry', 'carry_in', 'carry_out'))
                    as actor_id,
                run_id, max(booked_at) as booked_at, min(block_id) as block_id
            from entries where allocation_id = $1 and kind not in ('hold', 'charge')
            group by 1, kind, run_id,
                case when kind not in ('expiry', 'carry_in', 'carry_out') then id end
            having sum(amount) <> 0
            union all
            select day, 1, 0, 'charge', -sum(charged), sum(runs)::bigint, null, null, null, null, null
            from daily_usage where allocation_id = $1 and user_id <> -1 group by day
            union all
            select least(greatest((happened_at at time zone $8)::date, $2), $3), 0, id, kind, -amount, 0, reason,
                null, null, booked_at, block_id
            from entries where allocation_id = $1 and block_id is not null and kind = 'charge'
            union all
            select day, 2, 0, 'charge', -sum(charged), 0, null, null, null, null, null
            from storage_readings where allocation_id = $1 group by day
        ) lines, lateral (
            select run_id is null or exists (
                select from runs r where r.id = coalesce((select j.run_id from joined_runs j where j.id = lines.run_id), lines.run_id)
                    and is_among(project_id, $5) and shows_job(project_id, user_id, $6, $7)) as is_shown
        ) permit
        where day <= $4 order by day, turn, id"#,
        allocation.id.0,
        whole.from,
        whole.to,
        period.to, permit.projects() as _,
        permit.only_own_in() as _,
        permit.reader().0, allocation.rules.calendar.0.name())
    .fetch_all(&portal.lookups)
    .await?;
    let closing = lines.last().map_or(Minutes::ZERO, |line| line.balance);
    let earlier = lines.partition_point(|line| line.from < period.from);
    let opening = lines.drain(..earlier).next_back().map_or(Minutes::ZERO, |line| line.balance);
    Ok(Statement { period, opening, lines, closing })
}

impl Statement {
    /// Joins neighbouring days of charges within each month.
    pub fn by_month(mut self) -> Self {
        let month =
            |line: &Line| (line.from.year(), line.from.month(), line.kind, line.reservation);
        let is_daily = |line: &Line| line.kind == EntryKind::Charge && line.reservation.is_none();
        // Jobs and storage take turns where one pot pays for both.
        for days in self.lines.chunk_by_mut(|a, b| is_daily(a) && month(a) == month(b)) {
            let mut balance = days[0].balance - days[0].amount;
            days.sort_by_key(|line| line.is_storage);
            for line in days {
                balance += line.amount;
                line.balance = balance;
            }
        }
        self.lines.dedup_by(|next, joined| {
            let is_joined = is_daily(next)
                && (month(next), next.is_storage) == (month(joined), joined.is_storage);
            if is_joined {
                (joined.to, joined.balance) = (next.to, next.balance);
                joined.amount += next.amount;
                joined.jobs += next.jobs;
            }
            is_joined
        });
        self
    }
}

//! The allocations that will run out early, and those whose credit is about to go unused.

use chrono::Duration;
use purser_domain::forecast::{Forecast, recent_since};
use purser_domain::{AllocationId, Minutes};
use purser_platform::{Actor, Portal, Power, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::allocations::{self, Allocation};

/// So many of each kind get a forecast. Monthly sums choose them, since thousands would take too long.
const CANDIDATES: i64 = 20;
/// Credit that is left at a later end may still be used.
const NEAR_END: Duration = Duration::days(60);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AtRisk {
    /// Up to 20, the first to run out first. Those that ran out lately are among them.
    pub running_out: Vec<Allocation>,
    /// Up to 20 that would lose a quarter of their credit or more at a near end, or any at a checkpoint.
    pub lapsing: Vec<Lapsing>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Lapsing {
    pub allocation: Allocation,
    /// What would go unused at the recent rate.
    pub unused: Minutes,
}

pub async fn get(portal: &Portal, actor: &Actor) -> Result<AtRisk> {
    actor.require(Power::ReadAllProjects)?;
    let now = portal.now();
    let ids = sqlx::query_scalar!(
        r#"with paced as (
            select id, ends_at, review_at, credit, credit - debit as unspent,
                date_part('epoch', ends_at - $1) as remaining,
                coalesce(recent, 0) / greatest(date_part('epoch', $1 - greatest(starts_at, since)), 86400) as pace
            from date_trunc('month', $1::timestamptz - interval '1 month') since, allocations a left join (
                select allocation_id as id, sum(charged - refunded)::float8 as recent from monthly_usage
                where day >= date_trunc('month', $1::timestamptz - interval '1 month') group by 1) m using (id)
            where not cancelled and starts_at <= $1 and ends_at > $1)
        (select id as "id!: AllocationId" from paced where pace > 0
            order by pace * remaining < unspent, unspent / pace limit $3)
        union
        (select id from paced where least(ends_at, review_at) <= $2
            order by (unspent - pace * remaining) / greatest(credit, 1) desc limit $3)"#,
        now,
        now + NEAR_END,
        CANDIDATES
    );
    let all = allocations::load(portal, actor, &ids.fetch_all(&portal.db).await?).await?;
    let recently = recent_since(now, portal.calendar().await?);
    let last_day = |allocation: &Allocation| match allocation.forecast {
        Forecast::RunsOut { on } => Some(on).filter(|on| *on < allocation.period().to),
        Forecast::Exhausted => allocation.last_used_on.filter(|day| *day >= recently),
        _ => None,
    };
    let (mut running_out, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|one| last_day(one).is_some());
    running_out.sort_by_key(last_day);
    running_out.truncate(CANDIDATES as usize);
    let lapsing = others.into_iter().filter_map(|allocation| {
        let (at_the_end, at_checkpoints) = match allocation.forecast {
            Forecast::Lasts { left_over, lapses, .. } => (left_over, lapses),
            Forecast::Idle => (allocation.balance, Minutes::ZERO),
            _ => return None,
        };
        let counts =
            allocation.ends_at <= now + NEAR_END && at_the_end.0 >= allocation.budget().0 / 4;
        let unused = at_checkpoints + if counts { at_the_end } else { Minutes::ZERO };
        (unused > Minutes::ZERO).then_some(Lapsing { allocation, unused })
    });
    let mut lapsing = Vec::from_iter(lapsing);
    lapsing.sort_by_key(|one| (one.allocation.ends_at, std::cmp::Reverse(one.unused)));
    lapsing.truncate(CANDIDATES as usize);
    Ok(AtRisk { running_out, lapsing })
}

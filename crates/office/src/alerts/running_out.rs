//! Warns leads when the forecast says that an allocation will run out before its period ends.

use chrono::{Duration, NaiveDate};
use purser_domain::AllocationId;
use purser_domain::forecast::Forecast;
use purser_ledger::queries::allocations;
use purser_ledger::queries::allocations::Allocation;
use purser_platform::messages::{Message, news};
use purser_platform::notices::{Notice, Topic, tell};
use purser_platform::portal::Tx;
use purser_platform::{Actor, Portal, Result};

use super::{AT_A_TIME, Audience, date, last_day, noun, people, with_news};

/// A forecast reads four weeks of usage, so a busy allocation gets one only this often.
const INTERVAL: Duration = Duration::hours(1);

pub(super) async fn raise(portal: &Portal, tx: &mut Tx) -> Result<()> {
    let now = portal.now();
    // Until a quarter is spent, one busy week would use up the only warning.
    let changed = sqlx::query_scalar!(
        r#"insert into allocation_watch (allocation_id, forecast_at, forecast_debit)
        select a.id, $1, debit from allocations a left join allocation_watch w on allocation_id = a.id
        where not closed and starts_at <= $1 and ends_at > $1 and debit >= credit / 4
            and debit < credit and debit > coalesce(forecast_debit, 0)
            and coalesce(forecast_at <= $2, true) and coalesce(credit > warned_at_credit, true)
        order by forecast_at nulls first limit $3
        on conflict (allocation_id) do update
        set forecast_at = $1, forecast_debit = excluded.forecast_debit
        returning allocation_id as "id: AllocationId""#,
        now,
        now - INTERVAL,
        AT_A_TIME
    );
    let mut short = Vec::new();
    for id in changed.fetch_all(&mut **tx).await? {
        let allocation = allocations::get(portal, &Actor::system(), id).await?;
        if let Forecast::RunsOut { on } = allocation.forecast {
            short.push((allocation, on));
        }
    }
    let news = with_news(tx, now, &short.iter().map(|pair| pair.0.id).collect::<Vec<_>>()).await?;
    for (allocation, on) in short.iter().filter(|pair| news.contains(&pair.0.id)) {
        let warned = sqlx::query!(
            "update allocation_watch set warned_at_credit = $2 where allocation_id = $1",
            allocation.id.0,
            allocation.credit.0
        );
        warned.execute(&mut **tx).await?;
        let people =
            people(tx, now, (allocation.project_id, &[allocation.id]), Audience::Leads).await?;
        let (subject, body) = messages(allocation, *on);
        let key = &format!("running-out:{}:{}", allocation.id, allocation.credit.0);
        let link = &format!("/allocations/{}", allocation.id);
        let notice = Notice { topic: Topic::RunningOut, key, subject: &subject, body: &body, link };
        tell(tx, now, &people, notice).await?;
    }
    Ok(())
}

fn messages(allocation: &Allocation, on: NaiveDate) -> (Message, Message) {
    let (project, resource, on) =
        (&allocation.project, noun(&allocation.rules, allocation.resource), date(on));
    let left = super::amount(
        allocation.denomination(purser_domain::Unit::Hours),
        allocation.credit - allocation.debit,
    );
    let end = last_day(&allocation.rules, allocation.ends_at);
    (news::running_out(project, resource, &on), news::lasts_until(left, &on, end))
}

//! Freezes a month's bills, and mails each payer its statement.

use std::collections::BTreeMap;

use purser_domain::calendar::date;
use purser_domain::{Month, Units};
use purser_platform::mail::{self, Letter};
use purser_platform::messages::acts;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, journal, rules};
use sqlx::types::Json;

use super::months::{self, MonthOfBills};
use super::{Bill, draft, lines};

/// An entry that is not yet committed is among so many of the newest.
const ENTRIES_IN_FLIGHT: i64 = 300_000;

/// Fails if the month cannot be closed now.
pub async fn check(portal: &Portal, actor: &Actor, month: Month) -> Result<()> {
    actor.require(Power::MoveCredit)?;
    let refused = |code, message| Err(Error::Conflict { code, field: None, message });
    if month.last_day() >= portal.today().await? {
        return refused(
            "month_not_over",
            format!(
                "{} is not over. Close it on {} or later",
                month.name(),
                date(month.next().first_day())
            ),
        );
    }
    if !portal.rules().await?.has_bills() {
        return refused(
            "no_prices",
            "Nothing has a price. Add a [[price]] to the centre's rules first".to_owned(),
        );
    }
    Ok(())
}

/// Closes a month, unless it is closed, and returns its bills.
pub async fn close(portal: &Portal, actor: &Actor, month: Month) -> Result<MonthOfBills> {
    actor.require(Power::MoveCredit)?;
    let (verdict, is_mailed) = (check(portal, actor, month).await, mail::is_on(portal).await?);
    let mut tx = portal.db.begin_with("begin isolation level repeatable read").await?;
    // Before the first query, so that the snapshot has what the lock's last holder closed.
    sqlx::raw_sql("lock table closed_months in exclusive mode").execute(&mut *tx).await?;
    let state = sqlx::query!(
        r#"select exists (select from closed_months where month = $1) as "is_closed!",
            exists (select from rebookings) as "is_rebooking!""#,
        month.first_day()
    );
    let state = state.fetch_one(&mut *tx).await?;
    if !state.is_closed {
        verdict?;
        if state.is_rebooking {
            let message =
                "A change is still being booked, so the bills would be incomplete. Try again in a few minutes"
                    .to_owned();
            return Err(Error::Conflict { code: "still_booking", field: None, message });
        }
        freeze(&mut tx, (portal, actor), month, is_mailed).await?;
    }
    tx.commit().await?;
    months::read(portal, actor, month, None).await
}

async fn freeze(
    tx: &mut Tx,
    (portal, actor): (&Portal, &Actor),
    month: Month,
    is_mailed: bool,
) -> Result<()> {
    let (rules, mut priced_since) = (rules::current(tx).await?, BTreeMap::new());
    for price in &rules.prices {
        let day = draft::first_priced_day(&rules, price.since);
        let first = priced_since.entry(price.unit).or_insert(day);
        *first = day.min(*first);
    }
    let insert = sqlx::query!(
        "insert into closed_months (month, actor_id, closed_at, timezone, priced_since, seen_entries)
        select $1, $2, $3, $4, $5, int8multirange(int8range(null, settled, '(]'))
            + coalesce((select range_agg(int8range(id, id, '[]')) from entries where id > settled), '{}')
        from (select coalesce(max(id), 0) - $6 as settled from entries) newest",
        month.first_day(),
        actor.id.0,
        portal.now(),
        rules.calendar.0.name(),
        Json(priced_since) as _,
        ENTRIES_IN_FLIGHT
    );
    insert.execute(&mut **tx).await?;
    let quantities = draft::of(tx, (&rules, portal.now()), month, None).await?;
    lines::store(tx, month, &quantities).await?;
    journal::record(tx, portal.now(), actor, &acts::month_closed(month.name())).await?;

    let addresses = sqlx::query!(
        r#"select name, email as "email!" from cost_centres where $1 and email is not null"#,
        is_mailed
    );
    let addresses = addresses.fetch_all(&mut **tx).await?;
    for bill in lines::bills(tx, &quantities).await? {
        let Some(payer) = addresses.iter().find(|payer| Some(&payer.name) == bill.payer.as_ref())
        else {
            continue;
        };
        let subject = format!("Statement for {}, {}: {}", payer.name, month.name(), bill.total);
        let body = statement(&bill, month, &rules.units);
        mail::enqueue(
            tx,
            portal,
            Letter { to: &payer.email, subject: &subject, body: &body, link: None },
        )
        .await?;
    }
    Ok(())
}

fn statement(bill: &Bill, month: Month, units: &Units) -> String {
    let lines = bill.lines.iter().map(|line| {
        let project = line.project.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let late = if line.month == month {
            String::new()
        } else {
            format!(" (for {})", line.month.name())
        };
        format!("{project}{}{late} = {}\n", line.in_words(units), line.amount.figure())
    });
    format!(
        "This is the cost of computing in {} for the cost centre {}.\n\n{}\nTotal: {}\n\nThe total is rounded once, so the lines may differ from it by a little.",
        month.name(),
        bill.payer.as_deref().unwrap_or_default(),
        String::from_iter(lines),
        bill.total
    )
}

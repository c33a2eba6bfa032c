//! Background work. Safe to run on several servers at once, and to interrupt.

use crate::{Portal, Result};
use crate::{accounts, estimates, lab, ledger, members, notices, reporting, tickets};

/// After booking many runs: pages are opened before autovacuum has looked at the tables.
pub async fn refresh_statistics(portal: &Portal) -> Result<()> {
    sqlx::raw_sql("analyze runs, entries, daily_usage, monthly_usage").execute(&portal.db).await?;
    Ok(())
}

/// Does all that is due. A part that fails does not hold up the others.
pub async fn run(portal: &Portal) -> Result<()> {
    let outcomes = [
        ledger::rebook::work_off(portal).await,
        ledger::expiry::close_ended(portal).await,
        crate::reservations::upkeep(portal).await,
        crate::status::upkeep(portal).await,
        members::upkeep(portal).await,
        notices::upkeep(portal).await,
        reporting::upkeep(portal).await,
        lab::upkeep(portal).await,
        tickets::upkeep(portal).await,
        estimates::upkeep(portal).await,
        crate::privacy::retention::upkeep(portal).await,
        accounts::forget_expired(portal).await,
    ];
    outcomes.into_iter().collect()
}

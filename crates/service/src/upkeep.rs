//! Background work. Safe to run on several servers at once, and to interrupt.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::{Error, Portal, Result};
use crate::{accounts, estimates, lab, ledger, members, notices, reporting, reservations, tickets};

/// Each job saves its progress in short steps, so one that is cut off goes on in its next round.
const TIME_LIMIT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub struct Job {
    pub name: &'static str,
    pub work: for<'a> fn(&'a Portal) -> BoxFuture<'a, Result<()>>,
}

macro_rules! jobs {
    ($($name:literal => $work:path,)+) => {
        &[$(Job { name: $name, work: |portal| $work(portal).boxed() }),+]
    };
}

/// A server runs each of them on its own, so that none waits for another.
pub const JOBS: &[Job] = jobs! {
    "rebooking" => ledger::rebook::work_off,
    "expiry" => ledger::expiry::close_ended,
    "reservations" => reservations::upkeep,
    "the effects of reservations" => reservations::impact::prepare_one,
    "maintenance" => crate::status::upkeep,
    "invitations" => members::upkeep,
    "notices" => notices::upkeep,
    "reports" => reporting::upkeep,
    "the policy lab" => lab::upkeep,
    "tickets" => tickets::upkeep,
    "estimates" => estimates::upkeep,
    "retention" => crate::privacy::retention::upkeep,
    "sessions" => accounts::forget_expired,
};

impl Job {
    /// One round. A panic, and taking too long, are errors like any other.
    pub async fn run(&self, portal: &Portal) -> Result<()> {
        let work = AssertUnwindSafe((self.work)(portal)).catch_unwind();
        match tokio::time::timeout(TIME_LIMIT, work).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) => Err(Error::internal(format!("the work on {} panicked", self.name))),
            Err(_) => {
                Err(Error::internal(format!("the work on {} took over {TIME_LIMIT:?}", self.name)))
            }
        }
    }
}

/// After booking many runs: pages are opened before autovacuum has looked at the tables.
pub async fn refresh_statistics(portal: &Portal) -> Result<()> {
    sqlx::raw_sql("analyze runs, entries, daily_usage, monthly_usage").execute(&portal.db).await?;
    Ok(())
}

/// Does all that is due, one job after another. One that fails does not hold up the others.
pub async fn run(portal: &Portal) -> Result<()> {
    let mut outcome = Ok(());
    for job in JOBS {
        outcome = outcome.and(job.run(portal).await);
    }
    outcome
}

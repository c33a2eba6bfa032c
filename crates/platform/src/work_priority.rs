//! Gives holds priority over imports, reports and simulations, and an import priority over the upkeep
//! that it would outdate. Processes detect each other by the application names of their connections.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use sqlx::PgConnection;
use tokio::time::Instant;

use crate::portal::HOLDS;
use crate::{Error, Portal, Result};

const IMPORT: &str = "purser import";

/// Holds that come this close together are a burst, such as the start of an array.
const BURST: Duration = Duration::from_millis(50);
/// The longest that an import waits for holds, so that it ends even if they never stop.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// The same for work whose result somebody is waiting to read.
const LONGEST_READERS_WAIT: Duration = Duration::from_millis(400);
const NICENESS: i32 = 10;
/// While holds keep coming, a calculation works for one step and then rests for some.
const STEP: Duration = Duration::from_millis(1);
const MOST_STEPS_OF_REST: usize = 9;

static HOLDS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// While this lives, calculations leave their cores to the hold.
pub struct HoldUnderWay(());

impl HoldUnderWay {
    pub fn begin() -> Self {
        HOLDS_UNDER_WAY.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for HoldUnderWay {
    fn drop(&mut self) {
        HOLDS_UNDER_WAY.fetch_sub(1, Ordering::Relaxed);
    }
}

/// For a long calculation to call often. A low priority is not enough: Linux weighs it only against
/// the server's own threads, and not against PostgreSQL.
pub fn give_way_to_holds() {
    thread_local!(static RESTED_AT: Cell<Option<Instant>> = const { Cell::new(None) });
    let is_wanted = || HOLDS_UNDER_WAY.load(Ordering::Relaxed) > 0;
    if is_wanted() && RESTED_AT.get().is_none_or(|time| time.elapsed() >= STEP) {
        (0..MOST_STEPS_OF_REST).take_while(|_| is_wanted()).for_each(|_| std::thread::sleep(STEP));
        RESTED_AT.set(Some(Instant::now()));
    }
}

pub async fn wait_for_holds(portal: &Portal) -> Result<()> {
    wait_at_most(portal, LONGEST_WAIT).await
}

pub async fn wait_briefly_for_holds(portal: &Portal) -> Result<()> {
    wait_at_most(portal, LONGEST_READERS_WAIT).await
}

async fn wait_at_most(portal: &Portal, longest: Duration) -> Result<()> {
    let began = Instant::now();
    while began.elapsed() < longest && was_at_work(portal, HOLDS, Some(BURST)).await? {
        tokio::time::sleep(4 * BURST).await;
    }
    Ok(())
}

pub async fn is_importing(portal: &Portal) -> Result<bool> {
    was_at_work(portal, IMPORT, None).await
}

/// Marks a connection as importing. The mark ends with the connection, also after a crash.
pub async fn announce_import(db: &mut PgConnection, is_on: bool) -> Result<()> {
    let name = if is_on { IMPORT } else { "" };
    sqlx::query!("select from set_config('application_name', $1, false)", name).execute(db).await?;
    Ok(())
}

async fn was_at_work(portal: &Portal, name: &str, within: Option<Duration>) -> Result<bool> {
    let found = sqlx::query_scalar!(
        r#"select exists (select from pg_stat_activity
            where application_name = $1 and datname = current_database()
                and ($2::float8 is null or state_change > clock_timestamp() - make_interval(secs => $2)))
            as "found!""#,
        name,
        within.map(|time| time.as_secs_f64())
    );
    Ok(found.fetch_one(&portal.lookups).await?)
}

/// Runs long work at a low priority. It gets a thread of its own, because a server that stops would
/// wait for one of the runtime's.
pub async fn in_background<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().name(name.to_owned()).spawn(move || {
        // Only Linux applies this to one thread; elsewhere it would lower the whole process.
        if cfg!(target_os = "linux") {
            _ = rustix::process::nice(NICENESS);
        }
        _ = sender.send(work());
    });
    thread.map_err(Error::internal)?;
    receiver.await.map_err(Error::internal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_calculation_rests_for_a_hold_but_goes_on_although_it_never_ends() {
        let (_hold, began) = (HoldUnderWay::begin(), Instant::now());
        give_way_to_holds();
        assert!(began.elapsed() >= STEP * MOST_STEPS_OF_REST as u32);
    }
}

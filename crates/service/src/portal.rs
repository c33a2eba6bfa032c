//! The connections and the clock that every use case is given.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, SubsecRound, Utc};
use purser_domain::ProjectId;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgPool};

use crate::accounts::tokens::RecentSchedulers;
use crate::ledger::group_commit::Lanes;
use crate::lookout::Lookout;
use crate::lookups::{self, Lookups};
use crate::operations::schema::MIGRATIONS;
use crate::operations::vault::Vault;
use crate::{Error, Result, precedence};

pub(crate) type Tx = sqlx::Transaction<'static, sqlx::Postgres>;

#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>);

impl Clock {
    pub fn system() -> Self {
        Self::new(|| SystemTime::now().into())
    }

    pub fn new(now: impl Fn() -> DateTime<Utc> + Send + Sync + 'static) -> Self {
        Self(Arc::new(now))
    }
}

#[derive(Clone)]
pub struct Portal {
    pub(crate) db: PgPool,
    /// For short statements whose best plan does not depend on their parameters, and so is made once.
    pub(crate) lookups: Lookups,
    /// Holds have connections of their own: a starting job must not queue behind a report.
    pub(crate) holds: PgPool,
    lookout: Arc<Lookout>,
    pub(crate) lanes: Arc<Lanes>,
    pub(crate) schedulers: Arc<RecentSchedulers>,
    pub(crate) forecasts: Arc<crate::estimates::Cache>,
    pub(crate) snapshots: Arc<crate::clusters::parsed::Cache>,
    pub(crate) vault: Vault,
    clock: Clock,
}

impl Portal {
    /// Connects, and brings the schema up to date.
    pub async fn connect(options: PgConnectOptions, clock: Clock) -> sqlx::Result<Self> {
        let options = options.disable_statement_logging().options([
            ("timezone", "UTC"),
            ("jit", "off"),
            ("client_min_messages", "warning"),
            // The locks of a server whose machine has died are freed in half a minute, not hours.
            ("tcp_keepalives_idle", "15"),
            ("tcp_keepalives_interval", "5"),
            ("tcp_keepalives_count", "3"),
        ]);
        let lookout = Lookout::new(options.clone());
        // Filters are optional parameters, and a plan for all values would use no index.
        let for_pages = options
            .clone()
            .options([("plan_cache_mode", "force_custom_plan"), ("work_mem", "32MB")]);
        // A hold only looks rows up by key. Its plans are made once, perhaps while a table is
        // still empty, so they are told to use the index anyway.
        let for_holds =
            options.options([("plan_cache_mode", "force_generic_plan"), ("enable_seqscan", "off")]);
        let db = pool(12, &lookout).connect_with(for_pages).await?;
        MIGRATIONS.run(&db).await?;
        let lookups = pool(6 + lookups::MOST_AT_HAND as u32, &lookout);
        let lookups = Lookups::new(lookups.connect_lazy_with(for_holds.clone()));
        let holds =
            pool(6, &lookout).connect_lazy_with(for_holds.application_name(precedence::HOLDS));
        let portal = Self {
            db,
            lookups,
            holds,
            lookout,
            clock,
            lanes: Arc::default(),
            schedulers: Arc::default(),
            forecasts: Arc::default(),
            snapshots: Arc::default(),
            vault: Vault::default(),
        };
        let mended = crate::ledger::resized::mend_listed(&portal).await;
        mended.map_err(|error| sqlx::Error::Configuration(error.into()))?;
        Ok(portal)
    }

    pub fn with_vault(self, vault: Vault) -> Self {
        Self { vault, ..self }
    }

    /// The same connections at another time.
    pub fn at(&self, time: DateTime<Utc>) -> Self {
        Self { clock: Clock::new(move || time), ..self.clone() }
    }

    /// In whole seconds, as Slurm's times are.
    pub fn now(&self) -> DateTime<Utc> {
        (self.clock.0)().trunc_subsecs(0)
    }

    /// For a query that `is_among` narrows. Within one's own projects any plan will do, and making
    /// a better one would cost more than it saves.
    pub(crate) fn pool_within(&self, projects: Option<&[ProjectId]>) -> Lookups {
        if projects.is_some() { self.lookups.clone() } else { Lookups::through(&self.db) }
    }

    /// For the session store, which brings its own SQL.
    pub fn pool(&self) -> &PgPool {
        &self.lookups
    }

    /// Of all three pools.
    pub fn busy_connections(&self) -> usize {
        let busy = |pool: &PgPool| (pool.size() as usize).saturating_sub(pool.num_idle());
        let taken: usize = [&self.db, &*self.lookups, &self.holds].map(busy).iter().sum();
        taken.saturating_sub(self.lookups.at_hand())
    }

    /// Gives the work up as soon as the database is found stopped or silent, but waits for one that
    /// is only busy. Work that is given up may still have committed.
    pub async fn unless_away<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.lookout.until_away() => Err(Error::Unavailable),
            outcome = work => Ok(outcome),
        }
    }

    pub async fn is_reachable(&self) -> bool {
        let answer = sqlx::query_scalar!("select 1").fetch_one(&self.db);
        matches!(self.unless_away(answer).await, Ok(Ok(_)))
    }

    pub async fn close(&self) {
        tokio::join!(
            self.db.close(),
            self.lookups.close(),
            self.holds.close(),
            self.lookout.close()
        );
    }
}

/// Connections from before an outage are dropped untested. If the database has moved to another
/// machine, a test would hang, and keep its place in the pool until TCP gives up.
fn pool(size: u32, lookout: &Arc<Lookout>) -> PgPoolOptions {
    let (on_acquire, on_release) = (lookout.clone(), lookout.clone());
    PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(Duration::from_secs(20))
        .test_before_acquire(false)
        .before_acquire(move |connection, state| {
            let is_stale = on_acquire.was_away_within(state.age);
            let is_fresh = state.idle_for < lookups::FRESH;
            Box::pin(async move { Ok(!is_stale && (is_fresh || connection.ping().await.is_ok())) })
        })
        .after_release(move |connection, state| {
            // Or each would keep room for the largest snapshot or report that it ever carried.
            connection.shrink_buffers();
            let is_stale = on_release.was_away_within(state.age);
            Box::pin(async move { Ok(!is_stale) })
        })
}

//! The connections and the clock that every use case is given.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, SubsecRound, Utc};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgPool};

use crate::accounts::tokens::RecentSchedulers;
use crate::ledger::group_commit::Lanes;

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
    /// Holds have connections of their own: a starting job must not queue behind a report.
    pub(crate) holds: PgPool,
    pub(crate) lanes: Arc<Lanes>,
    pub(crate) schedulers: Arc<RecentSchedulers>,
    pub(crate) forecasts: Arc<crate::estimates::Cache>,
    clock: Clock,
}

impl Portal {
    /// Whether the database has no tables, or else has this setting. Changes nothing in it.
    pub async fn is_blank_or_has(options: &PgConnectOptions, setting: &str) -> sqlx::Result<bool> {
        let db = PgPoolOptions::new().max_connections(1).connect_with(options.clone()).await?;
        let tables = sqlx::query_scalar!(
            r#"select count(*) as "count!" from pg_tables
            where schemaname not in ('pg_catalog', 'information_schema')"#
        );
        let found = sqlx::query_scalar!("select value from settings where name = $1", setting);
        let answer = tables.fetch_one(&db).await? == 0 || found.fetch_one(&db).await.is_ok();
        db.close().await;
        Ok(answer)
    }

    /// Connects, and brings the schema up to date.
    pub async fn connect(options: PgConnectOptions, clock: Clock) -> sqlx::Result<Self> {
        let options = options.disable_statement_logging().options([
            ("timezone", "UTC"),
            ("jit", "off"),
            ("client_min_messages", "warning"),
        ]);
        let pool = |size| {
            PgPoolOptions::new().max_connections(size).acquire_timeout(Duration::from_secs(20))
        };
        // Filters are optional parameters, and a plan for all values would use no index.
        let for_pages = options.clone().options([("plan_cache_mode", "force_custom_plan")]);
        // A hold only looks rows up by key. Its plans are made once, perhaps while a table is
        // still empty, so they are told to use the index anyway.
        let for_holds =
            options.options([("plan_cache_mode", "force_generic_plan"), ("enable_seqscan", "off")]);
        let db = pool(12).connect_with(for_pages).await?;
        sqlx::migrate!("../../migrations").run(&db).await?;
        // A connection that worked a moment ago is not worth a round trip to test.
        let holds = pool(6).test_before_acquire(false).before_acquire(|connection, state| {
            Box::pin(async move {
                Ok(state.idle_for < Duration::from_millis(200) || connection.ping().await.is_ok())
            })
        });
        let holds = holds.connect_lazy_with(for_holds);
        Ok(Self {
            db,
            holds,
            clock,
            lanes: Arc::default(),
            schedulers: Arc::default(),
            forecasts: Arc::default(),
        })
    }

    /// The same connections at another time.
    pub fn at(&self, time: DateTime<Utc>) -> Self {
        Self { clock: Clock::new(move || time), ..self.clone() }
    }

    /// In whole seconds, as Slurm's times are.
    pub fn now(&self) -> DateTime<Utc> {
        (self.clock.0)().trunc_subsecs(0)
    }

    /// For the session store, which brings its own SQL.
    pub fn pool(&self) -> &PgPool {
        &self.db
    }

    pub async fn is_reachable(&self) -> bool {
        let answer = sqlx::query_scalar!("select 1").fetch_one(&self.db);
        matches!(tokio::time::timeout(Duration::from_secs(2), answer).await, Ok(Ok(_)))
    }

    pub async fn close(&self) {
        tokio::join!(self.db.close(), self.holds.close());
    }
}

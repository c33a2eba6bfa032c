//! A pool for short statements. sqlx tests each connection that goes back to a pool, which doubles
//! the round trips of such a statement. A connection that has just answered needs no test, so it is
//! cached for the next statement instead.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::{Connection, Describe, Either, Execute, Executor, PgPool, Postgres, SqlStr};

/// A connection that worked this short a time ago is not worth a round trip to test.
pub(crate) const FRESH: Duration = Duration::from_millis(200);
/// The most connections to cache. The pool cannot lend cached ones to anyone else.
pub(crate) const MOST_AT_HAND: usize = 2;

type Kept = Vec<(PoolConnection<Postgres>, Instant)>;

#[derive(Clone, Debug)]
pub struct Lookups {
    pool: PgPool,
    at_hand: Option<Arc<AtHand>>,
}

#[derive(Debug, Default)]
struct AtHand(Mutex<Kept>);

impl Drop for AtHand {
    /// Detaches the connections: returning them to the pool needs a runtime, which may be gone.
    fn drop(&mut self) {
        let kept = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        kept.drain(..).for_each(|idle| drop(idle.0.detach()));
    }
}

impl Lookups {
    pub fn new(pool: PgPool) -> Self {
        Self { pool, at_hand: Some(Arc::default()) }
    }

    /// Wraps a pool without caching its connections.
    pub fn through(pool: &PgPool) -> Self {
        Self { pool: pool.clone(), at_hand: None }
    }

    fn kept(&self) -> Option<MutexGuard<'_, Kept>> {
        Some(self.at_hand.as_ref()?.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn at_hand(&self) -> usize {
        self.kept().map_or(0, |kept| kept.len())
    }

    async fn take(&self) -> sqlx::Result<PoolConnection<Postgres>> {
        let fresh = self.kept().and_then(|mut kept| {
            kept.retain(|idle| idle.1.elapsed() < FRESH);
            kept.pop()
        });
        match fresh {
            Some((connection, _)) => Ok(connection),
            None => self.pool.acquire().await,
        }
    }

    /// Caches a connection after a complete answer. A statement that fails or is cancelled returns
    /// its connection to the pool instead.
    fn keep(&self, mut connection: PoolConnection<Postgres>) {
        connection.shrink_buffers();
        if let Some(mut kept) =
            self.kept().filter(|kept| kept.len() < MOST_AT_HAND && !self.is_closed())
        {
            kept.push((connection, Instant::now()));
        }
    }

    pub async fn close(&self) {
        let closed = self.pool.close();
        self.kept().iter_mut().for_each(|kept| kept.clear());
        closed.await;
    }
}

impl Deref for Lookups {
    type Target = PgPool;
    fn deref(&self) -> &PgPool {
        &self.pool
    }
}

impl<'c> Executor<'c> for &'c Lookups {
    type Database = Postgres;

    /// Collects all rows before it yields the first.
    fn fetch_many<'e, 'q: 'e, E>(
        self,
        query: E,
    ) -> BoxStream<'e, sqlx::Result<Either<PgQueryResult, PgRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        let answer = async move {
            let mut connection = self.take().await?;
            let rows: Vec<_> = connection.fetch_many(query).try_collect().await?;
            self.keep(connection);
            Ok(stream::iter(rows).map(Ok))
        };
        answer.try_flatten_stream().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, sqlx::Result<Option<PgRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        let answer = async move {
            let mut connection = self.take().await?;
            let row = connection.fetch_optional(query).await?;
            self.keep(connection);
            Ok(row)
        };
        answer.boxed()
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [PgTypeInfo],
    ) -> BoxFuture<'e, sqlx::Result<PgStatement>>
    where
        'c: 'e,
    {
        self.pool.prepare_with(sql, parameters)
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, sqlx::Result<Describe<Postgres>>>
    where
        'c: 'e,
    {
        self.pool.describe(sql)
    }
}

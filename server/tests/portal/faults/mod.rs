//! Real servers and a real PostgreSQL, stopped, killed and frozen.

mod books;
mod load;
mod outage;
mod postgres;
mod server;
mod storm;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use postgres::Postgres;
use sqlx::{Connection, PgConnection, PgPool};
use tokio::runtime::Runtime;

use crate::client::Site;

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_so() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The centre of [`Site`], in a PostgreSQL of its own.
struct Centre {
    postgres: Postgres,
    runtime: Runtime,
    /// The header with each role's token.
    bearers: HashMap<&'static str, String>,
    /// The header with the lead's session.
    cookie: String,
    began: DateTime<Utc>,
}

impl Centre {
    fn new() -> Self {
        let (postgres, runtime) = (Postgres::create(), Runtime::new().unwrap());
        let (tokens, cookie, began) = runtime.block_on(async {
            let site = Site::new(PgPool::connect_lazy(&postgres.url()).unwrap()).await;
            let credentials = (site.tokens.clone(), site.sign_in("lead").await, site.portal.now());
            site.finish().await;
            credentials
        });
        let bearers =
            tokens.into_iter().map(|pair| (pair.0, format!("authorization: Bearer {}", pair.1)));
        let (bearers, cookie) = (bearers.collect(), format!("cookie: {cookie}"));
        Self { postgres, runtime, bearers, cookie, began }
    }

    fn connect(&self) -> PgConnection {
        self.runtime.block_on(PgConnection::connect(&self.postgres.url())).unwrap()
    }

    /// The rows of a query that gives a name and a number.
    fn figures(&self, query: &'static str) -> Vec<(String, i64)> {
        self.runtime.block_on(sqlx::query_as(query).fetch_all(&mut self.connect())).unwrap()
    }
}

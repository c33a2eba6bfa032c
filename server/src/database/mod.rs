//! Opens the site's PostgreSQL if the configuration names one, and else the private one.

pub mod archive;
pub mod binaries;
mod clients;
mod pooler;
mod private;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use private::PrivatePostgres;
use purser_service::ledger::resized;
use purser_service::tasks::{Task, failure};
use purser_service::{Clock, PoolSizes, Portal, schema};
use sqlx::migrate::MigrateError;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgConnection};
use url::Url;

pub use crate::config::DataFolder;
use crate::config::Storage;

/// How long to wait for a database that starts at the same time as the portal.
const TIME_TO_START: Duration = Duration::from_secs(20);

impl DataFolder {
    /// The portal's database, which is created if there is none.
    pub async fn open(&self) -> Result<Database> {
        let storage = self.storage()?;
        Database::open(&storage, &storage.folder("portal")?).await
    }

    /// Opens the database only if it exists, for commands that would mislead on an empty one.
    pub async fn open_existing(&self) -> Result<Database> {
        let storage = self.storage()?;
        let folder = storage.folder("portal")?;
        let remedy = "Name the folder of `purser serve` with --data, or its file with --config";
        if storage.site.is_none() && !PrivatePostgres::exists_in(&folder) {
            bail!("{} holds no portal. {remedy}", folder.display());
        }
        let database = Database::open(&storage, &folder).await?;
        if schema::version_in(&mut database.connect().await?).await?.is_none() {
            bail!("{} holds no portal. {remedy}", database.place);
        }
        Ok(database)
    }
}

/// Dropping it stops the private PostgreSQL, unless another `purser` is using it.
pub struct Database {
    pub options: PgConnectOptions,
    /// Describes the database in messages. It holds no password.
    pub place: String,
    url: Option<Url>,
    programs: Option<PathBuf>,
    private: Option<Arc<PrivatePostgres>>,
}

impl Database {
    pub async fn open(storage: &Storage, folder: &Path) -> Result<Self> {
        let programs = storage.programs.clone();
        if let Some((url, options)) = storage.site.clone() {
            let name = options.get_database().unwrap_or(options.get_username());
            let socket = options.get_socket().map(|path| path.display().to_string());
            let host = socket.as_deref().unwrap_or(options.get_host());
            let place = format!("the database {name} at {host}");
            let options = pooler::passable(options);
            return Ok(Self { options, place, url: Some(url), programs, private: None });
        }
        let place = folder.display().to_string();
        let (folder, named) = (folder.to_owned(), programs.clone());
        let join = move || PrivatePostgres::join(&folder, named.as_deref());
        let private = tokio::task::spawn_blocking(join).await?;
        let private =
            private.with_context(|| format!("cannot start the private PostgreSQL in {place}"))?;
        let options = private.options();
        Ok(Self { options, place, url: None, programs, private: Some(Arc::new(private)) })
    }

    fn cannot_open(&self, cause: impl Display) -> anyhow::Error {
        anyhow!("cannot open {}: {cause}", self.place)
    }

    /// Whether a pooler stands in front of it. One that does not keep sessions is an error.
    async fn check_pooler(&self, connection: &mut PgConnection) -> Result<bool> {
        let check = async {
            let is_pooled = self.url.is_some() && pooler::is_in_front(connection).await?;
            if is_pooled {
                pooler::require_sessions(connection, &self.options).await?;
            }
            anyhow::Ok(is_pooled)
        };
        check.await.map_err(|error| self.cannot_open(error))
    }

    /// Whether a pooler stands in front of the database. It waits for one that is still starting.
    pub async fn is_pooled(&self) -> Result<bool> {
        let pool = PgPoolOptions::new().acquire_timeout(TIME_TO_START).test_before_acquire(false);
        let connection = pool.connect_lazy_with(self.options.clone()).acquire().await;
        let mut connection = connection.map_err(|error| self.cannot_open(error))?.detach();
        let is_pooled = self.check_pooler(&mut connection).await?;
        connection.close().await?;
        Ok(is_pooled)
    }

    /// Opens one connection, without migrating the schema.
    pub async fn connect(&self) -> Result<PgConnection> {
        let connection = PgConnection::connect_with(&self.options).await;
        let mut connection = connection.map_err(|error| self.cannot_open(error))?;
        self.check_pooler(&mut connection).await?;
        Ok(connection)
    }

    /// Opens the portal for a command. It refuses an older schema, which a server may be using.
    pub async fn portal(&self) -> Result<Portal> {
        let sizes = self.pools_of_a_command().await?;
        let mut connection = self.connect().await?;
        let found = schema::version_in(&mut connection).await?;
        connection.close().await?;
        if let Some(found) = found.filter(|version| *version < schema::version()) {
            return Err(self.cannot_open(format!(
                "its schema is older than this Purser's: it has migration {found} of {}. Nothing was \
                changed. Make a backup and stop the older servers; then start `purser serve`, or run \
                `purser migrate`",
                schema::version()
            )));
        }
        self.portal_with(sizes).await
    }

    /// Behind a pooler, a command keeps to what servers leave free.
    async fn pools_of_a_command(&self) -> Result<PoolSizes> {
        Ok(if self.is_pooled().await? { PoolSizes::COMMAND } else { PoolSizes::FULL })
    }

    /// Opens the portal for a command, and brings the schema up to date.
    pub async fn migrated_portal(&self) -> Result<Portal> {
        self.portal_with(self.pools_of_a_command().await?).await
    }

    /// Opens the portal with a server's pools, and brings the schema up to date.
    pub async fn portal_for_serving(&self) -> Result<Portal> {
        let sizes = match self.is_pooled().await? {
            true => pooler::fitting_pools(&self.options)
                .await
                .map_err(|error| self.cannot_open(error))?,
            false => PoolSizes::FULL,
        };
        self.portal_with(sizes).await
    }

    async fn portal_with(&self, sizes: PoolSizes) -> Result<Portal> {
        let portal = Portal::connect_with_pools(self.options.clone(), sizes, Clock::system()).await;
        let portal = portal.map_err(|error| {
            let cause = match &error {
                sqlx::Error::Migrate(error) => match **error {
                    MigrateError::VersionMissing(version) => too_new(version),
                    MigrateError::VersionMismatch(version) => format!(
                        "another build of Purser made it, whose migration {version} differs. Run \
                        that build, or start with an empty database"
                    ),
                    _ => error.to_string(),
                },
                _ => error.to_string(),
            };
            self.cannot_open(cause)
        })?;
        resized::mend_listed(&portal).await.map_err(|error| self.cannot_open(error.to_string()))?;
        Ok(portal)
    }

    /// Starts the private PostgreSQL again if it has died.
    pub fn revival(&self) -> Option<Task> {
        let private = self.private.clone()?;
        let task = Task::new("Private PostgreSQL", move |_| {
            let private = private.clone();
            Box::pin(async {
                let revived = tokio::task::spawn_blocking(move || private.revive()).await;
                revived.map_err(failure)?.map_err(|error| failure(format!("{error:#}")))
            })
        });
        // Recovering from a crash can take long.
        Some(task.paced(Duration::from_secs(5), Duration::from_hours(1)).also_in_an_outage())
    }
}

fn too_new(version: i64) -> String {
    format!(
        "a newer Purser has given it migration {version}, and this one ({}) knows them up to {}. \
        Nothing was changed. Install the newer one, or restore a backup from before the upgrade",
        env!("CARGO_PKG_VERSION"),
        schema::version()
    )
}

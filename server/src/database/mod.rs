//! Opens the site's PostgreSQL if the configuration names one, and else the private one.

pub mod archive;
pub mod binaries;
mod clients;
mod private;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use purser_service::operations::schema;
use purser_service::{Clock, Portal};
use sqlx::migrate::MigrateError;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};
use url::Url;

pub use crate::config::DataFolder;
use crate::config::Storage;
use private::PrivatePostgres;

impl DataFolder {
    /// The portal's database, which is created if there is none.
    pub async fn open(&self) -> Result<Database> {
        let storage = self.storage()?;
        Database::open(&storage, &storage.folder("portal")?).await
    }

    /// For commands that would give a misleading answer on a new, empty database.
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
    /// For telling people which one it is; holds no password.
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
            let socket = options.get_socket().map(|it| it.display().to_string());
            let host = socket.as_deref().unwrap_or(options.get_host());
            let place = format!("the database {name} at {host}");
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

    /// Leaves the schema as it is.
    pub async fn connect(&self) -> Result<PgConnection> {
        let connection = PgConnection::connect_with(&self.options).await;
        connection.map_err(|error| anyhow!("cannot open {}: {error}", self.place))
    }

    /// Brings the schema up to date.
    pub async fn portal(&self) -> Result<Portal> {
        let portal = Portal::connect(self.options.clone(), Clock::system()).await;
        portal.map_err(|error| {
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
            anyhow!("cannot open {}: {cause}", self.place)
        })
    }

    /// Starts the private PostgreSQL again if it has died.
    pub async fn revive(&self) -> Result<()> {
        let Some(private) = self.private.clone() else { return Ok(()) };
        tokio::task::spawn_blocking(move || private.revive()).await?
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

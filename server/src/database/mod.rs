//! Opens the site's PostgreSQL if `DATABASE_URL` names one, and else the private one.

pub mod binaries;
mod private;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use purser_service::{Clock, Portal};
use sqlx::postgres::PgConnectOptions;

use private::PrivatePostgres;

#[derive(Clone, Debug, clap::Args)]
pub struct DataFolder {
    /// Folder of the private PostgreSQL, which is used unless DATABASE_URL is set
    /// [default: ~/.local/share/purser/portal, or demo for the demo]
    #[arg(long = "data", value_name = "DIR", env = "PURSER_DATA", global = true)]
    folder: Option<PathBuf>,
}

impl DataFolder {
    pub fn or_default(&self, name: &str) -> Result<PathBuf> {
        let base = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from);
        let base = base.or(std::env::home_dir().map(|home| home.join(".local/share")));
        let default = base.map(|base| base.join("purser").join(name));
        self.folder.clone().or(default).context("there is no home folder; name one with --data")
    }

    /// The portal's database, which is created if there is none.
    pub async fn open(&self) -> Result<Database> {
        Database::open(&self.or_default("portal")?).await
    }

    /// For commands that would give a misleading answer on a new, empty database.
    pub async fn open_existing(&self) -> Result<Database> {
        let folder = self.or_default("portal")?;
        if site_url().is_none() && !PrivatePostgres::exists_in(&folder) {
            bail!(
                "{} holds no portal. Name the folder of `purser serve` with --data",
                folder.display()
            );
        }
        Database::open(&folder).await
    }
}

fn site_url() -> Option<String> {
    std::env::var("DATABASE_URL").ok().filter(|url| !url.is_empty())
}

/// Dropping it stops the private PostgreSQL, unless another `purser` is using it.
pub struct Database {
    pub options: PgConnectOptions,
    /// For telling people which one it is; holds no password.
    pub place: String,
    private: Option<Arc<PrivatePostgres>>,
}

impl Database {
    pub async fn open(folder: &Path) -> Result<Self> {
        if let Some(url) = site_url() {
            let options = url
                .parse()
                .context("DATABASE_URL should look like postgres://user@host/database")?;
            return Ok(Self {
                options,
                place: "the database of DATABASE_URL".to_owned(),
                private: None,
            });
        }
        let place = folder.display().to_string();
        let folder = folder.to_owned();
        let private = tokio::task::spawn_blocking(move || PrivatePostgres::join(&folder)).await?;
        let private =
            private.with_context(|| format!("cannot start the private PostgreSQL in {place}"))?;
        Ok(Self { options: private.options(), place, private: Some(Arc::new(private)) })
    }

    pub async fn portal(&self) -> Result<Portal> {
        let portal = Portal::connect(self.options.clone(), Clock::system()).await;
        portal.map_err(|error| anyhow::anyhow!("cannot open {}: {error}", self.place))
    }

    /// Starts the private PostgreSQL again if it has died.
    pub async fn revive(&self) -> Result<()> {
        let Some(private) = self.private.clone() else { return Ok(()) };
        tokio::task::spawn_blocking(move || private.revive()).await?
    }
}

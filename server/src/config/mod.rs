//! The portal's settings. A flag outranks a variable, and a variable the file.

mod keys;
mod secret_key;
mod serving;
mod sources;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use keys::Flags;
pub use secret_key::{KeyRing, Keys};
pub use serving::{MetricsAccess, Serving, SignOn};
pub use sources::Sources;
use sqlx::postgres::PgConnectOptions;
use url::Url;

const USUAL_FILE: &str = "/etc/purser/purser.toml";

/// Which portal a command is about.
#[derive(Clone, Debug, clap::Args)]
pub struct DataFolder {
    /// Configuration file [default: /etc/purser/purser.toml, unless --data is given]
    #[arg(long, value_name = "FILE", env = "PURSER_CONFIG", global = true)]
    config: Option<PathBuf>,
    /// Folder of the private PostgreSQL, which is used unless a database's URL is set
    /// [default: ~/.local/share/purser/portal, or demo for the demo] [key: data] [env: PURSER_DATA]
    #[arg(long = "data", value_name = "DIR", global = true)]
    folder: Option<String>,
}

impl DataFolder {
    /// Gathers the settings. `--data` skips the usual file, so a trial cannot reach real services.
    pub fn sources(&self, flags: &Flags) -> Result<Sources> {
        let usual = Some(Path::new(USUAL_FILE))
            .filter(|path| self.folder.is_none() && path.try_exists().unwrap_or(true));
        self.gather(self.config.as_deref().or(usual), flags)
    }

    /// Gathers the demo's settings. It never reads the usual file, which names real services.
    pub fn sources_of_demo(&self, flags: &Flags) -> Result<Sources> {
        self.gather(self.config.as_deref(), flags)
    }

    fn gather(&self, file: Option<&Path>, flags: &Flags) -> Result<Sources> {
        let mut sources = Sources::default();
        if let Some(file) = file {
            sources.add_file(file)?;
        }
        sources.add_environment();
        let folder = self.folder.clone().map(|path| (keys::DATA, "data", path));
        for (key, flag, value) in flags.0.iter().cloned().chain(folder) {
            sources.add_flag(key, flag, value);
        }
        Ok(sources)
    }

    /// Reads only where the database is, so that most commands need not open other secrets' files.
    pub fn storage(&self) -> Result<Storage> {
        let sources = self.sources(&Flags::default())?;
        let storage = Storage::read(&sources);
        sources.finish().map(|_| storage)
    }

    /// Reads the secret keys, for the few commands that open sealed secrets.
    pub fn key_ring(&self) -> Result<KeyRing> {
        let sources = self.sources(&Flags::default())?;
        let (keys, storage) = (Keys::read(&sources), Storage::read(&sources));
        sources.finish()?;
        let ring = keys.ring(&storage.folder("portal")?)?;
        ring.news.iter().for_each(crate::terminal::remark);
        Ok(ring)
    }
}

/// Where the database is.
#[derive(Clone)]
pub struct Storage {
    folder: Option<PathBuf>,
    /// The site's own PostgreSQL.
    pub site: Option<(Url, PgConnectOptions)>,
    pub programs: Option<PathBuf>,
}

impl Storage {
    fn read(sources: &Sources) -> Self {
        let site = sources.parse(keys::DATABASE_URL, |text| {
            let url = Url::parse(text).ok().filter(|url| url.scheme().starts_with("postgres"));
            url.zip(text.parse().ok()).ok_or("Give a URL such as postgres://user@host/database")
        });
        let [folder, programs] =
            [keys::DATA, keys::POSTGRES_BIN].map(|key| sources.text(key).map(PathBuf::from));
        Self { folder, site, programs }
    }

    /// The data folder. `name` is the last part of its default path.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let base = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from);
        let base = base.or(std::env::home_dir().map(|home| home.join(".local/share")));
        let default = base.map(|base| base.join("purser").join(name));
        self.folder.clone().or(default).context("there is no home folder; name one with --data")
    }
}

//! The key that seals stored secrets: the configured one, or else one that the portal makes itself.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::Path;

use anyhow::{Context, Result};
use nix::unistd::Uid;
use purser_service::secrets::new_secret;
use purser_service::vault::Vault;

use super::Sources;
use super::keys::{self, Key};

const FILE: &str = "secret.key";
const FORM: &str = "Give 64 hexadecimal digits, as `openssl rand -hex 32` prints them";

/// The secret keys that the configuration gives.
pub struct Keys {
    present: Option<Vault>,
    old: Option<Vault>,
}

pub struct KeyRing {
    pub present: Vault,
    /// Earlier keys, which stored secrets may still be sealed with.
    pub old: Vec<Vault>,
    pub is_configured: bool,
    /// A message for the admin, if the key has just been made.
    pub news: Option<String>,
}

impl Keys {
    pub(super) fn read(sources: &Sources) -> Self {
        let vault = |key: &Key| sources.parse(key, |text| Vault::with_key(text).ok_or(FORM));
        Self { present: vault(keys::SECRET_KEY), old: vault(keys::OLD_SECRET_KEY) }
    }

    /// A key that was made in the data `folder` becomes an old one once another is configured.
    pub fn ring(&self, folder: &Path) -> Result<KeyRing> {
        let (path, mut old) = (folder.join(FILE), Vec::from_iter(self.old.clone()));
        if let Some(present) = self.present.clone() {
            old.extend(read(&path).ok());
            return Ok(KeyRing { present, old, is_configured: true, news: None });
        }
        let remedy = || {
            format!("cannot keep a secret key in {}. Name one in secrets.key_file", path.display())
        };
        let is_new = !path.exists() && make(folder, &path).with_context(remedy)?;
        let news = is_new.then(|| {
            format!(
                "Made the secret key {}. Backups do not hold it, so keep a copy with them. Other \
                servers of this database need the same key.",
                path.display()
            )
        });
        Ok(KeyRing { present: read(&path).with_context(remedy)?, old, is_configured: false, news })
    }
}

fn read(path: &Path) -> Result<Vault> {
    Vault::with_key(fs::read_to_string(path)?.trim()).context(FORM)
}

/// Makes a key that only the folder's owner can read. Returns false if another process was faster.
fn make(folder: &Path, path: &Path) -> Result<bool> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", new_secret()?)?;
    if Uid::effective().is_root() {
        let owner = fs::metadata(folder)?;
        fchown(file.as_file(), Some(owner.uid()), Some(owner.gid()))?;
    }
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => return Ok(false),
        persisted => persisted?,
    };
    File::open(folder)?.sync_all()?;
    Ok(true)
}

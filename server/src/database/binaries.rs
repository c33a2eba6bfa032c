//! Finds the machine's PostgreSQL programs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

const OLDEST: u32 = 15;

/// The folder with `initdb` and `pg_ctl`: of exactly `version` for existing data, which no other
/// can open, and else the first that is recent enough.
pub fn find(version: Option<u32>) -> Result<PathBuf> {
    let named = env::var_os("PURSER_POSTGRES_BIN").map(PathBuf::from);
    let on_path = env::var_os("PATH").map(|path| env::split_paths(&path).collect::<Vec<_>>());
    // Debian's and Red Hat's packages keep the programs off the PATH.
    let packaged = (OLDEST..40).rev().flat_map(|version| {
        [format!("/usr/lib/postgresql/{version}/bin"), format!("/usr/pgsql-{version}/bin")]
            .map(PathBuf::from)
    });
    let mut folders = named.into_iter().chain(on_path.unwrap_or_default()).chain(packaged);
    let fits = |found: u32| version.map_or(found >= OLDEST, |version| found == version);
    match (folders.find(|folder| version_in(folder).is_some_and(fits)), version) {
        (Some(folder), _) => Ok(folder),
        (None, Some(version)) => bail!(
            "its data needs PostgreSQL {version}, which is not installed. Install it (on Debian: \
            apt-get install postgresql-{version}), or name its programs' folder in PURSER_POSTGRES_BIN"
        ),
        (None, None) => bail!(
            "PostgreSQL {OLDEST} or later is not installed. Install it (on Debian: apt-get install \
            postgresql), name its programs' folder in PURSER_POSTGRES_BIN, or set DATABASE_URL"
        ),
    }
}

/// From `pg_ctl (PostgreSQL) 15.8 (Debian …)`.
fn version_in(folder: &Path) -> Option<u32> {
    let program =
        Some(folder.join("pg_ctl")).filter(|it| it.is_file() && folder.join("initdb").is_file())?;
    let text =
        String::from_utf8(Command::new(program).arg("--version").output().ok()?.stdout).ok()?;
    text.split(|c: char| !c.is_ascii_digit()).find(|it| !it.is_empty())?.parse().ok()
}

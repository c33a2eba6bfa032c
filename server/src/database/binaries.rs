//! Finds the machine's PostgreSQL programs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

const OLDEST: u32 = 15;
const NAME_THEM: &str = "name its programs' folder in database.programs (PURSER_POSTGRES_BIN)";

/// Each folder that has `program`, with its version. The `named` one comes first.
fn folders_with(program: &str, named: Option<&Path>) -> impl Iterator<Item = (PathBuf, u32)> {
    let on_path = env::var_os("PATH").map(|path| env::split_paths(&path).collect::<Vec<_>>());
    // Debian's and Red Hat's packages keep the programs off the PATH.
    let packaged = (OLDEST..40).rev().flat_map(|version| {
        [format!("/usr/lib/postgresql/{version}/bin"), format!("/usr/pgsql-{version}/bin")]
            .map(PathBuf::from)
    });
    let folders = named.map(Path::to_owned).into_iter().chain(on_path.unwrap_or_default());
    let folders = folders.chain(packaged);
    folders.filter_map(move |folder| {
        version_of(&folder.join(program)).map(|version| (folder, version))
    })
}

/// The folder with `initdb` and `pg_ctl`: of exactly `version` for existing data, which no other
/// can open, and else the first that is recent enough.
pub fn server(version: Option<u32>, named: Option<&Path>) -> Result<PathBuf> {
    let fits = |found: u32| version.map_or(found >= OLDEST, |version| found == version);
    let found = folders_with("pg_ctl", named)
        .find(|found| fits(found.1) && found.0.join("initdb").is_file());
    match (found, version) {
        (Some((folder, _)), _) => Ok(folder),
        (None, Some(version)) => bail!(
            "its data needs PostgreSQL {version}, which is not installed. Install it (on Debian: \
            apt-get install postgresql-{version}), or {NAME_THEM}"
        ),
        (None, None) => bail!(
            "PostgreSQL {OLDEST} or later is not installed. Install it (on Debian: apt-get install \
            postgresql), {NAME_THEM}, or set database.url (DATABASE_URL)"
        ),
    }
}

/// Finds a client of the server's version if possible: an older `pg_dump` refuses it, and a newer
/// one writes what the server may not read back.
pub fn client(program: &str, server: u32, named: Option<&Path>) -> Result<PathBuf> {
    let found =
        folders_with(program, named).filter(|found| found.1 >= server).min_by_key(|found| found.1);
    found.map(|found| found.0.join(program)).with_context(|| {
        format!(
            "{program} of PostgreSQL {server} is not installed. Install it (on Debian: apt-get \
            install postgresql-client-{server}), or {NAME_THEM}"
        )
    })
}

/// Reads the major version from output such as `pg_ctl (PostgreSQL) 15.8 (Debian …)`.
fn version_of(program: &Path) -> Option<u32> {
    let program = Some(program).filter(|path| path.is_file())?;
    let text =
        String::from_utf8(Command::new(program).arg("--version").output().ok()?.stdout).ok()?;
    text.split(|c: char| !c.is_ascii_digit()).find(|word| !word.is_empty())?.parse().ok()
}

//! The tokens that `sproject login` has saved. Each is kept under its portal's address, so that it
//! is never sent to another.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use nix::unistd::Uid;
use purser_domain::device_login::DeviceToken;
use tempfile::NamedTempFile;

type Logins = BTreeMap<String, DeviceToken>;

pub fn path() -> Result<PathBuf> {
    let folder = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
    let folder = folder.filter(|folder| folder.is_absolute());
    let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".config")));
    Ok(folder.context("There is no home folder. Set XDG_CONFIG_HOME")?.join("purser/logins.toml"))
}

pub fn find(portal: &str) -> Result<Option<DeviceToken>> {
    let Ok(path) = path() else { return Ok(None) };
    Ok(read(&path)?.remove(portal))
}

/// `None` forgets the portal's login.
pub fn store(portal: &str, login: Option<DeviceToken>) -> Result<()> {
    let path = path()?;
    let mut logins = read(&path)?;
    match login {
        Some(login) => logins.insert(portal.to_owned(), login),
        None => logins.remove(portal),
    };
    write(&path, &logins).with_context(|| format!("Cannot write {}", path.display()))
}

/// After `su` or `sudo` the home folder can be another user's, whose logins are not ours to use.
fn read(path: &Path) -> Result<Logins> {
    let shown = path.display();
    let file = match File::open(path) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::PermissionDenied | ErrorKind::NotADirectory
            ) =>
        {
            return Ok(Logins::new());
        }
        file => file.with_context(|| format!("Cannot read {shown}"))?,
    };
    let metadata = file.metadata()?;
    if metadata.uid() != Uid::effective().as_raw() {
        return Ok(Logins::new());
    }
    let remedy = "Delete it, revoke its tokens on your account page, and run `sproject login`";
    ensure!(metadata.mode() & 0o077 == 0, "Other users can open {shown}. {remedy}");
    // The parser's own message could quote a token.
    let logins = io::read_to_string(file).ok().and_then(|text| toml::from_str(&text).ok());
    logins.ok_or_else(|| anyhow!("{shown} is damaged. {remedy}"))
}

fn write(path: &Path, logins: &Logins) -> Result<()> {
    if let Ok(present) = fs::metadata(path) {
        let is_own = present.uid() == Uid::effective().as_raw();
        ensure!(is_own, "it belongs to another user. Set HOME to your own folder");
    }
    if logins.is_empty() {
        return Ok(fs::remove_file(path)?);
    }
    let folder = path.parent().context("it has no folder")?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // It has mode 0600 from the start, and replaces the file only once it is whole.
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(toml::to_string(logins)?.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn the_file_is_private_and_one_that_is_open_or_damaged_is_not_used() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("purser/logins.toml");
        assert!(read(&path).unwrap().is_empty());

        let login = DeviceToken { id: 7.into(), user: "ada".into(), token: "hunter2".into() };
        write(&path, &[("https://a.example".to_owned(), login)].into()).unwrap();
        assert_eq!(read(&path).unwrap()["https://a.example"].token, "hunter2");
        assert_eq!(fs::metadata(&path).unwrap().mode() & 0o777, 0o600);

        fs::write(&path, "token = hunter2").unwrap();
        let error = format!("{:#}", read(&path).unwrap_err());
        assert!(error.contains("is damaged") && !error.contains("hunter2"), "{error}");

        fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
        assert!(read(&path).unwrap_err().to_string().starts_with("Other users can open"));
    }
}

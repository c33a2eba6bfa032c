//! Where the portal is, and how to prove who is asking.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use purser_cli::client::{Client, Credentials};
use serde::Deserialize;

const SITE_FILE: &str = "/etc/purser/sproject.toml";
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Site {
    portal: Option<String>,
    munge_socket: Option<PathBuf>,
}

impl Site {
    fn read(path: &Path) -> Result<Self> {
        let remedy = || format!("Ask an administrator to repair {}", path.display());
        match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            text => toml::from_str(&text.with_context(remedy)?)
                .map_err(|error| anyhow::anyhow!("{}: {}", remedy(), error.message())),
        }
    }
}

pub fn connect(portal: Option<&str>) -> Result<Client> {
    let site = Site::read(Path::new(SITE_FILE))?;
    let url = portal.filter(|it| !it.is_empty()).or(site.portal.as_deref()).with_context(|| {
        format!(
            "The portal's address is not set. Give --portal URL, set PURSER_URL, \
            or ask an administrator to set `portal` in {SITE_FILE}"
        )
    })?;
    ensure!(
        url.starts_with("https://") || url.starts_with("http://"),
        "The portal's address must begin with https:// or http://, unlike {url}"
    );
    let credentials = match variable("PURSER_TOKEN") {
        Some(token) => Credentials::Token(token),
        None => Credentials::Munge {
            socket: variable("PURSER_MUNGE_SOCKET").map(PathBuf::from).or(site.munge_socket),
        },
    };
    Ok(Client::new(url, credentials, TIMEOUT))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_site_file_is_optional_but_a_misspelt_key_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sproject.toml");
        assert_eq!(Site::read(&path).unwrap().portal, None);

        fs::write(&path, "portal = 'https://purser.example'").unwrap();
        assert_eq!(Site::read(&path).unwrap().portal.unwrap(), "https://purser.example");

        fs::write(&path, "protal = 'https://purser.example'").unwrap();
        assert!(Site::read(&path).unwrap_err().to_string().contains("`protal`"));
    }
}

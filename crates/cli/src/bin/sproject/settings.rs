//! Finds the portal's address and the user's credentials.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use purser_cli::client::{CallError, Client, Credentials};
use serde::Deserialize;

use crate::saved_logins;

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

/// The portal's address, without a final slash.
fn address(portal: Option<&str>, site: &Site) -> Result<String> {
    let url =
        portal.filter(|url| !url.is_empty()).or(site.portal.as_deref()).with_context(|| {
            format!(
                "The portal's address is not set. Give --portal URL, set PURSER_URL, \
            or ask an administrator to set `portal` in {SITE_FILE}"
            )
        })?;
    ensure!(
        url.starts_with("https://") || url.starts_with("http://"),
        "The portal's address must begin with https:// or http://, unlike {url}"
    );
    Ok(url.trim_end_matches('/').to_owned())
}

pub fn connect(portal: Option<&str>) -> Result<Client> {
    let site = Site::read(Path::new(SITE_FILE))?;
    let url = address(portal, &site)?;
    let token = match token_of_environment() {
        None => saved_logins::find(&url)?.map(|login| login.token),
        token => token,
    };
    let socket = variable("PURSER_MUNGE_SOCKET").map(PathBuf::from).or(site.munge_socket);
    Ok(Client::new(&url, token.map_or(Credentials::Munge { socket }, Credentials::Token), TIMEOUT))
}

pub fn connect_with(portal: Option<&str>, credentials: Credentials) -> Result<Client> {
    let url = address(portal, &Site::read(Path::new(SITE_FILE))?)?;
    Ok(Client::new(&url, credentials, TIMEOUT))
}

pub fn token_of_environment() -> Option<String> {
    variable("PURSER_TOKEN")
}

/// What to do when the portal does not accept the credentials.
pub fn way_in() -> &'static str {
    match token_of_environment() {
        Some(_) => "Correct PURSER_TOKEN, or unset it and run `sproject login`",
        None => "Run `sproject login`",
    }
}

/// Formats an error. For refused credentials, it adds how to log in with `sproject`.
pub fn explained(error: &anyhow::Error) -> String {
    let text = format!("{error:#}");
    match error.downcast_ref() {
        Some(CallError::Refused(problem)) if problem.status == 401 => {
            format!("{text} {}", way_in())
        }
        _ => text,
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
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

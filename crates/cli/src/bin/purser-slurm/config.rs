//! Reads and checks the configuration file of `purser-slurm`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

const SYSTEM_FILE: &str = "/etc/purser/slurm.toml";

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub portal: String,
    pub public_url: Option<String>,
    pub token_file: PathBuf,
    pub slurm_conf: Option<PathBuf>,
    pub slurm_bin: PathBuf,
    pub state_dir: PathBuf,
    pub deadline_seconds: u32,
    pub when_portal_down: WhenPortalDown,
    pub when_short: WhenShort,
    pub at_submission: AtSubmission,
    pub poll_seconds: u32,
    pub settings_seconds: u32,
    pub look_back_hours: u32,
    pub manage_accounts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WhenPortalDown {
    Run,
    Retry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WhenShort {
    Cancel,
    Hold,
}

/// What `job_submit.lua` does with a job that cannot be paid for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AtSubmission {
    Refuse,
    Warn,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            portal: String::new(),
            public_url: None,
            token_file: PathBuf::new(),
            slurm_conf: None,
            slurm_bin: "/usr/bin".into(),
            state_dir: "/var/lib/purser-slurm".into(),
            deadline_seconds: 10,
            when_portal_down: WhenPortalDown::Run,
            when_short: WhenShort::Cancel,
            at_submission: AtSubmission::Refuse,
            poll_seconds: 30,
            settings_seconds: 300,
            look_back_hours: 24,
            manage_accounts: false,
        }
    }
}

/// Slurm gives its hooks no arguments, so the file is found from the program's own place.
pub fn default_path() -> PathBuf {
    let beside = std::env::current_exe().map(|program| program.with_file_name("purser-slurm.toml"));
    beside.ok().filter(|path| path.exists()).unwrap_or_else(|| SYSTEM_FILE.into())
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).with_context(|| {
            format!("cannot read {}. Create it, or name another with --config", path.display())
        })?;
        Self::parse(&text).with_context(|| format!("correct {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let config: Self = toml::from_str(text)?;
        for (key, url) in [("portal", config.portal.as_str()), ("public_url", config.link_base())] {
            let is_url = url.starts_with("https://") || url.starts_with("http://");
            ensure!(is_url, "set `{key}` to an address such as \"https://purser.example.edu\"");
        }
        // Hooks do not run in the folder that an administrator tries them in.
        for (key, path) in [
            ("token_file", Some(&config.token_file)),
            ("slurm_conf", config.slurm_conf.as_ref()),
            ("slurm_bin", Some(&config.slurm_bin)),
            ("state_dir", Some(&config.state_dir)),
        ] {
            ensure!(path.is_none_or(|path| path.is_absolute()), "set `{key}` to an absolute path");
        }
        for (key, value, most) in [
            ("deadline_seconds", config.deadline_seconds, 600),
            ("poll_seconds", config.poll_seconds, 3600),
            ("settings_seconds", config.settings_seconds, 86_400),
            ("look_back_hours", config.look_back_hours, 87_600),
        ] {
            ensure!((1..=most).contains(&value), "set `{key}` to a number from 1 to {most}");
        }
        Ok(config)
    }

    /// Reads from a broken file what it can: whether jobs may run unchecked, and where to log.
    pub fn salvage(path: &Path) -> Self {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        let setting = |key: &str| {
            let mut lines = text.lines().filter(|line| line.trim_start().starts_with(key));
            lines.find_map(|line| toml::from_str::<Self>(line).ok()).unwrap_or_default()
        };
        Self {
            when_portal_down: setting("when_portal_down").when_portal_down,
            state_dir: setting("state_dir").state_dir,
            ..Self::default()
        }
    }

    /// The portal's address as users reach it.
    pub fn link_base(&self) -> &str {
        self.public_url.as_ref().unwrap_or(&self.portal).trim_end_matches('/')
    }

    pub fn poll_interval(&self) -> Duration {
        Duration::from_secs(self.poll_seconds.into())
    }

    pub fn deadline(&self) -> Duration {
        Duration::from_secs(self.deadline_seconds.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEAST: &str = "portal = \"http://127.0.0.1:1/\"\ntoken_file = \"/token\"\n";

    #[test]
    fn a_mistake_is_named_by_its_key() {
        assert_eq!(Config::parse(LEAST).unwrap().link_base(), "http://127.0.0.1:1");
        for (text, key) in [
            (format!("{LEAST}pol_seconds = 3"), "pol_seconds"),
            (format!("{LEAST}poll_seconds = 0"), "poll_seconds"),
            (format!("{LEAST}when_short = \"wait\""), "when_short"),
            (format!("{LEAST}state_dir = \"state\""), "state_dir"),
            ("token_file = \"/token\"".to_owned(), "portal"),
        ] {
            assert!(Config::parse(&text).unwrap_err().to_string().contains(key), "{text}");
        }
    }

    #[test]
    fn a_broken_file_still_says_whether_jobs_may_run_unchecked() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "portal = \"unclosed\nwhen_portal_down = \"retry\"\n").unwrap();
        assert!(Config::load(file.path()).is_err());
        assert_eq!(Config::salvage(file.path()).when_portal_down, WhenPortalDown::Retry);
    }
}

//! Sets up the log, which goes to standard error.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

pub struct Log {
    pub filter: Option<String>,
    pub is_json: bool,
}

impl Log {
    /// The log of a command, which follows `PURSER_LOG` and not the configuration file.
    pub fn of_a_command() -> Self {
        let filter = std::env::var("PURSER_LOG").ok().and_then(|text| Self::filter(&text).ok());
        Self { filter, is_json: false }
    }

    pub fn filter(text: &str) -> Result<String, &'static str> {
        // To `tracing` a mistyped level is the name of a module, and silences all others.
        let is_clear =
            |part: &str| part.contains('=') || part.trim().parse::<LevelFilter>().is_ok();
        match text.split(',').all(is_clear) && EnvFilter::try_new(text).is_ok() {
            true => Ok(text.to_owned()),
            false => Err("Give error, warn, info or debug, or a filter such as warn,purser=info"),
        }
    }

    pub fn is_json(format: &str) -> Result<bool, &'static str> {
        ["text", "json"].contains(&format).then_some(format == "json").ok_or("Give text or json")
    }

    pub fn start(&self) {
        let filter = EnvFilter::new(self.filter.as_deref().unwrap_or("warn"));
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr);
        match self.is_json {
            true => log.json().flatten_event(true).with_span_list(false).init(),
            false => log.with_ansi(stderr().is_terminal()).init(),
        }
    }
}

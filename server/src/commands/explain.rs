//! `purser explain` explains an error, a script or a log without a database.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use purser_domain::why::{MAX_TEXT_BYTES, SiteRule};
use purser_explain::{Knowledge, text};
use serde::Deserialize;

use super::input;
use crate::terminal;

#[derive(clap::Args)]
pub struct Explain {
    /// An error, a script, Slurm's listings or a log, of up to 4 MiB [default: standard input]
    file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The centre's own messages and advice, as GET /api/v1/site-rules gives them
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
struct Rules {
    items: Vec<SiteRule>,
}

impl Explain {
    pub fn run(self) -> Result<ExitCode> {
        let rules: Rules = match &self.rules {
            Some(path) => serde_json::from_str(&read(path)?)
                .with_context(|| format!("{} is not a list of rules", path.display()))?,
            None => Rules::default(),
        };
        let text = read(self.file.as_deref().unwrap_or(Path::new("-")))?;
        let explanation =
            purser_explain::explain(&text, Knowledge { cluster: None, site_rules: &rules.items })?;
        match (self.json, &explanation.corrected_script) {
            (true, _) => terminal::json(&explanation)?,
            (false, None) => terminal::say(text::render(&explanation)),
            (false, Some(script)) => terminal::say(format!(
                "{}\n\nThe script, corrected:\n\n{}",
                text::render(&explanation),
                script.replace('\t', "    ").trim_end()
            )),
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Stops one byte past the limit, so that an endless input is refused at once.
fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let mut input = input::open(path, &ProgressBar::hidden())?.take(MAX_TEXT_BYTES as u64 + 1);
    input.read_to_end(&mut bytes).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text::decode(&bytes)?)
}

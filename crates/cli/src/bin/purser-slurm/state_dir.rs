//! The files through which the hooks, the agent and `job_submit.lua` reach each other.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::Utc;
use purser_domain::scheduler::RunRow;

const STOPPED_PREFIX: &str = "stopped-";
const MAX_LOG_BYTES: u64 = 10 << 20;

pub struct StateDir<'a>(pub &'a Path);

impl StateDir<'_> {
    pub fn balances(&self) -> PathBuf {
        self.0.join("balances.lua")
    }

    pub fn log_file(&self) -> PathBuf {
        self.0.join("prolog.log")
    }

    fn prompt(&self) -> PathBuf {
        self.0.join("poll-now")
    }

    pub fn prompt_poll(&self) -> io::Result<()> {
        fs::write(self.prompt(), "")
    }

    pub fn take_prompt(&self) -> bool {
        fs::remove_file(self.prompt()).is_ok()
    }

    /// Appends to the prolog's log file, since Slurm discards what a hook prints.
    pub fn log(&self, message: &str) {
        let path = self.log_file();
        if fs::metadata(&path).is_ok_and(|file| file.len() > MAX_LOG_BYTES) {
            let _ = fs::rename(&path, path.with_extension("log.old"));
        }
        let now = Utc::now().format("%Y-%m-%dT%H:%M:%SZ");
        let line = format!("{now} {}\n", message.replace(char::is_control, " "));
        let _ = io::stderr().write_all(line.as_bytes());
        let file = fs::OpenOptions::new().create(true).append(true).open(path);
        let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
    }

    fn stopped_file(&self, run: &RunRow) -> PathBuf {
        self.0.join(format!("{STOPPED_PREFIX}{}-{}.json", run.job, run.started_at.timestamp()))
    }

    /// Leaves it to the agent to tell the portal that the prolog stopped this run.
    pub fn note_stopped(&self, run: &RunRow) -> Result<()> {
        replace(&self.stopped_file(run), &serde_json::to_string(run)?)
    }

    pub fn forget_stopped(&self, run: &RunRow) {
        let _ = fs::remove_file(self.stopped_file(run));
    }

    /// The runs that the prolog stopped, each with the age of its note.
    pub fn stopped_runs(&self) -> Vec<(RunRow, Duration)> {
        let note = |file: fs::DirEntry| {
            let age = file.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
            Some((serde_json::from_slice(&fs::read(file.path()).ok()?).ok()?, age))
        };
        let files = fs::read_dir(self.0).into_iter().flatten().flatten();
        let notes =
            files.filter(|file| file.file_name().to_string_lossy().starts_with(STOPPED_PREFIX));
        notes.filter_map(note).collect()
    }
}

/// Writes a file atomically: a reader sees the old file or the new, never a part.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    let draft = path.with_file_name(format!(".draft-{}", std::process::id()));
    let _ = fs::remove_file(&draft);
    let file = fs::OpenOptions::new().write(true).create_new(true).mode(0o644).open(&draft);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .and_then(|()| fs::rename(&draft, path))
        .with_context(|| {
            format!("cannot write {}. Its folder must belong to the Slurm user", path.display())
        })
}

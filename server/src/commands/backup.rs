//! `purser backup` and `purser restore`.

use std::fs::{self, File};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, NaiveDateTime, Utc};
use indicatif::HumanBytes;
use purser_service::import::statistics;
use purser_service::operations::vitals;

use crate::database::{DataFolder, Database, archive};
use crate::terminal::{remark, say};

/// The pattern of a backup's file name. Such names sort by age.
const DATED: &str = "purser-%Y%m%dT%H%M%SZ.dump";
const UNFINISHED: &str = ".unfinished-backup-";

#[derive(clap::Args)]
pub struct Backup {
    /// A new file; a folder, for a file named after the time; or - for standard output
    to: PathBuf,
    /// In a folder: afterwards delete all but this many of the newest backups
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    keep: Option<u16>,
    #[command(flatten)]
    data: DataFolder,
}

impl Backup {
    pub async fn run(self) -> Result<ExitCode> {
        let is_folder = self.to.is_dir();
        ensure!(
            is_folder || self.keep.is_none(),
            "--keep needs a folder, and {} is none",
            self.to.display()
        );
        let database = self.data.open_existing().await?;
        if self.to == Path::new("-") {
            ensure!(
                !std::io::stdout().is_terminal(),
                "a backup is no text. Pipe it, or name a file"
            );
            archive::dump(&database, Stdio::inherit()).await?;
        } else {
            let name = DateTime::<Utc>::from(SystemTime::now()).format(DATED).to_string();
            let path = if is_folder { self.to.join(name) } else { self.to.clone() };
            let bytes = write(&database, &path).await;
            let bytes = bytes.with_context(|| format!("cannot write {}", path.display()))?;
            say(format!("Saved {} in {} ({}).", database.place, path.display(), HumanBytes(bytes)));
            self.keep.map(|keep| prune(&self.to, &path, keep.into())).transpose()?;
        }
        if let Err(error) = vitals::note_backup(&mut database.connect().await?).await {
            remark(format!("warning: the backup is whole, but its time was not recorded: {error}"));
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Writes a backup. Its name appears only once the file is whole, verified and on the disk.
async fn write(database: &Database, path: &Path) -> Result<u64> {
    ensure!(!path.exists(), "it exists already. Name a new file, or a folder");
    let path = std::path::absolute(path)?;
    let folder = path.parent().context("it is no file")?;
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    remove_abandoned(folder);
    let file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(folder)?;
    // Where the file system has no locks, no later backup can get one and remove this file.
    _ = file.as_file().lock();
    archive::dump(database, file.reopen()?.into()).await?;
    archive::verify(database, file.path()).await?;
    file.as_file().sync_all()?;
    let file = file.persist_noclobber(&path)?;
    File::open(folder)?.sync_all()?;
    Ok(file.metadata()?.len())
}

/// Deletes the files of backups that were killed. One that is under way has its file locked.
fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (is_unfinished, path) =
            (entry.file_name().to_string_lossy().starts_with(UNFINISHED), entry.path());
        let is_free =
            || File::options().write(true).open(&path).is_ok_and(|file| file.try_lock().is_ok());
        if is_unfinished && is_free() && fs::remove_file(&path).is_ok() {
            remark(format!("Deleted {}, which an interrupted backup had left.", path.display()));
        }
    }
}

/// Deletes old backups: only files named by `DATED`, and never `new`, whatever the clock has done.
fn prune(folder: &Path, new: &Path, keep: usize) -> Result<()> {
    let mut dated = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_dated =
            NaiveDateTime::parse_from_str(&entry.file_name().to_string_lossy(), DATED).is_ok();
        dated.extend(Some(entry.path()).filter(|path| is_dated && path != new));
    }
    dated.sort();
    for old in dated.iter().rev().skip(keep - 1) {
        fs::remove_file(old).with_context(|| format!("cannot delete {}", old.display()))?;
        say(format!("Deleted {}.", old.display()));
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct Restore {
    /// What `purser backup` wrote
    file: PathBuf,
    #[command(flatten)]
    data: DataFolder,
}

impl Restore {
    pub async fn run(self) -> Result<ExitCode> {
        ensure!(self.file.is_file(), "there is no file {}", self.file.display());
        let database = self.data.open().await?;
        archive::restore(&database, &self.file).await?;
        say(format!("Restored {} into {}.", self.file.display(), database.place));
        let portal = database.migrated_portal().await?;
        statistics::refresh(&portal).await?;
        super::admin::check_ledger(&portal).await
    }
}

//! `purser import`, and its two small kinds: associations and allocations.

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use chrono::NaiveDate;
use indicatif::ProgressBar;
use purser_domain::amount::counted;
use purser_service::import::records::{ImportKind, Origin, Recording};
use purser_service::{Actor, Portal, import};
use purser_sheet::allocations::KnownUnits;
use purser_sheet::{Conventions, DateOrder, DecimalMark};
use purser_slurm::{FileError, sacctmgr};
use serde_json::json;

use super::{import_coldfront, import_sacct, import_storage, import_undo, input, status};
use crate::database::{DataFolder, Database};
use crate::terminal::{self, remark, say};

#[derive(clap::Subcommand)]
pub enum Import {
    /// Jobs, from the output of sacct. Importing a job again books nothing twice
    #[command(after_help = format!("Export with:\n  {}", purser_slurm::sacct::EXPORT_COMMAND))]
    Sacct(import_sacct::Sacct),
    /// Projects and members, from `sacctmgr dump` or `sacctmgr -P show associations`
    Sacctmgr(Sacctmgr),
    /// Allocations, from a spreadsheet: .xlsx, .ods or CSV
    #[command(
        after_help = "Columns: project, start, end and hours; optionally resource, category, \
        spent, cutover, partitions, cluster, lead, e-mail, title, funder, department, cost centre, \
        allocation name, order of use and only QOS."
    )]
    Allocations(Allocations),
    /// Daily storage readings, from CSV. Importing a reading again books nothing twice
    #[command(
        after_help = "Columns: project, file_system, day and used_gib; optionally quota_gib and near_purge_gib."
    )]
    Storage(import_storage::Storage),
    /// People, projects, awards, grants and publications, from a dump of ColdFront
    #[command(after_help = "Make the dump with:\n  coldfront dumpdata --output coldfront.json.gz")]
    Coldfront(import_coldfront::ColdFront),
    /// List the imports, newest first
    List(import_undo::List),
    /// Take an import back, after a preview
    Undo(import_undo::Undo),
}

#[derive(clap::Args)]
pub struct Source {
    /// The file, which may be gzipped, or - for standard input
    pub file: PathBuf,
    #[command(flatten)]
    pub data: DataFolder,
    /// Make the checks of an import and change nothing. Without a portal, check only the file
    #[arg(long)]
    pub dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

impl Import {
    pub async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Sacct(command) => command.run().await,
            Self::Sacctmgr(command) => command.run().await,
            Self::Allocations(command) => command.run().await,
            Self::Storage(command) => command.run().await,
            Self::Coldfront(command) => command.run().await,
            Self::List(command) => command.run().await,
            Self::Undo(command) => command.run().await,
        }
    }
}

pub fn origin(kind: ImportKind, file_name: &str) -> Origin<'_> {
    let operator = ["SUDO_USER", "USER"].into_iter().find_map(|name| std::env::var(name).ok());
    Origin { kind, file_name, operator: operator.map(|name| format!("{name} at the command line")) }
}

impl Source {
    pub fn file_name(&self) -> String {
        let name = self.file.file_name().unwrap_or_default().to_string_lossy();
        if name == "-" { "standard input".to_owned() } else { name.into_owned() }
    }

    /// Runs an import so that it can be undone.
    pub async fn record<T>(
        &self,
        portal: &Portal,
        kind: ImportKind,
        work: impl AsyncFnOnce(&Portal) -> purser_service::Result<T>,
    ) -> purser_service::Result<T> {
        let recording =
            Recording::begin(portal, &Actor::system(), origin(kind, &self.file_name())).await?;
        let outcome = work(&recording.portal).await;
        recording.finish(outcome).await
    }

    /// Makes the error for a refused file. With `--json`, it also prints the refusal as JSON.
    pub fn refuse(&self, cause: &str, message: String) -> anyhow::Error {
        if self.json {
            let _ = terminal::json(&json!({ "error": { "cause": cause, "message": message } }));
        }
        anyhow::Error::msg(message)
    }

    /// Opens the portal for a dry run, if there is one. Otherwise it tells the user
    /// that `unchecked` is not checked.
    pub async fn portal_to_try(&self, unchecked: &str) -> Option<(Portal, Database)> {
        let opened = async {
            let database = self.data.open_existing().await?;
            anyhow::Ok((database.portal().await?, database))
        };
        let say_why = |error: &anyhow::Error| {
            remark(format!("Not checked without a portal's database: {unchecked}. {error:#}."))
        };
        opened.await.inspect_err(say_why).ok()
    }

    pub fn unreadable(&self, error: FileError) -> anyhow::Error {
        self.refuse(error.cause.as_str(), error.message)
    }
}

#[derive(clap::Args)]
pub struct Sacctmgr {
    #[command(flatten)]
    source: Source,
    /// The cluster, if the file names none
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// The columns of a file without a header, as given to sacctmgr's format=
    #[arg(long, value_name = "COLUMNS")]
    format: Option<String>,
}

impl Sacctmgr {
    async fn run(self) -> Result<ExitCode> {
        let source = &self.source;
        let input = input::open(&source.file, &ProgressBar::hidden())?;
        let file = sacctmgr::read(input, self.format.as_deref())
            .map_err(|error| source.unreadable(error))?;
        file.bad_lines.iter().for_each(|bad| remark(bad.to_string()));
        if file.accounts.is_empty() {
            remark(
                "The file lists no account. Export as a user who may see them all, and check any cluster= that you gave.",
            );
        }
        if source.dry_run {
            let opened = source.portal_to_try("which cluster is meant").await;
            let (portal, cluster) = (opened.as_ref().map(|pair| &pair.0), self.cluster.as_deref());
            let system = &Actor::system();
            let checked = import::associations::rehearse(portal, system, &file, cluster);
            checked.await.map_err(|error| source.refuse(error.code(), error.to_string()))?;
        }
        if source.dry_run && source.json {
            terminal::json(&file)?;
        } else if source.dry_run {
            let accounts = counted(file.accounts.len() as i64, "account");
            let users = counted(file.user_associations.len() as i64, "user association");
            say(format!("Read {accounts} and {users}. Nothing was changed."));
        } else {
            let database = source.data.open().await?;
            let (portal, cluster) = (database.portal().await?, self.cluster.as_deref());
            let work = async |portal: &Portal| {
                import::associations::import(portal, &Actor::system(), &file, cluster).await
            };
            let summary = source.record(&portal, ImportKind::Sacctmgr, work).await?;
            if summary.stayed_out > 0 {
                remark(format!(
                    "Left out {} that had ended in the portal. To bring someone back, add them on the project's Members tab.",
                    counted(summary.stayed_out, "membership")
                ));
            }
            match source.json {
                true => terminal::json(&summary)?,
                false => say(format!(
                    "Imported {} and {} into {}: {}. Accounts that only group others, and so are organisations or the root: {}.",
                    counted(summary.projects as i64, "project"),
                    counted(summary.users as i64, "user"),
                    database.place,
                    counted(summary.new_memberships as i64, "new membership"),
                    summary.groupings,
                )),
            }
        }
        Ok(status(file.bad_lines.is_empty()))
    }
}

#[derive(clap::Args)]
pub struct Allocations {
    #[command(flatten)]
    source: Source,
    /// How to read 01/02/2030, where the file does not show it: dmy or mdy
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// How to read 1,500, where the file does not show it: point or comma
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// The day before which the Spent column was spent, for rows that give none
    #[arg(long, value_name = "YYYY-MM-DD")]
    cutover: Option<NaiveDate>,
}

impl Allocations {
    async fn run(self) -> Result<ExitCode> {
        let Self { source, date_order, decimal, cutover } = self;
        let mut bytes = Vec::new();
        let input = input::open(&source.file, &ProgressBar::hidden())?;
        input.take(purser_sheet::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        let opened = match source.dry_run {
            true => {
                source
                    .portal_to_try("the units, allocations, partitions and categories that it has")
                    .await
            }
            false => {
                let database = source.data.open().await?;
                Some((database.portal().await?, database))
            }
        };
        let rules = match &opened {
            Some((portal, _)) => portal.rules().await?,
            None => Default::default(),
        };
        let known = KnownUnits { units: rules.units.clone(), usual: rules.default_unit() };
        let sheet = purser_sheet::allocations::read(
            &bytes,
            Conventions { date_order, decimal, cutover },
            &known,
        );
        let sheet = sheet.map_err(|error| source.refuse("unreadable", error.to_string()))?;
        sheet.notes.iter().for_each(remark);
        sheet.problems.iter().for_each(|problem| remark(problem.to_string()));

        let (system, rows) = (&Actor::system(), &sheet.rows);
        let (summary, place) = match opened.as_ref().filter(|_| !source.dry_run) {
            Some((portal, database)) => (
                source
                    .record(portal, ImportKind::Allocations, async |portal| {
                        import::allocations::import(portal, system, rows).await
                    })
                    .await?,
                Some(database.place.clone()),
            ),
            None => (
                import::allocations::rehearse(opened.as_ref().map(|pair| &pair.0), system, rows)
                    .await?,
                None,
            ),
        };
        summary.notes.iter().for_each(remark);
        summary.refused.iter().for_each(|(row, reason)| remark(format!("Row {row}: {reason}.")));
        let problems = summary.refused.len() + sheet.problems.len();
        let problems_in_words = counted(problems as i64, "problem");
        match (place, source.json) {
            (Some(_), true) => terminal::json(&summary)?,
            (Some(place), false) => say(format!(
                "In {place}: {} created, {} already there, {problems_in_words}.",
                counted(summary.created as i64, "allocation"),
                summary.unchanged,
            )),
            (None, true) => terminal::json(
                &json!({ "allocations": rows, "problems": sheet.problems, "refused": summary.refused }),
            )?,
            (None, false) => {
                rows.iter().for_each(|row| say(import::allocations::describe(row, &rules.units)));
                let read = counted(rows.len() as i64, "allocation");
                say(format!("Read {read}, with {problems_in_words}. Nothing was changed."));
            }
        }
        Ok(status(problems == 0))
    }
}

//! `purser psql` and `purser reporting-role` give access to the reporting views.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use purser_service::Actor;
use purser_service::operations::reporting_role::{self, USUAL_NAME};
use tokio::signal::unix::{SignalKind, signal};

use crate::database::DataFolder;
use crate::terminal::say;

const SETTINGS: &str = "-c search_path=reporting -c default_transaction_read_only=on";
/// A pooler refuses or drops start-up options. The last setting is for `--single-transaction`.
const SETTINGS_AS_SCRIPT: &str = r"select set_config('search_path', 'reporting', false) as path,
    set_config('default_transaction_read_only', 'on', false) as later,
    set_config('transaction_read_only', 'on', true) as now \gset purser_";
/// psql's short options whose value may follow in the same word.
const TAKE_A_VALUE: &str = "cdfFhLopPRTUv";

/// Puts `script` first among psql's arguments. Without a command or file, stdin is read after it.
fn after_script(script: &Path, arguments: Vec<OsString>) -> Vec<OsString> {
    let has_work = arguments.iter().map(|word| word.to_string_lossy()).any(|word| {
        match (word.strip_prefix("--"), word.strip_prefix('-')) {
            (Some(long), _) => long.starts_with("com") || long.starts_with("fil"),
            (_, Some(short)) => {
                matches!(
                    short.chars().find(|letter| TAKE_A_VALUE.contains(*letter)),
                    Some('c' | 'f')
                )
            }
            _ => false,
        }
    });
    let input = (!has_work).then(|| "--file=-".into());
    ["--file".into(), script.into()].into_iter().chain(input).chain(arguments).collect()
}

#[derive(clap::Args)]
pub struct Psql {
    /// For psql, after --, such as: -- --csv -c 'table allocations'
    #[arg(last = true)]
    arguments: Vec<OsString>,
    #[command(flatten)]
    data: DataFolder,
}

impl Psql {
    pub async fn run(self) -> Result<ExitCode> {
        let database = self.data.open_existing().await?;
        let mut psql = database.client("psql").await?;
        let (mut arguments, script) = (self.arguments, tempfile::NamedTempFile::new()?);
        if database.is_pooled().await? {
            std::fs::write(&script, SETTINGS_AS_SCRIPT)?;
            arguments = after_script(script.path(), arguments);
        } else {
            psql.env("PGOPTIONS", SETTINGS);
        }
        // Ctrl-C is psql's, which cancels a query with it.
        let _interrupts = signal(SignalKind::interrupt())?;
        let status = psql.args(arguments).status().await?;
        Ok(ExitCode::from(status.code().unwrap_or(1) as u8))
    }
}

#[derive(clap::Args)]
pub struct ReportingRole {
    #[arg(default_value = USUAL_NAME)]
    role: String,
    #[command(flatten)]
    data: DataFolder,
}

impl ReportingRole {
    pub async fn run(self) -> Result<ExitCode> {
        let (database, role) = (self.data.open_existing().await?, &self.role);
        reporting_role::grant(&database.portal().await?, &Actor::system(), role).await?;
        say(format!("The role {role} reads the views of the schema reporting, and nothing else."));
        Ok(ExitCode::SUCCESS)
    }
}

//! `purser psql` and `purser reporting-role`: the ways to the reporting views.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use purser_service::Actor;
use purser_service::operations::reporting_role::{self, USUAL_NAME};
use tokio::signal::unix::{SignalKind, signal};

use crate::database::DataFolder;
use crate::terminal::say;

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
        psql.env("PGOPTIONS", "-c search_path=reporting -c default_transaction_read_only=on");
        // Ctrl-C is psql's, which cancels a query with it.
        let _interrupts = signal(SignalKind::interrupt())?;
        let status = psql.args(self.arguments).status().await?;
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

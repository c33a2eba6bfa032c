//! Closes a month's bills, and prints them.

use std::process::ExitCode;

use anyhow::Result;
use purser_domain::Month;
use purser_service::Actor;
use purser_service::billing::{closing, months};

use crate::database::DataFolder;
use crate::terminal::{self, remark, say};

#[derive(clap::Subcommand)]
pub enum Bills {
    /// Close a month for good and mail its statements, or print one that is closed
    Close(Chosen),
    /// Print a month's bills, as a draft if it is open
    Show(Chosen),
}

#[derive(clap::Args)]
pub struct Chosen {
    #[arg(value_name = "YYYY-MM")]
    month: Month,
    #[command(flatten)]
    data: DataFolder,
    /// Print the bills and their lines as JSON
    #[arg(long)]
    json: bool,
}

impl Bills {
    pub async fn run(self) -> Result<ExitCode> {
        let (Self::Close(chosen) | Self::Show(chosen)) = &self;
        let database = chosen.data.open_existing().await?;
        let (portal, system) = (database.portal().await?, &Actor::system());
        let month = match self {
            Self::Close(_) => closing::close(&portal, system, chosen.month).await?,
            Self::Show(_) => months::read(&portal, system, chosen.month, None).await?,
        };
        if chosen.json {
            terminal::json(&month)?;
        } else {
            for bill in &month.bills {
                say(format!(
                    "{:<24} {} {:>14}",
                    bill.payer.as_deref().unwrap_or_default(),
                    bill.currency,
                    bill.total.plain()
                ));
            }
        }
        for unpaid in &month.without_payer {
            let projects = std::collections::BTreeSet::from_iter(
                unpaid.lines.iter().filter_map(|line| line.project.as_deref()),
            );
            remark(format!(
                "Usage worth {} has no payer, in: {}.",
                unpaid.total,
                Vec::from_iter(projects).join(", ")
            ));
        }
        if !month.waiting_projects.is_empty() {
            remark(format!(
                "Usage that is not booked yet is left out, in: {}.",
                month.waiting_projects.join(", ")
            ));
        }
        remark(format!(
            "{} is {}.",
            month.month.name(),
            if month.closed_at.is_some() { "closed" } else { "a draft" }
        ));
        Ok(ExitCode::SUCCESS)
    }
}

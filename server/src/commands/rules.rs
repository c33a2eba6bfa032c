//! Applies and prints the centre's rules, and prices jobs under a file of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail, ensure};
use chrono_tz::Tz;
use indicatif::ProgressBar;
use purser_domain::amount::counted;
use purser_domain::calendar::date;
use purser_domain::{Minutes, Resource, Units};
use purser_service::import::price;
use purser_service::import::sacct::Options;
use purser_service::rules::{self, NewRules, Preview};
use purser_service::{Actor, policy};
use serde_json::json;

use super::{import_sacct, input, status};
use crate::database::DataFolder;
use crate::terminal::{self, remark, say};

#[derive(clap::Subcommand)]
pub enum Rules {
    /// Put a rules file in force, after a preview of what it changes
    Apply(Apply),
    /// Print the rules in force
    Show(Show),
}

#[derive(clap::Args)]
pub struct Apply {
    /// The file, in TOML, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    data: DataFolder,
    /// Check the file and show the preview, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go ahead even if that changes charges or lapses that are booked
    #[arg(long)]
    reprice: bool,
    /// Print the preview as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Show {
    #[command(flatten)]
    data: DataFolder,
    /// List the versions instead, each with its author and date
    #[arg(long)]
    history: bool,
    /// Print an earlier version
    #[arg(long, value_name = "NUMBER", conflicts_with = "history")]
    at_version: Option<i32>,
}

impl Rules {
    pub async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Apply(command) => command.run().await,
            Self::Show(command) => command.run().await,
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

fn read(path: &Path) -> Result<(String, policy::Rules)> {
    let text = input::short_text(path)?;
    let rules = policy::Rules::parse(&text).map_err(|problems| {
        let lines = Vec::from_iter(problems.iter().map(|problem| format!("\n  {problem}")));
        anyhow!("{} is refused, and nothing was changed:{}", path.display(), lines.concat())
    })?;
    Ok((text, rules))
}

impl Apply {
    async fn run(self) -> Result<()> {
        let (text, system) = (read(&self.file)?.0, &Actor::system());
        let database = match self.dry_run {
            false => self.data.open().await?,
            true => match self.data.open_existing().await {
                Ok(database) => database,
                Err(error) => {
                    remark(format!(
                        "The file is valid. There is no preview without a portal's database: {error:#}."
                    ));
                    return if self.json { terminal::json(&Preview::default()) } else { Ok(()) };
                }
            },
        };
        let portal = database.portal().await?;
        let before = portal.rules().await?;
        let preview = rules::preview(&portal, system, &text).await?;
        match self.json {
            true => terminal::json(&preview)?,
            false => describe(&preview, &before.units),
        }
        if preview.needs_repricing && !self.reprice {
            bail!(preview.refusal(portal.today().await?));
        }
        if !self.dry_run {
            rules::apply(
                &portal,
                system,
                &NewRules { text, reprice: self.reprice, replaces: None },
            )
            .await?;
        }
        remark(if self.dry_run {
            "The file is valid. Nothing was changed.".to_owned()
        } else {
            format!("The rules are in force in {}.", database.place)
        });
        Ok(())
    }
}

fn describe(preview: &Preview, old_units: &Units) {
    let amounts = |amounts: &BTreeMap<Resource, Minutes>, units: &Units| {
        Vec::from_iter(amounts.iter().map(|(unit, amount)| units.of(*unit).named(*amount, *unit)))
            .join(" and ")
    };
    if let Some(from) = preview.from.filter(|_| !preview.projects.is_empty()) {
        say(format!(
            "Jobs since {}, as charged, and as if every row had been in force:",
            date(from)
        ));
    }
    for project in &preview.projects {
        let refused = match Vec::from_iter(project.refused_users.iter().cloned()).join(", ") {
            users if users.is_empty() => String::new(),
            users => {
                format!("; {} would have been refused ({users})", counted(project.refused, "job"))
            }
        };
        let (before, after) =
            (amounts(&project.before, old_units), amounts(&project.after, &preview.units));
        say(format!(
            "  {}, {}: {before} -> {after}{refused}",
            project.project,
            counted(project.jobs, "job")
        ));
    }
    preview.notes.iter().for_each(say);
}

impl Show {
    async fn run(self) -> Result<()> {
        let database = self.data.open_existing().await?;
        let (portal, system) = (database.portal().await?, &Actor::system());
        let versions = rules::history(&portal, system).await?;
        if self.history {
            versions.iter().for_each(|one| {
                say(format!("{}  {}  {}", one.id, one.applied_at.to_rfc3339(), one.author))
            });
            return Ok(());
        }
        let text = match self.at_version {
            None => rules::show(&portal, system).await?.text,
            Some(id) => {
                versions
                    .into_iter()
                    .find(|one| one.id == id)
                    .ok_or_else(|| anyhow!("there is no version {id}. List them with --history"))?
                    .text
            }
        };
        if text.trim().is_empty() {
            remark(
                "No rules are set: jobs cost Slurm's billing, days are UTC, and jobs are refused at zero.",
            );
        }
        // Not escaped, so that it can be applied again. TOML allows no control character but the tab.
        Ok(std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes())?)
    }
}

#[derive(clap::Args)]
pub struct Price {
    /// The rules, or - for standard input
    rules: PathBuf,
    /// The output of sacct, which may be gzipped, or - for standard input
    jobs: PathBuf,
    /// The cluster, if the file has no Cluster column
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// The zone of the file's local times [default: that of the rules]
    #[arg(long, value_name = "ZONE", value_parser = import_sacct::zone)]
    timezone: Option<Tz>,
    /// The columns of a file without a header, as given to sacct's -o
    #[arg(long, value_name = "COLUMNS")]
    format: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Not read: a price needs no database
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

impl Price {
    pub fn run(self) -> Result<ExitCode> {
        ensure!(
            self.rules != Path::new("-") || self.jobs != self.rules,
            "only one of the files can be standard input"
        );
        let rules = read(&self.rules)?.1;
        let options = Options {
            cluster: self.cluster,
            format: self.format,
            timezone: self.timezone,
            ..Options::default()
        };
        let prices =
            price::price(&rules, input::open(&self.jobs, &ProgressBar::hidden())?, &options)?;
        prices.bad_lines.iter().for_each(|bad| remark(bad.to_string()));
        if self.json {
            terminal::json(&json!(prices))?;
        } else {
            for job in &prices.jobs {
                let charge = format!("{:.6}", job.charge);
                say(format!(
                    "{:<16} {:>14} {}",
                    job.id,
                    charge.trim_end_matches('0').trim_end_matches('.'),
                    rules.unit_name(job.unit)
                ));
            }
        }
        Ok(status(prices.bad_lines.is_empty()))
    }
}

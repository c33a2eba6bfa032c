//! Connects a Slurm controller to a Purser portal.

mod accounts;
mod agent;
mod budget;
mod command;
mod config;
mod doctor;
mod job_submit;
mod mark;
mod portal;
mod prolog;
mod site_settings;
mod slurm;
mod state_dir;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use purser_cli::manuals;

use crate::config::Config;
use crate::state_dir::StateDir;

/// Connects a Slurm controller to a Purser portal.
///
/// As PrologSlurmctld or EpilogSlurmctld it needs no arguments.
#[derive(Parser)]
#[command(name = "purser-slurm", version)]
struct Arguments {
    /// By default purser-slurm.toml beside this program, or else /etc/purser/slurm.toml
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    task: Option<Task>,
}

#[derive(Subcommand)]
enum Task {
    /// Place the hold for a job that starts, or deny it
    Prolog,
    /// Prompt the agent to settle a job that has ended
    Epilog,
    /// Settle jobs, send snapshots, publish balances, release held jobs and make reservations
    Agent {
        /// Do each once, and exit 1 if any failed
        #[arg(long)]
        once: bool,
    },
    /// Show how the accounts that the portal manages differ from it, and change nothing
    Accounts,
    /// Check the installation and what would bill wrongly, and exit 1 on any problem
    Doctor,
    /// Print the job_submit.lua for this site
    JobSubmitLua,
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man { dir: PathBuf },
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let Some(task) = arguments.task.or_else(hook) else {
        eprint!("{}", Arguments::command().render_help());
        return ExitCode::from(2);
    };
    run(task, &arguments.config.unwrap_or_else(config::default_path)).unwrap_or_else(|error| {
        eprintln!("purser-slurm: {error:#}");
        ExitCode::FAILURE
    })
}

/// The hook that slurmctld is running this program as.
fn hook() -> Option<Task> {
    match std::env::var("SLURM_SCRIPT_CONTEXT").ok()?.as_str() {
        "prolog_slurmctld" => Some(Task::Prolog),
        "epilog_slurmctld" => Some(Task::Epilog),
        _ => None,
    }
}

fn run(task: Task, config_file: &Path) -> Result<ExitCode> {
    let config = || Config::load(config_file);
    match task {
        Task::Prolog => return Ok(prolog::run(config_file)),
        Task::Agent { once } => return agent::run(&config()?, once),
        Task::Accounts => accounts::show(&config()?)?,
        Task::Doctor => return Ok(doctor::run(config_file)),
        Task::Epilog => StateDir(&config()?.state_dir)
            .prompt_poll()
            .context("cannot prompt the agent. `state_dir` must belong to the Slurm user")?,
        Task::Completions { shell } => {
            std::io::stdout().write_all(manuals::completions::<Arguments>(shell).as_bytes())?;
        }
        Task::Man { dir } => manuals::write_man_pages::<Arguments>(&dir)?,
        Task::JobSubmitLua => {
            std::io::stdout().write_all(job_submit::script(&config()?).as_bytes())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

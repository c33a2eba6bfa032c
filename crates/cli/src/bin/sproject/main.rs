//! `sproject`: a project's allocations, running jobs and refusals, on a login node.

mod api;
mod arguments;
mod manuals;
mod reports;
mod settings;
mod table;
mod terminal;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use arguments::{Arguments, Command};

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::complain(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let connect = || settings::connect(arguments.portal.as_deref());
    let table = match &arguments.command {
        Command::Allocations(query) => reports::allocations(&connect()?, query)?,
        Command::Jobs(scope) => reports::jobs(&connect()?, scope)?,
        Command::Failures { scope, job } => reports::failures(&connect()?, scope, *job)?,
        Command::Api(call) => return api::call(connect()?, call),
        Command::Completions { shell } => return terminal::print(&manuals::completions(*shell)),
        Command::Man { dir } => return manuals::write_man_pages(dir),
    };
    terminal::print(&table.render(arguments.format()?, arguments.unit())?)
}

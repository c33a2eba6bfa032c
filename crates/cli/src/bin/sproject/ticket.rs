//! `sproject ticket`: asks the help desk, and shows what it has gathered before it sends it.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use chrono::NaiveDate;
use purser_cli::client::Client;
use purser_domain::ticket::{
    MAX_BODY_CHARS, NewTicket, TicketDetails, TicketPreview, is_secret_name, without_secrets,
};
use purser_domain::why::Explanation;
use serde::Deserialize;

use crate::terminal;

/// Only these variables are sent: a secret can have any name, so a list of secrets would not do.
const VARIABLES: &[&str] = &[
    "PATH",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "LIBRARY_PATH",
    "CPATH",
    "MODULEPATH",
    "LOADEDMODULES",
    "PYTHONPATH",
    "PYTHONHOME",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "CONDA_DEFAULT_ENV",
    "R_LIBS_USER",
    "JAVA_HOME",
    "CC",
    "CXX",
    "FC",
    "SHELL",
    "LANG",
    "LC_ALL",
    "TMPDIR",
    "PWD",
    "HOSTNAME",
];
const FAMILIES: &[&str] = &[
    "SLURM_", "SBATCH_", "SALLOC_", "SRUN_", "OMP_", "MKL_", "OMPI_", "I_MPI_", "MPICH_", "UCX_",
    "NCCL_", "CUDA_",
];
const LOG_LINES: usize = 60;

#[derive(clap::Args)]
pub struct Request {
    /// The job that it is about. Its facts are attached
    #[arg(long, value_name = "ID")]
    job: Option<String>,
    /// [default: what became of the job]
    #[arg(long, short)]
    subject: Option<String>,
    /// What you did, expected and saw [default: asked for]
    #[arg(long, short, value_name = "TEXT")]
    message: Option<String>,
    /// The job script [default: Slurm's copy, while it has one]
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// The log whose end is sent [default: slurm-ID.out, if it is in this folder]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Whether it ever worked, and when
    #[arg(long, value_name = "TEXT")]
    worked: Option<String>,
    /// What you have tried
    #[arg(long, value_name = "TEXT")]
    tried: Option<String>,
    /// Production work is affected
    #[arg(long)]
    production: bool,
    /// How many people are affected
    #[arg(long, value_name = "N")]
    people: Option<i64>,
    /// When you need it by
    #[arg(long, value_name = "YYYY-MM-DD")]
    deadline: Option<NaiveDate>,
    /// A consultant whom you have spoken to
    #[arg(long, value_name = "NAME")]
    consultant: Option<String>,
    /// Users to put in copy
    #[arg(long, value_name = "USERS", value_delimiter = ',')]
    cc: Vec<String>,
    /// Let the project's members read it
    #[arg(long)]
    share: bool,
    /// Send no modules and variables
    #[arg(long)]
    no_environment: bool,
    /// Only show what would be sent
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Send without asking
    #[arg(long, short)]
    yes: bool,
}

#[derive(Deserialize)]
struct Opened {
    id: i64,
}

pub fn ask(client: &Client, request: &Request) -> Result<()> {
    let mut new = request.gather()?;
    let preview: TicketPreview = client.call("POST", "/tickets/preview", &new)?;
    new.subject = request.subject.clone().or(preview.subject.clone()).unwrap_or_default();
    terminal::print(&terminal::document(&describe(&new, &preview, client.url())))?;
    if request.dry_run {
        return Ok(());
    }
    if new.subject.is_empty() {
        new.subject = prompt("Subject", "--subject")?;
    }
    if new.body.is_empty() {
        new.body = prompt("What did you do, expect and see? (one line)", "--message")?;
    }
    if !request.yes
        && !prompt("Send this to the help desk? [y/N]", "--yes")?.starts_with(['y', 'Y'])
    {
        return terminal::print("Nothing is sent.\n");
    }
    let Opened { id } = client.call("POST", "/tickets", &new)?;
    terminal::print(&format!("\nOpened ticket {id}: {}/tickets/{id}\n", client.url()))
}

fn prompt(question: &str, flag: &str) -> Result<String> {
    ensure!(io::stdin().is_terminal(), "Nothing is sent. Without a terminal, give {flag}");
    terminal::print(&format!("\n{question}: "))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("Cannot read the answer")?;
    Ok(answer.trim().to_owned())
}

impl Request {
    fn gather(&self) -> Result<NewTicket> {
        let job = self.job.as_deref();
        let is_id = |it: &str| it.split(['_', '+']).all(|it| it.parse::<u32>().is_ok());
        if !job.is_none_or(is_id) {
            bail!("Give --job as an id, such as 1234 or 1234_7");
        }
        let script = self.script.as_deref().map(|it| read_end(it, 4 * MAX_BODY_CHARS as u64 + 1));
        let script = script.transpose()?.or_else(|| slurms_copy(job?));
        let usual_log =
            job.map(|id| PathBuf::from(format!("slurm-{id}.out"))).filter(|it| it.is_file());
        let log = self.log.clone().or(usual_log).map(|it| read_end(&it, MAX_BODY_CHARS as u64 / 2));
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let details = TicketDetails {
            jobs: self.job.clone(),
            error: log.transpose()?.map(|it| without_secrets(&last_lines(&it))),
            script: script.as_deref().map(without_secrets),
            environment: (!self.no_environment).then(|| environment(variables)),
            worked: self.worked.clone(),
            tried: self.tried.clone(),
            production: self.production.then_some(true),
            people: self.people,
            deadline: self.deadline,
            consultant: self.consultant.clone(),
            machine: None,
        };
        let (subject, body) = (self.subject.clone(), self.message.clone());
        Ok(NewTicket {
            subject: subject.unwrap_or_default(),
            body: body.unwrap_or_default(),
            details,
            copies: self.cc.clone(),
            shared: self.share,
            ..NewTicket::default()
        })
    }
}

/// A log can be larger than the memory.
fn read_end(path: &Path, bytes: u64) -> Result<String> {
    use io::{Read, Seek};
    let read = || {
        let (mut file, mut end) = (std::fs::File::open(path)?, Vec::new());
        if let Some(start) = file.metadata()?.len().checked_sub(bytes) {
            file.seek(io::SeekFrom::Start(start))?;
        }
        file.take(bytes).read_to_end(&mut end).map(|_| end)
    };
    let end = read().with_context(|| format!("Cannot read {}", path.display()))?;
    Ok(String::from_utf8_lossy(&end).replace('\0', ""))
}

fn last_lines(text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
}

fn slurms_copy(job: &str) -> Option<String> {
    let mut scontrol = Command::new("scontrol");
    let output =
        scontrol.args(["write", "batch_script", job, "-"]).stdin(Stdio::null()).output().ok()?;
    let script = String::from_utf8_lossy(&output.stdout).into_owned();
    Some(script).filter(|it| it.starts_with("#!") && it.chars().count() <= MAX_BODY_CHARS)
}

fn environment(variables: impl Iterator<Item = (String, String)>) -> String {
    let is_telling =
        |name: &str| VARIABLES.contains(&name) || FAMILIES.iter().any(|it| name.starts_with(it));
    let wanted = variables.filter(|(name, _)| is_telling(name) && !is_secret_name(name));
    let mut lines: Vec<String> = wanted.map(|(name, value)| format!("{name}={value}")).collect();
    lines.sort_unstable();
    without_secrets(&lines.join("\n")).chars().take(MAX_BODY_CHARS).collect()
}

fn describe(new: &NewTicket, preview: &TicketPreview, portal: &str) -> String {
    let it = &new.details;
    let said = [
        ("Subject", Some(new.subject.clone())),
        ("Description", Some(new.body.clone())),
        ("Worked before", it.worked.clone()),
        ("Tried", it.tried.clone()),
        ("Production is affected", it.production.map(|_| "yes".to_owned())),
        ("People affected", it.people.map(|it| it.to_string())),
        ("Needed by", it.deadline.map(|it| it.to_string())),
        ("Spoke to", it.consultant.clone()),
        ("In copy", Some(new.copies.join(", "))),
        ("Shared with the project", new.shared.then(|| "yes".to_owned())),
        ("End of the log", it.error.clone()),
        ("Script", it.script.clone()),
        ("Modules and environment, without secrets", it.environment.clone()),
    ];
    let mut parts: Vec<(String, String)> =
        said.into_iter().map(|(name, text)| (name.to_owned(), text.unwrap_or_default())).collect();
    let lines = |lines: Vec<String>| lines.join("\n");
    for group in &preview.facts.groups {
        let facts = group.facts.iter().map(|(name, value)| format!("{name}: {value}"));
        parts.push((group.title.clone(), lines(facts.collect())));
    }
    if let Some(job) = it.jobs.as_ref().filter(|_| preview.facts.groups.is_empty()) {
        parts.push((format!("Job {job}"), "The portal knows no such job of yours".to_owned()));
    }
    let findings =
        Explanation { findings: preview.facts.findings.clone(), ..Explanation::default() };
    let maintenance = preview
        .maintenance
        .iter()
        .map(|it| format!("{}: {} to {}", it.cluster, it.starts_at, it.ends_at));
    let articles =
        preview.articles.iter().map(|it| format!("{}: {portal}/articles/{}", it.title, it.id));
    let similar = preview
        .similar_tickets
        .iter()
        .map(|it| format!("{}: {portal}/tickets/{}", it.title, it.id));
    let offered = [
        ("This may be the answer", purser_explain::text::render(&findings)),
        ("Maintenance", lines(maintenance.collect())),
        ("Articles", lines(articles.collect())),
        ("Your similar tickets", lines(similar.collect())),
        ("What would still help", preview.still_helpful.join("\n")),
    ];
    parts.extend(offered.map(|(name, text)| (name.to_owned(), text)));
    let parts = parts.iter().filter(|it| !it.1.is_empty());
    let parts =
        parts.map(|(name, text)| format!("{name}\n  {}", text.trim_end().replace('\n', "\n  ")));
    parts.collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_variables_are_sent_and_no_secret_among_them() {
        let variables = [
            ("PATH", "/bin"),
            ("LOADEDMODULES", "gcc/13"),
            ("SLURM_JWT", "secret"),
            ("PURSER_TOKEN", "secret"),
            ("HARMLESS_NAME", "secret"),
            ("UCX_URL", "https://me:secret@host"),
        ];
        let sent =
            environment(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        assert_eq!(sent, "LOADEDMODULES=gcc/13\nPATH=/bin\nUCX_URL=https://(left out)@host");
    }
}

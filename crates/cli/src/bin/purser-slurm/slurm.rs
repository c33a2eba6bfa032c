//! Asks and tells Slurm, through its own commands.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use purser_domain::scheduler::RunRow;
use purser_domain::snapshot::{
    Association, Named, Node, PartitionState, Properties, Reservation, Share,
};
use purser_slurm::sacct::poll::{self, RunKey, key};
use purser_slurm::sacctmgr::limits;
use purser_slurm::{Listing, scontrol, squeue, sshare};

use crate::command;
use crate::config::Config;

const JOBS_IN_ONE_QUERY: usize = 500;

pub struct Slurm<'a> {
    config: &'a Config,
    /// For each command.
    time_limit: Duration,
}

impl<'a> Slurm<'a> {
    pub fn new(config: &'a Config, time_limit: Duration) -> Self {
        Self { config, time_limit }
    }

    /// A clean environment, since variables such as `SQUEUE_USERS` would hide jobs.
    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.config.slurm_bin.join(program));
        command.args(arguments).env_clear().env("TZ", "UTC").env("SLURM_TIME_FORMAT", "%s");
        for name in ["SLURM_CONF", "SLURM_CONF_SERVER", "LD_LIBRARY_PATH"] {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        command.envs(self.config.slurm_conf.iter().map(|path| ("SLURM_CONF", path)));
        command
    }

    fn run(&self, program: &str, arguments: &[&str]) -> Result<String> {
        command::output(self.command(program, arguments), self.time_limit)
    }

    /// Every job that waits or runs, with a row for each task of an array.
    pub fn queue(&self) -> Result<Listing<squeue::Entry>> {
        self.squeue(&[])
    }

    /// `address` can stand for several jobs, of which `id` is one.
    pub fn job(&self, address: &str, id: i64) -> Result<squeue::Entry> {
        let Listing { rows, unreadable } = self.squeue(&["--states=all", "--jobs", address])?;
        rows.into_iter().find(|entry| entry.job.job == id).with_context(|| {
            unreadable.first().map_or(format!("squeue does not list job {id}"), |it| it.to_string())
        })
    }

    fn squeue(&self, selection: &[&str]) -> Result<Listing<squeue::Entry>> {
        let delimiter = secret_delimiter();
        let mut squeue = self.command("squeue", &["--noheader", "--all", "--array", "--local"]);
        // Unlike an argument, a variable is hidden from other users of this machine.
        squeue.args(selection).env("SQUEUE_FORMAT2", squeue::format(&delimiter));
        Ok(squeue::parse(&command::output(squeue, self.time_limit)?, &delimiter)?)
    }

    /// Every run that was under way at some moment in between, without what its steps used.
    pub fn runs_between(&self, from: DateTime<Utc>, to: DateTime<Utc>) -> Result<Listing<RunRow>> {
        let [from, to] = [from, to].map(|time| time.format("%Y-%m-%dT%H:%M:%S").to_string());
        // Without a state, sacct selects by eligible time. Holding a running job erases that, and
        // its owner may do so.
        self.runs(&["--allocations", "--state=RUNNING", "--starttime", &from, "--endtime", &to])
    }

    /// These runs, with what their steps used. A window would leave out the steps before it.
    pub fn look_up(&self, wanted: &HashSet<RunKey>) -> Result<Listing<RunRow>> {
        let ids: BTreeSet<String> = wanted.iter().map(|(job, _)| job.to_string()).collect();
        let mut found = Listing::default();
        let mut seen = HashSet::new();
        for ids in Vec::from_iter(ids).chunks(JOBS_IN_ONE_QUERY) {
            let Listing { rows, unreadable } = self.runs(&["--jobs", &ids.join(",")])?;
            // Job ids are used again, and an array's id stands for all its tasks.
            found.rows.extend(rows.into_iter().filter(|run| {
                wanted.contains(&key(run)) && seen.insert((key(run), run.submitted_at))
            }));
            found.unreadable.extend(unreadable);
        }
        Ok(found)
    }

    fn runs(&self, selection: &[&str]) -> Result<Listing<RunRow>> {
        let delimiter = secret_delimiter();
        let sacct = |columns: &[&str]| {
            let style = ["--noheader", "--parsable", "--delimiter", &delimiter];
            let scope = ["--allusers", "--duplicates", "--local"];
            self.run("sacct", &[&style, &scope[..], selection, columns].concat())
        };
        let mut runs = poll::runs(&sacct(&["--format", poll::RUN_FORMAT])?, &delimiter)?;
        if !runs.rows.is_empty() {
            // No name is worth holding up a charge for.
            let names = sacct(&["--allocations", "--format", poll::NAME_FORMAT]);
            let names = poll::names(&names.unwrap_or_default(), &delimiter).unwrap_or_default();
            for run in &mut runs.rows {
                run.name = names.get(&key(run)).cloned();
            }
        }
        Ok(runs)
    }

    /// Whether the controller has handed all its records to the database that `sacct` reads.
    pub fn is_accounting_current(&self) -> bool {
        let is_empty_queue = |line: &str| {
            line.strip_prefix("DBD Agent queue size:").is_some_and(|size| size.trim() == "0")
        };
        self.run("sdiag", &[]).is_ok_and(|report| report.lines().any(is_empty_queue))
    }

    /// Each change is one `Name=value`.
    pub fn update_job(&self, address: &str, changes: &[&str]) -> Result<()> {
        self.run("scontrol", &[&["update", &format!("JobId={address}")], changes].concat())
            .map(drop)
    }

    pub fn release(&self, address: &str) -> Result<()> {
        self.run("scontrol", &["release", address]).map(drop)
    }

    /// So that its owner can release it.
    pub fn hold_for_owner(&self, address: &str) -> Result<()> {
        self.run("scontrol", &["uhold", address]).map(drop)
    }

    /// Prints `text` on the terminal of an interactive job.
    pub fn notify(&self, id: i64, text: &str) -> Result<()> {
        self.run("scontrol", &["notify", &id.to_string(), text]).map(drop)
    }

    pub fn settings(&self) -> Result<Properties> {
        Ok(scontrol::settings(&self.run("scontrol", &["show", "config"])?)?)
    }

    fn show(&self, what: &str) -> Result<String> {
        self.run("scontrol", &["--all", "--oneliner", "show", what])
    }

    pub fn nodes(&self) -> Result<Vec<Node>> {
        Ok(scontrol::nodes(&self.show("nodes")?)?)
    }

    pub fn partitions(&self, settings: &Properties) -> Result<Vec<PartitionState>> {
        Ok(scontrol::partitions(&self.show("partitions")?, settings)?)
    }

    pub fn reservations(&self) -> Result<Vec<Reservation>> {
        Ok(scontrol::reservations(&self.show("reservations")?)?)
    }

    /// Each setting is one `Name=value`.
    pub fn create_reservation(&self, name: &str, settings: &[String]) -> Result<()> {
        self.on_reservation(&["create", "reservation"], name, settings)
    }

    pub fn update_reservation(&self, name: &str, changes: &[String]) -> Result<()> {
        self.on_reservation(&["update"], name, changes)
    }

    pub fn delete_reservation(&self, name: &str) -> Result<()> {
        self.on_reservation(&["delete"], name, &[])
    }

    fn on_reservation(&self, verb: &[&str], name: &str, settings: &[String]) -> Result<()> {
        let mut scontrol = self.command("scontrol", verb);
        scontrol.arg(format!("ReservationName={name}")).args(settings);
        command::output(scontrol, self.time_limit).map(drop)
    }

    fn sacctmgr(&self, what: &[&str]) -> Result<String> {
        self.run("sacctmgr", &[&["--parsable2", "show"], what].concat())
    }

    pub fn change_accounts(&self, what: &[&str]) -> Result<()> {
        self.run("sacctmgr", &[&["--immediate"], what].concat()).map(drop)
    }

    pub fn associations(&self, cluster: &str) -> Result<Vec<Association>> {
        let cluster = format!("cluster={cluster}");
        let all = self.sacctmgr(&["associations", &cluster, limits::ASSOCIATION_FORMAT])?;
        Ok(limits::associations(&all, &self.sacctmgr(&["users", limits::USER_FORMAT])?)?)
    }

    pub fn qos(&self) -> Result<Vec<Named>> {
        Ok(limits::qos(&self.sacctmgr(&["qos"])?)?)
    }

    pub fn shares(&self) -> Result<Vec<Share>> {
        Ok(sshare::parse(&self.run("sshare", &["--all", "--parsable2"])?)?)
    }
}

/// The user whom slurmctld and its hooks run as. Slurm shows it as `slurm(64030)`.
pub fn slurm_user(settings: &Properties) -> Option<(&str, u32)> {
    let (name, id) = settings.get("SlurmUser")?.strip_suffix(')')?.split_once('(')?;
    Some((name, id.parse().ok()?))
}

/// New for each command, so that no job's name can hold it. The system seeds `RandomState`.
fn secret_delimiter() -> String {
    format!("|{:016x}|", RandomState::new().hash_one(()))
}

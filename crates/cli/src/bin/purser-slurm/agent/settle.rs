//! Tells the portal what ran, and which holds belong to no run.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use chrono::{DateTime, TimeDelta, Utc};
use purser_domain::scheduler::{OpenHold, RunRow};
use purser_slurm::sacct::poll::{RunKey, key};
use purser_slurm::squeue::Entry;

use super::{Agent, report_unreadable};
use crate::budget::UNLIMITED_MINUTES;

/// A record can reach the database some time after the end that it tells of.
const OVERLAP: TimeDelta = TimeDelta::minutes(5);
/// The most history that one `sacct` is asked for.
const WINDOW: TimeDelta = TimeDelta::hours(6);
/// Only after this long is a run that Slurm has no record of taken never to have been.
const RECORDING_TIME: TimeDelta = TimeDelta::minutes(2);

/// The runs that the controller has under way, with their time limits.
pub type UnderWay = HashMap<RunKey, i64>;

pub fn under_way(queue: &[Entry]) -> UnderWay {
    let run = |Entry { job, .. }: &Entry| {
        Some(((job.job, job.started_at?), job.time_limit_minutes.unwrap_or(UNLIMITED_MINUTES)))
    };
    queue.iter().filter_map(run).collect()
}

impl Agent<'_> {
    /// Goes on from where the portal says that it stands, however long ago that is.
    pub(super) fn settle(&self, under_way: &UnderWay) -> Result<()> {
        let now = Utc::now();
        let mut from = match self.portal.record()?.settled_until {
            Some(settled_until) => settled_until.min(now) - OVERLAP,
            None => now - TimeDelta::hours(self.config.look_back_hours.into()),
        };
        let is_complete = self.slurm.is_accounting_current();
        while from < now {
            let to = (from + WINDOW).min(now);
            let runs = self.slurm.runs_between(from, to)?;
            report_unreadable(&runs.unreadable);
            self.tell(self.with_usage(runs.rows), under_way, is_complete.then_some(to))?;
            from = to;
        }
        Ok(())
    }

    /// Confirms the denials that the prolog could not. One whose run is under way must wait: after
    /// a restart of the controller, its prolog may yet let it run.
    pub(super) fn confirm_stopped(&self, noted: &[RunRow], under_way: &UnderWay) -> Result<()> {
        let is_over = |run: &&RunRow| !under_way.contains_key(&key(run));
        let stopped: Vec<RunRow> = noted.iter().filter(is_over).cloned().collect();
        self.tell(stopped.clone(), under_way, None)?;
        stopped.iter().for_each(|run| self.state_dir.forget_stopped(run));
        Ok(())
    }

    /// Looks up by job id each hold whose run is not under way, which finds an end that was
    /// recorded too late for the window.
    pub(super) fn close_stray_holds(
        &self,
        holds: &[OpenHold],
        under_way: &UnderWay,
        seen_at: DateTime<Utc>,
    ) -> Result<()> {
        let mut strays: HashMap<RunKey, &OpenHold> =
            holds.iter().map(|hold| ((hold.job, hold.started_at), hold)).collect();
        strays.retain(|run, _| !under_way.contains_key(run) && run.1 < seen_at - RECORDING_TIME);
        if strays.is_empty() || !self.slurm.is_accounting_current() {
            return Ok(());
        }
        let mut runs = self.slurm.look_up(&strays.keys().copied().collect())?;
        if let Some(row) = runs.unreadable.first() {
            bail!("{row}");
        }
        for run in &runs.rows {
            strays.remove(&key(run));
        }
        runs.rows.extend(strays.into_values().map(never_ran));
        self.tell(runs.rows, under_way, None)
    }

    /// Adds what the steps of ended runs used. They are charged even if that cannot be read.
    fn with_usage(&self, mut runs: Vec<RunRow>) -> Vec<RunRow> {
        let ended = runs.iter().filter(|run| run.ended_at.is_some()).map(key).collect();
        let detailed = self.attempt("read what steps used", self.slurm.look_up(&ended));
        let detailed = detailed.unwrap_or_default().rows;
        let known: HashSet<RunKey> = detailed.iter().map(key).collect();
        runs.retain(|run| !known.contains(&key(run)));
        runs.extend(detailed);
        runs
    }

    fn tell(
        &self,
        mut runs: Vec<RunRow>,
        under_way: &UnderWay,
        settled_until: Option<DateTime<Utc>>,
    ) -> Result<()> {
        // The controller knows a raised limit first, and what `Partition_Limit` stands for.
        for run in &mut runs {
            let limit = under_way.get(&key(run)).copied();
            run.time_limit_minutes = limit.or(run.time_limit_minutes);
        }
        for (job, why) in self.portal.settle(&runs, settled_until)? {
            eprintln!("ERROR the portal did not take job {job}: {why}");
        }
        Ok(())
    }
}

fn never_ran(hold: &OpenHold) -> RunRow {
    eprintln!("releasing the hold of job {}: Slurm has no record of that run", hold.label);
    RunRow {
        job: hold.job,
        started_at: hold.started_at,
        user: hold.user.clone(),
        account: hold.project.clone(),
        partition: hold.partition.clone(),
        never_ran: true,
        ..RunRow::default()
    }
}

//! Tells the portal what ran, and which holds belong to no run.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use chrono::{DateTime, TimeDelta, Utc};
use purser_domain::scheduler::{OpenHold, RunRow};
use purser_slurm::sacct::poll::RunKey;
use purser_slurm::squeue::Entry;

use super::{Agent, report_unreadable};
use crate::budget::UNLIMITED_MINUTES;

/// A record can reach the database some time after the end that it tells of.
const OVERLAP: TimeDelta = TimeDelta::minutes(5);
/// The most history that one `sacct` is asked for.
const WINDOW: TimeDelta = TimeDelta::hours(6);
/// Only after this long is a run that Slurm has no record of taken never to have been.
const RECORDING_TIME: TimeDelta = TimeDelta::minutes(2);
const JOBS_IN_ONE_QUERY: usize = 500;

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
            // sacct leaves out a job that became eligible in the window's last second.
            let runs = self.slurm.runs_between(from, to + TimeDelta::seconds(1))?;
            report_unreadable(&runs.unreadable);
            self.tell(runs.rows, under_way, is_complete.then_some(to))?;
            from = to;
        }
        Ok(())
    }

    /// Confirms the denials that the prolog could not. One whose run is under way must wait: after
    /// a restart of the controller, its prolog may yet let it run.
    pub(super) fn confirm_stopped(&self, noted: &[RunRow], under_way: &UnderWay) -> Result<()> {
        let key = |run: &RunRow| (run.job, run.started_at);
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
        let key = |hold: &OpenHold| (hold.job, hold.started_at);
        let is_stray = |hold: &&OpenHold| {
            !under_way.contains_key(&key(hold)) && hold.started_at < seen_at - RECORDING_TIME
        };
        let strays: Vec<&OpenHold> = holds.iter().filter(is_stray).collect();
        if strays.is_empty() || !self.slurm.is_accounting_current() {
            return Ok(());
        }
        for strays in strays.chunks(JOBS_IN_ONE_QUERY) {
            let mut runs = self.slurm.runs_of(strays.iter().map(|hold| hold.job))?;
            if let Some(row) = runs.unreadable.first() {
                bail!("{row}");
            }
            let mut unknown: HashSet<RunKey> = strays.iter().map(|hold| key(hold)).collect();
            let wanted = unknown.clone();
            // Job ids are used again, and an array's id stands for all its tasks.
            runs.rows.retain(|run| wanted.contains(&(run.job, run.started_at)));
            for run in &runs.rows {
                unknown.remove(&(run.job, run.started_at));
            }
            let never_were = strays.iter().filter(|hold| unknown.contains(&key(hold)));
            runs.rows.extend(never_were.map(|hold| never_ran(hold)));
            self.tell(runs.rows, under_way, None)?;
        }
        Ok(())
    }

    fn tell(
        &self,
        mut runs: Vec<RunRow>,
        under_way: &UnderWay,
        settled_until: Option<DateTime<Utc>>,
    ) -> Result<()> {
        // The controller knows a raised limit first, and what `Partition_Limit` stands for.
        for run in &mut runs {
            let limit = under_way.get(&(run.job, run.started_at)).copied();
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

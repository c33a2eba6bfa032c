//! Releases the jobs that the prolog held, as far as credit has returned.

use anyhow::Result;
use purser_domain::scheduler::Balances;
use purser_domain::snapshot::QueuedJob;
use purser_slurm::squeue::Entry;

use crate::budget::Claims;
use crate::mark::Mark;
use crate::slurm::Slurm;

const RELEASED: &str = "Released, because credit has returned";

pub fn release_what_fits(slurm: &Slurm, queue: &[Entry], balances: &Balances) -> Result<()> {
    let mut outcome = Ok(());
    for (entry, mark) in fitting(queue, balances) {
        outcome = outcome.and(release(slurm, entry, mark));
    }
    outcome
}

/// Oldest first. A job that was released keeps its mark, and its claim, until its prolog passes.
fn fitting<'a>(queue: &'a [Entry], balances: &Balances) -> Vec<(&'a Entry, Mark)> {
    let marked = |entry: &'a Entry| Some((entry, Mark::find(entry.admin_comment.as_deref()?)?));
    let as_started =
        |entry: &Entry, mark: &Mark| QueuedJob { billing: mark.billing, ..entry.job.clone() };
    let mut claims = Claims::default();
    let mut held = Vec::new();
    for (entry, mark) in queue.iter().filter_map(marked) {
        // A hold on a job that was released is somebody else's.
        let was_released = entry.admin_comment.iter().any(|it| it.starts_with(RELEASED));
        if entry.is_held() && !was_released {
            held.push((entry, mark));
        } else if entry.job.priority != Some(0) && !is_over(entry) {
            claims.add_waiting(balances, &as_started(entry, &mark));
        }
    }
    held.sort_by_key(|(entry, _)| entry.job.job);
    held.retain(|(entry, mark)| claims.admit(balances, &as_started(entry, mark)));
    held
}

fn is_over(entry: &Entry) -> bool {
    entry.is_completing || entry.state.is_closed()
}

/// The comment changes first: afterwards it could overwrite that of a new refusal.
fn release(slurm: &Slurm, entry: &Entry, mark: Mark) -> Result<()> {
    let address = entry.address();
    // Slurm makes a job whose prolog failed wait two minutes.
    slurm.update_job(&address, &[&format!("AdminComment={RELEASED} {mark}"), "StartTime=now"])?;
    slurm.release(&address).or_else(|error| {
        let before = entry.admin_comment.as_deref().unwrap_or_default();
        slurm.update_job(&address, &[&format!("AdminComment={before}")]).and(Err(error))
    })?;
    eprintln!("released job {address}: credit has returned");
    Ok(())
}

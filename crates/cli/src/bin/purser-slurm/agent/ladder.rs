//! Sets shares, and moves waiting jobs to the QOS that their project's ladder names, and back.

use anyhow::{Result, ensure};
use purser_domain::JobState;
use purser_domain::priority::{Priorities, PriorityChange};
use purser_domain::scheduler::Balances;
use purser_slurm::squeue::Entry;

use crate::budget::{Claims, Waiting};
use crate::mark::Lowered;
use crate::slurm::Slurm;

/// Makes the changes that the rules call for. Returns whether there were any.
pub fn set_priorities(slurm: &Slurm, cluster: &str, wanted: &Priorities) -> Result<bool> {
    let has_changed = make_changes(slurm, cluster, wanted)?;
    // Only now does Slurm show which users have a list of QOS of their own, and did not inherit.
    if has_changed {
        make_changes(slurm, cluster, wanted)?;
    }
    Ok(has_changed)
}

fn make_changes(slurm: &Slurm, cluster: &str, wanted: &Priorities) -> Result<bool> {
    let changes = wanted.difference(&slurm.associations(cluster)?);
    let mut refused = Vec::new();
    for change in &changes {
        let (kind, name, account, settings) = match change {
            PriorityChange::SetShares { account, to, .. } => {
                ("account", account, None, vec![format!("Fairshare={to}")])
            }
            PriorityChange::AllowQos { account, user, qos, keep_default } => {
                let settings = [format!("QOS+={qos}")]
                    .into_iter()
                    .chain(keep_default.iter().map(|only| format!("DefaultQOS={only}")));
                match user {
                    Some(user) => {
                        ("user", user, Some(format!("Account={account}")), settings.collect())
                    }
                    None => ("account", account, None, settings.collect()),
                }
            }
        };
        let (name, on_cluster) = (format!("Name={name}"), format!("Cluster={cluster}"));
        let place =
            ["modify", kind, "where", &name, &on_cluster].into_iter().chain(account.as_deref());
        match slurm.change_accounts(&Vec::from_iter(
            place.chain(["set"]).chain(settings.iter().map(String::as_str)),
        )) {
            Ok(()) => eprintln!("INFO did {change}"),
            Err(error) => refused.push(format!("{change}: {error:#}")),
        }
    }
    ensure!(refused.is_empty(), "{}", refused.join("; "));
    Ok(!changes.is_empty())
}

/// The QOS and the comment that a waiting job should have instead of its own, if any.
fn wanted_move(balances: &Balances, entry: &Entry) -> Option<(String, String)> {
    let (present, comment) =
        (entry.job.qos.as_deref()?, entry.admin_comment.as_deref().unwrap_or_default());
    let mark = Lowered::find(comment);
    // A user who has since chosen another QOS keeps that choice.
    let asked = mark.as_ref().filter(|mark| mark.to == present).map_or(present, |mark| &mark.from);
    let job = Waiting { qos: Some(asked), ..Waiting::of(entry) };
    let rung = Claims::default()
        .prospect(balances, &job, entry.job.first_partition())
        .allocation
        .map(|allocation| &allocation.rung);
    let low = rung.filter(|_| balances.moves_jobs).and_then(|rung| rung.lowers(asked));
    let rest = mark.as_ref().map_or(comment.to_owned(), |mark| mark.removed_from(comment));
    match low {
        Some(low) if low != present => Some((
            low.to_owned(),
            Lowered { from: asked.to_owned(), to: low.to_owned() }.added_to(&rest),
        )),
        None if mark.is_some() => Some((asked.to_owned(), rest)),
        _ => None,
    }
}

pub fn move_jobs(slurm: &Slurm, queue: &[Entry], balances: &Balances) -> Result<()> {
    let mut outcome = Ok(());
    // The comment of a job that the prolog holds is left to its release.
    for entry in queue.iter().filter(|entry| entry.state == JobState::Pending && !entry.is_held()) {
        if let Some((qos, comment)) = wanted_move(balances, entry) {
            let address = entry.address();
            let moved = slurm
                .update_job(&address, &[&format!("QOS={qos}")])
                .and_then(|()| slurm.update_job(&address, &[&format!("AdminComment={comment}")]));
            outcome =
                outcome.and(moved.inspect(|()| eprintln!("moved job {address} to the QOS {qos}")));
        }
    }
    outcome
}

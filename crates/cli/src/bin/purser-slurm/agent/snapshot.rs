//! Sends the portal what the cluster looks like. A part that cannot be read whole is left out.

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use nix::unistd::geteuid;
use purser_domain::snapshot::{Properties, QueuedJob, Snapshot};
use purser_slurm::squeue::Entry;

use super::Agent;
use crate::site_settings;
use crate::slurm::slurm_user;

/// Keeps a snapshot within what the portal takes.
const MAX_QUEUED_JOBS: usize = 75_000;

impl Agent<'_> {
    /// Sends all but the queue. Returns whether the partitions and associations reached the portal.
    pub(super) fn send_settings(&mut self) -> bool {
        let taken_at = Utc::now();
        let Some(settings) = self.attempt("read the settings", site_settings::read(&self.slurm))
        else {
            return false;
        };
        let partitions = self.attempt("read the partitions", self.slurm.partitions(&settings));
        if let Some(partitions) = &partitions {
            self.partitions.clone_from(partitions);
        }
        let nodes = self.attempt("read the nodes", self.slurm.nodes());
        if let Some(nodes) = &nodes {
            self.nodes.clone_from(nodes);
        }
        if let Some(limits) = self.attempt("read slurmdbd's settings", self.slurm.database_limits())
        {
            self.settling.limits = limits;
        }
        let associations = self.slurm.associations(&self.portal.cluster);
        let snapshot = Snapshot {
            taken_at,
            queue: None,
            // The portal sizes a partition by its nodes.
            nodes: nodes.map(Into::into),
            partitions,
            associations: self.attempt("read the associations", associations).map(Into::into),
            qos: self.attempt("read the QOS", self.slurm.qos()),
            reservations: self.attempt("read the reservations", self.slurm.reservations()),
            shares: match has_fair_share(&settings) {
                true => self.attempt("read the fair shares", self.slurm.shares()).map(Into::into),
                false => Some(Vec::new().into()),
            },
            settings: Some(settings),
        };
        let sent = self.attempt("send the settings", self.portal.send_snapshot(&snapshot));
        sent.is_some() && snapshot.partitions.is_some() && snapshot.associations.is_some()
    }

    pub(super) fn send_queue(&self, queue: &[Entry], taken_at: DateTime<Utc>) -> Result<()> {
        let live = queue.iter().filter(|entry| !entry.is_completing);
        let mut jobs: Vec<&QueuedJob> = live.map(|entry| &entry.job).collect();
        jobs.sort_by_key(|job| (job.started_at.is_none(), Reverse(job.priority)));
        Ok(self.portal.send_snapshot(&Snapshot {
            taken_at,
            queue: Some(jobs.into_iter().take(MAX_QUEUED_JOBS).cloned().collect()),
            nodes: self.attempt("read the nodes", self.slurm.nodes()).map(Into::into),
            ..Snapshot::default()
        })?)
    }
}

fn has_fair_share(settings: &Properties) -> bool {
    settings.get("PriorityType").is_some_and(|plugin| plugin.contains("multifactor"))
}

/// Under `PrivateData`, Slurm shows other users a part of each listing as if it were the whole.
pub fn ensure_full_view(settings: &Properties) -> Result<()> {
    let (name, id) = slurm_user(settings).unwrap_or(("root", 0));
    ensure!([0, id].contains(&geteuid().as_raw()), "run this as Slurm's own user, {name}");
    Ok(())
}

//! Translates a real Slurm cluster into the simulator's settings and machine.

mod accounting;
mod config;
mod hardware;
mod queue;
mod values;

use std::collections::BTreeSet;

use purser_domain::snapshot::Snapshot;

pub(crate) use self::config::with_setting;
pub use self::queue::{Queued, conditions_of, nodes_for};
use crate::machine::Cluster;
use crate::{Names, Policy, Settings};

#[derive(Clone, Debug)]
pub struct Site {
    pub settings: Settings,
    /// Without nodes if none were given.
    pub cluster: Cluster,
    pub names: Names,
    /// Settings that bear on scheduling and that the simulator does not follow, in Slurm's words.
    pub ignored: BTreeSet<String>,
    counts_memory: bool,
    gives_whole_nodes: bool,
    has_preemption: bool,
    enforces_limits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("The file has no scheduler settings. Give the output of `scontrol show config`.")]
pub struct NoSettings;

impl Site {
    /// Parts that the snapshot lacks are taken to be Slurm's defaults.
    pub fn of(snapshot: &Snapshot) -> Self {
        let mut site = Self {
            settings: Policy::Slurm.into(),
            cluster: Cluster::default(),
            names: Names::default(),
            ignored: BTreeSet::new(),
            counts_memory: true,
            gives_whole_nodes: false,
            has_preemption: false,
            enforces_limits: true,
        };
        let preempted = snapshot.settings.as_ref().map(|config| site.read_config(config));
        for qos in snapshot.qos.iter().flatten() {
            site.read_qos(qos, preempted.as_ref());
        }
        site.read_associations(snapshot.associations());
        site.read_hardware(snapshot);
        site
    }

    pub fn from_text(text: &str) -> Result<Self, NoSettings> {
        let snapshot = purser_slurm::site_file::read(text);
        let mut names = snapshot.settings.iter().flatten().map(|(name, _)| name);
        match names.any(|name| config::bears_on_scheduling(name)) {
            true => Ok(Self::of(&snapshot)),
            false => Err(NoSettings),
        }
    }
}

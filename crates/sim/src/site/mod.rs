//! Translates a real Slurm cluster into the simulator's settings and machine.

mod accounting;
mod config;
mod hardware;
mod queue;
mod values;

use std::collections::BTreeSet;

use purser_domain::snapshot::{Association, Named, Properties, Snapshot};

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

    /// Reads `scontrol show config` or a `slurm.conf`. Tables of `sacctmgr --parsable2 show qos`
    /// and `show associations` may follow.
    pub fn from_text(text: &str) -> Result<Self, NoSettings> {
        let mut snapshot = Snapshot::default();
        let mut header: Vec<&str> = Vec::new();
        for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
            let cells: Vec<&str> = line.split('|').collect();
            if cells.len() == 1 {
                let pair = line.split('#').next().and_then(|line| line.split_once('='));
                let pair = pair.map(|(name, value)| (name.trim().into(), value.trim().into()));
                snapshot.settings.get_or_insert_default().extend(pair);
            } else if cells.contains(&"Name") || cells.contains(&"Account") {
                header = cells;
            } else {
                let given = header.iter().zip(cells).filter(|(_, cell)| !cell.is_empty());
                let row = given.map(|(name, cell)| (name.to_string(), cell.to_owned())).collect();
                add_row(&mut snapshot, row);
            }
        }
        let mut names = snapshot.settings.iter().flatten().map(|(name, _)| name);
        match names.any(|name| config::bears_on_scheduling(name)) {
            true => Ok(Self::of(&snapshot)),
            false => Err(NoSettings),
        }
    }
}

fn add_row(snapshot: &mut Snapshot, mut properties: Properties) {
    if let Some(account) = properties.remove("Account") {
        let user = properties.remove("User");
        let parent = properties.remove("ParentName").or(properties.remove("Par Name"));
        let association = Association { account, user, parent, properties, ..Default::default() };
        snapshot.associations.get_or_insert_default().push(association);
    } else if let Some(name) = properties.remove("Name") {
        snapshot.qos.get_or_insert_default().push(Named { name, properties });
    }
}

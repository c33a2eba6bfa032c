//! Reads a file that describes a cluster to the simulator: `scontrol show config` or a
//! `slurm.conf`, which tables of `sacctmgr --parsable2 show qos` and `show associations` may follow.

use purser_domain::snapshot::{Association, Named, Properties, Snapshot};

pub fn read(text: &str) -> Snapshot {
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
    snapshot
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

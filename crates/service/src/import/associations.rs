//! Imports Slurm's accounts and their users. It only adds: nobody is removed.

use std::collections::{BTreeMap, HashSet};

use purser_slurm::sacctmgr::Associations;
use serde::Serialize;

use crate::checks::Checks;
use crate::{Actor, Portal, Power, Result, clusters, directory};

/// Every cluster has this account, and it is nobody's project.
const ROOT: &str = "root";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub projects: usize,
    pub users: usize,
    pub new_memberships: u64,
    /// Accounts that only group other accounts, and so make no project.
    pub groupings: usize,
}

/// `cluster` is for partitions where the file names no cluster.
pub async fn import(
    portal: &Portal,
    actor: &Actor,
    file: &Associations,
    cluster: Option<&str>,
) -> Result<Summary> {
    actor.require(Power::Administer)?;
    let associations: Vec<_> = (file.user_associations.iter())
        .filter(|it| !(it.account == ROOT && it.user == ROOT))
        .collect();
    let used: HashSet<&str> = associations.iter().map(|it| it.account.as_str()).collect();
    let parents: HashSet<&str> =
        file.accounts.iter().filter_map(|it| it.parent.as_deref()).collect();
    let (groupings, accounts): (Vec<_>, Vec<_>) = file.accounts.iter().partition(|it| {
        (it.name == ROOT || parents.contains(&*it.name)) && !used.contains(&*it.name)
    });
    let names = accounts.iter().map(|it| it.name.as_str()).chain(used.iter().copied());
    let names: Vec<String> = names.map(str::to_lowercase).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let users: Vec<&str> = associations.iter().map(|it| it.user.as_str()).collect();

    let mut partitions: BTreeMap<String, BTreeMap<&str, bool>> = BTreeMap::new();
    let known = clusters::list(portal, actor).await?;
    for association in &associations {
        let Some(partition) = &association.partition else { continue };
        let cluster = match association.cluster.as_deref().or(cluster) {
            // A second cluster beside the one that still lacks its name would split its runs.
            Some(_) if known.iter().any(|it| it.name == clusters::FIRST_CLUSTER) => continue,
            Some(cluster) => cluster.to_owned(),
            None => clusters::only_one(&known)?,
        };
        partitions.entry(cluster).or_default().insert(partition, false);
    }
    let all_partitions: Vec<&str> = partitions.values().flat_map(|it| it.keys().copied()).collect();
    for (kind, names) in [("account", &names), ("user", &users), ("partition", &all_partitions)] {
        for name in names {
            Checks::default().name(&format!("{kind} {name:?}"), name).finish()?;
        }
    }

    let mut db = portal.db.acquire().await?;
    for (cluster, partitions) in &partitions {
        directory::partitions(&mut db, clusters::meet(portal, actor, cluster).await?, partitions)
            .await?;
    }
    let projects = directory::projects(&mut db, &names).await?;
    let users = directory::users(&mut db, &users).await?;
    let members =
        associations.iter().map(|it| (projects[&it.account.to_lowercase()], users[&it.user]));
    let new_memberships =
        directory::memberships(&mut db, &members.collect::<Vec<_>>(), None).await?;
    for account in accounts {
        // Slurm describes an account by its name unless told otherwise.
        if let Some(title) = account.description.as_ref().filter(|it| **it != account.name) {
            super::fill_in_title(&mut db, projects[&account.name.to_lowercase()], title).await?;
        }
    }
    Ok(Summary {
        projects: projects.len(),
        users: users.len(),
        new_memberships,
        groupings: groupings.len(),
    })
}

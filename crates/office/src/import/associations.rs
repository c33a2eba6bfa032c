//! Imports Slurm's accounts and their users. It only adds: nobody is removed, and nobody
//! who was removed comes back.

use std::collections::{BTreeMap, HashSet};

use purser_ledger::clusters;
use purser_platform::bulk::column;
use purser_platform::directory::Evidence;
use purser_platform::{Actor, Error, Portal, Power, Result, directory};
use purser_slurm::sacctmgr::Associations;
use serde::Serialize;

use super::plausible;

/// Every cluster has this account, and it is nobody's project.
const ROOT: &str = "root";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub projects: usize,
    pub users: usize,
    pub new_memberships: u64,
    /// Accounts that only group other accounts, and so make no project.
    pub groupings: usize,
    /// Memberships of the file that have ended in the portal, and so were not made again.
    pub stayed_out: i64,
}

/// Makes the checks of [`import`], and changes nothing. Without a portal, it checks only names.
pub async fn rehearse(
    portal: Option<&Portal>,
    actor: &Actor,
    file: &Associations,
    cluster: Option<&str>,
) -> Result<()> {
    actor.require(Power::Administer)?;
    let check =
        |kind, name| plausible::name(kind, name).map_err(|error| Error::invalid("file", error));
    let mut clusters = file.clusters.iter().map(String::as_str).chain(cluster);
    clusters.try_for_each(|name| check("cluster", name))?;
    file.accounts.iter().try_for_each(|account| check("account", &account.name))?;
    for association in &file.user_associations {
        check("user", &association.user)?;
        association.partition.iter().try_for_each(|name| check("partition", name))?;
    }
    let mut limited = file.user_associations.iter().filter(|row| row.partition.is_some());
    let needs_cluster = cluster.is_none() && limited.any(|row| row.cluster.is_none());
    if let Some(portal) = portal.filter(|_| needs_cluster) {
        clusters::only_one(&clusters::list(portal, actor).await?)?;
    }
    Ok(())
}

/// Imports the file. `cluster` applies to partitions for which the file names no cluster.
pub async fn import(
    portal: &Portal,
    actor: &Actor,
    file: &Associations,
    cluster: Option<&str>,
) -> Result<Summary> {
    rehearse(Some(portal), actor, file, cluster).await?;
    let associations: Vec<_> = (file.user_associations.iter())
        .filter(|row| !(row.account == ROOT && row.user == ROOT))
        .collect();
    let used: HashSet<&str> = associations.iter().map(|row| row.account.as_str()).collect();
    let parents: HashSet<&str> =
        file.accounts.iter().filter_map(|account| account.parent.as_deref()).collect();
    let (groupings, accounts): (Vec<_>, Vec<_>) = file.accounts.iter().partition(|account| {
        (account.name == ROOT || parents.contains(&*account.name)) && !used.contains(&*account.name)
    });
    let names = accounts.iter().map(|account| account.name.as_str()).chain(used.iter().copied());
    let names: Vec<String> = names.map(str::to_lowercase).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let users: Vec<&str> = associations.iter().map(|row| row.user.as_str()).collect();

    let mut partitions: BTreeMap<String, BTreeMap<&str, bool>> = BTreeMap::new();
    let known = clusters::list(portal, actor).await?;
    for association in &associations {
        let Some(partition) = &association.partition else { continue };
        let cluster = match association.cluster.as_deref().or(cluster) {
            // A second cluster beside the one that still lacks its name would split its runs.
            Some(_) if known.iter().any(|known| known.name == clusters::FIRST_CLUSTER) => continue,
            Some(cluster) => cluster.to_owned(),
            None => clusters::only_one(&known)?,
        };
        partitions.entry(cluster).or_default().insert(partition, false);
    }

    let mut db = portal.db.acquire().await?;
    for (cluster, partitions) in &partitions {
        directory::partitions(
            &mut db,
            clusters::get_or_create(portal, actor, cluster).await?,
            partitions,
        )
        .await?;
    }
    let projects = directory::projects(&mut db, &names).await?;
    let users = directory::users(&mut db, &users).await?;
    let members =
        associations.iter().map(|row| (projects[&row.account.to_lowercase()], users[&row.user]));
    let members: Vec<_> = members.collect();
    let new_memberships = directory::memberships(&mut db, &members, Evidence::Claim).await?;
    let stayed_out = sqlx::query_scalar!(
        r#"select count(*) as "it!" from former_members
        where (project_id, user_id) in (select * from unnest($1::int[], $2::int[]))"#,
        &column(&members, |pair| pair.0.0),
        &column(&members, |pair| pair.1.0)
    );
    let stayed_out = stayed_out.fetch_one(&mut *db).await?;
    for account in accounts {
        // Slurm describes an account by its name unless told otherwise.
        if let Some(title) = account.description.as_ref().filter(|text| **text != account.name) {
            super::fill_in_title(&mut db, projects[&account.name.to_lowercase()], title).await?;
        }
    }
    drop(db);
    let parents = Vec::from_iter(
        file.accounts
            .iter()
            .filter_map(|account| Some((&*account.name, account.parent.as_deref()?))),
    );
    purser_ledger::organisations::sources::follow_slurm(portal, None, &parents).await?;
    purser_ledger::ledger::rebook::finish(portal, actor).await?;
    Ok(Summary {
        projects: projects.len(),
        users: users.values().collect::<HashSet<_>>().len(),
        new_memberships,
        groupings: groupings.len(),
        stayed_out,
    })
}

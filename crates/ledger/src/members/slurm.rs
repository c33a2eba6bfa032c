//! Lets Slurm's accounts follow the portal's membership, where the site chooses that.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, Utc};
use purser_domain::membership::{AccountChange, ManagedAccounts};
use purser_domain::snapshot::Association;
use purser_domain::{ClusterId, ProjectId};
use purser_platform::messages::acts;
use purser_platform::{Actor, Portal, Power, Result, directory, journal};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::types::Json;

use crate::organisations::{Node, Tree};
use crate::{clusters, projects};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Difference {
    pub cluster: String,
    /// Whether the cluster's agent is told to make the changes.
    pub is_followed: bool,
    /// When Slurm's associations were read. `null` if never, and then no change is known.
    pub taken_at: Option<DateTime<Utc>>,
    pub changes: Vec<AccountChange>,
}

/// Returns the accounts and users that Slurm should have, treating `also` as managed too.
async fn wanted(
    portal: &Portal,
    cluster: ClusterId,
    also: Option<ProjectId>,
) -> Result<ManagedAccounts> {
    let is_followed = sqlx::query_scalar!(
        r#"select exists (select from following_clusters where cluster_id = $1) as "it!""#,
        cluster.0
    );
    let accounts = sqlx::query!(
        r#"select id, name, array(
                select u.name from memberships join users u on u.id = user_id
                where project_id = p.id and not u.retired and not p.retired order by 1) as "users!"
        from projects p where managed or id = $1"#,
        also as _
    );
    let accounts = accounts.fetch_all(&portal.db).await?;
    let mut parents = BTreeMap::new();
    let named = sqlx::query!(
        r#"select id, account as "account!" from organisations where account is not null"#
    );
    let named = BTreeMap::from_iter(
        named.fetch_all(&portal.db).await?.into_iter().map(|row| (row.id, row.account)),
    );
    if !named.is_empty() && !accounts.is_empty() {
        let tree = Tree::read(&mut *portal.db.acquire().await?).await?;
        for row in &accounts {
            let above = tree
                .ancestors(Node::Project(row.id.into()), NaiveDate::MAX)
                .filter_map(|id| named.get(&id.0));
            let above = Vec::from_iter(above.filter(|account| **account != row.name).cloned());
            parents.extend((!above.is_empty()).then(|| (row.name.clone(), above)));
        }
    }
    let accounts = accounts.into_iter().map(|row| (row.name, row.users));
    Ok(ManagedAccounts {
        is_followed: is_followed.fetch_one(&portal.db).await?,
        accounts: accounts.collect(),
        parents,
    })
}

/// Returns the managed accounts and their users, for the cluster's agent.
pub async fn accounts(portal: &Portal, actor: &Actor, cluster: &str) -> Result<ManagedAccounts> {
    let cluster = match actor.can(Power::ReadAllProjects) {
        true => clusters::get(portal, actor, cluster).await?.id,
        false => directory::scheduled_cluster(&portal.db, actor, cluster).await?,
    };
    wanted(portal, cluster, None).await
}

/// Compares each cluster's snapshot with the portal. With a `project`, previews managing that one.
pub async fn differences(
    portal: &Portal,
    actor: &Actor,
    project: Option<&str>,
) -> Result<Vec<Difference>> {
    let project = match project {
        Some(name) => Some(projects::get(portal, actor, name).await?),
        None => None,
    };
    actor.require(Power::ReadAllProjects)?;
    let clusters = sqlx::query!(
        r#"select id, name, taken_at as "taken_at?", content as "content?: Json<Vec<Association>>"
        from clusters left join snapshots on cluster_id = id and part = 'associations'
        where not retired order by name"#
    );
    let mut differences = Vec::new();
    for cluster in clusters.fetch_all(&portal.db).await? {
        let wanted =
            wanted(portal, cluster.id.into(), project.as_ref().map(|project| project.id)).await?;
        let mut changes =
            cluster.content.map(|actual| wanted.difference(&actual)).unwrap_or_default();
        changes.retain(|change| {
            project.as_ref().is_none_or(|project| {
                let mut above = wanted.parents.get(&project.name).into_iter().flatten();
                project.name == change.account()
                    || (matches!(change, AccountChange::AddAccount { .. })
                        && above.any(|name| name == change.account()))
            })
        });
        let (is_followed, taken_at) = (wanted.is_followed, cluster.taken_at);
        differences.push(Difference { cluster: cluster.name, is_followed, taken_at, changes });
    }
    Ok(differences)
}

pub async fn follow(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
    is_followed: bool,
) -> Result<()> {
    actor.require(Power::Administer)?;
    let cluster = clusters::get(portal, actor, cluster).await?;
    let mut tx = portal.db.begin().await?;
    let store = sqlx::query!(
        "with stopped as (delete from following_clusters where cluster_id = $1 and not $2)
        insert into following_clusters select $1 where $2 on conflict do nothing",
        cluster.id.0,
        is_followed
    );
    store.execute(&mut *tx).await?;
    let act = if is_followed { acts::accounts_followed } else { acts::accounts_not_followed };
    let action = act(&cluster.name);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    Ok(tx.commit().await?)
}

pub async fn manage(portal: &Portal, actor: &Actor, project: &str, is_managed: bool) -> Result<()> {
    let project = projects::get(portal, actor, project).await?;
    actor.require(Power::MoveCredit)?;
    if project.managed == is_managed {
        return Ok(());
    }
    let mut tx = portal.db.begin().await?;
    let update =
        sqlx::query!("update projects set managed = $2 where id = $1", project.id.0, is_managed);
    update.execute(&mut *tx).await?;
    let act = if is_managed { acts::account_managed } else { acts::account_not_managed };
    let action = act(&project.name);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    Ok(tx.commit().await?)
}

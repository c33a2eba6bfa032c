//! Lets Slurm's fair shares and QOS follow the centre's rules, once an admin has agreed.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use purser_domain::ClusterId;
use purser_domain::priority::{AccountPriority, Priorities, PriorityChange};
use purser_domain::snapshot::Association;
use purser_platform::messages::acts;
use purser_platform::{Actor, Portal, Power, Result, directory, journal};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::types::Json;

use crate::ledger::{books, overdraft};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PriorityDifference {
    pub cluster: String,
    /// Whether the cluster's agent is told to make the changes.
    pub is_followed: bool,
    /// When Slurm's associations were read. `null` if never, and then no change is known.
    pub taken_at: Option<DateTime<Utc>>,
    pub changes: Vec<PriorityChange>,
    /// The accounts whose waiting and new jobs belong under another QOS, with that QOS.
    pub lowered: BTreeMap<String, String>,
}

async fn wanted(
    portal: &Portal,
    cluster: ClusterId,
) -> Result<(Priorities, BTreeMap<String, String>)> {
    let (rules, now) = (portal.rules().await?, portal.now());
    let (mut priorities, mut lowered) = (Priorities::default(), BTreeMap::new());
    if !rules.sets_priorities() {
        return Ok((priorities, lowered));
    }
    let db = &mut *portal.db.acquire().await?;
    let is_followed = sqlx::query_scalar!(
        r#"select exists (select from clusters_with_priorities where cluster_id = $1) as "it!""#,
        cluster.0
    );
    priorities.is_followed = is_followed.fetch_one(&mut *db).await?;
    let (overdrafts, all) =
        (overdraft::in_force(db, now).await?, books::current_allocations(db, now).await?);
    let by_id = BTreeMap::from_iter(all.iter().map(|allocation| (allocation.id.0, allocation)));
    let current = BTreeMap::from_iter(
        all.chunk_by(|a, b| a.project_id == b.project_id).map(|own| (own[0].project_id.0, own)),
    );
    // An account that was never given an award keeps the share that the centre has set by hand.
    let projects = sqlx::query!(
        r#"select id, name, exists (select from enforced_projects where project_id = p.id and cluster_id = $1)
            as "is_enforced!",
            array(select allocation_id from inherited_allocations where project_id = p.id and during @> $2::timestamptz) as "inherited!",
            has_award as "has_award!"
        from projects p, lateral (select exists (
            select from allocations where project_id = p.id and not cancelled and starts_at <= $2) as has_award) a
        where has_award or id in (select project_id from parent_accounts)"#,
        cluster.0,
        now
    );
    for project in projects.fetch_all(db).await? {
        let own = current.get(&project.id).copied().unwrap_or_default();
        let inherited = project.inherited.iter().filter_map(|id| by_id.get(id).copied());
        let mut needs_qos = Vec::new();
        for allocation in own.iter().chain(inherited).filter(|_| project.is_enforced) {
            let rung = allocation
                .limits(&rules, overdrafts.get(&allocation.id).copied().unwrap_or_default(), now)
                .rung;
            lowered.extend(rung.qos.clone().map(|qos| (project.name.clone(), qos)));
            needs_qos.extend(rung.qos.into_iter().chain(rung.open_qos));
        }
        needs_qos.sort();
        needs_qos.dedup();
        let shares = rules
            .shares(own.iter().map(|allocation| (allocation.award(), allocation.credit)))
            .filter(|_| project.has_award);
        if shares.is_some() || !needs_qos.is_empty() {
            priorities.accounts.insert(project.name, AccountPriority { shares, needs_qos });
        }
    }
    Ok((priorities, lowered))
}

/// Returns the shares and QOS that the accounts should have, for the cluster's agent.
pub async fn for_agent(portal: &Portal, actor: &Actor, cluster: &str) -> Result<Priorities> {
    let cluster = match actor.can(Power::ReadAllProjects) {
        true => super::get(portal, actor, cluster).await?.id,
        false => directory::scheduled_cluster(&portal.db, actor, cluster).await?,
    };
    Ok(wanted(portal, cluster).await?.0)
}

/// Compares each cluster's snapshot with the rules. Empty if they ask nothing of Slurm.
pub async fn differences(portal: &Portal, actor: &Actor) -> Result<Vec<PriorityDifference>> {
    actor.require(Power::ReadAllProjects)?;
    let clusters = sqlx::query!(
        r#"select id, name, taken_at as "taken_at?", content as "content?: Json<Vec<Association>>"
        from clusters left join snapshots on cluster_id = id and part = 'associations'
        where not retired and $1 order by name"#,
        portal.rules().await?.sets_priorities()
    );
    let mut differences = Vec::new();
    for cluster in clusters.fetch_all(&portal.db).await? {
        let (wanted, lowered) = wanted(portal, cluster.id.into()).await?;
        let changes = cluster.content.map(|actual| wanted.difference(&actual)).unwrap_or_default();
        let (is_followed, taken_at) = (wanted.is_followed, cluster.taken_at);
        differences.push(PriorityDifference {
            cluster: cluster.name,
            is_followed,
            taken_at,
            changes,
            lowered,
        });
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
    let cluster = super::get(portal, actor, cluster).await?;
    let mut tx = portal.db.begin().await?;
    let store = sqlx::query!(
        "with stopped as (delete from clusters_with_priorities where cluster_id = $1 and not $2)
        insert into clusters_with_priorities select $1 where $2 on conflict do nothing",
        cluster.id.0,
        is_followed
    );
    store.execute(&mut *tx).await?;
    let act = if is_followed { acts::priorities_followed } else { acts::priorities_not_followed };
    let action = act(&cluster.name);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    Ok(tx.commit().await?)
}

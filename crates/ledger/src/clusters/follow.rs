//! Brings members and partitions into line with what a snapshot says of them.

use purser_domain::plan::Hardware;
use purser_domain::snapshot::{Association, Node, PartitionState};
use purser_domain::{ClusterId, ProjectId, UserId};
use purser_platform::checks::is_name;
use purser_platform::{Actor, Portal, Result, directory};
use sqlx::PgConnection;

use super::partitions::{self, Description};

/// Syncs members with Slurm. Non-leads who have left an account on every cluster are removed.
pub(super) async fn members(
    db: &mut PgConnection,
    cluster: ClusterId,
    associations: &[Association],
) -> Result<()> {
    let pairs = associations.iter().filter_map(|association| {
        Some((association.account.to_lowercase(), association.user.as_deref()?))
    });
    let pairs: Vec<_> = pairs
        .filter(|(account, user)| {
            is_name(account) && is_name(user) && (&**account, *user) != ("root", "root")
        })
        .collect();
    let projects =
        directory::projects(db, &pairs.iter().map(|pair| &*pair.0).collect::<Vec<_>>()).await?;
    let users = directory::users(db, &pairs.iter().map(|pair| pair.1).collect::<Vec<_>>()).await?;
    let members: Vec<_> =
        pairs.iter().map(|(account, user)| (projects[account], users[*user])).collect();
    directory::memberships(db, &members, directory::Evidence::Snapshot).await?;

    let (projects, users): (Vec<ProjectId>, Vec<UserId>) = members.into_iter().unzip();
    sqlx::query!(
        "with listed as (select distinct * from unnest($2::int[], $3::int[]) l (project_id, user_id)),
        joined as (insert into slurm_members select $1, * from listed on conflict do nothing),
        gone as (
            delete from slurm_members s where cluster_id = $1 and not exists (
                select from listed l where l.project_id = s.project_id and l.user_id = s.user_id)
            returning project_id, user_id)
        delete from memberships m using gone
        where (m.project_id, m.user_id) = (gone.project_id, gone.user_id) and not is_lead
            and m.project_id not in (select id from portal_owned_projects)
            and not exists (select from slurm_members s
                where cluster_id <> $1 and (s.project_id, s.user_id) = (m.project_id, m.user_id))",
        cluster.0,
        &projects as _,
        &users as _
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Syncs partitions with Slurm. Where a partition's nodes differ, their mean size is stored.
pub(super) async fn partitions(
    portal: &Portal,
    cluster: ClusterId,
    states: &[PartitionState],
    nodes: &[Node],
) -> Result<()> {
    let system = &Actor::system();
    for state in states.iter().filter(|state| is_name(&state.name)) {
        let own: Vec<&Node> =
            nodes.iter().filter(|node| node.partitions.contains(&state.name)).collect();
        let count = own.len() as i64;
        let mean = |part: fn(&Node) -> i64| {
            own.iter().map(|node| part(node)).fold(0, i64::saturating_add) / count.max(1)
        };
        let hardware = (count > 0).then(|| Hardware {
            nodes: count,
            cores_per_node: mean(|node| node.cpus),
            gpus_per_node: mean(|node| node.gpus),
            memory_gib_per_node: mean(|node| node.memory_mib) / 1024,
            max_time_minutes: state.max_time_minutes,
        });
        let met = [(&*state.name, count > 0 && own.iter().all(|node| node.gpus > 0))].into();
        let id = directory::partitions(&mut *portal.db.acquire().await?, cluster, &met).await?
            [&state.name];
        let described = partitions::describe(
            portal,
            system,
            id,
            Description { hardware, weights: state.billing_weights() },
        );
        match described.await {
            Err(purser_platform::Error::Invalid(why)) => {
                tracing::warn!("partition {} is not as expected: {why:?}", state.name)
            }
            described => described?,
        }
    }
    Ok(())
}

//! Turns Slurm's names into ids, creating the users, projects and partitions that are new.
//!
//! Inserts go in name order, so that two imports that meet the same
//! names cannot wait for each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use purser_domain::{ClusterId, PartitionId, ProjectId, UserId};
use sqlx::{PgConnection, PgPool};

use crate::{Actor, Error, Result};

struct Named {
    id: i32,
    name: String,
}

fn by_name<Id: From<i32>>(rows: Vec<Named>) -> HashMap<String, Id> {
    rows.into_iter().map(|row| (row.name, row.id.into())).collect()
}

fn distinct<'a>(names: &[&'a str]) -> Vec<&'a str> {
    // Neighbours are mostly alike, and dropping them first spares most of the sorting.
    let mut names = names.to_vec();
    names.dedup();
    names.sort_unstable();
    names.dedup();
    names
}

/// Finds or creates users in any letter case or by a former name, and returns their ids by the names as given.
pub async fn users(db: &mut PgConnection, names: &[&str]) -> Result<HashMap<String, UserId>> {
    let names = &distinct(names);
    // The usual case, and the one that holds wait for.
    let known = sqlx::query_as!(
        Named,
        r#"select coalesce(merged_into, id) as "id!", name from users where name = any($1)"#,
        names as _
    );
    let mut known = by_name(known.fetch_all(&mut *db).await?);
    while known.len() < names.len() {
        let others: Vec<&str> =
            names.iter().copied().filter(|name| !known.contains_key(*name)).collect();
        let found = sqlx::query_as!(
            Named,
            r#"select coalesce(merged_into, u.id) as "id!", told as "name!"
            from unnest($1::text[]) told, user_named(told) found join users u on u.id = found"#,
            &others as _
        );
        known.extend(by_name(found.fetch_all(&mut *db).await?));
        if known.len() < names.len() {
            let insert = sqlx::query!(
                "insert into users (name) select told from unnest($1::text[]) told
                where user_named(told) is null order by lower(told), told <> lower(told)
                on conflict do nothing",
                &others as _
            );
            insert.execute(&mut *db).await?;
        }
    }
    Ok(known)
}

/// Returns the stored spelling of each user name that differs from it in letter case, or is a former name.
pub async fn spellings(db: &PgPool, names: &[&str]) -> Result<HashMap<String, String>> {
    let found = sqlx::query!(
        r#"select told as "told!", u.name
        from unnest($1::text[]) told, user_named(told) found join users named on named.id = found
        join users u on u.id = coalesce(named.merged_into, named.id)
        where u.name <> told"#,
        &distinct(names) as _
    );
    Ok(found.fetch_all(db).await?.into_iter().map(|row| (row.told, row.name)).collect())
}

pub async fn projects(db: &mut PgConnection, names: &[&str]) -> Result<HashMap<String, ProjectId>> {
    let names = &distinct(names);
    loop {
        let known = sqlx::query_as!(
            Named,
            r#"select coalesce(merged_into, id) as "id!", name from projects where name = any($1)"#,
            names as _
        );
        let known = known.fetch_all(&mut *db).await?;
        if known.len() == names.len() {
            return Ok(by_name(known));
        }
        let insert = sqlx::query!(
            "insert into projects (name)
            select unnest($1::text[]) except select name from projects where name = any($1)
            order by 1 on conflict do nothing",
            names as _
        );
        insert.execute(&mut *db).await?;
    }
}

/// The present name of a project that may have been renamed or merged.
pub async fn present_name(db: &mut PgConnection, name: &str) -> Result<String> {
    let present = sqlx::query_scalar!(
        "select p.name from projects former join projects p on p.id = former.merged_into where former.name = $1",
        name
    );
    Ok(present.fetch_optional(db).await?.unwrap_or_else(|| name.to_owned()))
}

/// Finds or creates partitions. `met` tells for each name whether its jobs use GPUs. If so, or if
/// its name contains `gpu`, a new partition's resource is guessed to be `gpu` until confirmed.
pub async fn partitions(
    db: &mut PgConnection,
    cluster: ClusterId,
    met: &BTreeMap<&str, bool>,
) -> Result<HashMap<String, PartitionId>> {
    let (names, use_gpus): (Vec<&str>, Vec<bool>) = met.iter().map(|(a, b)| (*a, *b)).unzip();
    loop {
        let known = sqlx::query_as!(
            Named,
            "select id, name from partitions where cluster_id = $1 and name = any($2)",
            cluster.0,
            &names as _
        );
        let known = known.fetch_all(&mut *db).await?;
        if known.len() == names.len() {
            return Ok(by_name(known));
        }
        let insert = sqlx::query!(
            "insert into partitions (cluster_id, name, resource)
            select $1, name, case when uses_gpus or name ilike '%gpu%' then 'gpu' else 'cpu' end
            from unnest($2::text[], $3::bool[]) met (name, uses_gpus)
            where name not in (select name from partitions where cluster_id = $1)
            order by name on conflict do nothing",
            cluster.0,
            &names as _,
            &use_gpus
        );
        insert.execute(&mut *db).await?;
    }
}

/// What shows that someone may use an account.
#[derive(Clone, Copy, PartialEq)]
pub enum Evidence {
    /// Slurm's associations of this moment. Only these bring back a member who was removed.
    Snapshot,
    /// A file of associations, or a job that asks to start.
    Claim,
    /// A past job. It is ignored once its cluster sends associations, as the user may have left.
    History(ClusterId),
}

/// Makes the users of Slurm accounts members of those projects. Projects whose membership the
/// portal owns are skipped, since there Slurm only lags behind.
pub async fn memberships(
    db: &mut PgConnection,
    met: &[(ProjectId, UserId)],
    evidence: Evidence,
) -> Result<u64> {
    let (projects, users): (Vec<ProjectId>, Vec<UserId>) =
        BTreeSet::from_iter(met).into_iter().copied().unzip();
    let history = if let Evidence::History(cluster) = evidence { Some(cluster) } else { None };
    let inserted = sqlx::query!(
        "insert into memberships (project_id, user_id)
        select * from unnest($1::int[], $2::int[]) met (project, member)
        where not exists (select from slurm_members where cluster_id = $3)
            and not exists (select from portal_owned_projects where id = project)
            and not exists (select from former_members
                where project_id = project and user_id = member and not $4)
        order by 1, 2 on conflict do nothing",
        &projects as _,
        &users as _,
        history as _,
        evidence == Evidence::Snapshot
    );
    Ok(inserted.execute(db).await?.rows_affected())
}

pub async fn find_cluster(db: &PgPool, name: &str) -> Result<Option<ClusterId>> {
    let id = sqlx::query_scalar!("select id from clusters where name = $1", name.to_lowercase());
    Ok(id.fetch_optional(db).await?.map(ClusterId))
}

fn unknown_cluster() -> Error {
    Error::invalid("cluster", "Name a cluster that the portal knows")
}

pub async fn cluster_id(db: &PgPool, name: &str) -> Result<ClusterId> {
    find_cluster(db, name).await?.ok_or_else(unknown_cluster)
}

/// Returns the cluster's id if the actor is its scheduler or an admin.
pub async fn scheduled_cluster(db: &PgPool, actor: &Actor, name: &str) -> Result<ClusterId> {
    if let Some(own) = actor.scheduled_cluster(name) {
        return Ok(own);
    }
    let cluster = find_cluster(db, name).await?;
    actor.require_scheduler_of(cluster)?;
    cluster.ok_or_else(unknown_cluster)
}

pub async fn partition_id(
    db: &PgPool,
    cluster: ClusterId,
    name: &str,
    field: &str,
) -> Result<PartitionId> {
    let id = sqlx::query_scalar!(
        "select id from partitions where cluster_id = $1 and name = $2",
        cluster.0,
        name
    );
    let unknown = || Error::invalid(field, "Name a partition of this cluster");
    id.fetch_optional(db).await?.map(PartitionId).ok_or_else(unknown)
}

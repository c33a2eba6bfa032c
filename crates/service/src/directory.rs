//! Turns Slurm's names into ids, creating the users, projects and partitions that are new.
//!
//! Inserts go in name order, so that two imports that meet the same
//! names cannot wait for each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use purser_domain::{ClusterId, PartitionId, ProjectId, UserId};
use sqlx::PgConnection;

use crate::Result;

struct Named {
    id: i32,
    name: String,
}

fn by_name<Id: From<i32>>(rows: Vec<Named>) -> HashMap<String, Id> {
    rows.into_iter().map(|row| (row.name, row.id.into())).collect()
}

fn distinct<'a>(names: &[&'a str]) -> Vec<&'a str> {
    names.iter().copied().collect::<BTreeSet<_>>().into_iter().collect()
}

pub(crate) async fn users(
    db: &mut PgConnection,
    names: &[&str],
) -> Result<HashMap<String, UserId>> {
    let names = &distinct(names);
    loop {
        let known =
            sqlx::query_as!(Named, "select id, name from users where name = any($1)", names as _);
        let known = known.fetch_all(&mut *db).await?;
        if known.len() == names.len() {
            return Ok(by_name(known));
        }
        let insert = sqlx::query!(
            "insert into users (name)
            select unnest($1::text[]) except select name from users where name = any($1) order by 1
            on conflict do nothing",
            names as _
        );
        insert.execute(&mut *db).await?;
    }
}

pub(crate) async fn projects(
    db: &mut PgConnection,
    names: &[&str],
) -> Result<HashMap<String, ProjectId>> {
    let names = &distinct(names);
    loop {
        let known = sqlx::query_as!(
            Named,
            "select id, name from projects where name = any($1)",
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

/// `met` tells for each name whether its jobs use GPUs. That or its name makes a new partition's
/// resource `gpu`; either way it is a guess until someone confirms it.
pub(crate) async fn partitions(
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

/// Whoever Slurm lets use an account is a member of its project. What is only known from a
/// cluster's `history` does not count once that cluster sends its associations: they may have left.
/// Where the portal owns the membership, Slurm only lags behind it.
pub(crate) async fn memberships(
    db: &mut PgConnection,
    met: &[(ProjectId, UserId)],
    history: Option<ClusterId>,
) -> Result<u64> {
    let (projects, users): (Vec<ProjectId>, Vec<UserId>) = met.iter().copied().unzip();
    let inserted = sqlx::query!(
        "insert into memberships (project_id, user_id)
        select distinct * from unnest($1::int[], $2::int[]) met (project, member)
        where not exists (select from slurm_members where cluster_id = $3)
            and not exists (select from portal_owned_projects where id = project)
        order by 1, 2 on conflict do nothing",
        &projects as _,
        &users as _,
        history as _
    );
    Ok(inserted.execute(db).await?.rows_affected())
}

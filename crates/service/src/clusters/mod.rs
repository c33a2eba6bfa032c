//! Clusters, their partitions and their queues.

pub mod partitions;
pub mod queue;

use purser_domain::ClusterId;
use serde::Serialize;
use sqlx::PgPool;

use crate::checks::Checks;
use crate::error::broken_constraint;
use crate::{Actor, Error, Portal, Power, Result};

/// What an empty portal calls the cluster of an export that names none.
pub(crate) const FIRST_CLUSTER: &str = "cluster";

#[derive(Clone, Debug, Serialize)]
pub struct Cluster {
    pub id: ClusterId,
    pub name: String,
    pub timezone: Option<String>,
}

/// The same for everyone who is signed in.
pub async fn list(portal: &Portal, _: &Actor) -> Result<Vec<Cluster>> {
    let clusters =
        sqlx::query_as!(Cluster, "select id, name, timezone from clusters order by name");
    Ok(clusters.fetch_all(&portal.db).await?)
}

async fn find(db: &PgPool, name: &str) -> Result<Option<ClusterId>> {
    let id = sqlx::query_scalar!("select id from clusters where name = $1", name.to_lowercase());
    Ok(id.fetch_optional(db).await?.map(ClusterId))
}

fn unknown() -> Error {
    Error::invalid("cluster", "Name a cluster that the portal knows")
}

pub(crate) async fn id_of(db: &PgPool, name: &str) -> Result<ClusterId> {
    find(db, name).await?.ok_or_else(unknown)
}

/// The cluster, if the actor speaks for its scheduler.
pub(crate) async fn scheduled_by(db: &PgPool, actor: &Actor, name: &str) -> Result<ClusterId> {
    let cluster = find(db, name).await?;
    actor.require_scheduler_of(cluster)?;
    cluster.ok_or_else(unknown)
}

/// The cluster of this name, which is created if it is new.
pub async fn meet(portal: &Portal, actor: &Actor, name: &str) -> Result<ClusterId> {
    actor.require(Power::Administer)?;
    Checks::default().name("cluster", name).finish()?;
    let insert = sqlx::query!(
        "insert into clusters (name) values ($1) on conflict do nothing",
        name.to_lowercase()
    );
    insert.execute(&portal.db).await?;
    id_of(&portal.db, name).await
}

/// The cluster that a file means when it names none.
pub(crate) fn only_one(clusters: &[Cluster]) -> Result<String> {
    match clusters {
        [] => Ok(FIRST_CLUSTER.to_owned()),
        [only] => Ok(only.name.clone()),
        several => {
            let names: Vec<&str> = several.iter().map(|it| it.name.as_str()).collect();
            let names = names.join(", ");
            let remedy = format!("The file names no cluster. Choose one with --cluster: {names}");
            Err(Error::invalid("cluster", remedy))
        }
    }
}

pub async fn rename(portal: &Portal, actor: &Actor, id: ClusterId, name: &str) -> Result<()> {
    actor.require(Power::ConfigurePartitions)?;
    Checks::default().name("name", name).finish()?;
    let update =
        sqlx::query!("update clusters set name = $2 where id = $1", id.0, name.to_lowercase());
    match update.execute(&portal.db).await {
        Err(error) if broken_constraint(&error) == Some("cluster_name_is_taken") => {
            let message = format!("Another cluster is called {name}. Choose a different name");
            Err(Error::conflict("name_taken", "name", message))
        }
        Ok(done) if done.rows_affected() == 0 => Err(Error::NotFound("cluster")),
        done => Ok(done.map(drop)?),
    }
}

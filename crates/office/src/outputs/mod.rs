//! What came of a project: its field of science, its research grants and its publications.

pub mod citations;
pub mod doi_lookup;
pub mod grants;
pub mod publications;

use chrono::{DateTime, Utc};
use purser_ledger::members::roster;
use purser_ledger::projects;
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::{Actor, Portal, Result, journal};
use schemars::JsonSchema;
use serde::Serialize;

use self::grants::ResearchGrant;
use self::publications::Publication;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Outputs {
    pub field: Option<String>,
    /// When a lead last confirmed the list of members.
    pub members_checked_at: Option<DateTime<Utc>>,
    /// Only for those who may read the project's requests.
    pub grants: Option<Vec<ResearchGrant>>,
    pub publications: Vec<Publication>,
}

pub async fn of_project(portal: &Portal, actor: &Actor, project: &str) -> Result<Outputs> {
    let id = projects::get(portal, actor, project).await?.id;
    let db = &mut *portal.db.acquire().await?;
    let row = sqlx::query!("select field, members_checked_at from projects where id = $1", id.0)
        .fetch_one(&mut *db)
        .await?;
    let grants = if actor.oversees(id) { Some(grants::read(db, Some(id)).await?) } else { None };
    Ok(Outputs {
        field: row.field,
        members_checked_at: row.members_checked_at,
        grants,
        publications: publications::read(db, Some(id)).await?,
    })
}

/// The fields of the projects that the actor may see.
pub async fn fields(portal: &Portal, actor: &Actor) -> Result<Vec<String>> {
    let fields = sqlx::query_scalar!(
        r#"select distinct field as "field!" from projects where field is not null and is_among(id, $1) order by 1"#,
        actor.visible_projects(false) as _
    );
    Ok(fields.fetch_all(&portal.db).await?)
}

/// It takes the spelling that other projects have for the field.
pub async fn set_field(
    portal: &Portal,
    actor: &Actor,
    project: &str,
    field: Option<&str>,
) -> Result<()> {
    let project = roster::managed(portal, actor, project).await?;
    let field = field.map(str::trim).filter(|field| !field.is_empty());
    Checks::default().at_most("field", field.unwrap_or_default(), 128).finish()?;
    let mut tx = portal.db.begin().await?;
    let update = sqlx::query!(
        "update projects set field = coalesce((select min(field) from projects where lower(field) = lower($2) and id <> $1), $2)
        where id = $1 and field is distinct from $2",
        project.id.0,
        field
    );
    if update.execute(&mut *tx).await?.rows_affected() > 0 {
        journal::record(
            &mut tx,
            portal.now(),
            actor,
            &acts::field_set(&project.name, field.unwrap_or("none")),
        )
        .await?;
    }
    Ok(tx.commit().await?)
}

/// Records that the list of members is right today.
pub async fn confirm_members(portal: &Portal, actor: &Actor, project: &str) -> Result<()> {
    let project = roster::managed(portal, actor, project).await?;
    let mut tx = portal.db.begin().await?;
    sqlx::query!(
        "update projects set members_checked_at = $2 where id = $1",
        project.id.0,
        portal.now()
    )
    .execute(&mut *tx)
    .await?;
    journal::record(&mut tx, portal.now(), actor, &acts::members_checked(&project.name)).await?;
    Ok(tx.commit().await?)
}

//! Shows how much a project stores, and what is about to be purged.

use chrono::{Duration, NaiveDate};
use purser_domain::{AllocationId, Minutes};
use purser_platform::days::Days;
use purser_platform::{Actor, Portal, Result};
use schemars::JsonSchema;
use serde::Serialize;

use crate::projects::Project;

/// After this, a reading says too little about what is there now.
const WARNS_FOR: Duration = Duration::days(7);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct StoredReading {
    pub day: NaiveDate,
    pub file_system: String,
    pub used_bytes: i64,
    pub quota_bytes: Option<i64>,
    pub near_purge_bytes: Option<i64>,
    /// `null` until an allocation covers the day.
    pub allocation: Option<AllocationId>,
    pub debit: Minutes,
}

/// Lists a project's readings by day. Without a first day, it covers one year up to the last day.
pub async fn of_project(
    portal: &Portal,
    actor: &Actor,
    project: &Project,
    days: Days,
) -> Result<Vec<StoredReading>> {
    actor.require_sight(project.id, "project")?;
    let days = days.check()?;
    let from = days.from.unwrap_or(days.to.unwrap_or(portal.today().await?) - Duration::days(364));
    let readings = sqlx::query_as!(
        StoredReading,
        r#"select day, file_system, used_bytes, quota_bytes, near_purge_bytes,
            allocation_id as "allocation: AllocationId", charged as debit
        from storage_readings where project_id = $1 and day >= $2 and ($3::date is null or day <= $3)
        order by day, file_system"#,
        project.id.0,
        from,
        days.to
    );
    Ok(readings.fetch_all(&portal.db).await?)
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PurgeWarning {
    pub project: String,
    pub file_system: String,
    pub day: NaiveDate,
    pub near_purge_bytes: i64,
    pub purge_days: i32,
}

/// Lists purge warnings for the actor's own projects, from each file system's latest reading.
pub async fn purge_warnings(portal: &Portal, actor: &Actor) -> Result<Vec<PurgeWarning>> {
    let warnings = sqlx::query_as!(
        PurgeWarning,
        r#"select p.name as project, f.name as file_system, day as "day!",
            near_purge_bytes as "near_purge_bytes!", purge_days
        from (
            select distinct on (project_id, file_system) * from storage_readings
            where project_id = any($1) and day >= $2 order by project_id, file_system, day desc) latest
        join projects p on p.id = project_id join file_systems f on f.name = file_system
        where near_purge_bytes > 0 order by near_purge_bytes desc"#,
        actor.visible_projects(true) as _,
        portal.today().await? - WARNS_FOR
    );
    Ok(warnings.fetch_all(&portal.lookups).await?)
}

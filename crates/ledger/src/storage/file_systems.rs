//! The file systems that readings have named, and the site's rules for each.

use chrono::NaiveDate;
use purser_domain::ProjectId;
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::{Actor, Portal, Power, Result, journal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::books::Books;
use crate::ledger::storage_booking;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FileSystem {
    pub name: String,
    pub is_charged: bool,
    pub purge_days: i32,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub struct Rules {
    /// A change counts for all of its readings, past ones too.
    pub is_charged: bool,
    /// The age at which its files are purged.
    pub purge_days: i32,
}

/// `/Work/` and `work` are one file system.
pub fn plain_name(name: &str) -> String {
    name.trim().trim_matches('/').to_lowercase()
}

/// Lists the file systems, for anyone who is signed in.
pub async fn list(portal: &Portal, _: &Actor) -> Result<Vec<FileSystem>> {
    let all = sqlx::query_as!(
        FileSystem,
        "select name, is_charged, purge_days from file_systems order by name"
    );
    Ok(all.fetch_all(&portal.db).await?)
}

/// Sets a file system's rules, and creates the file system if it is new.
pub async fn set(portal: &Portal, actor: &Actor, name: &str, rules: Rules) -> Result<()> {
    actor.require(Power::MoveCredit)?;
    let (name, now) = (plain_name(name), portal.now());
    Checks::default()
        .name("name", &name)
        .within("purge_days", rules.purge_days.into(), 1..=3660)
        .finish()?;
    let mut tx = portal.db.begin().await?;
    let before = sqlx::query_scalar!(
        "select is_charged from file_systems where name = $1 for no key update",
        name
    );
    let was_charged = before.fetch_optional(&mut *tx).await?;
    let upsert = sqlx::query!(
        "insert into file_systems values ($1, $2, $3)
        on conflict (name) do update set (is_charged, purge_days) = ($2, $3)",
        name,
        rules.is_charged,
        rules.purge_days
    );
    upsert.execute(&mut *tx).await?;
    if was_charged != Some(rules.is_charged) {
        let users = sqlx::query_scalar!(
            r#"select distinct project_id as "id: ProjectId" from storage_readings where file_system = $1"#,
            name
        );
        let projects = users.fetch_all(&mut *tx).await?;
        let mut books = Books::open(&mut tx, actor.id, now, &projects).await?;
        for project in projects {
            storage_booking::settle(&mut tx, &mut books, project, NaiveDate::default()).await?;
        }
        books.close(&mut tx).await?;
    }
    let price = if rules.is_charged { "charged" } else { "free" };
    let action = acts::file_system_set(name, price, rules.purge_days);
    journal::record(&mut tx, now, actor, &action).await?;
    Ok(tx.commit().await?)
}

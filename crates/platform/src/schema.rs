//! Compares this program's migrations with those applied to a database.

use sqlx::PgConnection;

use crate::portal::MIGRATIONS;
use crate::{Portal, Result, settings};

/// Returns the newest schema version that this program knows.
pub fn version() -> i64 {
    MIGRATIONS.iter().map(|migration| migration.version).max().unwrap_or_default()
}

/// Returns the database's schema version, or `None` if no portal has ever run on it.
pub async fn version_in(db: &mut PgConnection) -> sqlx::Result<Option<i64>> {
    // Not checked at compile time: the table is the migrator's own.
    let has_table = sqlx::query_scalar("select to_regclass('_sqlx_migrations') is not null");
    let has_table: bool = has_table.fetch_one(&mut *db).await?;
    if !has_table {
        return Ok(None);
    }
    sqlx::query_scalar("select max(version) from _sqlx_migrations").fetch_one(db).await
}

pub async fn is_blank(db: &mut PgConnection) -> sqlx::Result<bool> {
    let tables = sqlx::query!(
        "select from pg_tables where schemaname not in ('pg_catalog', 'information_schema')"
    );
    Ok(tables.execute(db).await?.rows_affected() == 0)
}

/// Whether the database has no tables, or else has this setting. Changes nothing in it.
pub async fn is_blank_or_has(db: &mut PgConnection, setting: &str) -> sqlx::Result<bool> {
    Ok(is_blank(db).await? || matches!(settings::read(db, setting).await, Ok(Some(_))))
}

/// Whether a newer server has migrated the database since this one started.
pub async fn has_moved_on(portal: &Portal) -> Result<bool> {
    Ok(version_in(&mut *portal.db.acquire().await?).await? > Some(version()))
}

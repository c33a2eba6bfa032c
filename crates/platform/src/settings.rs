//! Named values that belong to the database as a whole.

use sqlx::PgExecutor;

use crate::{Actor, Portal, Power, Result};

pub const PUBLIC_URL: &str = "public_url";

pub async fn get(portal: &Portal, name: &str) -> Result<Option<String>> {
    Ok(read(&portal.lookups, name).await?)
}

pub async fn read(db: impl PgExecutor<'_>, name: &str) -> sqlx::Result<Option<String>> {
    sqlx::query_scalar!("select value from settings where name = $1", name).fetch_optional(db).await
}

pub async fn set(portal: &Portal, actor: &Actor, name: &str, value: &str) -> Result<()> {
    actor.require(Power::Administer)?;
    write(&portal.db, name, value).await
}

pub async fn write(db: impl PgExecutor<'_>, name: &str, value: &str) -> Result<()> {
    let upsert = sqlx::query!(
        "insert into settings values ($1, $2) on conflict (name) do update set value = $2",
        name,
        value
    );
    upsert.execute(db).await?;
    Ok(())
}

/// The address at which people reach the portal, without a final slash.
pub async fn public_url(portal: &Portal) -> Result<String> {
    Ok(get(portal, PUBLIC_URL).await?.unwrap_or_else(|| "http://127.0.0.1:8080".to_owned()))
}

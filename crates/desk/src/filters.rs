//! A consultant's own saved filters.

use purser_platform::checks::Checks;
use purser_platform::{Actor, Portal, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use crate::access::Reader;
use crate::queue::TicketFilter;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SavedFilter {
    pub id: i64,
    pub name: String,
    pub filter: TicketFilter,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct NewSavedFilter {
    /// One with the same name is replaced.
    pub name: String,
    pub filter: TicketFilter,
}

pub async fn list(portal: &Portal, actor: &Actor) -> Result<Vec<SavedFilter>> {
    Reader::staff(portal, actor).await?;
    let rows = sqlx::query!(
        r#"select id, name, filter as "filter: Json<TicketFilter>" from saved_ticket_filters
        where user_id = $1 order by name"#,
        actor.id.0
    );
    let rows = rows.fetch_all(&portal.db).await?.into_iter();
    Ok(rows.map(|row| SavedFilter { id: row.id, name: row.name, filter: row.filter.0 }).collect())
}

pub async fn save(portal: &Portal, actor: &Actor, new: &NewSavedFilter) -> Result<i64> {
    Reader::staff(portal, actor).await?;
    let name = crate::one_line(&new.name);
    Checks::default().written("name", &name, "Enter a name for the filter", 40).finish()?;
    new.filter.check()?;
    let upsert = sqlx::query_scalar!(
        "insert into saved_ticket_filters (user_id, name, filter) values ($1, $2, $3)
        on conflict (user_id, name) do update set filter = $3 returning id",
        actor.id.0,
        name,
        Json(&new.filter) as _
    );
    Ok(upsert.fetch_one(&portal.db).await?)
}

pub async fn delete(portal: &Portal, actor: &Actor, id: i64) -> Result<()> {
    Reader::staff(portal, actor).await?;
    let delete = sqlx::query!(
        "delete from saved_ticket_filters where id = $1 and user_id = $2",
        id,
        actor.id.0
    );
    delete.execute(&portal.db).await?;
    Ok(())
}

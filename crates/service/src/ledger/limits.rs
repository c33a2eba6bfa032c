//! What bounds spending and granting: overdrafts, members' caps, and categories' caps.

use chrono::{DateTime, Utc};
use purser_domain::{AllocationId, Minutes, Resource};
use schemars::JsonSchema;
use serde::Serialize;

use super::books;
use super::credit::{Movement, project_of};
use crate::checks::Checks;
use crate::error::broken_constraint;
use crate::{Actor, Error, Portal, Power, Result};

/// Lets jobs that start before `until` take the balance below zero by this much.
pub async fn grant_overdraft(
    portal: &Portal,
    actor: &Actor,
    allocation: AllocationId,
    until: DateTime<Utc>,
    overdraft: &Movement,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    let (project, _) = project_of(&mut tx, actor, allocation).await?;
    actor.require(Power::MoveCredit)?;
    overdraft.check()?;
    let is_ahead = until > portal.now();
    Checks::default()
        .time("until", until)
        .that(is_ahead, "until", "Enter a later date")
        .finish()?;
    let retry = overdraft.retry(actor, format!("overdraft of {allocation} until {until}"))?;

    books::lock(&mut tx, &[project]).await?;
    if retry.earlier(&mut tx).await?.is_some() {
        return Ok(());
    }
    let insert = sqlx::query!(
        "insert into overdrafts (allocation_id, amount, valid_until, actor_id, reason)
        values ($1, $2, $3, $4, $5)",
        allocation.0,
        overdraft.amount.0,
        until,
        actor.id.0,
        overdraft.reason.trim()
    );
    insert.execute(&mut *tx).await?;
    retry.remember(&mut tx, allocation).await?;
    Ok(tx.commit().await?)
}

/// Bounds a member's held plus debit on one allocation. `None` lifts the cap.
pub async fn cap_member(
    portal: &Portal,
    actor: &Actor,
    allocation: AllocationId,
    user: &str,
    cap: Option<Minutes>,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    let (project, _) = project_of(&mut tx, actor, allocation).await?;
    actor.require_lead(project)?;
    Checks::default().within("cap", cap.unwrap_or_default().0, 0..=Minutes::MAX.0).finish()?;

    books::lock(&mut tx, &[project]).await?;
    let upsert = sqlx::query!(
        "insert into member_totals (allocation_id, user_id, cap)
        select $1, u.id, $4 from users u join memberships m on m.user_id = u.id
        where m.project_id = $2 and u.name = $3
        on conflict (allocation_id, user_id) do update set cap = excluded.cap",
        allocation.0,
        project.0,
        user,
        cap as _
    );
    if upsert.execute(&mut *tx).await?.rows_affected() == 0 {
        return Err(Error::invalid("user", "Choose a member of the project"));
    }
    Ok(tx.commit().await?)
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Category {
    pub name: String,
    pub cpu_cap: Option<Minutes>,
    pub gpu_cap: Option<Minutes>,
    pub storage_cap: Option<Minutes>,
}

/// The same for everyone who is signed in.
pub async fn categories(portal: &Portal, _: &Actor) -> Result<Vec<Category>> {
    let categories = sqlx::query_as!(
        Category,
        r#"select name,
            max(cap) filter (where resource = 'cpu') as "cpu_cap: Minutes",
            max(cap) filter (where resource = 'gpu') as "gpu_cap: Minutes",
            max(cap) filter (where resource = 'storage') as "storage_cap: Minutes"
        from categories left join category_caps on category = name group by name order by name"#
    );
    Ok(categories.fetch_all(&portal.db).await?)
}

/// Only one that no allocation has.
pub async fn remove_category(portal: &Portal, actor: &Actor, name: &str) -> Result<()> {
    actor.require(Power::MoveCredit)?;
    let delete = sqlx::query!(
        "with caps as (delete from category_caps where category = $1)
        delete from categories where name = $1",
        name
    );
    match delete.execute(&portal.db).await {
        Err(error) if broken_constraint(&error) == Some("category_is_unknown") => {
            let message = format!("Allocations have the category {name}, so it has to stay");
            Err(Error::conflict("category_in_use", "name", message))
        }
        Ok(done) if done.rows_affected() == 0 => Err(Error::NotFound("category")),
        done => Ok(done.map(drop)?),
    }
}

/// Creates the category if it is new. A lower cap takes back nothing that was granted.
pub async fn cap_category(
    portal: &Portal,
    actor: &Actor,
    category: &str,
    resource: Resource,
    cap: Option<Minutes>,
) -> Result<()> {
    actor.require(Power::MoveCredit)?;
    let category = category.trim().to_lowercase();
    Checks::default()
        .text("category", &category)
        .amount("cap", cap.unwrap_or(Minutes(1)))
        .finish()?;
    sqlx::query!(
        "with named as (insert into categories values ($1) on conflict do nothing),
        lifted as (
            delete from category_caps where category = $1 and resource = $2 and $3::bigint is null)
        insert into category_caps select $1, $2, $3 where $3 is not null
        on conflict (category, resource) do update set cap = excluded.cap",
        category,
        resource.as_str(),
        cap as _
    )
    .execute(&portal.db)
    .await?;
    Ok(())
}

//! The list of users, and their centre-wide roles.

use purser_domain::{Role, UserId};
use schemars::JsonSchema;
use serde::Serialize;

use crate::checks::Checks;
use crate::paging::{Page, Paging};
use crate::{Actor, Error, Portal, Power, Result, clusters, directory};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Person {
    pub id: UserId,
    pub name: String,
    pub full_name: Option<String>,
    pub roles: Vec<Role>,
    pub projects: Vec<String>,
    pub has_password: bool,
    /// Cannot sign in, and their tokens do not work.
    pub retired: bool,
}

pub async fn list(
    portal: &Portal,
    actor: &Actor,
    search: Option<&str>,
    paging: &Paging,
) -> Result<Page<Person>> {
    actor.require(Power::ReadAllProjects)?;
    paging.by_offset(select(portal, None, search, paging).await?)
}

pub async fn get(portal: &Portal, actor: &Actor, name: &str) -> Result<Person> {
    actor.require(Power::ReadAllProjects)?;
    select(portal, Some(name), None, &Paging::default()).await?.pop().ok_or(Error::NotFound("user"))
}

async fn select(
    portal: &Portal,
    name: Option<&str>,
    search: Option<&str>,
    paging: &Paging,
) -> Result<Vec<Person>> {
    let people = sqlx::query_as!(
        Person,
        r#"select id, name, full_name, retired, password_hash is not null as "has_password!",
            array(select role from user_roles where user_id = u.id order by 1) as "roles!: _",
            array(select p.name from memberships join projects p on p.id = project_id
                where user_id = u.id order by 1) as "projects!"
        from users u
        where id <> 0 and ($1::text is null or name = $1)
            and ($2::text is null or strpos(lower(concat(name, ' ', full_name)), lower($2)) > 0)
        order by name limit $3 offset $4"#,
        name,
        search.map(str::trim),
        paging.rows_to_fetch(),
        paging.offset()?
    );
    Ok(people.fetch_all(&portal.db).await?)
}

pub(super) async fn id_of(portal: &Portal, name: &str) -> Result<UserId> {
    let id = sqlx::query_scalar!("select id from users where name = $1 and id <> 0", name);
    id.fetch_optional(&portal.db).await?.map(UserId).ok_or(Error::NotFound("user"))
}

/// For someone whom no import brings, such as staff. A known name stays as it is.
pub async fn add(portal: &Portal, actor: &Actor, name: &str) -> Result<()> {
    actor.require(Power::Administer)?;
    Checks::default().name("name", name).finish()?;
    directory::users(&mut *portal.db.acquire().await?, &[name]).await.map(drop)
}

/// Sets the full name and the staff roles; being a cluster's scheduler is left as it is.
pub async fn describe(
    portal: &Portal,
    actor: &Actor,
    name: &str,
    full_name: Option<&str>,
    roles: &[Role],
) -> Result<()> {
    actor.require(Power::Administer)?;
    let id = id_of(portal, name).await?;
    let mut checks = Checks::default();
    if let Some(full_name) = full_name {
        checks.text("full_name", full_name);
    }
    let stays_admin = id != actor.id || roles.contains(&Role::Admin);
    checks
        .that(stays_admin, "roles", "Keep your own admin role, or ask another admin to remove it")
        .that(!roles.contains(&Role::Scheduler), "roles", "Choose among the staff roles")
        .finish()?;
    let roles: Vec<&str> = roles.iter().map(|role| role.as_str()).collect();
    let update = sqlx::query!(
        "with named as (update users set full_name = $2 where id = $1),
        removed as (
            delete from user_roles where user_id = $1 and role <> 'scheduler' and role <> all($3))
        insert into user_roles (user_id, role) select $1, unnest($3::text[]) on conflict do nothing",
        id.0,
        full_name,
        &roles as _
    );
    update.execute(&portal.db).await?;
    Ok(())
}

/// Their jobs are still booked, and their history stays.
pub async fn retire(portal: &Portal, actor: &Actor, name: &str, retired: bool) -> Result<()> {
    actor.require(Power::Administer)?;
    let id = id_of(portal, name).await?;
    let remedy = "Ask another admin to retire your own account";
    Checks::default().that(!retired || id != actor.id, "retired", remedy).finish()?;
    sqlx::query!("update users set retired = $2 where id = $1", id.0, retired)
        .execute(&portal.db)
        .await?;
    portal.schedulers.forget();
    Ok(())
}

/// The name of the user whose tokens report a cluster's jobs, who is created if there is none.
pub async fn make_scheduler(portal: &Portal, actor: &Actor, cluster: &str) -> Result<String> {
    actor.require(Power::Administer)?;
    let name = format!("scheduler@{}", cluster.to_lowercase());
    let cluster = clusters::id_of(&portal.db, cluster).await?;
    add(portal, actor, &name).await?;
    let upsert = sqlx::query!(
        "insert into user_roles values ($1, 'scheduler', $2)
        on conflict (user_id, role) do update set cluster_id = $2",
        id_of(portal, &name).await?.0,
        cluster.0
    );
    upsert.execute(&portal.db).await?;
    Ok(name)
}

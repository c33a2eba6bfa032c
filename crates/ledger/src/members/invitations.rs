//! Invites people whom the portal does not know yet. A lead never creates an account: they could
//! take a user name that is somebody else's on the cluster.

use chrono::{DateTime, Duration, Utc};
use purser_accounts::sign_in::links;
use purser_domain::ProjectId;
use purser_platform::mail::Letter;
use purser_platform::messages::acts;
use purser_platform::portal::Tx;
use purser_platform::secrets::{digest, new_secret};
use purser_platform::{Actor, Error, Portal, Power, Result, journal, mail};
use purser_sheet::people::{MAX_PEOPLE, Person};
use schemars::JsonSchema;
use serde::Serialize;

use super::roster;
use crate::projects::Project;

pub const VALID_DAYS: i64 = 60;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Invitation {
    pub id: i32,
    pub user: Option<String>,
    pub email: Option<String>,
    pub full_name: Option<String>,
    pub invited_by: String,
    pub expires_at: DateTime<Utc>,
}

impl Invitation {
    pub fn person(&self) -> &str {
        self.user.as_deref().or(self.email.as_deref()).unwrap_or_default()
    }
}

/// Stores and mails an invitation, unless it exists already. Returns whether it is new.
pub(super) async fn invite(
    tx: &mut Tx,
    portal: &Portal,
    actor: &Actor,
    project: &Project,
    person: &Person,
    is_mail_on: bool,
) -> Result<bool> {
    let (secret, now) = (new_secret()?, portal.now());
    let insert = sqlx::query!(
        "insert into invitations (project_id, user_name, email, full_name, hash, actor_id, expires_at)
        values ($1, $2, $3, $4, $5, $6, $7) on conflict do nothing",
        project.id.0,
        person.user,
        person.email,
        person.full_name,
        digest(&secret),
        actor.id.0,
        now + Duration::days(VALID_DAYS)
    );
    let is_new = insert.execute(&mut **tx).await?.rows_affected() == 1;
    if let Some(to) = person.email.as_deref().filter(|_| is_new && is_mail_on) {
        let letter = Letter {
            to,
            subject: &format!("You are invited to the project {}", project.name),
            body: &format!(
                "{} invites you to compute in the project {}. To join, follow this link within \
                {VALID_DAYS} days and sign in.",
                actor.name, project.name
            ),
            link: Some(&format!("/invitations/{secret}")),
        };
        mail::enqueue(tx, portal, letter).await?;
    }
    Ok(is_new)
}

pub(super) async fn check_count(tx: &mut Tx, project: ProjectId) -> Result<()> {
    let count = sqlx::query_scalar!(
        r#"select count(*) as "count!" from invitations where project_id = $1"#,
        project.0
    );
    if count.fetch_one(&mut **tx).await? > MAX_PEOPLE as i64 {
        let message =
            format!("A project can have {MAX_PEOPLE} open invitations. Withdraw some first");
        return Err(Error::conflict("too_many_invitations", "people", message));
    }
    Ok(())
}

pub async fn list(portal: &Portal, actor: &Actor, project: &str) -> Result<Vec<Invitation>> {
    let project = crate::projects::get(portal, actor, project).await?;
    if !actor.oversees(project.id) {
        actor.require_lead(project.id)?;
    }
    let invitations = sqlx::query_as!(
        Invitation,
        "select i.id, user_name as user, i.email, i.full_name, u.name as invited_by, expires_at
        from invitations i join users u on u.id = actor_id
        where project_id = $1 and expires_at > $2 order by coalesce(user_name, i.email)",
        project.id.0,
        portal.now()
    );
    Ok(invitations.fetch_all(&portal.db).await?)
}

pub async fn withdraw(portal: &Portal, actor: &Actor, project: &str, id: i32) -> Result<()> {
    let project = roster::managed(portal, actor, project).await?;
    let delete =
        sqlx::query!("delete from invitations where id = $1 and project_id = $2", id, project.id.0);
    match delete.execute(&portal.db).await?.rows_affected() {
        0 => Err(Error::NotFound("invitation")),
        _ => Ok(()),
    }
}

/// For a site with local passwords: an admin vouches for the names and addresses that a lead gave.
/// Tells how many people were mailed a link.
pub async fn create_accounts(portal: &Portal, actor: &Actor, project: &str) -> Result<i64> {
    crate::projects::get(portal, actor, project).await?;
    actor.require(Power::Administer)?;
    if !mail::is_on(portal).await? {
        let message = "Mail is off, so the links would reach nobody. Switch it on first".to_owned();
        return Err(Error::Conflict { code: "mail_is_off", field: None, message });
    }
    // Otherwise a name that has appeared in the last seconds would be given to this address.
    fulfil(portal).await?;
    let (invited, mut count) = (list(portal, actor, project).await?, 0);
    for (user, email) in
        invited.iter().filter_map(|invitee| invitee.user.as_deref().zip(invitee.email.as_deref()))
    {
        links::invite(portal, actor, user, email).await?;
        count += 1;
    }
    fulfil(portal).await?;
    Ok(count)
}

/// The name of the project that a mailed link invites to. Looking does not use it up.
pub async fn project_of(portal: &Portal, _: &Actor, secret: &str) -> Result<String> {
    let name = sqlx::query_scalar!(
        "select name from invitations join projects p on p.id = project_id
        where hash = $1 and expires_at > $2",
        digest(secret),
        portal.now()
    );
    name.fetch_optional(&portal.db).await?.ok_or(Error::NotFound("open invitation"))
}

/// Whoever has the link joins, under the name that they are signed in with.
pub async fn accept(portal: &Portal, actor: &Actor, secret: &str) -> Result<String> {
    let mut tx = portal.db.begin().await?;
    let joined = sqlx::query_scalar!(
        "with taken as (delete from invitations where hash = $1 and expires_at > $2 returning project_id),
        joined as (insert into memberships select project_id, $3 from taken on conflict do nothing)
        select name from projects join taken on id = project_id",
        digest(secret),
        portal.now(),
        actor.id.0
    );
    let name = joined.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound("open invitation"))?;
    let action = acts::invitation_taken(&actor.name, &name);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    tx.commit().await?;
    Ok(name)
}

/// Turns invitations into memberships once their users exist, and deletes expired invitations.
pub(crate) async fn fulfil(portal: &Portal) -> Result<()> {
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    let joined = sqlx::query!(
        r#"with met as (
            select i.id, project_id, actor_id, u.id as user_id, u.name
            from invitations i join users u on u.id = (select user_named(user_name))
            where expires_at > $1 and not retired
            union
            select i.id, project_id, actor_id, u.id, u.name
            from invitations i join users u on lower(u.email) = i.email
            where expires_at > $1 and not retired and email_verified and not exists (
                select from users o where o.id <> u.id and email_verified and lower(o.email) = i.email)),
        spent as (delete from invitations where id in (select id from met) or expires_at <= $1),
        joined as (
            insert into memberships select distinct project_id, user_id from met
            on conflict do nothing returning project_id, user_id)
        select distinct actor_id as "actor!", met.name as "user!", p.name as "project!"
        from joined join met using (project_id, user_id) join projects p on p.id = project_id"#,
        now
    );
    for row in joined.fetch_all(&mut *tx).await? {
        let action = acts::invitation_taken(row.user, row.project);
        journal::note(&mut tx, now, (row.actor.into(), None), &action).await?;
    }
    Ok(tx.commit().await?)
}

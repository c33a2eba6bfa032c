//! Adds the people of a pasted list to a project, and invites those whom the portal does not know.

use std::collections::HashSet;

use purser_domain::text_enum;
use purser_platform::{Actor, Error, Portal, Result};
use purser_sheet::people::{self, Person};
use schemars::JsonSchema;
use serde::Serialize;

use super::invitations;
use super::roster::{self, Part};
use crate::ledger::books;

text_enum! {
    pub enum Fate {
        Added = "added",
        AlreadyMember = "already_member",
        Invited = "invited",
        AlreadyInvited = "already_invited",
    }
}

purser_domain::text_schema!(Fate);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Enrolled {
    /// Their user name, or else their address.
    pub person: String,
    pub fate: Fate,
}

/// What [`enrol`] would do.
pub async fn preview(
    portal: &Portal,
    actor: &Actor,
    project: &str,
    list: &str,
) -> Result<Vec<Enrolled>> {
    carry_out(portal, actor, project, list, false).await
}

/// Adds or invites everyone listed. If a line cannot be read, it is named and nobody is added.
pub async fn enrol(
    portal: &Portal,
    actor: &Actor,
    project: &str,
    list: &str,
) -> Result<Vec<Enrolled>> {
    carry_out(portal, actor, project, list, true).await
}

async fn carry_out(
    portal: &Portal,
    actor: &Actor,
    project: &str,
    list: &str,
    is_kept: bool,
) -> Result<Vec<Enrolled>> {
    let project = roster::managed(portal, actor, project).await?;
    let people = people::read(list).map_err(|error| Error::invalid("people", error))?;
    let is_mail_on = purser_platform::mail::is_on(portal).await?;
    let mut tx = portal.db.begin().await?;
    books::lock(&mut tx, &[project.id]).await?;
    let (names, emails): (Vec<_>, Vec<_>) =
        people.iter().map(|person| (person.user.clone(), person.email.clone())).unzip();
    // An address stands in only for a missing name: beside a mistyped one it could add the wrong person.
    let known = sqlx::query!(
        r#"select u.id as "id?", u.name as "name?", coalesce(u.retired, false) as "retired!",
            exists (select from memberships where project_id = $1 and user_id = u.id) as "is_member!"
        from unnest($2::text[], $3::text[]) with ordinality p (name, email, line)
        left join lateral (
            select * from users u where u.id = (select user_named(p.name))
            union all
            select * from users u where p.name is null and email_verified and lower(u.email) = p.email
                and not exists (select from users o
                    where o.id <> u.id and email_verified and lower(o.email) = p.email)
            limit 1) u on true
        order by line"#,
        project.id.0,
        &names as _,
        &emails as _
    );
    let known = known.fetch_all(&mut *tx).await?;
    let (mut seen, mut enrolled) = (HashSet::new(), Vec::new());
    for (listed, known) in people.iter().zip(known) {
        let Person { user, email, .. } = listed;
        let person = known.name.or(user.clone()).or(email.clone()).unwrap_or_default();
        if !seen.insert(person.clone()) {
            continue;
        }
        if known.retired {
            return Err(Error::invalid(
                "people",
                format!("{person} is disabled. Remove them from the list"),
            ));
        }
        let fate = match known.id {
            Some(_) if known.is_member => Fate::AlreadyMember,
            Some(id) => {
                roster::change(
                    &mut tx,
                    portal,
                    actor,
                    &project,
                    (id.into(), &person),
                    Some(Part::Member),
                )
                .await?;
                Fate::Added
            }
            None => match invitations::invite(&mut tx, portal, actor, &project, listed, is_mail_on)
                .await?
            {
                true => Fate::Invited,
                false => Fate::AlreadyInvited,
            },
        };
        enrolled.push(Enrolled { person, fate });
    }
    invitations::check_count(&mut tx, project.id).await?;
    if is_kept {
        tx.commit().await?
    } else {
        tx.rollback().await?
    }
    Ok(enrolled)
}

//! The members of a project, and who of them leads.

use purser_accounts::people::endings;
use purser_domain::{ProjectId, UserId};
use purser_platform::checks::Checks;
use purser_platform::messages::{acts, news};
use purser_platform::notices::{Notice, Topic};
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, directory, journal, notices, paths};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::PgConnection;

use crate::ledger::books;
use crate::projects::{self, Project};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Member {
    pub name: String,
    pub full_name: Option<String>,
    /// True of a delegate too.
    pub is_lead: bool,
    /// Leads on the lead's behalf, and cannot change who leads.
    pub is_delegate: bool,
    /// Their account is disabled, so they do not act as lead or delegate.
    pub retired: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Member,
    Delegate,
    Lead,
}

impl Member {
    pub fn part(&self) -> Part {
        Part::of(self.is_lead, self.is_delegate)
    }
}

impl Part {
    fn of(is_lead: bool, is_delegate: bool) -> Self {
        match (is_lead, is_delegate) {
            (_, true) => Self::Delegate,
            (true, _) => Self::Lead,
            _ => Self::Member,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Member => "member",
            Self::Delegate => "delegate",
            Self::Lead => "lead",
        }
    }
}

/// Lists a project's members, leads first.
pub async fn list(portal: &Portal, actor: &Actor, project: ProjectId) -> Result<Vec<Member>> {
    actor.require_sight(project, "project")?;
    let members = sqlx::query_as!(
        Member,
        "select name, full_name, is_lead, is_delegate, retired
        from memberships join users u on u.id = user_id
        where project_id = $1 order by not is_lead, is_delegate, name",
        project.0
    );
    Ok(members.fetch_all(&portal.db).await?)
}

/// The projects in use that have no active lead but this user. Only a manager changes who leads.
pub async fn led_only_by(portal: &Portal, actor: &Actor, user: &str) -> Result<Vec<String>> {
    actor.require(Power::MoveCredit)?;
    let projects = sqlx::query_scalar!(
        "select p.name from projects p
        join memberships on project_id = p.id and is_lead and not is_delegate
        join users u on u.id = user_id and not u.retired
        where not p.retired group by p.name having bool_and(u.name = $1) order by 1",
        user
    );
    Ok(projects.fetch_all(&portal.db).await?)
}

/// The project, if the actor may manage its members.
pub async fn managed(portal: &Portal, actor: &Actor, project: &str) -> Result<Project> {
    let project = projects::get(portal, actor, project).await?;
    actor.require_lead(project.id)?;
    Ok(project)
}

async fn part_of(db: &mut PgConnection, project: ProjectId, user: UserId) -> Result<Option<Part>> {
    let found = sqlx::query!(
        "select is_lead, is_delegate from memberships where project_id = $1 and user_id = $2",
        project.0,
        user.0
    );
    Ok(found.fetch_optional(db).await?.map(|row| Part::of(row.is_lead, row.is_delegate)))
}

/// Adds a member or changes their part. Only a manager can name a user whom the portal has not met.
pub async fn set_part(
    portal: &Portal,
    actor: &Actor,
    project: &str,
    user: &str,
    part: Part,
) -> Result<()> {
    let project = managed(portal, actor, project).await?;
    Checks::default().name("user", user).finish()?;
    let mut tx = portal.db.begin().await?;
    let known =
        sqlx::query_scalar!("select id from users where id = (select user_named($1))", user);
    let id = match known.fetch_optional(&mut *tx).await? {
        Some(id) => id.into(),
        None if actor.can(Power::MoveCredit) => directory::users(&mut tx, &[user]).await?[user],
        None => {
            let remedy =
                format!("The portal knows nobody named {user}. Correct the name, or invite them");
            return Err(Error::invalid("user", remedy));
        }
    };
    change(&mut tx, portal, actor, &project, (id, user), Some(part)).await?;
    Ok(tx.commit().await?)
}

/// Removes a member. What they have spent stays in the project's accounts, and so does their cap.
pub async fn remove(portal: &Portal, actor: &Actor, project: &str, user: &str) -> Result<()> {
    let project = managed(portal, actor, project).await?;
    let mut tx = portal.db.begin().await?;
    let member = sqlx::query_scalar!(
        "select id from users join memberships on user_id = id
        where project_id = $1 and id = (select user_named($2))",
        project.id.0,
        user
    );
    let id = member.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound("member"))?;
    change(&mut tx, portal, actor, &project, (id.into(), user), None).await?;
    Ok(tx.commit().await?)
}

/// Sets a user's part in the project. `None` removes them from it.
pub(super) async fn change(
    tx: &mut Tx,
    portal: &Portal,
    actor: &Actor,
    project: &Project,
    (user, name): (UserId, &str),
    part: Option<Part>,
) -> Result<()> {
    books::lock(tx, &[project.id]).await?;
    let before = part_of(tx, project.id, user).await?;
    if before == part {
        return Ok(());
    }
    let touches = |wanted| [before, part].contains(&Some(wanted));
    if !actor.can(Power::MoveCredit) {
        if touches(Part::Lead) {
            return Err(Error::Forbidden(
                "Only a manager can change who leads a project, unless its lead hands it over.",
            ));
        }
        let steps_down = user == actor.id && before == Some(Part::Delegate);
        let is_lead = part_of(tx, project.id, actor.id).await? == Some(Part::Lead);
        if touches(Part::Delegate) && !is_lead && !steps_down {
            return Err(Error::Forbidden(
                "Only the project's lead or a manager can change its delegates.",
            ));
        }
    }
    store(tx, portal, actor, project, (user, name), part).await
}

/// Makes a member the lead in the actor's place. The actor stays as a member.
pub async fn hand_over(portal: &Portal, actor: &Actor, project: &str, user: &str) -> Result<()> {
    let project = managed(portal, actor, project).await?;
    let mut tx = portal.db.begin().await?;
    books::lock(&mut tx, &[project.id]).await?;
    if part_of(&mut tx, project.id, actor.id).await? != Some(Part::Lead) {
        return Err(Error::Forbidden(
            "Only the project's lead can hand it over. A manager names a lead on its Members tab.",
        ));
    }
    let heir = sqlx::query!(
        "select id, name from users join memberships on user_id = id
        where project_id = $1 and id = (select user_named($2)) and id <> $3 and not retired",
        project.id.0,
        user.trim(),
        actor.id.0
    );
    let unknown = || {
        Error::invalid(
            "user",
            "Choose another active member. Add them to the project first if need be",
        )
    };
    let heir = heir.fetch_optional(&mut *tx).await?.ok_or_else(unknown)?;
    store(&mut tx, portal, actor, &project, (heir.id.into(), &heir.name), Some(Part::Lead)).await?;
    store(&mut tx, portal, actor, &project, (actor.id, &actor.name), Some(Part::Member)).await?;
    Ok(tx.commit().await?)
}

async fn store(
    tx: &mut Tx,
    portal: &Portal,
    actor: &Actor,
    project: &Project,
    (user, name): (UserId, &str),
    part: Option<Part>,
) -> Result<()> {
    let before = part_of(tx, project.id, user).await?;
    let store = sqlx::query!( "with gone as (delete from memberships where project_id = $1 and user_id = $2 and $3::text is null)
        insert into memberships select $1, $2, $3 <> 'member', $3 = 'delegate' where $3 is not null
        on conflict (project_id, user_id) do update
        set is_lead = excluded.is_lead, is_delegate = excluded.is_delegate",
        project.id.0,
        user.0,
        part.map(Part::as_str)
    );
    store.execute(&mut **tx).await?;
    if before.is_some() {
        endings::withdraw_invitations(tx, user).await?;
        notices::withhold_unreadable(tx, user).await?;
    }

    let (project, now) = (&project.name, portal.now());
    let (action, subject) = match part.map(Part::as_str) {
        Some(part) => (acts::part_given(name, part, project), news::you_have_part(part, project)),
        None => (acts::member_removed(name, project), news::you_are_removed(project)),
    };
    journal::record(tx, now, actor, &action).await?;
    if user == actor.id || actor.is_system() {
        return Ok(());
    }
    let notice = Notice {
        topic: Topic::Membership,
        key: &format!(
            "membership:{project}:{}:{}",
            part.map_or("none", Part::as_str),
            now.date_naive()
        ),
        subject: &subject,
        body: &news::changed_by(&actor.name),
        link: &part.map_or("/projects".to_owned(), |_| paths::project(project)),
    };
    notices::tell(tx, now, &[user], notice).await
}

pub async fn hide_jobs(
    portal: &Portal,
    actor: &Actor,
    project: &str,
    are_hidden: bool,
) -> Result<()> {
    let project = managed(portal, actor, project).await?;
    if project.private_jobs == are_hidden {
        return Ok(());
    }
    let mut tx = portal.db.begin().await?;
    let update = sqlx::query!(
        "update projects set private_jobs = $2 where id = $1",
        project.id.0,
        are_hidden
    );
    update.execute(&mut *tx).await?;
    let act = if are_hidden { acts::jobs_made_private } else { acts::jobs_made_shared };
    let action = act(&project.name);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    Ok(tx.commit().await?)
}

/// Adds a lead or a member. Project and user are created if they are new.
pub async fn add_member(
    portal: &Portal,
    actor: &Actor,
    project: &str,
    user: &str,
    is_lead: bool,
) -> Result<()> {
    actor.require(Power::MoveCredit)?;
    Checks::default().name("project", project).name("user", user).finish()?;
    projects::add(portal, actor, project).await?;
    set_part(portal, actor, project, user, if is_lead { Part::Lead } else { Part::Member }).await
}

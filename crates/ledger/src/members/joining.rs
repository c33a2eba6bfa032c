//! A person asks to join a project, and its lead decides.

use chrono::{DateTime, Utc};
use purser_domain::{ProjectId, UserId};
use purser_platform::checks::Checks;
use purser_platform::messages::{acts, news};
use purser_platform::notices::{Notice, Topic};
use purser_platform::own_case::{self, Case};
use purser_platform::{Actor, Error, Portal, Result, journal, notices, paths};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::roster::{self, Part};

/// Enough for a newcomer, and too few to pester every lead.
const MAX_OPEN: i64 = 10;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct NewJoinRequest {
    /// Its Slurm account.
    pub project: String,
    /// For its lead.
    pub message: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct JoinRequest {
    pub project: String,
    pub user: String,
    pub full_name: Option<String>,
    pub message: Option<String>,
    pub asked_at: DateTime<Utc>,
}

/// Asking again only changes the message.
pub async fn ask(portal: &Portal, actor: &Actor, new: &NewJoinRequest) -> Result<()> {
    if !actor.is_person() {
        return Err(Error::Forbidden("Only a person can join a project."));
    }
    let (name, message) = (
        new.project.trim().to_lowercase(),
        new.message.as_deref().map(str::trim).filter(|text| !text.is_empty()),
    );
    Checks::default()
        .name("project", &name)
        .at_most("message", message.unwrap_or_default(), 1000)
        .finish()?;
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    let found = sqlx::query!(
        r#"select id as "id: ProjectId",
            exists (select from memberships where project_id = p.id and user_id = $2) as "is_member!",
            array(select user_id from memberships join users u on u.id = user_id
                where project_id = p.id and is_lead and not u.retired) as "leads!: Vec<UserId>",
            (select count(*) from join_requests where user_id = $2 and project_id <> p.id) as "open!"
        from projects p where name = $1 and not retired"#,
        name,
        actor.id.0
    );
    let unknown = || {
        Error::invalid(
            "project",
            "No open project has this name. Ask its lead for the name of its Slurm account",
        )
    };
    let project = found.fetch_optional(&mut *tx).await?.ok_or_else(unknown)?;
    Checks::default()
        .that(!project.is_member, "project", format!("You are a member of {name} already"))
        .that(
            project.open < MAX_OPEN,
            "project",
            format!("You have asked {MAX_OPEN} projects. Withdraw one of those requests first"),
        )
        .finish()?;
    let store = sqlx::query!(
        "insert into join_requests values ($1, $2, $3, $4) on conflict (project_id, user_id) do update set message = $3",
        project.id.0,
        actor.id.0,
        message,
        now
    );
    store.execute(&mut *tx).await?;
    let deciders = match project.leads.is_empty() {
        true => {
            own_case::whom_to_ask(&mut tx, Case { projects: &[], people: &actor.names() }).await?
        }
        false => project.leads,
    };
    let notice = Notice {
        topic: Topic::Membership,
        // Once a day, however often they withdraw and ask again.
        key: &format!("join:{}:{}:{}", project.id, actor.id, now.date_naive()),
        subject: &news::asks_to_join(&actor.name, &name),
        body: &message
            .map_or(news::decide_on_members_tab(), |message| news::remark(&actor.name, message)),
        link: &format!("{}/members", paths::project(&name)),
    };
    notices::tell(&mut tx, now, &deciders, notice).await?;
    Ok(tx.commit().await?)
}

async fn select(
    portal: &Portal,
    projects: Option<&[ProjectId]>,
    user: Option<UserId>,
) -> Result<Vec<JoinRequest>> {
    let found = sqlx::query_as!(
        JoinRequest,
        "select p.name as project, u.name as user, full_name, message, asked_at
        from join_requests join projects p on p.id = project_id join users u on u.id = user_id
        where is_among(project_id, $1) and ($2::int is null or user_id = $2) and not u.retired
        order by asked_at, u.name limit 1000",
        projects as _,
        user as _
    );
    Ok(found.fetch_all(&portal.lookups).await?)
}

pub async fn own(portal: &Portal, actor: &Actor) -> Result<Vec<JoinRequest>> {
    select(portal, None, Some(actor.id)).await
}

/// Those that wait for the actor as a lead.
pub async fn to_decide(portal: &Portal, actor: &Actor) -> Result<Vec<JoinRequest>> {
    if actor.leads_any() {
        select(portal, Some(actor.led_projects()), None).await
    } else {
        Ok(Vec::new())
    }
}

pub async fn of_project(portal: &Portal, actor: &Actor, project: &str) -> Result<Vec<JoinRequest>> {
    select(portal, Some(&[roster::managed(portal, actor, project).await?.id]), None).await
}

pub async fn withdraw(portal: &Portal, actor: &Actor, project: &str) -> Result<()> {
    let delete = sqlx::query!(
        "delete from join_requests where user_id = $1 and project_id = (select id from projects where name = lower($2))",
        actor.id.0,
        project
    );
    match delete.execute(&portal.db).await?.rows_affected() {
        0 => Err(Error::NotFound("request to join")),
        _ => Ok(()),
    }
}

pub async fn decide(
    portal: &Portal,
    actor: &Actor,
    project: &str,
    user: &str,
    is_accepted: bool,
) -> Result<()> {
    let project = roster::managed(portal, actor, project).await?;
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    let asker = sqlx::query_scalar!(
        r#"delete from join_requests where project_id = $1 and user_id = (select user_named($2)) returning user_id as "id: UserId""#,
        project.id.0,
        user
    );
    let asker = asker.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound("request to join"))?;
    if is_accepted {
        roster::change(&mut tx, portal, actor, &project, (asker, user), Some(Part::Member)).await?;
    } else {
        journal::record(&mut tx, now, actor, &acts::join_declined(user, &project.name)).await?;
        let notice = Notice {
            topic: Topic::Membership,
            key: &format!("not-joined:{}:{}", project.id, now.date_naive()),
            subject: &news::join_is_declined(&project.name),
            body: &news::changed_by(&actor.name),
            link: "/join",
        };
        notices::tell(&mut tx, now, &[asker], notice).await?;
    }
    Ok(tx.commit().await?)
}

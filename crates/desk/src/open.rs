//! Opens a ticket, with the facts as they are at this moment.

use purser_domain::ProjectId;
use purser_domain::ticket::{
    MAX_BODY_CHARS, MAX_SUBJECT_CHARS, NewTicket, TicketCategory, TicketDetails,
};
use purser_platform::checks::Checks;
use purser_platform::{Actor, Error, Portal, Result};

use crate::access::Reader;
use crate::diagnosis::cleaned;
use crate::work::{Draft, Work};
use crate::{access, facts};

const MAX_ANSWER_CHARS: usize = 2000;

/// Opens a ticket and returns its number.
pub async fn open(portal: &Portal, actor: &Actor, new: &NewTicket) -> Result<i64> {
    Reader::of(portal, actor).await?;
    let mut checks = Checks::default();
    checks
        .written("subject", &crate::one_line(&new.subject), "Enter a subject", MAX_SUBJECT_CHARS)
        .written("body", &new.body, "Describe the problem", MAX_BODY_CHARS)
        .retry_key(new.retry_key.as_deref());
    check_details(&mut checks, &new.details).finish()?;
    let requester = requester(portal, actor, new).await?;
    let mut copies = access::in_copy(portal, &new.copies).await?;
    copies.retain(|user| *user != requester.id);
    let known = facts::gather(portal, &requester, new).await?;
    let project = match new.project.as_deref() {
        Some(name) => Some(own_project(portal, &requester, name).await?),
        None => likely_project(portal, &requester, known.project.as_deref()).await?,
    };
    if new.shared && project.is_none() {
        return Err(Error::invalid("project", "Choose the project to share it with"));
    }
    let details = TicketDetails {
        machine: new.details.machine.clone().or(known.machine),
        jobs: new.details.jobs.clone().or(known.jobs),
        ..cleaned(&new.details)
    };

    let mut work = Work::begin(portal).await?;
    let retry_key = new.retry_key.as_deref();
    if let Some((ticket, _)) = work.earlier(actor.id, retry_key, (None, &new.body)).await? {
        return Ok(ticket);
    }
    let mut ticket = work.create(&new.subject, Some(requester.id), None).await?;
    (ticket.project, ticket.shared, ticket.copies) = (project, new.shared, copies);
    ticket.priority = details.priority(work.now.date_naive());
    ticket.cause = known.facts.findings.first().map(|finding| finding.cause);
    ticket.category = ticket.cause.map_or(TicketCategory::Other, TicketCategory::of);
    let first = Draft {
        author: Some(actor.id),
        body: &new.body,
        details: Some(&details),
        facts: Some(&known.facts),
        retry_key,
        ..Draft::default()
    };
    let message = work.post(&mut ticket, first).await?;
    work.attach(message, actor.id, &new.attachments).await?;
    work.save(&ticket).await?;
    if requester.id == actor.id {
        work.acknowledge(&ticket, message).await?;
    }
    work.spread(&ticket, message).await?;
    work.commit().await?;
    Ok(ticket.id)
}

pub(crate) fn check_details<'a>(checks: &'a mut Checks, details: &TicketDetails) -> &'a mut Checks {
    for (field, text, limit) in [
        ("machine", &details.machine, MAX_SUBJECT_CHARS),
        ("jobs", &details.jobs, MAX_ANSWER_CHARS),
        ("error", &details.error, MAX_BODY_CHARS),
        ("script", &details.script, MAX_BODY_CHARS),
        ("environment", &details.environment, MAX_BODY_CHARS),
        ("worked", &details.worked, MAX_ANSWER_CHARS),
        ("tried", &details.tried, MAX_BODY_CHARS),
        ("consultant", &details.consultant, MAX_SUBJECT_CHARS),
    ] {
        checks.at_most(field, text.as_deref().unwrap_or_default(), limit);
    }
    checks.within("people", details.people.unwrap_or(1), 1..=100_000)
}

/// Returns whom the ticket is for. Facts are gathered with their rights, since they will read them.
pub(crate) async fn requester(portal: &Portal, actor: &Actor, new: &NewTicket) -> Result<Actor> {
    let Some(name) = new.requester.as_deref().filter(|name| *name != actor.name) else {
        return Ok(actor.clone());
    };
    Reader::staff(portal, actor).await?;
    access::requester(portal, name).await
}

async fn projects_of(
    portal: &Portal,
    person: &Actor,
    name: Option<&str>,
) -> Result<Vec<ProjectId>> {
    let ids = sqlx::query_scalar!(
        r#"select id as "id: ProjectId" from projects
        where id = any($1) and coalesce(name = lower($2), true)"#,
        person.visible_projects(true) as _,
        name.map(str::trim)
    );
    Ok(ids.fetch_all(&portal.db).await?)
}

pub(crate) async fn own_project(portal: &Portal, person: &Actor, name: &str) -> Result<ProjectId> {
    let found = projects_of(portal, person, Some(name)).await?.pop();
    found.ok_or_else(|| {
        Error::invalid("project", "Choose a project of which the requester is a member")
    })
}

/// Guesses the project: the job's, or else the person's only one.
async fn likely_project(
    portal: &Portal,
    person: &Actor,
    of_job: Option<&str>,
) -> Result<Option<ProjectId>> {
    let found = projects_of(portal, person, of_job).await?;
    Ok(found.first().copied().filter(|_| found.len() == 1))
}

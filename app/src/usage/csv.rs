//! The panel's numbers for every user, not only the top few.

use axum::response::Response;
use purser_domain::Resource;
use purser_service::Result;
use purser_service::reports::usage::{self, Scope};

use crate::web::Visit;
use crate::web::csv::{self, Row};
use crate::{allocations, projects};

pub async fn allocation_users(visit: Visit) -> Result<Response> {
    users(&visit, Scope::Allocation(&allocations::visited(&visit).await?)).await
}

pub async fn allocation_days(visit: Visit) -> Result<Response> {
    days(&visit, Scope::Allocation(&allocations::visited(&visit).await?)).await
}

pub async fn project_users(visit: Visit) -> Result<Response> {
    let project = projects::visited(&visit).await?;
    let (resource, _) = projects::page::chosen_resource(&visit, &project).await?;
    users(&visit, Scope::Project(&project, resource)).await
}

pub async fn project_days(visit: Visit) -> Result<Response> {
    let project = projects::visited(&visit).await?;
    let (resource, _) = projects::page::chosen_resource(&visit, &project).await?;
    days(&visit, Scope::Project(&project, resource)).await
}

fn file_name(scope: Scope, what: &str) -> String {
    let (project, resource): (&str, Resource) = match scope {
        Scope::Allocation(it) => (&it.project, it.resource),
        Scope::Project(it, resource) => (&it.name, resource),
    };
    format!("{project}-{resource}-{what}")
}

async fn users(visit: &Visit, scope: Scope<'_>) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let usage = usage::by_user(portal, actor, scope, visit.query()?).await?;
    let rows = usage
        .users
        .iter()
        .map(|it| Row::new().text(&it.user).value(it.jobs).amount(it.debit).amount(it.held));
    let header = "user,jobs,debit_minutes,debit_hours,held_minutes,held_hours";
    Ok(csv::file(&file_name(scope, "users"), header, rows))
}

async fn days(visit: &Visit, scope: Scope<'_>) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let days = usage::by_day(portal, actor, scope, visit.query()?).await?;
    let rows = days.iter().map(|it| {
        Row::new()
            .value(it.day)
            .text(it.user.as_deref().unwrap_or_default())
            .value(it.jobs)
            .amount(it.debit)
    });
    Ok(csv::file(&file_name(scope, "days"), "day,user,jobs,debit_minutes,debit_hours", rows))
}

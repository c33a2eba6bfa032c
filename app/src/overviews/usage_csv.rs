//! The usage panel's numbers as CSV, for every user and not only the top few.

use axum::response::Response;
use purser_domain::Resource;
use purser_service::Result;
use purser_service::queries::usage;
use purser_service::queries::usage::Scope;

use crate::web::csv::{self, Row};
use crate::web::{PageRequest, centre};
use crate::{allocations, projects};

pub async fn allocation_users(request: PageRequest) -> Result<Response> {
    users(&request, Scope::Allocation(&allocations::visited(&request).await?)).await
}

pub async fn allocation_days(request: PageRequest) -> Result<Response> {
    days(&request, Scope::Allocation(&allocations::visited(&request).await?)).await
}

pub async fn project_users(request: PageRequest) -> Result<Response> {
    let project = projects::visited(&request).await?;
    let (resource, _) = crate::overviews::project::chosen_resource(&request, &project).await?;
    users(&request, Scope::Project(&project, resource)).await
}

pub async fn project_days(request: PageRequest) -> Result<Response> {
    let project = projects::visited(&request).await?;
    let (resource, _) = crate::overviews::project::chosen_resource(&request, &project).await?;
    days(&request, Scope::Project(&project, resource)).await
}

fn unit_of(scope: Scope) -> purser_domain::Denomination {
    centre::unit(match scope {
        Scope::Allocation(allocation) => allocation.resource,
        Scope::Project(_, resource) => resource,
    })
}

fn file_name(scope: Scope, what: &str) -> String {
    let (project, resource): (&str, Resource) = match scope {
        Scope::Allocation(allocation) => (&allocation.project, allocation.resource),
        Scope::Project(project, resource) => (&project.name, resource),
    };
    format!("{project}-{resource}-{what}")
}

async fn users(request: &PageRequest, scope: Scope<'_>) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let usage = usage::by_user(portal, actor, scope, request.query()?).await?;
    let rows = usage.users.iter().map(|total| {
        Row::new()
            .text(&total.user)
            .value(total.jobs)
            .amount(total.debit, unit_of(scope))
            .amount(total.held, unit_of(scope))
    });
    let header = "user,jobs,debit_minutes,debit_hours,held_minutes,held_hours";
    Ok(csv::file(
        &file_name(scope, "users"),
        &csv::header_for(unit_of(scope).is_named(), header),
        rows,
    ))
}

async fn days(request: &PageRequest, scope: Scope<'_>) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let days = usage::by_day(portal, actor, scope, request.query()?).await?;
    let rows = days.iter().map(|total| {
        Row::new()
            .value(total.day)
            .text(total.user.as_deref().unwrap_or_default())
            .value(total.jobs)
            .amount(total.debit, unit_of(scope))
    });
    Ok(csv::file(
        &file_name(scope, "days"),
        &csv::header_for(unit_of(scope).is_named(), "day,user,jobs,debit_minutes,debit_hours"),
        rows,
    ))
}

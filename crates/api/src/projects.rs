//! Routes that list, create and change projects, and report their usage.

use purser_domain::Resource;
use purser_service::Result;
use purser_service::members::project_settings::{self, ProjectChange};
use purser_service::projects::{self, Project, closing};
use purser_service::queries::usage;
use purser_service::queries::usage::Scope;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::call::Call;
use crate::route::{Nothing, Route, route};

#[derive(Deserialize, JsonSchema)]
struct NewProject {
    /// Its Slurm account.
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct OfResource {
    /// `cpu` by default.
    resource: Option<Resource>,
    #[serde(flatten)]
    days: purser_service::days::Days,
}

#[derive(Deserialize, JsonSchema)]
struct ProjectClosing {
    /// Its members are told this.
    reason: String,
}

async fn named(call: &Call) -> Result<Project> {
    projects::get(&call.portal, &call.actor, call.name()).await
}

async fn change(call: Call, change: ProjectChange) -> Result<Project> {
    project_settings::change(&call.portal, &call.actor, call.name(), change).await?;
    named(&call).await
}

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /projects", "List projects", async |call, filter| {
            projects::list(&call.portal, &call.actor, &filter, &call.paging()?).await
        })
        .paged(),
        route(
            "POST /projects",
            "Create a project, unless it exists",
            async |call, new: NewProject| {
                projects::add(&call.portal, &call.actor, &new.name).await?;
                projects::get(&call.portal, &call.actor, &new.name).await
            },
        ),
        route("GET /projects/{name}", "Read a project", async |call, _: Nothing| {
            named(&call).await
        }),
        route("PATCH /projects/{name}", "Change or retire a project", change),
        route(
            "GET /projects/{name}/closing",
            "What closing it would leave behind",
            async |call, _: Nothing| closing::review(&call.portal, &call.actor, call.name()).await,
        ),
        route("PUT /projects/{name}/closing", "Close it", async |call, why: ProjectClosing| {
            closing::close(&call.portal, &call.actor, call.name(), &why.reason).await
        }),
        route("DELETE /projects/{name}/closing", "Reopen it", async |call, _: Nothing| {
            closing::reopen(&call.portal, &call.actor, call.name()).await
        }),
        route(
            "GET /projects/{name}/usage",
            "Usage by user, booked or not",
            async |call, query: OfResource| {
                let project = named(&call).await?;
                let scope = Scope::Project(&project, query.resource.unwrap_or(Resource::Cpu));
                usage::by_user(&call.portal, &call.actor, scope, query.days).await
            },
        ),
    ]
}

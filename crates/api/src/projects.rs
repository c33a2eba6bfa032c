//! Routes that list, create and change projects, and report their usage.

use purser_domain::Resource;
use purser_service::Result;
use purser_service::members::{roster, slurm};
use purser_service::projects::{self, Project};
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

/// What is left out stays as it is.
#[derive(Deserialize, JsonSchema)]
struct ProjectChange {
    /// An empty one removes it.
    title: Option<String>,
    exempt: Option<bool>,
    retired: Option<bool>,
    /// An empty one removes it.
    funder: Option<String>,
    /// An empty one removes it.
    grant_number: Option<String>,
    /// The one field that a lead can change.
    private_jobs: Option<bool>,
    managed: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct OfResource {
    /// `cpu` by default.
    resource: Option<Resource>,
    #[serde(flatten)]
    days: purser_service::days::Days,
}

async fn named(call: &Call) -> Result<Project> {
    projects::get(&call.portal, &call.actor, call.name()).await
}

async fn change(call: Call, change: ProjectChange) -> Result<Project> {
    let Call { portal, actor, .. } = &call;
    let project = roster::managed(portal, actor, call.name()).await?;
    let name = &project.name;
    let text = |new: Option<String>, old| new.or(old).filter(|text| !text.is_empty());
    if change.title.is_some() || change.exempt.is_some() {
        let (title, exempt) =
            (text(change.title, project.title), change.exempt.unwrap_or(project.exempt));
        projects::describe(portal, actor, name, title.as_deref(), exempt).await?;
    }
    if change.funder.is_some() || change.grant_number.is_some() {
        let (funder, number) =
            (text(change.funder, project.funder), text(change.grant_number, project.grant_number));
        projects::set_funding(portal, actor, name, funder.as_deref(), number.as_deref()).await?;
    }
    if let Some(managed) = change.managed {
        slurm::manage(portal, actor, name, managed).await?;
    }
    if let Some(retired) = change.retired {
        projects::retire(portal, actor, name, retired).await?;
    }
    if let Some(are_hidden) = change.private_jobs {
        roster::hide_jobs(portal, actor, name, are_hidden).await?;
    }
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

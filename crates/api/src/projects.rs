//! Projects and their members.

use purser_domain::Resource;
use purser_service::Result;
use purser_service::projects::{self, Project};
use purser_service::reports::usage::{self, Scope};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::call::Call;
use crate::route::{Nothing, Route, route, whole};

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
}

#[derive(Deserialize, JsonSchema)]
struct Membership {
    #[serde(default)]
    is_lead: bool,
}

#[derive(Deserialize, JsonSchema)]
struct OfResource {
    /// `cpu` by default.
    resource: Option<Resource>,
    #[serde(flatten)]
    days: purser_service::reports::Days,
}

async fn named(call: &Call) -> Result<Project> {
    projects::get(&call.portal, &call.actor, call.name()).await
}

async fn change(call: Call, change: ProjectChange) -> Result<Project> {
    let (project, Call { portal, actor, .. }) = (named(&call).await?, &call);
    if let Some(retired) = change.retired {
        projects::retire(portal, actor, &project.name, retired).await?;
    }
    let title = change.title.or(project.title).filter(|it| !it.is_empty());
    projects::describe(
        portal,
        actor,
        &project.name,
        title.as_deref(),
        change.exempt.unwrap_or(project.exempt),
    )
    .await?;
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
            async |call, it: OfResource| {
                let project = named(&call).await?;
                let scope = Scope::Project(&project, it.resource.unwrap_or(Resource::Cpu));
                usage::by_user(&call.portal, &call.actor, scope, it.days).await
            },
        ),
        route("GET /projects/{name}/members", "List its members", async |call, _: Nothing| {
            projects::members(&call.portal, &call.actor, named(&call).await?.id).await.map(whole)
        }),
        route(
            "PUT /projects/{name}/members/{user}",
            "Add or change a member",
            async |call, it: Membership| {
                let project = named(&call).await?;
                projects::add_member(
                    &call.portal,
                    &call.actor,
                    &project.name,
                    call.last_name(),
                    it.is_lead,
                )
                .await
            },
        ),
        route(
            "DELETE /projects/{name}/members/{user}",
            "Remove a member",
            async |call, _: Nothing| {
                projects::remove_member(&call.portal, &call.actor, call.name(), call.last_name())
                    .await
            },
        ),
    ]
}

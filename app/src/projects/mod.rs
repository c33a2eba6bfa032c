//! Projects: the list, the heading of a project's pages, and its settings.

mod closing;
pub mod list;
mod nodes;
pub mod settings;
pub mod unbooked;

use leptos::prelude::*;
use purser_service::projects::{self, Project};
use purser_service::{Actor, Power, Result};

use crate::ui::layout::{Heading, Tone, anchor, notice, switch};
use crate::web::{PageRequest, link, rendering};

/// The project that the path names.
pub async fn visited(request: &PageRequest) -> Result<Project> {
    let (portal, actor) = request.parts()?;
    projects::get(portal, actor, &request.parameter::<String>()?).await
}

/// The heading and tabs that all of a project's pages share.
pub fn heading(project: &Project) -> AnyView {
    let (request, base) = (rendering(), link::project(&project.name));
    let can = |test: &dyn Fn(&Actor) -> bool| request.actor().is_ok_and(test);
    let filtered = |path| link::to(path, &[("project", &project.name)]);
    let tabs = [
        (base.clone(), "Overview", true),
        (format!("{base}/members"), "Members", true),
        (format!("{base}/storage"), "Storage", true),
        (filtered("/jobs"), "Jobs", true),
        (filtered("/refusals"), "Refusals", true),
        (filtered("/requests"), "Requests", can(&|actor| actor.oversees(project.id))),
        (
            format!("{base}/costs"),
            "Costs",
            request.rules.has_bills() && can(&|actor| actor.oversees(project.id)),
        ),
        (format!("{base}/outputs"), "Outputs", request.rules.collects_outputs),
        (format!("{base}/nodes"), "Nodes", project.owns_nodes),
        (format!("{base}/settings"), "Settings", can(&|actor| actor.can(Power::MoveCredit))),
    ];
    let tabs = tabs
        .into_iter()
        .filter(|tab| tab.2)
        .map(|(to, label, _)| (to.clone(), label.to_owned(), to == request.uri.path()));
    let tabs = switch("This project", tabs.collect());
    let grant = project.grant_number.as_ref().map(|number| format!("grant {number}"));
    let about: Vec<String> =
        [project.title.clone(), project.funder.clone(), grant].into_iter().flatten().collect();
    let closed = project.closed_at.map(|at| {
        notice(
            Tone::Warn,
            format!(
                "This project was closed on {}, so its jobs are refused. A manager can reopen it.",
                crate::ui::format::day_of(at)
            ),
        )
    });
    view! { <Heading title=project.name.clone() parent=anchor("/projects", "Projects") about=about.join(" · ")>{tabs}</Heading>{closed} }.into_any()
}

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/projects" => list::page,
        GET "/projects/{name}/settings" => settings::page,
        POST "/projects/{name}/settings" => settings::describe,
        GET "/projects/{name}/closing" => closing::page,
        POST "/projects/{name}/closing" => closing::close,
        POST "/projects/{name}/reopening" => closing::reopen,
        GET "/projects/{name}/nodes" => nodes::page,
        POST "/projects/{name}/nodes" => nodes::add,
        POST "/projects/{name}/nodes/last-day" => nodes::retire,
    }
}

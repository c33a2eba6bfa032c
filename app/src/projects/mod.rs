//! Projects: the list, one project's usage and members, and its settings.

pub mod list;
pub mod page;
pub mod settings;

use purser_service::Result;
use purser_service::projects::{self, Project};

use crate::web::Visit;

/// The project that the path names.
pub async fn visited(visit: &Visit) -> Result<Project> {
    let (portal, actor) = visit.parts()?;
    projects::get(portal, actor, &visit.parameter::<String>()?).await
}

pub fn routes() -> Vec<crate::routes::Route> {
    crate::routes::routes! {
        GET "/projects" => list::page,
        GET "/projects/{name}" => page::page,
        GET "/projects/{name}/settings" => settings::page,
        POST "/projects/{name}/settings" => settings::describe,
        POST "/projects/{name}/members" => settings::add_member,
    }
}

//! What came of a project: its field of science, its grants and its publications.

mod change;
mod page;
pub mod renewal;
pub mod tables;

use crate::web::link;

fn address(project: &str) -> String {
    format!("{}/outputs", link::project(project))
}

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/projects/{name}/outputs" => page::page,
        POST "/projects/{name}/field" => change::set_field,
        POST "/projects/{name}/member-checks" => change::confirm_members,
        POST "/projects/{name}/publications" => change::add_publications,
        POST "/projects/{name}/research-grants" => change::save_grant,
        POST "/projects/{name}/doi-service" => change::set_doi_service,
        POST "/publications/{id}/removal" => change::remove_publication,
        POST "/research-grants/{id}/removal" => change::remove_grant,
    }
}

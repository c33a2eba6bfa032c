//! The tree of organisations, and one organisation with what lies under it.

mod change;
pub mod list;
mod page;

use purser_service::Result;
use purser_service::organisations::{self, Organisation};

use crate::web::{PageRequest, link};

async fn visited(request: &PageRequest) -> Result<Organisation> {
    let (portal, actor) = request.parts()?;
    organisations::get(portal, actor, request.parameter::<i32>()?.into()).await
}

fn address(organisation: &Organisation) -> String {
    format!("/organisations/{}", organisation.id)
}

fn usage_address(organisation: &Organisation, by: &str) -> String {
    link::to("/reports", &[("by", by), ("organisation", &organisation.name)])
}

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/organisations" => list::page,
        POST "/organisations" => change::add,
        GET "/organisations/{id}" => page::page,
        POST "/organisations/{id}/name" => change::rename,
        POST "/organisations/{id}/parent" => change::move_organisation,
        POST "/organisations/{id}/projects" => change::move_project,
        POST "/organisations/{id}/account" => change::set_account,
        POST "/organisations/{id}/heads" => change::set_head,
        POST "/organisations/{id}/removal" => change::remove,
    }
}

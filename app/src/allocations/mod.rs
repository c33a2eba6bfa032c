//! Allocations: the list, one allocation's pages, and what managers do to them.

pub mod amount;
pub mod burn_down;
pub mod categories;
pub mod credit;
pub mod heading;
pub mod list;
pub mod new;
mod order;
pub mod outage;
mod overdrafts;
pub mod sharing;
pub mod statement;
pub mod summary;

use purser_service::Result;
use purser_service::queries::allocations;
use purser_service::queries::allocations::Allocation;

use crate::web::{PageRequest, centre};

/// The allocation that the path names.
pub async fn visited(request: &PageRequest) -> Result<Allocation> {
    let (portal, actor) = request.parts()?;
    allocations::get(portal, actor, request.parameter::<i32>()?.into()).await
}

pub fn address(allocation: &Allocation) -> String {
    format!("/allocations/{}", allocation.id)
}

/// `climate · CPU`, and then its own name if it has one.
pub fn name(allocation: &Allocation) -> String {
    let own = allocation.name.as_ref().map(|name| format!(" · {name}")).unwrap_or_default();
    format!("{} · {}{own}", allocation.project, centre::label(allocation.resource))
}

/// Whether the reader sees it only because a project of theirs draws on it.
pub fn is_only_drawn_on(allocation: &Allocation) -> bool {
    crate::web::rendering()
        .actor()
        .is_ok_and(|actor| actor.require_sight(allocation.project_id, "project").is_err())
}

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/allocations" => list::page,
        GET "/allocations/new" => new::page,
        POST "/allocations" => new::create,
        GET "/allocations/{id}/burn-down.csv" => burn_down::csv,
        GET "/allocations/{id}/statement" => statement::page,
        GET "/allocations/{id}/statement.csv" => statement::csv,
        GET "/allocations/{id}/credit" => credit::page,
        POST "/allocations/{id}/grants" => credit::grant,
        POST "/allocations/{id}/transfers" => credit::transfer,
        POST "/allocations/{id}/order" => order::save,
        POST "/allocations/{id}/shares" => sharing::pass_down,
        POST "/allocations/{id}/overdrafts" => overdrafts::allow,
        POST "/overdrafts/{id}" => overdrafts::lower,
        POST "/allocations/{id}/withdrawals" => credit::take_back,
        POST "/allocations/{id}/end" => credit::move_end,
        POST "/allocations/{id}/cancel" => credit::cancel,
        GET "/categories" => categories::page,
        POST "/categories" => categories::save,
        POST "/categories/rates" => categories::set_rates,
        GET "/outage-refund" => outage::page,
        POST "/outage-refund" => outage::refund,
    }
}

//! Allocations: the list, one allocation's pages, and what managers do to them.

pub mod burn_down;
pub mod categories;
pub mod credit;
pub mod list;
pub mod new;
pub mod page;
pub mod statement;
pub mod summary;

use purser_service::Result;
use purser_service::reports::allocations::{self, Allocation};

use crate::web::Visit;

/// The allocation that the path names.
pub async fn visited(visit: &Visit) -> Result<Allocation> {
    let (portal, actor) = visit.parts()?;
    allocations::get(portal, actor, visit.parameter::<i32>()?.into()).await
}

pub fn address(allocation: &Allocation) -> String {
    format!("/allocations/{}", allocation.id)
}

/// `climate · CPU`
pub fn name(allocation: &Allocation) -> String {
    format!("{} · {}", allocation.project, allocation.resource.label())
}

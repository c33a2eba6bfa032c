//! When a job would start, and what would make it sooner.

mod alternatives;
pub mod campaigns;
mod chart;
mod cluster_context;
mod forecasts;
mod funding;
mod history;
mod moment;
pub mod planner;
pub mod queued;
pub mod quote;
mod recording;
mod request;
pub mod scorecard;
mod timing;
pub mod training;

use purser_ledger::clusters;
use purser_platform::{Actor, Error, Portal, Result};

pub async fn upkeep(portal: &Portal) -> Result<()> {
    for cluster in clusters::list(portal, &Actor::system()).await?.iter().filter(|it| !it.retired) {
        // This also has the newest snapshot simulated before anyone asks.
        recording::record(portal, forecasts::of(portal, cluster).await?).await?;
    }
    recording::forget_old(portal).await
}

/// For work that is shared or small. What grows with a question takes a `Turn`.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}

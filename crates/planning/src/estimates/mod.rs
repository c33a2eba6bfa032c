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
    for cluster in
        clusters::list(portal, &Actor::system()).await?.iter().filter(|cluster| !cluster.retired)
    {
        // This also simulates the newest snapshot before anyone asks for it.
        recording::record(portal, forecasts::of(portal, cluster).await?).await?;
    }
    recording::forget_old(portal).await
}

/// Runs shared or small work on a blocking thread. Work that grows with the input takes a `Turn`.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}

//! Keeps the background work going. No job waits for another, and none takes the server down.

use std::sync::Arc;
use std::time::Duration;

use purser_service::Portal;
use purser_service::upkeep::JOBS;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::database::Database;
use crate::http::metrics::Metrics;

const INTERVAL: Duration = Duration::from_secs(5);

/// Never returns. The jobs end when it is dropped.
pub async fn keep_up(database: &Database, portal: &Portal, metrics: &Arc<Metrics>) {
    let mut jobs = JoinSet::new();
    for (index, job) in JOBS.iter().enumerate() {
        let (portal, metrics) = (portal.clone(), metrics.clone());
        jobs.spawn(async move {
            // Spread out, so that they do not take the pages' connections all at once.
            sleep(INTERVAL * index as u32 / JOBS.len() as u32).await;
            loop {
                match portal.unless_away(job.run(&portal)).await.flatten() {
                    Ok(()) => metrics.note_upkeep(index, portal.now().timestamp()),
                    Err(error) => {
                        tracing::warn!("the work on {} will be tried again: {error}", job.name)
                    }
                }
                sleep(INTERVAL).await;
            }
        });
    }
    loop {
        if let Err(error) = database.revive().await {
            tracing::error!("the private PostgreSQL is down: {error:#}");
        }
        sleep(INTERVAL).await;
    }
}

//! A first model of the demo's waits, small enough not to delay its start.

use anyhow::Result;
use purser_service::estimates::training;
use purser_service::{Actor, Portal};

const EXAMPLES: usize = 1500;

/// Safe to repeat.
pub async fn seed(portal: &Portal) -> Result<()> {
    Ok(training::train(portal, &Actor::system(), super::cast::CLUSTER, EXAMPLES).await?)
}

//! Made-up benchmark scores. The newest partition has not been measured yet.

use anyhow::Result;
use purser_service::Portal;
use purser_service::reporting::benchmarks;

use super::cast::{GPU, LARGE_MEMORY, MANAGER, PARTITIONS, STANDARD};

const SCORES: [(usize, i64); 3] = [(STANDARD, 17_400), (LARGE_MEMORY, 12_800), (GPU, 14_500)];

/// Safe to repeat.
pub async fn seed(portal: &Portal) -> Result<()> {
    let manager = &super::actor(portal, MANAGER).await?;
    for benchmark in benchmarks::list(portal, manager).await? {
        if let Some((_, score)) =
            SCORES.iter().find(|(index, _)| PARTITIONS[*index].name == benchmark.partition)
        {
            benchmarks::set(portal, manager, benchmark.partition_id, Some(*score)).await?;
        }
    }
    Ok(())
}

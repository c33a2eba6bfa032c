//! Divides a campaign's tasks among its partitions, so that all end at about the same time.

use purser_domain::PartitionId;
use purser_domain::campaign::{Campaign, Strategy};
use purser_platform::{Error, Portal, Result};

use super::site::Site;

/// How much longer a task takes on each site than on the first, by their benchmark scores.
pub(super) async fn slowdowns(portal: &Portal, sites: &[Site]) -> Result<Vec<f64>> {
    if sites.len() == 1 {
        return Ok(vec![1.0]);
    }
    let known = sqlx::query!("select partition_id, thousandths from benchmark_scores")
        .fetch_all(&portal.db)
        .await?;
    let score = |site: &Site| {
        let partition = &site.task.partition;
        let found = known.iter().find(|row| PartitionId(row.partition_id) == partition.id);
        let missing = format!(
            "Ask a manager to enter a benchmark score for {}, or leave it out",
            partition.name
        );
        found.map(|row| f64::from(row.thousandths)).ok_or(Error::invalid("also_on", missing))
    };
    let scores = sites.iter().map(score).collect::<Result<Vec<f64>>>()?;
    Ok(scores.iter().map(|score| scores[0] / score).collect())
}

/// Simulates the whole campaign on each site, and gives each what it has finished by the time they
/// have finished it between them. So queues, limits and maintenance count as well as speed.
pub(super) fn divide(sites: &mut [Site], slowdowns: &[f64], campaign: &Campaign) -> Result<()> {
    for (site, slowdown) in sites.iter_mut().zip(slowdowns) {
        site.assign(0..campaign.tasks, *slowdown, campaign)?;
    }
    if sites.len() == 1 {
        return Ok(());
    }
    let ends = sites.iter().enumerate().flat_map(|(index, site)| {
        let takes_small_jobs = site.rules_out(Strategy::Separate).is_none();
        let strategy = if takes_small_jobs { Strategy::Separate } else { Strategy::Packed };
        site.run(strategy, campaign, 0).done.into_iter().map(move |end| (end, index as u8))
    });
    let mut ends: Vec<(i64, u8)> = ends.collect();
    ends.sort_unstable();
    ends.truncate(campaign.tasks as usize);
    let mut first = 0;
    for (index, (site, slowdown)) in (0..).zip(sites.iter_mut().zip(slowdowns)) {
        let so_far = ends.iter().filter(|end| end.1 <= index).count() as i64;
        let next =
            (campaign.tasks * so_far).checked_div(ends.len() as i64).unwrap_or(campaign.tasks);
        site.assign(first..next, *slowdown, campaign)?;
        first = next;
    }
    Ok(())
}

//! Some projects' storage: a work file system that grows, and a free scratch that is purged.

use anyhow::Result;
use purser_domain::{Minutes, Resource};
use purser_service::ledger::allocate::{self, NewAllocation};
use purser_service::storage::BYTES_IN_A_GIB;
use purser_service::storage::file_systems::{self, Rules};
use purser_service::storage::readings::{self, Reading};
use purser_service::{Actor, Portal};

use super::current;

/// Each project, the GiB that it was granted, and the percentage of them that it keeps today.
const KEEPERS: [(&str, i64, i64); 3] =
    [("climate", 20_000, 92), ("genomes", 8_000, 130), ("galaxies", 50_000, 60)];
const PURGE_CYCLE_DAYS: i64 = 45;

/// Safe to repeat.
pub async fn seed(portal: &Portal) -> Result<()> {
    let (system, today) = (&Actor::system(), portal.now().date_naive());
    file_systems::set(portal, system, "scratch", Rules { is_charged: false, purge_days: 90 })
        .await?;
    for (project, gib, kept_percent) in KEEPERS {
        let beside = current(portal, project, Resource::Cpu).await?;
        let new = NewAllocation {
            project: project.to_owned(),
            resource: Resource::Storage,
            category: beside.category,
            starts_at: beside.starts_at,
            ends_at: beside.ends_at,
            partitions: Vec::new(),
            amount: Minutes(gib * (beside.ends_at - beside.starts_at).num_minutes()),
            reason: "Awarded with the computing time".to_owned(),
            carry_over_percent: 0,
            fund: Default::default(),
            cutover: None,
            retry_key: Some(format!("{project}-storage")),
        };
        allocate::create(&portal.at(beside.starts_at), system, &new).await?;

        let first = beside.starts_at.date_naive();
        let days = (today - first).num_days() + 1;
        let all = first.iter_days().zip(1..=days).flat_map(|(day, number)| {
            let reading =
                |file_system: &str, used: i64, quota: i64, near_purge: Option<i64>| Reading {
                    project: project.to_owned(),
                    file_system: file_system.to_owned(),
                    day,
                    used_bytes: used * BYTES_IN_A_GIB,
                    quota_bytes: Some(quota * BYTES_IN_A_GIB),
                    near_purge_bytes: near_purge.map(|gib| gib * BYTES_IN_A_GIB),
                };
            let work =
                gib * kept_percent * (days + 2 * number) / (300 * days) - gib * (number % 9) / 400;
            // Today falls late in the cycle, so that there is something to warn of.
            let phase = (number - days - 5).rem_euclid(PURGE_CYCLE_DAYS);
            let scratch = gib / 2 + gib * phase / PURGE_CYCLE_DAYS;
            [
                reading("work", work, gib * 3 / 2, None),
                reading("scratch", scratch, gib * 2, Some(gib * (phase - 30).max(0) / 30)),
            ]
        });
        readings::record(portal, system, all.collect()).await?;
    }
    Ok(())
}

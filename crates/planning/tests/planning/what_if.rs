//! What a job would cost, and when it would start.

use chrono::Duration;
use purser_domain::Minutes;
use purser_domain::plan::{Funding, Hardware, PlannedStart, WhatIf};
use purser_domain::snapshot::{QueuedJob, Snapshot};
use purser_ledger::clusters::partitions::Description;
use purser_ledger::clusters::{partitions, snapshots};
use purser_planning::estimates::quote;
use purser_testing::*;
use sqlx::PgPool;

#[sqlx::test(migrations = false)]
async fn a_what_if_backfills_a_short_job_and_queues_a_long_one(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    centre.allocate("astro", 240).await;
    let partition = centre.partition("cpu").await;
    let hardware = Some(Hardware {
        nodes: 1,
        cores_per_node: 10,
        gpus_per_node: 0,
        memory_gib_per_node: 0,
        max_time_minutes: None,
    });
    partitions::describe(portal, admin, partition, Description { hardware, weights: None })
        .await
        .unwrap();
    let earlier = day(100) - Duration::hours(1);
    let queued = |job, cpus, started_at| QueuedJob {
        job,
        partition: "cpu".to_owned(),
        cpus,
        gpus: 0,
        time_limit_minutes: Some(120),
        submitted_at: earlier,
        started_at,
        ..QueuedJob::default()
    };
    let snapshot = Snapshot {
        taken_at: day(100),
        queue: Some(vec![queued(1, 6, Some(earlier)), queued(2, 10, None)].into()),
        ..Snapshot::default()
    };
    snapshots::record(portal, admin, CLUSTER, snapshot).await.unwrap();

    let ask = async |cpus, time_limit_minutes| {
        let project = Some("astro".to_owned());
        quote::of(
            portal,
            admin,
            &WhatIf { partition, project, cpus, gpus: 0, memory_gib: 0, time_limit_minutes },
        )
        .await
    };
    let (short, long) = (ask(4, 60).await.unwrap(), ask(4, 61).await.unwrap());
    assert!(matches!(short.start, PlannedStart::At { wait_seconds: 0, .. }), "{short:?}");
    assert_eq!(
        (short.cost.0, short.funding),
        (240, Some(Funding::Covered { available_after: Minutes(0) }))
    );
    assert!(matches!(long.start, PlannedStart::At { wait_seconds: 10_800, .. }), "{long:?}");
    assert_eq!(
        long.funding,
        Some(Funding::Short {
            is_over_monthly_limit: false,
            available: Minutes(240),
            longest_limit_minutes: Some(60),
            is_capped: false,
            may_suffice: false
        })
    );
    assert_eq!(
        ask(11, 1).await.unwrap_err().to_string(),
        "cpu has 10 cores. Ask for that many or fewer"
    );
    centre.finish().await;
}

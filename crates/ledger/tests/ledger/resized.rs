//! A job that shrinks, whose rows in newer Slurm each have a start of their own.

use chrono::Duration;
use purser_domain::JobState::{Completed, Resizing};
use purser_ledger::ledger::refund::refund;
use purser_ledger::ledger::report::{RunReport, report_runs};
use purser_testing::*;
use sqlx::PgPool;

const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

fn part(id: i64, billing: i64, after_seconds: i64) -> Job {
    Job { start: day(100) + Duration::seconds(after_seconds), ..job(id, billing) }
}

/// 30 × 61 s, 20 × 61 s and 10 × 61 s come to 61 minutes. Each rounded up, they would be 63.
fn rows(id: i64) -> [RunReport; 3] {
    [
        part(id, 30, 0).row(Resizing, 0, 61),
        part(id, 20, 61).row(Resizing, 0, 61),
        part(id, 10, 122).row(Completed, 0, 61),
    ]
}

#[sqlx::test(migrations = false)]
async fn its_rows_make_one_run_in_whatever_order_they_are_told(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 10_000).await;
    let mut id = 0;
    for (order, is_one_batch) in
        ORDERS.into_iter().flat_map(|order| [(order, false), (order, true)])
    {
        id += 1;
        centre.tell(job(id, 30).hold(60)).await;
        let told =
            order.repeat(2).into_iter().map(|index| rows(id)[index].clone()).collect::<Vec<_>>();
        for batch in told.chunks(if is_one_batch { 3 } else { 1 }) {
            report_runs(&centre.portal, &centre.admin, CLUSTER, batch.to_vec()).await.unwrap();
        }
        assert_eq!(centre.figures(astro).await, [10_000, 0, 61 * id], "{order:?}");
        assert_eq!(centre.count("runs").await, id, "{order:?}");
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_refund_of_a_part_stays_with_the_run_that_it_joins(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 10_000).await;
    let [first, second, last] = rows(1);
    let part = run_of(centre.tell(last).await);
    refund(&centre.portal, &centre.admin, part, &movement(5)).await.unwrap();
    centre.tell(second).await;
    let run = run_of(centre.tell(first).await);
    assert_eq!(centre.figures(astro).await[2], 56);
    let linked =
        purser_ledger::queries::job::get(&centre.portal, &centre.admin, part).await.unwrap();
    assert_eq!(serde_json::to_value(linked).unwrap()["id"], run.0);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_hold_follows_the_size_and_the_limit_that_the_agent_sees(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 10_000).await;
    let seen = |job: Job, minutes| RunReport { already_runs: true, ..job.hold(minutes) };
    for (report, held) in [
        (job(1, 30).hold(60), 1800),
        (seen(job(1, 30), 40), 1200),
        (job(1, 30).row(Resizing, 0, 600), 900),
        (seen(job(1, 10), 40), 300),
        (seen(part(1, 10, 600), 20), 100),
    ] {
        centre.tell(report).await;
        assert_eq!(centre.figures(astro).await[1], held);
    }
    // As Slurm 26.05 can write them once the job has ended.
    centre.tell(job(1, 10).row(Resizing, 0, 600)).await;
    centre.tell(part(1, 10, 600).completed(60)).await;
    assert_eq!(centre.figures(astro).await, [10_000, 0, 310]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_audit_finds_a_hold_whose_job_has_ended_and_not_one_that_is_only_old(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 10_000).await;
    let differences = async || centre.differences().await;
    let [first, second, last] = rows(1);
    centre.tell(job(1, 30).hold(60)).await;
    centre.set_clock(day(300));
    assert_eq!(differences().await, [""; 0]);
    centre.tell(last).await;
    assert!(differences().await[0].starts_with("job 1 of lab still holds 1800"));
    centre.tell(first).await;
    centre.tell(second).await;
    centre.finish().await;
}

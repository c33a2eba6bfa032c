//! Dated factors, repricing, and reservations that are paid for.

use chrono::{DateTime, Utc};
use purser_domain::{Factor, Minutes};
use purser_ledger::ledger::factors;
use purser_ledger::ledger::factors::{NewFactor, Repricing, Subject};
use purser_testing::*;
use sqlx::PgPool;

fn factor(subject: Subject, name: &str, thousandths: i32, from: DateTime<Utc>) -> NewFactor {
    let (cluster, name) = (CLUSTER.to_owned(), name.to_owned());
    NewFactor {
        cluster,
        subject,
        name,
        factor: Factor(thousandths),
        valid_from: Some(from),
        valid_until: None,
    }
}

#[sqlx::test(migrations = false)]
async fn a_run_uses_the_factors_in_force_at_its_start(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 10_000).await;
    for new in [
        factor(Subject::Partition, "cpu", 2000, day(101)),
        factor(Subject::Qos, "High", 1500, day(101)),
    ] {
        factors::set(&centre.portal, &centre.admin, &new, false).await.unwrap();
    }
    let high = |id, start| Job { qos: Some("high"), start, ..job(id, 1) };
    centre.tell(high(1, day(100)).completed(3 * 86_400)).await;
    assert_eq!(centre.figures(astro).await, [10_000, 0, 4320]);
    centre.tell(high(2, day(101)).hold(100)).await;
    assert_eq!(centre.figures(astro).await, [10_000, 300, 4320]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn changing_the_past_is_an_explicit_repricing_with_a_true_preview(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let astro = centre.allocate("astro", 1000).await;
    for (id, start, partition) in [(1, 10, "cpu"), (2, 60, "cpu"), (3, 60, "big")] {
        centre.tell(Job { start: day(start), partition, ..job(id, 1) }.completed(6000)).await;
    }
    let half = factor(Subject::Partition, "cpu", 500, day(50));
    let preview = factors::preview(portal, admin, &half).await.unwrap();
    assert_eq!(
        preview,
        Repricing {
            units: vec![purser_domain::Resource::Cpu],
            runs: 1,
            before: Minutes(100),
            after: Minutes(50)
        }
    );
    assert_eq!(code(factors::set(portal, admin, &half, false).await), "needs_repricing");
    assert_eq!(centre.figures(astro).await[2], 300);
    factors::set(portal, admin, &half, true).await.unwrap();
    assert_eq!(centre.figures(astro).await[2], 250);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn only_a_reservation_that_is_paid_for_is_free(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 100).await;
    factors::mark_reservation_paid(
        &centre.portal,
        &centre.admin,
        CLUSTER,
        "beam",
        day(100)..day(101),
    )
    .await
    .unwrap();
    let inside = |id, name| Job { reservation: Some(name), ..job(id, 1) };
    assert!(is_accepted(&centre.tell(inside(1, "beam").hold(9999)).await));
    centre.tell(inside(1, "beam").completed(600)).await;
    centre.tell(inside(2, "other").completed(600)).await;
    centre.tell(Job { start: day(101), ..inside(3, "beam") }.completed(60)).await;
    assert!(is_accepted(&centre.tell(inside(4, "other,beam").hold(9999)).await));
    assert_eq!(centre.figures(astro).await, [100, 0, 11]);
    // The record of its end names the one that it ran in.
    centre.tell(inside(4, "other").completed(120)).await;
    assert_eq!(centre.figures(astro).await, [100, 0, 13]);
    centre.finish().await;
}

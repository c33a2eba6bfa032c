//! Readings of file systems, and what they cost.

use purser_domain::{AllocationId, Minutes, Resource};
use purser_ledger::ledger::allocate::NewAllocation;
use purser_ledger::ledger::amend;
use purser_ledger::ledger::amend::Amendment;
use purser_ledger::members::roster;
use purser_ledger::queries::statement;
use purser_ledger::storage::file_systems::Rules;
use purser_ledger::storage::readings::{Reading, Recorded};
use purser_ledger::storage::{BYTES_IN_A_GIB, file_systems, readings, usage};
use purser_testing::*;
use sqlx::PgPool;

const DAY: i64 = 24 * 60;

fn reading(number: i64, gib: i64) -> Reading {
    Reading {
        project: "astro".to_owned(),
        file_system: "work".to_owned(),
        day: day(number).date_naive(),
        used_bytes: gib * BYTES_IN_A_GIB,
        quota_bytes: None,
        near_purge_bytes: None,
    }
}

async fn send(centre: &Centre, readings: &[Reading]) -> Recorded {
    readings::record(&centre.portal, &centre.admin, readings.to_vec()).await.unwrap()
}

async fn allocate_storage(centre: &Centre) -> AllocationId {
    centre
        .try_allocate(NewAllocation {
            resource: Resource::Storage,
            ..year("astro", 500 * 365 * DAY)
        })
        .await
        .unwrap()
}

#[sqlx::test(migrations = false)]
async fn a_reading_is_debited_once_however_often_it_is_sent_and_a_correction_books_the_difference(
    db: PgPool,
) {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 60).await;
    let storage = allocate_storage(&centre).await;
    let days = [reading(98, 100), reading(99, 200), Reading { used_bytes: 1, ..reading(100, 0) }];
    let (first, second) = tokio::join!(send(&centre, &days), send(&centre, &days));
    assert_eq!((first.stored + second.stored, first.unchanged + second.unchanged), (3, 3));
    assert_eq!(centre.figures(storage).await[2], 300 * DAY + 1);

    let respelled = Reading { file_system: "/Work/".into(), ..reading(99, 50) };
    assert_eq!(send(&centre, &[respelled]).await.remark(), None);
    let allocation = centre.allocation(storage).await;
    assert_eq!(allocation.debit, Minutes(150 * DAY + 1));
    let statement =
        statement::statement(&centre.portal, &centre.admin, &allocation, Default::default())
            .await
            .unwrap();
    assert_eq!((statement.lines.len(), statement.closing), (4, allocation.balance));

    let tamper = |by: i64| {
        sqlx::query("update storage_readings set charged = charged + $1")
            .bind(by)
            .execute(&centre.db)
    };
    tamper(1).await.unwrap();
    assert_eq!(centre.differences().await.len(), 4);
    tamper(-1).await.unwrap();
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn readings_follow_the_allocation_that_covers_them_and_the_file_systems_price(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    centre.allocate("astro", 60).await;
    send(
        &centre,
        &[
            reading(-1, 1),
            reading(10, 2),
            reading(50, 4),
            Reading { file_system: "Scratch".into(), ..reading(10, 8) },
        ],
    )
    .await;
    let storage = allocate_storage(&centre).await;
    assert_eq!(centre.figures(storage).await[2], 14 * DAY);
    file_systems::set(portal, admin, "scratch", Rules { is_charged: false, purge_days: 90 })
        .await
        .unwrap();
    assert_eq!(centre.figures(storage).await[2], 6 * DAY);
    amend::amend(
        portal,
        admin,
        storage,
        &Amendment { ends_at: Some(day(50)), category: None, reason: "Early".into() },
    )
    .await
    .unwrap();
    assert_eq!(centre.figures(storage).await, [2 * DAY, 0, 2 * DAY]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_bad_reading_is_named_and_the_others_are_kept(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 60).await;
    let typo = Reading { project: "astr0".into(), ..reading(1, 1) };
    let recorded =
        send(&centre, &[reading(1, 1), typo, reading(102, 1), reading(2, -1), reading(1, 2)]).await;
    let places: Vec<_> = recorded.rejected.iter().map(|row| &*row.place).collect();
    assert_eq!((recorded.stored, places), (1, vec!["2", "3", "4", "5"]));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn members_are_warned_of_a_purge_by_the_latest_recent_reading(db: PgPool) {
    let centre = Centre::new(db).await;
    roster::add_member(&centre.portal, &centre.admin, "astro", "ada", false).await.unwrap();
    let (ada, bo) = (centre.person("ada", &[]).await, centre.person("bo", &[]).await);
    let near = |number, bytes| Reading { near_purge_bytes: Some(bytes), ..reading(number, 1) };
    let warnings = async |actor| {
        let warnings = usage::purge_warnings(&centre.portal, actor).await.unwrap();
        warnings
            .iter()
            .map(|warning| (warning.near_purge_bytes, warning.purge_days))
            .collect::<Vec<_>>()
    };
    send(&centre, &[near(80, 5)]).await;
    assert_eq!(warnings(&ada).await, []);
    send(&centre, &[near(98, 6), near(99, 7)]).await;
    assert_eq!((warnings(&ada).await, warnings(&bo).await), (vec![(7, 90)], vec![]));
    send(&centre, &[near(100, 0)]).await;
    assert_eq!(warnings(&ada).await, []);
    centre.finish().await;
}

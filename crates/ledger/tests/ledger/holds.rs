//! Starting and ending jobs.

use purser_domain::{JobState, Minutes, Resource};
use purser_ledger::ledger::allocate::NewAllocation;
use purser_ledger::ledger::{credit, overdraft};
use purser_ledger::members::caps;
use purser_ledger::members::caps::Cap;
use purser_ledger::projects;
use purser_ledger::queries::refusals;
use purser_platform::paging::Paging;
use purser_testing::*;
use sqlx::PgPool;

#[sqlx::test(migrations = false)]
async fn the_end_replaces_the_hold_by_what_was_used(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 1000).await;
    centre.tell(job(1, 6).hold(60)).await;
    assert_eq!(centre.figures(astro).await, [1000, 360, 0]);
    centre.tell(job(1, 6).completed(601)).await;
    assert_eq!(centre.figures(astro).await, [1000, 0, 61]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_refusal_records_its_figures_and_who_held_the_rest(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 1000).await;
    centre.tell(Job { user: "bo", ..job(1, 10) }.hold(71)).await;
    for _ in 0..2 {
        let message = refusal_of(centre.tell(job(2, 6).hold(60)).await);
        assert_eq!(message, "Requested allocation has insufficient balance: 290 < 360");
    }
    assert_eq!(centre.figures(astro).await, [1000, 710, 0]);

    let (portal, admin) = (&centre.portal, &centre.admin);
    let listed =
        refusals::list(portal, admin, &Default::default(), &Paging::default()).await.unwrap();
    assert_eq!(listed.items.len(), 1);
    let (failure, holders) = refusals::get(portal, admin, listed.items[0].id).await.unwrap();
    assert_eq!((failure.needed.0, failure.available.0, failure.held.0), (360, 290, 710));
    assert_eq!(failure.longest_limit_minutes, Some(48));
    assert_eq!(
        holders.iter().map(|job| (&*job.user, job.held.0)).collect::<Vec<_>>(),
        [("bo", 710)]
    );
    assert!(is_accepted(&centre.tell(job(3, 6).hold(48)).await));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_refused_start_is_admitted_once_there_is_credit(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 10).await;
    refusal_of(centre.tell(job(1, 1).hold(60)).await);
    credit::grant(&centre.portal, &centre.admin, astro, &movement(50)).await.unwrap();
    assert!(is_accepted(&centre.tell(job(1, 1).hold(60)).await));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_raised_limit_and_a_debit_may_both_overdraw(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 100).await;
    centre.tell(job(1, 1).hold(60)).await;
    assert!(is_accepted(&centre.tell(job(1, 1).hold(500)).await));
    centre.tell(job(1, 1).hold(60)).await;
    assert_eq!(centre.figures(astro).await, [100, 500, 0]);
    centre.tell(job(1, 1).row(JobState::Timeout, 0, 501 * 60)).await;
    assert_eq!(centre.figures(astro).await, [100, 0, 501]);
    assert!(refusal_of(centre.tell(job(2, 1).hold(1)).await).ends_with(": -401 < 1"));
    assert!(is_accepted(&centre.tell(job(3, 0).hold(60)).await), "a free job is never refused");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn late_and_repeated_reports_book_nothing(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 100).await;
    centre.tell(job(1, 2).running()).await;
    assert_eq!(centre.figures(astro).await, [100, 0, 0]);
    centre.tell(job(1, 2).completed(600)).await;
    let entries = centre.count("entries").await;
    for late in [job(1, 2).hold(9999), job(1, 2).running(), job(1, 2).completed(600)] {
        assert!(is_accepted(&centre.tell(late).await));
    }
    assert_eq!(
        (centre.figures(astro).await, centre.count("entries").await),
        ([100, 0, 20], entries)
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_refused_job_pays_until_its_denial_is_confirmed(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 100).await;
    refusal_of(centre.tell(job(1, 60).hold(60)).await);
    centre.tell(job(1, 60).row(JobState::Cancelled, 0, 2)).await;
    assert_eq!(centre.figures(astro).await, [100, 0, 2]);
    centre.tell(job(1, 60).denied()).await;
    assert_eq!(centre.figures(astro).await, [100, 0, 0]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_overdraft_counts_until_its_date(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 100).await;
    overdraft::grant(&centre.portal, &centre.admin, astro, day(110), &movement(50)).await.unwrap();
    assert!(
        refusal_of(centre.tell(Job { start: day(110), ..job(1, 1) }.hold(101)).await)
            .ends_with("100 < 101")
    );
    assert!(refusal_of(centre.tell(job(2, 1).hold(151)).await).ends_with("150 < 151"));
    assert!(is_accepted(&centre.tell(job(3, 1).hold(150)).await));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_cap_counts_the_members_held_and_debit(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 1000).await;
    centre.tell(job(1, 1).completed(30 * 60)).await;
    centre.tell(job(2, 1).hold(30)).await;
    caps::set(&centre.portal, &centre.admin, astro, Some("ada"), Cap::of(Minutes(100)))
        .await
        .unwrap();
    let message = refusal_of(centre.tell(job(3, 1).hold(41)).await);
    assert_eq!(message, "Your share of the allocation has insufficient balance: 40 < 41");
    assert!(is_accepted(&centre.tell(Job { user: "bo", ..job(4, 1) }.hold(500)).await));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn only_free_jobs_and_exempt_accounts_need_no_allocation(db: PgPool) {
    let centre = Centre::new(db).await;
    let message = refusal_of(centre.tell(job(1, 1).hold(60)).await);
    assert_eq!(message, "No current allocation covers this account and partition");
    assert!(is_accepted(&centre.tell(job(2, 0).hold(60)).await));
    projects::describe(&centre.portal, &centre.admin, "astro", None, true).await.unwrap();
    assert!(is_accepted(&centre.tell(job(3, 1).hold(60)).await));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_debit_goes_to_the_allocation_that_covers_its_start_and_partition(db: PgPool) {
    let centre = Centre::new(db).await;
    let pool = async |name| NewAllocation {
        partitions: vec![centre.partition(name).await],
        ..year("astro", 1000)
    };
    let cpu = centre.try_allocate(pool("cpu").await).await.unwrap();
    let big = centre.try_allocate(pool("big").await).await.unwrap();
    let next = NewAllocation { starts_at: day(365), ends_at: day(730), ..year("astro", 1000) };
    let next = centre.try_allocate(next).await.unwrap();

    let last_second = day(365) - chrono::Duration::seconds(1);
    centre.tell(Job { start: last_second, ..job(1, 1) }.completed(600)).await;
    centre.tell(Job { start: day(365), ..job(2, 2) }.completed(600)).await;
    centre.tell(Job { partition: "big", ..job(3, 3) }.completed(600)).await;
    for (allocation, debit) in [(cpu, 10), (next, 20), (big, 30)] {
        assert_eq!(centre.figures(allocation).await[2], debit);
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn usage_waits_for_its_partition_and_then_for_an_allocation(db: PgPool) {
    let centre = Centre::new(db).await;
    let cpu = centre.allocate("astro", 1000).await;
    let new = |id| Job { partition: "a100", ..job(id, 2) };
    centre.tell(new(1).completed(600)).await;
    assert!(is_accepted(&centre.tell(new(2).hold(5)).await));
    assert_eq!(centre.figures(cpu).await, [1000, 0, 0]);

    centre.confirm("a100", Resource::Cpu).await;
    assert_eq!(centre.figures(cpu).await, [1000, 10, 20]);
    centre.confirm("a100", Resource::Gpu).await;
    assert_eq!(centre.figures(cpu).await, [1000, 0, 0]);
    let gpu =
        centre.try_allocate(NewAllocation { resource: Resource::Gpu, ..year("astro", 50) }).await;
    assert_eq!(centre.figures(gpu.unwrap()).await, [50, 10, 20]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn slurms_record_of_the_end_decides_whose_run_it_was(db: PgPool) {
    let centre = Centre::new(db).await;
    let (astro, bio) = (centre.allocate("astro", 100).await, centre.allocate("bio", 100).await);
    centre.tell(job(1, 1).hold(60)).await;
    centre.tell(Job { account: "BIO", ..job(1, 1) }.completed(600)).await;
    assert_eq!(
        [centre.figures(astro).await, centre.figures(bio).await],
        [[100, 0, 0], [100, 0, 10]]
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_row_with_an_id_for_its_user_stays_with_the_user_who_was_held(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 1000).await;
    centre.tell(job(1, 2).hold(60)).await;
    centre.tell(Job { user: "1001", ..job(1, 2) }.completed(600)).await;
    centre.tell(Job { user: "20314", ..job(2, 1) }.completed(60)).await;
    assert_eq!(
        centre.usage_by_user("astro").await,
        [("20314".to_owned(), 1), ("ada".to_owned(), 20)].into()
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_refused_job_that_was_launched_all_the_same_is_charged(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 10).await;
    for (id, is_launched) in [(1, false), (2, true)] {
        assert!(!is_accepted(&centre.tell(job(id, 30).hold(60)).await));
        centre.tell(job(id, 30).denied()).await;
        let mut row = job(id, 30).completed(120);
        row.facts.launched = is_launched;
        centre.tell(row).await;
    }
    assert_eq!(centre.figures(astro).await, [10, 0, 60]);
    centre.finish().await;
}

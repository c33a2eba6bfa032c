//! What the database lets an allocation be, and how credit moves.

use purser_domain::forecast::Forecast;
use purser_domain::{Minutes, Resource, Role};
use purser_ledger::ledger::allocate::{Cutover, NewAllocation};
use purser_ledger::ledger::amend::Amendment;
use purser_ledger::ledger::credit::Movement;
use purser_ledger::ledger::{amend, categories, credit, refund};
use purser_platform::tasks;
use purser_testing::*;
use sqlx::PgPool;

#[sqlx::test(migrations = false)]
async fn a_project_has_one_category_and_one_allocation_a_partition_at_a_time(db: PgPool) {
    let centre = Centre::new(db).await;
    let (cpu, big) = (centre.partition("cpu").await, centre.partition("big").await);
    let base = || year("astro", 100);
    centre.try_allocate(NewAllocation { partitions: vec![cpu], ..base() }).await.unwrap();

    let startup = || "startup".to_owned();
    let refused = [
        (base(), "overlapping_allocation"),
        (
            NewAllocation { partitions: vec![big, cpu], starts_at: day(364), ..base() },
            "overlapping_allocation",
        ),
        (
            NewAllocation { resource: Resource::Gpu, category: startup(), ..base() },
            "second_category",
        ),
        (
            NewAllocation { resource: Resource::Storage, ends_at: day(366), ..base() },
            "storage_alone",
        ),
        (
            NewAllocation { resource: Resource::Gpu, partitions: vec![big], ..base() },
            "invalid_field",
        ),
        (
            NewAllocation { amount: Minutes(0), project: "bio".to_owned(), ..base() },
            "invalid_field",
        ),
    ];
    for (new, expected) in refused {
        assert_eq!(code(centre.try_allocate(new).await), expected);
    }
    for new in [
        NewAllocation { partitions: vec![big], ..base() },
        NewAllocation { resource: Resource::Storage, ..base() },
        NewAllocation { starts_at: day(365), ends_at: day(400), category: startup(), ..base() },
    ] {
        centre.try_allocate(new).await.unwrap();
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_database_itself_keeps_the_rules(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 100).await;
    centre
        .try_allocate(NewAllocation { resource: Resource::Storage, ..year("astro", 9) })
        .await
        .unwrap();
    for (sql, complaint) in [
        ("update entries set amount = 5", "only grows"),
        ("delete from entries", "only grows"),
        ("truncate entries", "only grows"),
        (
            "update allocations set ends_at = ends_at - interval '1 day' where resource = 'cpu'",
            "storage must lie within",
        ),
        ("update allocations set resource = 'cpu'", "one_allocation_for_a_partition"),
    ] {
        let error = sqlx::raw_sql(sql).execute(&centre.db).await.unwrap_err().to_string();
        assert!(error.contains(complaint), "{sql}: {error}");
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_category_caps_the_sum_of_grants(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    categories::cap(portal, admin, "research", Resource::Cpu, Some(Minutes(600))).await.unwrap();
    assert_eq!(code(centre.try_allocate(year("astro", 601)).await), "over_category_cap");
    let astro = centre.allocate("astro", 480).await;
    let error = credit::grant(portal, admin, astro, &movement(121)).await.unwrap_err();
    assert!(error.to_string().contains("room for 2 hours"), "{error}");
    credit::grant(portal, admin, astro, &movement(120)).await.unwrap();
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_double_click_grants_once(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 100).await;
    let keyed = |minutes| Movement { retry_key: Some("click".to_owned()), ..movement(minutes) };
    let grant =
        async |minutes| credit::grant(&centre.portal, &centre.admin, astro, &keyed(minutes)).await;
    let (first, second) = tokio::join!(grant(50), grant(50));
    assert!(first.is_ok() && second.is_ok());
    assert_eq!(code(grant(51).await), "retry_key_reused");
    assert_eq!(centre.figures(astro).await, [150, 0, 0]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_transfer_cannot_take_what_is_held(db: PgPool) {
    let centre = Centre::new(db).await;
    let (astro, bio) = (centre.allocate("astro", 100).await, centre.allocate("bio", 100).await);
    centre.tell(job(1, 1).hold(60)).await;
    let transfer = async |minutes| {
        credit::transfer(&centre.portal, &centre.admin, (astro, bio), &movement(minutes)).await
    };
    assert_eq!(code(transfer(41).await), "insufficient_credit");
    transfer(40).await.unwrap();
    assert_eq!(
        [centre.figures(astro).await, centre.figures(bio).await],
        [[60, 60, 0], [140, 0, 0]]
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn refunds_never_exceed_the_charge_or_the_help_desks_limit(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 1_000_000).await;
    let run = run_of(centre.tell(job(1, 1000).completed(100 * 60)).await);
    let helpdesk = centre.person("robin", &[Role::Helpdesk]).await;
    let give =
        async |actor, minutes| refund::refund(&centre.portal, actor, run, &movement(minutes)).await;
    give(&helpdesk, 60_000).await.unwrap();
    assert_eq!(code(give(&helpdesk, 1).await), "refund_limit");
    assert_eq!(code(give(&centre.admin, 40_001).await), "refund_exceeds_charge");
    assert_eq!(centre.figures(astro).await[2], 40_000);
    let told =
        "select subject from notices where user_id = (select id from users where name = 'ada')";
    assert!(centre.messages(told).await.contains(&"Refunded 1,000 hours for job 1".to_owned()));
    centre.tell(job(1, 1000).denied()).await;
    assert_eq!(centre.figures(astro).await[2], 0, "the refund shrinks with the charge");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn any_later_change_corrects_expiry_and_carry_over(db: PgPool) {
    let centre = Centre::new(db).await;
    let old = centre.allocate("astro", 1000).await;
    let renewal = NewAllocation {
        starts_at: day(365),
        ends_at: day(730),
        carry_over_percent: 25,
        ..year("astro", 500)
    };
    let new = centre.try_allocate(renewal).await.unwrap();
    let late = Job { start: day(364), ..job(1, 1) };
    centre.tell(late.hold(600)).await;

    centre.set_clock(day(365));
    tasks::run_each(&centre.portal, purser_ledger::tasks()).await.unwrap();
    assert_eq!(
        [centre.figures(old).await, centre.figures(new).await],
        [[600, 600, 0], [600, 0, 0]]
    );
    centre.tell(late.completed(200 * 60)).await;
    assert_eq!(
        [centre.figures(old).await, centre.figures(new).await],
        [[200, 0, 200], [700, 0, 0]]
    );
    centre.tell(job(2, 1).completed(900 * 60)).await;
    assert_eq!(
        [centre.figures(old).await, centre.figures(new).await],
        [[1000, 0, 1100], [500, 0, 0]]
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn runs_before_the_cutover_are_not_charged_twice(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.tell(Job { start: day(49), ..job(1, 1) }.completed(600)).await;
    let cutover = Some(Cutover { at: day(50), spent: Minutes(300) });
    let astro =
        centre.try_allocate(NewAllocation { cutover, ..year("astro", 1000) }).await.unwrap();
    centre.tell(Job { start: day(50), ..job(2, 1) }.completed(600)).await;
    assert_eq!(centre.figures(astro).await, [1000, 0, 310]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_forecast_sees_what_was_spent_just_before_a_cutover(db: PgPool) {
    let centre = Centre::new(db).await;
    let cutover = Some(Cutover { at: day(100), spent: Minutes(1000) });
    let astro =
        centre.try_allocate(NewAllocation { cutover, ..year("astro", 1100) }).await.unwrap();
    let runs_out = |number| Forecast::RunsOut { on: day(number).date_naive() };
    assert_eq!(centre.allocation(astro).await.forecast, runs_out(110), "spread evenly");
    centre.tell(Job { start: day(98), ..job(1, 1) }.completed(560 * 60)).await;
    let allocation = centre.allocation(astro).await;
    assert_eq!(
        (allocation.forecast, allocation.last_used_on),
        (runs_out(105), Some(day(98).date_naive()))
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn moving_the_end_moves_expiry_and_the_jobs_between(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let astro = centre.allocate("astro", 1000).await;
    centre.tell(Job { start: day(10), ..job(1, 1) }.completed(600)).await;
    centre.tell(Job { start: day(90), ..job(2, 2) }.completed(600)).await;
    for (end, figures) in [(50, [10, 0, 10]), (95, [30, 0, 30]), (200, [1000, 0, 30])] {
        let change =
            Amendment { ends_at: Some(day(end)), category: None, reason: "Moved".to_owned() };
        amend::amend(portal, admin, astro, &change).await.unwrap();
        assert_eq!(centre.figures(astro).await, figures, "day {end}");
    }
    assert_eq!(
        code(credit::take_back(portal, admin, astro, &movement(971)).await),
        "insufficient_credit"
    );
    credit::take_back(portal, admin, astro, &movement(900)).await.unwrap();
    assert_eq!(centre.figures(astro).await, [100, 0, 30]);
    amend::retire(portal, admin, astro).await.unwrap();
    assert_eq!(centre.figures(astro).await, [30, 0, 30]);
    let future = centre
        .try_allocate(NewAllocation { starts_at: day(200), ..year("astro", 9) })
        .await
        .unwrap();
    amend::retire(portal, admin, future).await.unwrap();
    assert_eq!(code(amend::retire(portal, admin, future).await), "not_found");
    centre.finish().await;
}

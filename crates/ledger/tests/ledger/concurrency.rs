//! Many requests at once. They come through several servers, because one server queues the holds
//! of a project, and it is the database's locks that are under test.

use futures_util::future::join_all;
use purser_domain::{Minutes, Resource};
use purser_ledger::ledger::credit;
use purser_ledger::ledger::report::report_runs;
use purser_ledger::members::caps::Cap;
use purser_ledger::members::{caps, roster};
use purser_testing::*;
use sqlx::PgPool;

const PROJECTS: [&str; 4] = ["astro", "bio", "chem", "dust"];

#[sqlx::test(migrations = false)]
async fn four_simultaneous_holds_of_five_on_a_balance_of_ten_accept_exactly_two(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 10).await;
    let servers = centre.servers(4).await;
    let outcomes =
        join_all((1..).zip(&servers).map(|(id, server)| server.tell(job(id, 1).hold(5)))).await;
    assert_eq!(outcomes.iter().filter(|outcome| is_accepted(outcome)).count(), 2);
    assert_eq!((centre.figures(astro).await, centre.count("failures").await), ([10, 10, 0], 2));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn simultaneous_holds_stay_under_a_members_cap(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 1000).await;
    roster::add_member(&centre.portal, &centre.admin, "astro", "ada", false).await.unwrap();
    caps::set(&centre.portal, &centre.admin, astro, Some("ada"), Cap::of(Minutes(100)))
        .await
        .unwrap();
    let servers = centre.servers(4).await;
    join_all(
        (1..=20).zip(servers.iter().cycle()).map(|(id, server)| server.tell(job(id, 1).hold(30))),
    )
    .await;
    assert_eq!(centre.figures(astro).await, [1000, 90, 0]);
    centre.finish().await;
}

/// A deadlock would surface as an error from one of the calls, and nothing retries after one.
#[sqlx::test(migrations = false)]
async fn hundreds_of_holds_ends_and_credits_neither_overdraw_nor_deadlock(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let allocations = join_all(PROJECTS.map(|project| centre.allocate(project, 600))).await;

    // Each runs to its limit, so nothing comes back and every admission shows in the debit.
    let servers = centre.servers(5).await;
    let jobs = (1..=400).map(async |id| {
        let centre = &servers[id as usize % 5];
        let job = Job {
            account: PROJECTS[id as usize % 4],
            user: ["ada", "bo", "cy"][id as usize % 3],
            ..job(id, 1)
        };
        let is_admitted = is_accepted(&centre.tell(job.hold(10)).await);
        if is_admitted {
            tokio::join!(centre.tell(job.completed(600)), centre.tell(job.completed(600)));
        }
        is_admitted
    });
    let credits = (0..120).map(async |turn| {
        let (from, to) = (allocations[turn % 4], allocations[(turn + 1 + turn / 4 % 3) % 4]);
        credit::grant(portal, admin, from, &movement(5)).await.unwrap();
        if let Err(error) = credit::transfer(portal, admin, (from, to), &movement(7)).await {
            assert_eq!(error.code(), "insufficient_credit");
        }
    });
    // Batches that span all projects, each naming them in another order.
    let batches = (0..20).map(async |turn| {
        let free = (0..4).map(|index| Job {
            account: PROJECTS[(index + turn) % 4],
            ..job(1000 + (turn * 4 + index) as i64, 0)
        });
        report_runs(portal, admin, CLUSTER, free.map(|job| job.completed(60)).collect())
            .await
            .unwrap();
    });
    let (admitted, ..) = tokio::join!(join_all(jobs), join_all(credits), join_all(batches));

    let admitted = admitted.iter().filter(|started| **started).count() as i64;
    assert!((200..=300).contains(&admitted), "{admitted}");
    let figures = join_all(allocations.iter().map(|id| centre.figures(*id))).await;
    assert_eq!(
        [0, 1, 2].map(|part| figures.iter().map(|figures| figures[part]).sum::<i64>()),
        [3000, 0, admitted * 10]
    );
    let lowest: i64 = sqlx::query_scalar(
        "select min(balance)::bigint from (
            select sum(case when kind in ('hold', 'charge') then -amount else amount end)
                over (partition by allocation_id order by id) as balance from entries) history",
    )
    .fetch_one(&centre.db)
    .await
    .unwrap();
    assert!(lowest >= 0, "a balance fell to {lowest} on the way");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_locked_project_delays_no_other(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 100).await;
    centre.allocate("bio", 100).await;
    // Stops a booking for bio in the middle, with all of its locks taken.
    let mut blocker = centre.db.begin().await.unwrap();
    let lock = "select from allocations where project_id = (select id from projects where name = 'bio') for update";
    sqlx::raw_sql(lock).execute(&mut *blocker).await.unwrap();
    let stuck = centre.tell(Job { account: "bio", ..job(1, 1) }.hold(5));
    let other = async {
        let waiting =
            "pg_stat_activity where wait_event_type = 'Lock' and datname = current_database()";
        while centre.count(waiting).await == 0 {}
        let outcome = centre.tell(job(2, 1).hold(5)).await;
        blocker.rollback().await.unwrap();
        outcome
    };
    let (stuck, other) = tokio::join!(stuck, other);
    assert!(is_accepted(&stuck) && is_accepted(&other));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn usage_that_races_with_its_partition_and_allocation_is_still_booked(db: PgPool) {
    let centre = Centre::new(db).await;
    let servers = centre.servers(3).await;
    let ends = servers.iter().zip([0, 50, 100]).map(async |(server, before)| {
        for id in before + 1..=before + 50 {
            server.tell(Job { partition: "new", ..job(id, 1) }.completed(60)).await;
        }
    });
    let setup = async {
        centre.confirm("new", Resource::Cpu).await;
        centre.allocate("astro", 1000).await
    };
    let (_, astro) = tokio::join!(join_all(ends), setup);
    assert_eq!(centre.figures(astro).await, [1000, 0, 150]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn one_run_told_under_two_accounts_at_once_is_booked_once(db: PgPool) {
    let centre = Centre::new(db).await;
    let (astro, bio) = (centre.allocate("astro", 100).await, centre.allocate("bio", 100).await);
    let reports = (1..=30)
        .flat_map(|id| ["astro", "bio"].map(|account| Job { account, ..job(id, 1) }.completed(60)));
    join_all(reports.map(|report| centre.tell(report))).await;
    assert_eq!(centre.figures(astro).await[2] + centre.figures(bio).await[2], 30);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_array_shares_its_commits(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 1000).await;
    let outcomes = join_all((1..=200).map(|id| centre.tell(job(id, 1).hold(10)))).await;
    assert_eq!(outcomes.iter().filter(|outcome| is_accepted(outcome)).count(), 100);
    assert!(centre.count("(select distinct xmin::text from runs) commits").await <= 10);
    centre.finish().await;
}

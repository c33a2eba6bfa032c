//! Observing and enforcing, and what the agent reports.

use chrono::Duration;
use purser_domain::scheduler::{Mode, RunRow, Settled, Settlement};
use purser_domain::{JobState, Minutes};
use purser_ledger::clusters;
use purser_ledger::ledger::report::Outcome;
use purser_ledger::ledger::{balances, overdraft, scheduler};
use purser_ledger::members::caps;
use purser_ledger::members::caps::Cap;
use purser_ledger::queries::{holds, refusals};
use purser_platform::paging::Paging;
use purser_testing::*;
use sqlx::PgPool;

/// The run of `job(id, 1)`.
fn row(id: i64, state: Option<JobState>) -> RunRow {
    let [user, account, partition] = ["ada", "astro", "cpu"].map(str::to_owned);
    RunRow {
        job: id,
        started_at: day(100),
        user,
        account,
        partition,
        state,
        billing: Some(1),
        ..RunRow::default()
    }
}

fn running(id: i64, minutes: i64) -> RunRow {
    RunRow { time_limit_minutes: Some(minutes), ..row(id, Some(JobState::Running)) }
}

fn ended(id: i64, seconds: i64) -> RunRow {
    RunRow { elapsed_seconds: Some(seconds), ..row(id, Some(JobState::Completed)) }
}

async fn settle(centre: &Centre, runs: Vec<RunRow>) -> Settled {
    let settlement = Settlement { runs, settled_until: Some(day(999)) };
    scheduler::settle(&centre.portal, &centre.admin, CLUSTER, settlement).await.unwrap()
}

#[sqlx::test(migrations = false)]
async fn an_observed_project_is_accounted_and_never_refused(db: PgPool) {
    let centre = Centre::new(db).await;
    let (astro, _) = (centre.allocate("astro", 10).await, centre.allocate("bio", 10).await);
    centre.set_mode(None, Mode::Observe).await;
    centre.set_mode(Some("bio"), Mode::Enforce).await;
    let outcome = centre.tell(job(1, 1).hold(60)).await;
    assert!(matches!(outcome, Outcome::Booked { would_refuse: Some(_), .. }), "{outcome:?}");
    assert_eq!(centre.figures(astro).await, [10, 60, 0]);
    let bio = |id| Job { account: "bio", ..job(id, 1) }.hold(60);
    refusal_of(centre.tell(bio(2)).await);

    let found =
        refusals::list(&centre.portal, &centre.admin, &Default::default(), &Paging::default())
            .await
            .unwrap();
    let found: Vec<_> =
        found.items.iter().map(|failure| (failure.job, failure.enforced, failure.held.0)).collect();
    assert_eq!(found, [(2, true, 0), (1, false, 0)]);
    centre.set_mode(None, Mode::Observe).await;
    assert!(is_accepted(&centre.tell(bio(3)).await), "the mode of all ends each exception");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_agent_follows_limits_but_cannot_overtake_the_prolog(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 100).await;
    centre.tell(job(1, 1).hold(30)).await;
    settle(&centre, vec![running(1, 90), running(2, 50), running(3, 50)]).await;
    assert_eq!(centre.figures(astro).await, [100, 90, 0]);
    refusal_of(centre.tell(job(2, 1).hold(50)).await);
    settle(&centre, vec![RunRow { denied: true, ..row(2, None) }]).await;

    centre.set_clock(day(100) + Duration::minutes(2));
    settle(&centre, vec![running(2, 50), running(3, 50)]).await;
    assert_eq!(
        centre.figures(astro).await,
        [100, 140, 0],
        "job 3 started while the portal was down"
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_released_hold_is_still_charged_if_its_run_turns_up(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 100).await;
    centre.tell(job(1, 1).hold(30)).await;
    let open = async || {
        holds::list(&centre.portal, &centre.admin, &Default::default(), &Paging::default())
            .await
            .unwrap()
            .items
    };
    assert_eq!(open().await[0].amount, Minutes(30));
    settle(&centre, vec![RunRow { never_ran: true, ..row(1, None) }]).await;
    assert_eq!((centre.figures(astro).await, open().await.len()), ([100, 0, 0], 0));
    settle(&centre, vec![ended(1, 600)]).await;
    assert_eq!(centre.figures(astro).await, [100, 0, 10]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn one_bad_row_holds_up_no_other(db: PgPool) {
    let centre = Centre::new(db).await;
    let named = RunRow { name: Some("a\0b".to_owned()), ..ended(4, 60) };
    let settled =
        settle(&centre, vec![ended(1, 60), ended(2, -5), row(3, Some(JobState::Failed)), named])
            .await;
    assert_eq!(
        (settled.changed, settled.rejected.iter().map(|row| row.0).collect::<Vec<_>>()),
        (2, vec![2, 3])
    );
    let cluster = clusters::get(&centre.portal, &centre.admin, CLUSTER).await.unwrap();
    assert_eq!(cluster.settled_until, Some(day(100)), "never ahead of the portal's clock");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn balances_show_what_a_hold_would_find(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let astro = centre.allocate("astro", 100).await;
    centre.tell(job(1, 1).hold(30)).await;
    overdraft::grant(portal, admin, astro, day(101), &movement(5)).await.unwrap();
    caps::set(portal, admin, astro, Some("ada"), Cap::of(Minutes(40))).await.unwrap();
    let all = balances::balances(portal, admin, CLUSTER).await.unwrap();
    let allocation = &all.accounts["astro"].allocations[0];
    assert_eq!((allocation.available.0, allocation.left_under_cap["ada"].0), (75, 10));
    assert_eq!(allocation.partitions, ["big", "cpu"]);
    centre.finish().await;
}

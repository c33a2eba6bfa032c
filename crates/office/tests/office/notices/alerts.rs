//! Tests which alerts the ledger raises, to whom, and how often.

use chrono::Duration;
use futures_util::future::join_all;
use purser_accounts::people;
use purser_domain::scheduler::Mode;
use purser_domain::{Minutes, Resource};
use purser_ledger::ledger::allocate::{Cutover, NewAllocation};
use purser_ledger::ledger::amend::Amendment;
use purser_ledger::ledger::report::report_runs;
use purser_ledger::ledger::{amend, credit, refund};
use purser_ledger::members::roster;

use super::*;
use crate::import::Importing;

fn spent(percents: &[i32]) -> Vec<String> {
    percents
        .iter()
        .map(|percent| format!("astro has spent {percent}% of its CPU allocation"))
        .collect()
}

#[sqlx::test(migrations = false)]
async fn each_threshold_is_told_once_until_there_is_more_credit(db: PgPool) {
    let team = Team::new(db).await;
    let Team { centre, grace, ada, .. } = &team;
    let allocation = centre.allocate("astro", 1000).await;
    team.spend(1, 749).await;
    let held = run_of(centre.tell(job(2, 1).hold(200)).await);
    team.upkeep().await;
    assert_eq!(team.told(grace, Topic::Spending).await, spent(&[]));

    centre.tell(job(2, 1).completed(60)).await;
    team.upkeep().await;
    refund::refund(&centre.portal, &centre.admin, held, &movement(1)).await.unwrap();
    team.upkeep().await;
    team.spend(3, 2).await;
    assert_eq!(team.told(grace, Topic::Spending).await, spent(&[75]));

    team.spend(4, 149).await;
    team.spend(5, 100).await;
    assert_eq!(team.told(grace, Topic::Spending).await, spent(&[75, 90, 100]));
    assert_eq!(team.told(ada, Topic::Spending).await, spent(&[100]));

    credit::grant(&centre.portal, &centre.admin, allocation, &movement(1000)).await.unwrap();
    team.upkeep().await;
    team.spend(6, 850).await;
    assert_eq!(team.told(grace, Topic::Spending).await, spent(&[75, 90, 100, 90]));
    team.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn imports_and_observed_projects_tell_nobody(db: PgPool) {
    let team = Team::new(db).await;
    let Team { centre, grace, .. } = &team;
    centre.allocate("astro", 1000).await;
    team.spend(1, 10).await;
    let start = day(100).timestamp() - 600;
    let header = "JobIDRaw|User|Account|Partition|State|Start|End|ElapsedRaw|AllocTRES";
    let row = format!("2|ada|astro|cpu|COMPLETED|{start}|{}|60|billing=790", start + 60);
    centre.import(&format!("{header}\n{row}\n")).await;
    roster::add_member(&centre.portal, &centre.admin, "bio", "grace", true).await.unwrap();
    let cutover = Some(Cutover { at: day(99), spent: Minutes(950) });
    let carried_on = NewAllocation { cutover, ends_at: day(120), ..year("bio", 1000) };
    centre.try_allocate(carried_on).await.unwrap();
    team.upkeep().await;
    assert_eq!(centre.count("notices").await, 0);

    centre.set_mode(None, Mode::Observe).await;
    team.spend(3, 110).await;
    run_of(centre.tell(job(4, 1000).hold(60)).await);
    centre.tell(job(4, 1000).completed(0)).await;
    centre.set_clock(day(360));
    team.upkeep().await;
    assert_eq!((centre.count("failures").await, centre.count("notices").await), (1, 0));

    // Thresholds passed earlier raise no late alert, but those passed from now on do.
    centre.set_mode(None, Mode::Enforce).await;
    team.spend(5, 1).await;
    team.spend(6, 89).await;
    assert_eq!(team.told(grace, Topic::Spending).await, spent(&[100]));
    assert_eq!(team.told(grace, Topic::Refusal).await, [""; 0]);
    team.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_job_that_ran_without_a_hold_is_news_unless_it_is_old(db: PgPool) {
    let team = Team::new(db).await;
    let Centre { portal, admin, .. } = &team.centre;
    team.centre.allocate("astro", 1000).await;
    let agent = people::make_scheduler(portal, admin, CLUSTER).await.unwrap();
    let agent = team.centre.person(&agent, &[]).await;
    for job in [Job { start: day(90), ..job(1, 800) }, job(2, 100)] {
        report_runs(portal, &agent, CLUSTER, vec![job.completed(60)]).await.unwrap();
        team.upkeep().await;
    }
    assert_eq!(team.told(&team.grace, Topic::Spending).await, spent(&[90]));
    team.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_pace_that_will_not_last_is_told_once(db: PgPool) {
    let team = Team::new(db).await;
    let Team { centre, grace, ada, .. } = &team;
    centre.allocate("astro", 60_000).await;
    team.spend(1, 14_000).await;
    assert_eq!(team.told(grace, Topic::RunningOut).await, [""; 0], "less than a quarter is spent");

    // 20,000 in 28 days, with 40,000 left: 56 days after 11 April.
    team.spend(2, 6000).await;
    centre.set_clock(day(101));
    team.spend(3, 6000).await;
    let warning = ["astro is on course to run out of CPU credit on 6 June 2030"];
    assert_eq!(team.told(grace, Topic::RunningOut).await, warning);
    assert_eq!(team.told(ada, Topic::RunningOut).await, [""; 0]);
    team.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_period_s_end_is_told_30_and_7_days_ahead_and_anew_after_an_extension(db: PgPool) {
    let team = Team::new(db).await;
    let Team { centre, grace, ada, .. } = &team;
    let cpu = centre.allocate("astro", 60_000).await;
    centre
        .try_allocate(NewAllocation { resource: Resource::Gpu, ..year("astro", 6000) })
        .await
        .unwrap();
    let pass = async |days: &[i64]| {
        for &number in days {
            centre.set_clock(day(number));
            team.upkeep().await;
        }
    };
    pass(&[334, 335, 336, 357, 358, 359]).await;
    let [first, last] = [30, 7].map(|days| format!("The allocations of astro end in {days} days"));
    assert_eq!(team.told(grace, Topic::Expiry).await, [first, last.clone()]);
    assert_eq!(team.told(ada, Topic::Expiry).await, [last]);
    let body = &team.notices(ada, Topic::Expiry).await[0].body;
    assert!(
        body.contains("31 December 2030. Still unspent: 1,000 hours of CPU, 100 hours of GPU"),
        "{body}"
    );

    let later = Amendment { ends_at: Some(day(400)), category: None, reason: "More".to_owned() };
    amend::amend(&centre.portal, &centre.admin, cpu, &later).await.unwrap();
    pass(&[369, 372]).await;
    assert_eq!(
        team.told(grace, Topic::Expiry).await[2..],
        ["The CPU allocation of astro ends in 28 days"]
    );
    team.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_thousand_refused_tasks_are_one_notice_whichever_server_sees_them(db: PgPool) {
    let team = Team::new(db).await;
    let Team { centre, grace, ada, bob } = &team;
    centre.allocate("astro", 100).await;
    let servers = centre.servers(2).await;
    for tasks in [1..=1, 2..=400, 401..=1000] {
        let tasks = tasks.map(|id| job(id, 4).hold(60)).collect();
        report_runs(&centre.portal, &centre.admin, CLUSTER, tasks).await.unwrap();
        let rounds = servers
            .iter()
            .chain([centre])
            .map(|server| purser_office::alerts::raise_and_post(&server.portal));
        join_all(rounds).await.into_iter().for_each(Result::unwrap);
        centre.set_clock(centre.portal.now() + Duration::hours(7));
    }
    centre.tell(Job { user: "bob", ..job(1001, 4) }.hold(60)).await;
    team.upkeep().await;
    assert_eq!(team.told(ada, Topic::Refusal).await, ["1,000 jobs were refused in astro"]);
    assert_eq!(team.told(bob, Topic::Refusal).await, ["Job 1001 was refused in astro"]);
    assert_eq!(team.told(grace, Topic::Refusal).await, ["1,001 jobs were refused in astro"]);

    centre.set_clock(day(101));
    centre.tell(job(1002, 4).hold(60)).await;
    team.upkeep().await;
    let next_day = &team.notices(ada, Topic::Refusal).await[1];
    let why = "Job 1002 of ada needed 4 hours, but the allocation had 1.67 hours available.";
    assert!(next_day.body.starts_with(why), "{}", next_day.body);
    join_all(servers.into_iter().map(Centre::finish)).await;
    team.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_shared_pot_warns_its_head_and_those_who_draw_on_it(db: PgPool) {
    let team = Team::new(db).await;
    let Team { centre, grace, ada, .. } = &team;
    centre.nest(&[("astro", "physics"), ("bio", "physics")]).await;
    let (head, independent) =
        (&centre.person("hedy", &[]).await, &centre.member("bio", "bo", true).await);
    purser_ledger::organisations::edit::set_head(
        &centre.portal,
        &centre.admin,
        1.into(),
        "hedy",
        true,
    )
    .await
    .unwrap();
    for account in ["physics", "bio"] {
        centre.allocate(account, 1000).await;
    }
    team.spend(1, 800).await;
    for (reader, count) in [(head, 1), (grace, 1), (ada, 0), (independent, 0)] {
        assert_eq!(
            team.told(reader, Topic::Spending).await,
            vec!["physics has spent 75% of its CPU allocation"; count]
        );
    }
    team.centre.finish().await;
}

//! Bought-in nodes. Day 100 is 11 April.

use purser_ledger::ledger::report::RunReport;
use purser_ledger::ledger::{amend, credit};
use purser_ledger::projects::owned_nodes::{self, MonthlyGrant, NewOwnedNodes};
use purser_ledger::queries;
use purser_platform::tasks;
use purser_testing::*;
use sqlx::PgPool;

fn nodes(monthly_grant: Option<MonthlyGrant>) -> NewOwnedNodes {
    NewOwnedNodes {
        name: "Two cores".to_owned(),
        cluster: CLUSTER.to_owned(),
        partition: Some("big".to_owned()),
        cores: 2,
        first_day: day(80).date_naive(),
        last_day: day(130).date_naive(),
        monthly_grant,
        ..NewOwnedNodes::default()
    }
}

fn on_big(account: &'static str, id: i64, on: i64) -> Job {
    Job { account, partition: "big", start: day(on), ..job(id, 2) }
}

fn for_hours(job: Job, hours: i64) -> RunReport {
    let mut report = job.completed(hours * 3600);
    report.facts.details.cpus = Some(2);
    report
}

#[sqlx::test(migrations = false)]
async fn jobs_are_free_for_the_owner_and_those_under_it_on_their_nodes_and_days_only(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    centre.nest(&[("lab", "astro")]).await;
    let [astro, bio] =
        [centre.allocate("astro", 10_000).await, centre.allocate("bio", 10_000).await];
    for job in [
        on_big("astro", 1, 79),
        on_big("astro", 2, 80),
        on_big("lab", 3, 95),
        on_big("bio", 4, 95),
        Job { partition: "cpu", ..on_big("astro", 5, 95) },
    ] {
        centre.tell(for_hours(job, 1)).await;
    }
    let id = owned_nodes::add(portal, admin, "astro", &nodes(None)).await.unwrap();
    assert_eq!([centre.figures(astro).await[2], centre.figures(bio).await[2]], [240, 120]);
    assert!(is_accepted(&centre.tell(on_big("lab", 6, 100).hold(100_000)).await));
    centre.tell(on_big("lab", 6, 100).denied()).await;
    let months = queries::owned_nodes::list(portal, admin, "astro").await.unwrap().remove(0).months;
    assert_eq!(
        Vec::from_iter(months.iter().map(|month| (month.core_hours, month.owner_core_hours))),
        [(480, 2), (480, 2)]
    );

    owned_nodes::retire(portal, admin, id, Some(day(94).date_naive())).await.unwrap();
    assert_eq!(centre.figures(astro).await[2], 360);
    owned_nodes::retire(portal, admin, id, None).await.unwrap();
    assert_eq!(centre.figures(astro).await[2], 480);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn each_month_gets_cores_times_hours_once_and_the_overflow_goes_to_the_award(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let award = centre.allocate("astro", 1_000_000).await;
    centre.tell(for_hours(on_big("astro", 1, 85), 1)).await;
    let id = owned_nodes::add(portal, admin, "astro", &nodes(Some(MonthlyGrant::default())))
        .await
        .unwrap();
    let grants = async || -> Vec<(i64, i64)> {
        sqlx::query_as(
            "select granted / 60, debit from allocations where rank = 0 order by starts_at",
        )
        .fetch_all(&centre.db)
        .await
        .unwrap()
    };
    assert_eq!(grants().await, [(2 * 24 * 10, 120), (2 * 24 * 30, 0)]);
    assert_ne!(
        payer_of(centre.tell(on_big("astro", 2, 100).hold(24 * 30 * 60)).await),
        Some(award)
    );
    assert_eq!(payer_of(centre.tell(on_big("astro", 3, 100).hold(1)).await), Some(award));

    for on in [120, 120, 200] {
        centre.set_clock(day(on));
        tasks::run_each(portal, purser_ledger::tasks()).await.unwrap();
    }
    assert_eq!(grants().await[2..], [(2 * 24 * 11, 0)]);
    assert_eq!(code(owned_nodes::retire(portal, admin, id, None).await), "has_grants");
    owned_nodes::retire(portal, admin, id, Some(day(131).date_naive())).await.unwrap();
    assert_eq!(grants().await[3..], [(2 * 24, 0)]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_grant_stays_with_its_nodes_and_leaves_the_parents_pot_open(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    centre.apply("[[rate]]\npartition = ['big']\nfactor = 2").await;
    centre.nest(&[("astro", "physics")]).await;
    let pot = centre.allocate("physics", 1000).await;
    owned_nodes::add(portal, admin, "astro", &nodes(Some(MonthlyGrant::default()))).await.unwrap();
    let grant =
        payer_of(centre.tell(on_big("astro", 1, 100).hold(24 * 30 * 60 - 1)).await).unwrap();
    assert_eq!(payer_of(centre.tell(on_big("astro", 2, 100).hold(2)).await), Some(pot));
    assert_eq!(
        code(credit::transfer(portal, admin, (grant, pot), &movement(1)).await),
        "invalid_field"
    );
    let longer =
        amend::Amendment { ends_at: Some(day(200)), category: None, reason: "More".to_owned() };
    assert_eq!(code(amend::amend(portal, admin, grant, &longer).await), "follows_nodes");
    centre.finish().await;
}

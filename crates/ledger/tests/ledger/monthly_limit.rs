//! A project's monthly cost limit. Day 100 is 11 April, and a minute of CPU time costs a cent.

use futures_util::future::join_all;
use purser_ledger::ledger::allocate::{Fund, NewAllocation};
use purser_ledger::ledger::report::report_runs;
use purser_ledger::projects;
use purser_ledger::projects::monthly_limit::{self, NewLimit};
use purser_platform::{Actor, Result};
use purser_testing::*;
use sqlx::PgPool;

async fn limit(centre: &Centre, who: &Actor, amount: Option<&str>) -> Result<()> {
    monthly_limit::set(
        &centre.portal,
        who,
        "astro",
        &NewLimit { amount: amount.map(str::to_owned), currency: None },
    )
    .await
}

async fn priced(db: PgPool) -> (Centre, Actor) {
    let centre = Centre::new(db).await;
    centre.apply("[[price]]\nunit = 'cpu'\ncurrency = 'EUR'\nper_unit = '0.60'").await;
    let lead = centre.member("astro", "lee", true).await;
    limit(&centre, &lead, Some("1.00")).await.unwrap();
    (centre, lead)
}

#[sqlx::test(migrations = false)]
async fn the_limit_counts_this_months_charges_and_holds_but_nothing_unbilled(db: PgPool) {
    let (centre, lead) = priced(db).await;
    centre.allocate("astro", 10_000).await;
    centre.tell(Job { start: day(89), ..job(1, 500) }.completed(60)).await;
    centre.tell(job(2, 30).completed(60)).await;
    centre.tell(job(3, 1).hold(50)).await;
    assert_eq!(
        refusal_of(centre.tell(job(4, 1).hold(21)).await),
        "The project's monthly cost limit has insufficient balance: 20 < 21"
    );
    assert_eq!(
        monthly_limit::get(&centre.portal, &lead, "astro").await.unwrap().used.unwrap().plain(),
        "0.80"
    );

    let fund = Fund { rank: 2, is_billed: false, ..Fund::default() };
    let gift = centre.try_allocate(NewAllocation { fund, ..year("astro", 100) }).await.unwrap();
    assert_eq!(payer_of(centre.tell(job(5, 1).hold(100)).await), Some(gift));
    assert!(is_accepted(&centre.tell(job(6, 1).hold(20)).await));
    centre.set_clock(day(120));
    assert!(is_accepted(&centre.tell(Job { start: day(120), ..job(7, 1) }.hold(100)).await));

    let member = centre.person("ada", &[]).await;
    assert_eq!(code(limit(&centre, &member, None).await), "forbidden");
    for wrong in ["-1", "1,000", "0.001", "much"] {
        assert_eq!(code(limit(&centre, &lead, Some(wrong)).await), "invalid_field");
    }
    limit(&centre, &lead, None).await.unwrap();
    assert!(is_accepted(&centre.tell(Job { start: day(120), ..job(8, 1) }.hold(5000)).await));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn it_binds_an_exempt_project_within_a_batch_and_across_servers(db: PgPool) {
    let (centre, _) = priced(db).await;
    projects::describe(&centre.portal, &centre.admin, "astro", None, true).await.unwrap();
    let together = Vec::from_iter((1..=3).map(|id| job(id, 1).hold(35)));
    let outcomes = report_runs(&centre.portal, &centre.admin, CLUSTER, together).await.unwrap();
    assert_eq!(Vec::from_iter(outcomes.iter().map(is_accepted)), [true, true, false]);
    let servers = centre.servers(4).await;
    let outcomes = join_all(
        (10..30).zip(servers.iter().cycle()).map(|(id, server)| server.tell(job(id, 1).hold(7))),
    )
    .await;
    assert_eq!(outcomes.iter().filter(|outcome| is_accepted(outcome)).count(), 4);
    centre.finish().await;
}

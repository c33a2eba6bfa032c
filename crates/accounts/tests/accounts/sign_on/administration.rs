use purser_accounts::tokens;
use purser_domain::Factor;
use purser_ledger::clusters;
use purser_ledger::ledger::factors;
use purser_ledger::ledger::factors::{NewFactor, Subject};
use purser_ledger::ledger::report::report_runs;
use purser_office::staff;
use serde_json::json;
use sqlx::PgPool;

use super::*;

#[sqlx::test(migrations = false)]
async fn what_disabling_ends_does_not_come_back(db: PgPool) {
    let centre = Centre::empty(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let session = centre.with_password("ada", &[]).await;
    let token = tokens::create(portal, admin, "ada", "script").await.unwrap().token;
    let link = links::for_user(portal, admin, "ada").await.unwrap();
    staff::retire(portal, admin, "ada", true).await.unwrap();
    assert_eq!(code(tokens::create(portal, admin, "ada", "another").await), "user_is_disabled");
    assert_eq!(code(links::for_user(portal, admin, "ada").await), "user_is_disabled");

    staff::retire(portal, admin, "ada", false).await.unwrap();
    assert_eq!(centre.who(Ok(session)).await, "not_signed_in");
    assert_eq!(code(tokens::authenticate(portal, &token).await), "not_signed_in");
    assert_eq!(links::purpose(portal, &link).await.unwrap(), None);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_funder_limits_only_a_plain_auditor_and_a_refused_change_changes_nothing(db: PgPool) {
    let centre = Centre::empty(db).await;
    centre.person("ada", &[Role::Auditor]).await;
    centre.change_person("ada", json!({ "funder": "NSF" })).await.unwrap();
    let ada = centre.person("ada", &[Role::Auditor]).await;
    assert_eq!(ada.funder(), Some("NSF"));
    let promotion = json!({ "full_name": "Ada", "roles": ["auditor", "manager"] });
    assert_eq!(code(centre.change_person("ada", promotion).await), "invalid_field");
    assert_eq!(centre.record_of("ada").await.full_name, None);
    centre.change_person("ada", json!({ "roles": ["manager"] })).await.unwrap();
    assert_eq!(centre.record_of("ada").await.funder, None);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_scheduler_stays_with_its_cluster_when_another_takes_the_name(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let old_token = clusters::new_token(portal, admin, CLUSTER).await.unwrap();
    let id = clusters::get(portal, admin, CLUSTER).await.unwrap().id;
    clusters::rename(portal, admin, id, "old").await.unwrap();
    let new_token = clusters::new_token(portal, admin, CLUSTER).await.unwrap();
    for (token, own, other) in [(old_token, "old", CLUSTER), (new_token, CLUSTER, "old")] {
        let scheduler = tokens::authenticate(portal, &token).await.unwrap();
        report_runs(portal, &scheduler, own, Vec::new()).await.unwrap();
        assert_eq!(code(report_runs(portal, &scheduler, other, Vec::new()).await), "forbidden");
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn repricing_a_period_leaves_the_prices_around_it(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let allocation = centre.allocate("astro", 10_000).await;
    let factor = |thousandths, from, until: Option<i64>| NewFactor {
        cluster: CLUSTER.to_owned(),
        subject: Subject::Partition,
        name: "cpu".to_owned(),
        factor: Factor(thousandths),
        valid_from: Some(day(from)),
        valid_until: until.map(day),
    };
    factors::set(portal, admin, &factor(3000, 25, None), true).await.unwrap();
    for start in [19, 20, 26, 30] {
        centre.tell(Job { start: day(start), ..job(start, 100) }.completed(60)).await;
    }
    assert_eq!(centre.figures(allocation).await[2], 100 + 100 + 300 + 300);

    let half_price = factor(500, 20, Some(30));
    let preview = factors::preview(portal, admin, &half_price).await.unwrap();
    assert_eq!([preview.runs, preview.before.0, preview.after.0], [2, 400, 100]);
    factors::set(portal, admin, &half_price, true).await.unwrap();
    centre.tell(job(1, 100).completed(60)).await;
    assert_eq!(centre.figures(allocation).await[2], 100 + 50 + 50 + 300 + 300);
    let empty = factor(500, 20, Some(20));
    assert_eq!(code(factors::set(portal, admin, &empty, true).await), "invalid_field");
    centre.finish().await;
}

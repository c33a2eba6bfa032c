//! The routes and fields that other programs build on.

use serde_json::{Value, json};
use sqlx::PgPool;

use crate::client::{Reply, Site};

async fn hold(site: &Site, changes: Value) -> Reply {
    let mut hold = json!({
        "cluster": "lab", "job": 1, "started_at": site.portal.now(), "user": "member",
        "account": "climate", "partition": "cpu", "billing": 6, "time_limit_minutes": 60,
    });
    hold.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    site.call("scheduler", "POST", "/api/v1/holds", &hold.to_string()).await
}

#[sqlx::test(migrations = false)]
async fn a_hold_is_created_once_and_shows_in_the_balance(db: PgPool) {
    let site = Site::new(db).await;
    let same = json!({ "started_at": site.portal.now() });
    let (first, again) = (hold(&site, same.clone()).await, hold(&site, same).await);
    assert_eq!((first.status, again.status), (201, 200));
    assert_eq!(first.json()["id"], again.json()["id"]);

    let list = site
        .call("member", "GET", "/api/v1/allocations?project=climate&current=true", "")
        .await
        .json();
    let figures = ["project", "resource", "credit", "held", "debit", "balance"]
        .map(|it| &list["items"][0][it]);
    assert_eq!(json!(figures), json!(["climate", "cpu", 60_000, 360, 100, 59_540]));
    assert_eq!(list["next"], Value::Null);
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_refusal_is_a_problem_and_a_failure(db: PgPool) {
    let site = Site::new(db).await;
    let refused = hold(&site, json!({ "job": 9, "billing": 1000 })).await;
    assert_eq!((refused.status, refused.header("content-type")), (409, "application/problem+json"));
    let message = "Requested allocation has insufficient balance: 59900 < 60000";
    assert_eq!(
        (&refused.json()["code"], &refused.json()["detail"]),
        (&json!("insufficient_credit"), &json!(message))
    );
    let failures = site.call("member", "GET", "/api/v1/failures?job=9", "").await.json();
    assert_eq!(
        (&failures["items"][0]["job"], &failures["items"][0]["message"]),
        (&json!(9), &json!(message))
    );
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_bad_field_is_named(db: PgPool) {
    let site = Site::new(db).await;
    for (field, value) in [
        ("billing", json!(-1)),
        ("billing", json!(1.5)),
        ("job", json!("one")),
        ("started_at", json!("yesterday")),
        ("time_limit_minutes", json!(i64::MAX)),
        ("user", json!("a\u{0}b")),
    ] {
        let reply = hold(&site, json!({ field: value })).await;
        assert_eq!(
            (reply.status, &reply.json()["errors"][0]["field"]),
            (422, &json!(field)),
            "{}",
            reply.body
        );
    }
    assert_eq!(hold(&site, json!({ "cluster": "elsewhere" })).await.status, 403);
    assert_eq!(site.call("admin", "GET", "/api/v1/nothing", "").await.json()["code"], "not_found");
    site.finish().await;
}

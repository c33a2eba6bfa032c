//! What tokens and sessions allow, for how long, and the reviews before access is taken away.

use std::sync::atomic::Ordering;

use purser_service::Actor;
use purser_service::accounts::run_as::run_as;
use purser_service::members::roster;
use serde_json::{Value, json};
use sqlx::PgPool;

use crate::client::Site;

async fn token(site: &Site, user: &str, terms: Value) -> Value {
    let path = format!("/api/v1/users/{user}/tokens");
    site.call("admin", "POST", &path, &terms.to_string()).await.json()
}

async fn status(site: &Site, token: &Value, request: &str) -> u16 {
    let (method, path) = request.split_once(' ').unwrap();
    let bearer = format!("Bearer {}", token["token"].as_str().unwrap());
    let body = if path == "/desk/mail" { "From: a@example.org\n\nHelp" } else { "" };
    site.send(method, &format!("/api/v1{path}"), &[("authorization", &bearer)], body).await.status
}

async fn count(db: &PgPool, rows: &str) -> i64 {
    let sql = sqlx::AssertSqlSafe(format!("select count(*) from {rows}"));
    sqlx::query_scalar(sql).fetch_one(db).await.unwrap()
}

#[sqlx::test(migrations = false)]
async fn a_token_does_only_what_its_scope_allows_and_can_revoke_itself(db: PgPool) {
    let site = Site::new(db).await;
    for (scope, expected) in [
        ("read", [200, 403, 403, 403]),
        ("mail", [403, 200, 403, 403]),
        ("full", [200, 200, 200, 204]),
    ] {
        let token = token(&site, "admin", json!({ "name": "script", "scope": scope })).await;
        let requests =
            ["GET /tickets", "POST /desk/mail", "POST /users/member/link", "DELETE /tokens/1"];
        for (request, expected) in requests.into_iter().zip(expected) {
            assert_eq!(status(&site, &token, request).await, expected, "{scope}: {request}");
        }
        assert_eq!(status(&site, &token, &format!("DELETE /tokens/{}", token["id"])).await, 204);
    }
    let useless = token(&site, "member", json!({ "name": "mail", "scope": "mail" })).await;
    assert_eq!(useless["errors"][0]["field"], "scope");
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_persons_token_expires_unless_they_choose_otherwise(db: PgPool) {
    let site = Site::new(db).await;
    let next_year = site.portal.now() + chrono::Duration::days(365);
    let tokens = [
        (token(&site, "member", json!({ "name": "usual" })).await, 401),
        (token(&site, "member", json!({ "name": "dated", "expires_at": next_year })).await, 200),
        (token(&site, "member", json!({ "name": "lasting", "never_expires": true })).await, 200),
        (token(&site, "scheduler@lab", json!({ "name": "agent" })).await, 200),
    ];
    assert_eq!(status(&site, &tokens[0].0, "GET /me").await, 200);
    site.skipped_seconds.store(90 * 86_400, Ordering::Relaxed);
    for (token, expected) in &tokens {
        assert_eq!(status(&site, token, "GET /me").await, *expected, "{token}");
    }
    let past =
        token(&site, "member", json!({ "name": "past", "expires_at": "2020-01-01T00:00:00Z" }))
            .await;
    assert_eq!(past["errors"][0]["field"], "expires_at");
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn strangers_sessions_are_short_few_and_sealed(db: PgPool) {
    let site = Site::new(db.clone()).await;
    let member = site.sign_in("member").await;
    let flood = "insert into sessions select n, '', now() + interval '9 minutes' from generate_series(1, 1100) n";
    sqlx::query(flood).execute(&db).await.unwrap();
    let form = format!("_form=token&_return_to=/account&name={}", "hunter2".repeat(1000));
    let mut cookie = String::new();
    for _ in 0..110 {
        cookie = site.browse("", "POST", "/account/tokens", &form).await.cookie();
    }
    assert_eq!(
        count(&db, "sessions where expiry_date < now() + interval '16 minutes'").await,
        1100
    );
    assert_eq!(count(&db, "sessions where position('hunter2' in data) > 0").await, 0);
    assert_eq!(site.browse(&member, "GET", "/account", "").await.status, 200);

    let cookie = site.browse(&cookie, "POST", "/demo/sign-in", "user=lead").await.cookie();
    assert!(site.browse(&cookie, "GET", "/account", "").await.body.contains("hunter2"));
    assert_eq!(count(&db, "sessions where expiry_date > now() + interval '13 days'").await, 2);
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_browser_that_has_signed_in_is_not_locked_out_by_guesses(db: PgPool) {
    let site = Site::new(db).await;
    let link = site.call("admin", "POST", "/api/v1/users/member/link", "").await.json();
    let password = "password=a+long+enough+phrase";
    let welcome = site
        .browse(
            "",
            "POST",
            link["path"].as_str().unwrap(),
            &format!("{password}&repeated_{password}"),
        )
        .await;
    let mark = welcome.headers.get_all("set-cookie").iter().nth(1).unwrap().to_str().unwrap();
    for _ in 0..10 {
        site.browse("", "POST", "/sign-in", "name=member&password=guess").await;
    }
    for (cookie, expected) in [("", 429), (mark.split(';').next().unwrap(), 303)] {
        let reply =
            site.browse(cookie, "POST", "/sign-in", &format!("name=member&{password}")).await;
        assert_eq!(reply.status, expected);
    }
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_audit_log_of_a_run_as_holds_no_one_time_link(db: PgPool) {
    let site = Site::new(db.clone()).await;
    let request = format!("GET /invitations/{}", "a1".repeat(32));
    run_as(&site.portal, &Actor::system(), "member", &request, false).await.unwrap();
    assert_eq!(count(&db, "journal where action ->> 'request' = 'GET /invitations/…'").await, 1);
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_review_names_the_project_that_loses_its_last_active_lead(db: PgPool) {
    let site = Site::new(db).await;
    let cookie = &site.sign_in("admin").await;
    let warns = async |page: &str, action: &str, form: &str| {
        site.browse(
            cookie,
            "POST",
            &format!("{page}{action}"),
            &format!("_return_to={page}&_form={form}"),
        )
        .await;
        site.browse(cookie, "GET", page, "")
            .await
            .body
            .contains("leaves climate without an active lead")
    };
    let (members, disabling) = ("/projects/climate/members", "status&retired=true");
    roster::add_member(&site.portal, &Actor::system(), "climate", "member", true).await.unwrap();
    assert!(!warns("/people/lead", "/status", disabling).await);
    site.call("admin", "PATCH", "/api/v1/users/member", r#"{"retired":true}"#).await;
    assert!(warns("/people/lead", "/status", disabling).await);
    for part in ["member", "delegate", "none"] {
        assert!(warns(members, "", &format!("member&user=lead&part={part}")).await, "{part}");
    }
    assert_eq!(
        site.call("admin", "GET", "/api/v1/projects", "").await.json()["items"][0]["leads"],
        json!(["lead"])
    );
    assert!(site.browse(cookie, "GET", members, "").await.body.contains("Disabled lead"));
    site.finish().await;
}

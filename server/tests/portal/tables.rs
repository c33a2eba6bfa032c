//! Sorting lists, and finding their rows by what has been typed so far.

use chrono::Duration;
use purser_service::queries::sorted_jobs::MOST_SORTED;
use serde_json::{Value, json};
use sqlx::PgPool;

use crate::client::Site;

async fn column(site: &Site, role: &str, path: &str, field: &str) -> Vec<Value> {
    let page = site.call(role, "GET", &format!("/api/v1{path}"), "").await.json();
    page["items"]
        .as_array()
        .unwrap_or_else(|| panic!("{page}"))
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

#[sqlx::test(migrations = false)]
async fn jobs_are_sorted_and_found_among_those_that_one_may_see(db: PgPool) {
    let site = Site::new(db.clone()).await;
    let runs =
        [(1, "lead", "climate", 30), (2, "member", "climate", 500), (3, "outsider", "other", 900)];
    let runs = runs.map(|(job, user, account, billing)| {
        json!({
            "job": job, "started_at": site.portal.now() - Duration::days(job), "user": user, "account": account,
            "partition": "cpu", "state": "COMPLETED", "elapsed_seconds": 60, "billing": billing,
        })
    });
    site.call(
        "scheduler",
        "POST",
        "/api/v1/clusters/lab/runs",
        &json!({ "runs": runs }).to_string(),
    )
    .await;
    for (query, expected) in [
        ("sort=cost&descending=true", &[2, 7001, 1][..]),
        ("sort=started", &[2, 1, 7001]),
        ("sort=user&descending=true", &[7001, 2, 1]),
        ("sort=elapsed&descending=true&limit=1", &[7001]),
        ("sort=cost&limit=2&cursor=2", &[2]),
        ("q=LEA", &[1]),
        ("q=outsi", &[]),
    ] {
        assert_eq!(
            column(&site, "member", &format!("/jobs?{query}"), "job").await,
            expected,
            "{query}"
        );
    }

    // Past the limit the API refuses, and the page says what it has left out.
    let copy = "insert into runs overriding system value select (jsonb_populate_record(r, jsonb_build_object(
        'id', 100 + n, 'job_id', 10000 + n))).* from runs r, generate_series(1, $1) n where job_id = 1";
    sqlx::query(copy).bind(MOST_SORTED).execute(&db).await.unwrap();
    let refused = site.call("member", "GET", "/api/v1/jobs?sort=cost", "").await;
    assert_eq!(refused.json()["errors"][0]["field"], "sort");
    assert_eq!(column(&site, "member", "/jobs?sort=cost&user=member", "job").await, [7001, 2]);
    let page = site.browse(&site.sign_in("member").await, "GET", "/jobs?sort=cost", "").await;
    assert!(page.body.contains("Only the newest"));
    site.portal.close().await;
}

#[sqlx::test(migrations = false)]
async fn projects_and_tickets_are_sorted_but_not_by_what_only_the_desk_knows(db: PgPool) {
    let site = Site::new(db).await;
    assert_eq!(
        column(&site, "manager", "/projects?sort=members", "name").await,
        ["other", "climate"]
    );
    assert_eq!(
        column(&site, "manager", "/projects?descending=true&limit=1", "name").await,
        ["other"]
    );
    assert_eq!(
        column(&site, "manager", "/projects?sort=lead&descending=true", "name").await,
        ["climate", "other"]
    );

    for (id, subject, priority) in [(1, "Quota exceeded", "urgent"), (2, "a licence server", "low")]
    {
        site.call(
            "member",
            "POST",
            "/api/v1/tickets",
            &json!({ "subject": subject, "body": "B" }).to_string(),
        )
        .await;
        site.call(
            "helpdesk",
            "PATCH",
            &format!("/api/v1/tickets/{id}"),
            &json!({ "priority": priority }).to_string(),
        )
        .await;
    }
    site.call(
        "helpdesk",
        "POST",
        "/api/v1/tickets/1/messages",
        r#"{"body":"suspicious","internal":true}"#,
    )
    .await;
    for (role, query, expected) in [
        ("helpdesk", "sort=priority", &[1, 2][..]),
        ("helpdesk", "sort=priority&descending=true", &[2, 1]),
        ("member", "sort=priority", &[2, 1]),
        ("member", "sort=subject&descending=true", &[1, 2]),
        ("member", "q=quota+exce", &[1]),
        ("helpdesk", "q=suspi", &[1]),
        ("member", "q=suspi", &[]),
    ] {
        assert_eq!(
            column(&site, role, &format!("/tickets?{query}"), "id").await,
            expected,
            "{role} {query}"
        );
    }
    site.finish().await;
}

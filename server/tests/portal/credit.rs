//! Checks that the pages of allocations, categories and maintenance say what really happens.

use chrono::Duration;
use serde_json::{Value, json};
use sqlx::PgPool;

use crate::client::Site;
use crate::forms::{effect_in, send};

/// The manager, signed in.
struct Desk {
    site: Site,
    cookie: String,
}

impl Desk {
    async fn new(db: PgPool) -> Self {
        let site = Site::new(db).await;
        Self { cookie: site.sign_in("manager").await, site }
    }

    async fn post(&self, role: &str, path: &str, body: Value) -> Value {
        let reply =
            self.site.call(role, "POST", &format!("/api/v1{path}"), &body.to_string()).await;
        assert!(reply.status < 300, "{path}: {}", reply.body);
        reply.json()
    }

    async fn page(&self, path: &str) -> String {
        self.site.browse(&self.cookie, "GET", path, "").await.body.replace('\u{a0}', " ")
    }

    async fn send(&self, path: &str, form: &str) -> String {
        send(&self.site, &self.cookie, path, form).await
    }

    /// The review, and the page after confirming it.
    async fn confirm(&self, path: &str, form: &str) -> (String, String) {
        let review = self.send(path, form).await;
        let effect = effect_in(&review).expect("a review").to_owned();
        let done = self.send(path, &format!("{form}&_confirmed={effect}")).await;
        (effect, done)
    }
}

#[sqlx::test(migrations = false)]
async fn a_second_approval_with_other_terms_is_told_what_was_granted(db: PgPool) {
    let desk = Desk::new(db).await;
    let request =
        json!({"kind": "supplement", "allocation": 1, "amount": 60_000, "justification": "More"});
    desk.post("lead", "/requests", request).await;
    let (path, form) = ("/requests/1/approve", "_form=approve&_return_to=/requests/1&amount=");
    desk.confirm(path, &format!("{form}1000")).await;
    assert!(desk.send(path, &format!("{form}1000")).await.contains("The request is approved."));
    let other = desk.send(path, &format!("{form}200")).await;
    assert!(other.contains("already decided: it was approved (1,000 hours of CPU)"));
    assert!(!other.contains("The request is approved."));
    desk.site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn what_was_written_comes_back_once_even_if_its_form_is_gone(db: PgPool) {
    let desk = Desk::new(db).await;
    let request =
        json!({"kind": "supplement", "allocation": 1, "amount": 60_000, "justification": "More"});
    desk.post("lead", "/requests", request).await;
    let (path, form) = ("/requests/1/approve", "_form=approve&_return_to=/requests/1&amount=");
    let (note, heading) = ("&reason=For the reef", "What you wrote was not saved");

    let mistyped = desk.send(path, &format!("{form}lots{note}")).await;
    assert!(mistyped.contains("value=\"For the reef\"") && !mistyped.contains(heading));

    desk.confirm(path, &format!("{form}1000")).await;
    let too_late = desk.send(path, &format!("{form}200{note}")).await;
    assert!(too_late.contains(heading));
    assert_eq!(too_late.matches("For the reef").count(), 1);
    desk.site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn only_the_opened_category_is_changed_or_removed_and_not_while_a_request_waits(db: PgPool) {
    let desk = Desk::new(db).await;
    for name in ["alpha", "beta"] {
        desk.send("/categories", &format!("_form=category&category={name}")).await;
    }
    assert!(!desk.page("/categories?name=alpha").await.contains("name=\"category\""));
    let form = "_form=category&_return_to=/categories?name=alpha&opened=alpha&category=beta";
    desk.send("/categories", &format!("{form}&storage_cap=20,000")).await;
    assert!(desk.page("/categories").await.contains("20,000 GiB<"));

    let request = json!({"kind": "project", "project": "reef", "title": "Reef", "category": "alpha", "cpu": 60, "justification": "New"});
    desk.post("lead", "/requests", request).await;
    let remove = format!("{form}&action=remove");
    let refused = desk.send("/categories", &remove).await;
    assert!(effect_in(&refused).is_none() && refused.contains("request 1 for reef"));
    desk.post("manager", "/requests/1/decline", json!({"reason": "No"})).await;
    let (_, left) = desk.confirm("/categories", &remove).await;
    assert!(left.contains("name=beta") && !left.contains("name=alpha"));
    desk.site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn maintenance_says_closed_and_open_only_when_that_is_so(db: PgPool) {
    let desk = Desk::new(db).await;
    let day = |days| (desk.site.portal.now() + Duration::days(days)).format("%Y-%m-%dT12:00");
    for (from, until) in [(-30, 2), (-30, 3), (10, 11)] {
        let times = format!("starts_at={}&ends_at={}", day(from), day(until));
        let form = format!(
            "_form=maintenance&_return_to=/maintenance/new&partition=lab&title=Work&{times}"
        );
        let (review, _) = desk.confirm("/maintenance", &form).await;
        assert_eq!(review.contains("lab closes now"), from < 0, "{review}");
    }
    for (id, said) in [
        (3, "is called off. Other maintenance"),
        (1, "is over. Other maintenance"),
        (2, "lab is open again."),
    ] {
        let path = format!("/maintenance/{id}");
        let (review, done) =
            desk.confirm(&path, &format!("_form=maintenance&_return_to={path}&action=end")).await;
        assert!(done.contains(said) && review.contains("again") == (id == 2), "{review}");
    }
    desk.site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn storage_is_shown_in_gib_and_each_overdraft_with_its_own_day(db: PgPool) {
    let desk = Desk::new(db).await;
    let day = |days| {
        purser_domain::Calendar::default().midnight(desk.site.portal.now().date_naive())
            + Duration::days(days)
    };
    let storage = json!({"project": "climate", "resource": "storage", "category": "research", "reason": "Award",
        "amount": 20_000_i64 * 200 * 1440, "starts_at": day(0), "ends_at": day(200)});
    desk.post("manager", "/allocations", storage).await;
    for path in ["/allocations", "/projects/climate", "/allocations/3", "/allocations/3/statement"]
    {
        let page = desk.page(path).await;
        assert!(page.contains("20,000 GiB") && !page.contains("96,000,000"), "{path}");
        assert!(!page.contains("GiB hours") && !page.contains("Granted (h)"), "{path}");
    }
    let auditor = desk.site.sign_in("auditor").await;
    let audit_log = desk.site.browse(&auditor, "GET", "/journal.csv", "").await.body;
    assert!(audit_log.lines().any(|line| line.ends_with(",20000")), "{audit_log}");

    for (hours, days) in [(10_000, 30), (100, 5)] {
        let overdraft = json!({"amount": hours * 60, "until": day(days), "reason": "Bridge"});
        desk.post("manager", "/allocations/1/overdrafts", overdraft).await;
    }
    let [soon, late] = [4, 29].map(|days| day(days).format("%-d %b %Y"));
    let said = format!("by 100 h until {soon}, and by another 10,000 h until {late}.");
    assert!(desk.page("/allocations/1").await.contains(&said), "{said}");
    let lowered = desk.send("/overdrafts/1", "_form=overdraft-1&amount=50&reason=Mistyped").await;
    assert!(lowered.contains("The overdraft is 50 hours"));
    let withdrawn =
        desk.send("/overdrafts/2", "_form=overdraft-2&action=withdraw&reason=Over").await;
    assert!(withdrawn.contains("is withdrawn") && withdrawn.contains("overdraw it by 50\u{a0}h"));
    desk.site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_minute_is_not_shown_as_nothing_nor_waiting_usage_as_idleness(db: PgPool) {
    let desk = Desk::new(db).await;
    let run = |job, partition, elapsed| {
        json!({"job": job, "started_at": desk.site.portal.now() - Duration::days(1), "user": "outsider",
            "account": "other", "partition": partition,
            "state": "COMPLETED", "elapsed_seconds": elapsed, "billing": 1})
    };
    desk.post("scheduler", "/clusters/lab/runs", json!({"runs": [run(1, "fresh", 7200)]})).await;
    let member = desk.site.sign_in("outsider").await;
    for path in ["/", "/allocations/2"] {
        let page = desk.site.browse(&member, "GET", path, "").await.body;
        assert!(
            page.contains("Usage of 2\u{a0}h waits") && page.contains("partition fresh"),
            "{path}"
        );
        assert!(!page.contains("Idle") && !page.contains("Nothing has been spent"), "{path}");
    }

    desk.post("scheduler", "/clusters/lab/runs", json!({"runs": [run(2, "cpu", 60)]})).await;
    assert!(desk.page("/jobs").await.contains("1 min"));
    assert!(desk.page("/allocations/2/statement").await.contains("−0.02"));
    assert!(desk.page("/allocations/2/statement.csv").await.contains(",-1,-0.02,"));
    desk.site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_change_that_is_refused_in_part_saves_nothing(db: PgPool) {
    let site = Site::new(db).await;
    for (path, change, status) in [
        ("/api/v1/projects/other", r#"{"title":"Stars","exempt":true,"retired":true}"#, 409),
        ("/api/v1/projects/other", r#"{"title":"Stars","funder":" "}"#, 422),
        ("/api/v1/clusters/lab", r#"{"retired":true,"name":"remote"}"#, 409),
    ] {
        let before = site.call("admin", "GET", path, "").await.body;
        assert_eq!(site.call("admin", "PATCH", path, change).await.status, status);
        assert_eq!(site.call("admin", "GET", path, "").await.body, before);
    }
    site.finish().await;
}

//! An old form never overwrites a newer change.

use serde_json::json;
use sqlx::PgPool;

use crate::client::Site;

/// A page as it was when somebody opened it.
struct Tab<'a> {
    site: &'a Site,
    cookie: String,
    path: &'static str,
    html: String,
}

impl<'a> Tab<'a> {
    async fn open(site: &'a Site, role: &'static str, path: &'static str) -> Self {
        let cookie = site.sign_in(role).await;
        let html = site.browse(&cookie, "GET", path, "").await.body;
        Self { site, cookie, path, html }
    }

    /// Sends the form `id` with these fields, and shows the page that follows.
    async fn send(&mut self, id: &str, fields: &str) {
        let form = self.html.split_once(&format!("<form id=\"{id}\"")).unwrap().1;
        let after = |start: &str| form.split_once(start).unwrap().1.split('"').next().unwrap();
        let shown = after("name=\"_shown\" value=\"").replace("&amp;", "%26");
        let body = format!("_form={id}&_return_to={}&_shown={shown}&{fields}", self.path);
        let sent = self.site.browse(&self.cookie, "POST", after("action=\""), &body).await;
        self.html = self.site.browse(&self.cookie, "GET", sent.header("location"), "").await.body;
    }
}

#[sqlx::test(migrations = false)]
async fn a_role_that_was_taken_away_stays_away(db: PgPool) {
    let site = Site::new(db).await;
    let mut tab = Tab::open(&site, "admin", "/people/manager").await;
    let path = "/api/v1/users/manager";
    site.call("admin", "PATCH", path, r#"{"roles":[],"email":"new@example.org"}"#).await;
    tab.send("person", "full_name=Mo&roles=manager").await;
    let user = site.call("admin", "GET", path, "").await.json();
    assert_eq!(
        json!([user["full_name"], user["roles"], user["email"]]),
        json!(["Mo", [], "new@example.org"])
    );
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_exemption_that_was_lifted_stays_lifted(db: PgPool) {
    let site = Site::new(db).await;
    let path = "/api/v1/projects/other";
    site.call("manager", "PATCH", path, r#"{"exempt":true,"funder":"NSF"}"#).await;
    let mut tab = Tab::open(&site, "manager", "/projects/other/settings").await;
    site.call("admin", "PATCH", path, r#"{"exempt":false,"funder":"DOE"}"#).await;
    tab.send("project", "title=Stars&funder=NSF&exempt=true").await;
    let project = site.call("manager", "GET", path, "").await.json();
    assert_eq!(
        json!([project["title"], project["exempt"], project["funder"]]),
        json!(["Stars", false, "DOE"])
    );
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn any_other_form_comes_back_with_the_newer_change_in_it(db: PgPool) {
    let site = Site::new(db).await;
    let (mut first, mut second) = (
        Tab::open(&site, "manager", "/partitions/1").await,
        Tab::open(&site, "admin", "/partitions/1").await,
    );
    let weights = async || {
        site.call("manager", "GET", "/api/v1/partitions/1", "").await.json()["exact_weights"].take()
    };
    second.send("description", "weights=Node%3D2&rule=sum").await;
    first.send("description", "weights=CPU%3D1&rule=max_tres").await;
    assert!(
        first.html.contains("was changed to “Node=2”") && first.html.contains("value=\"Node=2\"")
    );
    assert_eq!(weights().await, json!({ "list": "Node=2", "rule": "sum" }));
    first.send("description", "weights=Node%3D2&rule=max_tres").await;
    assert_eq!(weights().await, json!({ "list": "Node=2", "rule": "max_tres" }));
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_old_button_neither_takes_nor_resolves_a_ticket_that_has_moved_on(db: PgPool) {
    let site = Site::new(db).await;
    site.call("member", "POST", "/api/v1/tickets", r#"{"subject":"A","body":"B"}"#).await;
    let mut take = Tab::open(&site, "helpdesk", "/tickets/1").await;
    let mut resolve = Tab::open(&site, "helpdesk", "/tickets/1").await;
    site.call("manager", "PATCH", "/api/v1/tickets/1", r#"{"assignee":"manager"}"#).await;
    site.call("member", "POST", "/api/v1/tickets/1/messages", r#"{"body":"Still"}"#).await;
    let ticket = async || site.call("manager", "GET", "/api/v1/tickets/1", "").await.body;

    take.send("take", "assignee=helpdesk").await;
    resolve.send("step", "state=resolved").await;
    assert!(take.html.contains("assignee was changed") && resolve.html.contains("someone wrote"));
    assert!(!ticket().await.contains("helpdesk") && !ticket().await.contains(r#""resolved""#));
    resolve.send("step", "state=resolved").await;
    assert!(ticket().await.contains(r#""state":"resolved""#));
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_form_that_is_sent_twice_does_not_meet_its_own_change(db: PgPool) {
    let site = Site::new(db).await;
    site.call("member", "POST", "/api/v1/tickets", r#"{"subject":"A","body":"B"}"#).await;
    let mut tab = Tab::open(&site, "helpdesk", "/tickets/1").await;
    let (page, fields) = (tab.html.clone(), "priority=normal&category=other&tags=B,a");
    tab.send("triage", fields).await;
    tab.html = page;
    tab.send("triage", fields).await;
    assert!(tab.html.contains("You have sent this form already."));
    site.finish().await;
}

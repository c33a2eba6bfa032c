//! The search box, and its route.

use sqlx::PgPool;

use crate::client::Site;

async fn paths(site: &Site, role: &str, text: &str) -> Vec<String> {
    let reply = site.call(role, "GET", &format!("/api/v1/search?q={text}"), "").await.json();
    let hits = reply["items"].as_array().unwrap_or_else(|| panic!("{text}: {reply}")).iter();
    hits.map(|hit| hit["path"].as_str().unwrap().to_owned()).collect()
}

#[sqlx::test(migrations = false)]
async fn each_role_finds_what_it_may_see_and_nothing_else(db: PgPool) {
    let site = Site::new(db).await;
    let ticket = r#"{"subject":"Restart fails","body":"The checkpoint is empty"}"#;
    assert_eq!(site.call("member", "POST", "/api/v1/tickets", ticket).await.status, 201);
    let note = r#"{"body":"Perhaps a quota","internal":true}"#;
    assert_eq!(site.call("helpdesk", "POST", "/api/v1/tickets/1/messages", note).await.status, 201);

    // What is searched for, and what a member and the help desk find. An outsider finds none of it.
    for (text, member, helpdesk) in [
        ("7001", "/jobs/1", "/jobs/1"),
        ("job+7002", "/refusals/1", "/refusals/1"),
        ("7003", "/why?job=7003&cluster=lab", "/why?job=7003&cluster=lab"),
        ("ALERT", "/jobs/1", ""),
        ("Clim", "/projects/climate", "/projects/climate"),
        ("lea", "/jobs?user=lead", "/people/lead"),
        ("manager", "", "/people/manager"),
        ("checkpoints", "/tickets/1", "/tickets/1"),
        ("%231", "/tickets/1", "/tickets/1"),
        ("Ticket+1", "/tickets/1", "/tickets/1"),
        ("spin-up", "/why?job=7003&cluster=lab", ""),
        ("quota", "", "/tickets/1"),
        ("%25", "", ""),
    ] {
        for (role, expected) in [("member", member), ("helpdesk", helpdesk), ("outsider", "")] {
            assert_eq!(paths(&site, role, text).await.join(" "), expected, "{text} for {role}");
        }
    }
    assert_eq!(paths(&site, "scheduler", "checkpoint").await, [""; 0]);
    let too_long = format!("/api/v1/search?q={}", "a".repeat(501));
    assert_eq!(site.call("member", "GET", &too_long, "").await.status, 422);
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn one_exact_hit_leads_to_its_page_and_the_others_stay_in_reach(db: PgPool) {
    let site = Site::new(db).await;
    let ticket = r#"{"subject":"The climate model","body":"It is slow"}"#;
    site.call("member", "POST", "/api/v1/tickets", ticket).await;
    let cookie = site.sign_in("member").await;
    let get = async |path| site.browse(&cookie, "GET", path, "").await;

    assert_eq!(get("/search?q=7001").await.header("location"), "/jobs/1");
    assert_eq!(get("/search?q=climate").await.header("location"), "/projects/climate");
    assert!(get("/projects/climate").await.body.contains("See 1 other result"));
    assert!(get("/search?q=climate&all=true").await.body.contains("The climate model"));
    assert!(get("/search?q=clim").await.body.contains("href=\"/projects/climate\""));
    assert!(get("/search?q=other").await.body.contains("Nothing that you may see matches"));
    site.finish().await;
}

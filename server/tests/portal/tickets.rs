//! The help desk through the pages and the API.

use serde_json::{Value, json};
use sqlx::PgPool;

use crate::client::{Reply, Site};

const NOTE: &str = "zanzibar";

async fn post(site: &Site, role: &str, path: &str, body: Value) -> Reply {
    let reply = site.call(role, "POST", &format!("/api/v1{path}"), &body.to_string()).await;
    assert!(reply.status < 300, "{path}: {}", reply.body);
    reply
}

/// Every page and route that can be read, with every small id. A new one is tried by itself.
fn readable_paths() -> Vec<String> {
    let pages =
        purser_app::route_list(true).into_iter().map(|(method, path)| (method, path.to_owned()));
    let paths =
        pages.chain(purser_api::route_list()).filter(|route| route.0 == "GET").map(|route| route.1);
    let is_the_desks =
        |path: &str| ["/tickets", "/attachments"].iter().any(|prefix| path.contains(prefix));
    let paths =
        paths.filter(|path| !path.contains('{') || path.contains("{id}")).flat_map(|path| {
            let ids = if is_the_desks(&path) && path.contains("{id}") { 1..=4 } else { 1..=1 };
            ids.map(move |id| path.replace("{id}", &id.to_string()))
        });
    paths.chain((1..=12).map(|id| format!("/articles/new?answer={id}"))).collect()
}

#[sqlx::test(migrations = false)]
async fn an_internal_note_is_on_no_path_that_is_open_to_a_requester(db: PgPool) {
    let site = &crate::notices::site_with_mail(db.clone()).await;
    let ticket = json!({ "subject": "Slow", "body": "Since Monday" });
    let shared =
        json!({ "subject": "Slow", "body": "Since Monday", "shared": true, "copies": ["auditor"] });
    // The manager is a consultant too, and asks ticket 2.
    for (role, new) in [("member", &shared), ("manager", &ticket), ("member", &ticket)] {
        post(site, role, "/tickets", new.clone()).await;
    }
    let mut notes = Vec::new();
    for id in 1..=3 {
        let file = post(site, "helpdesk", &format!("/attachments?name={NOTE}.txt"), json!(NOTE))
            .await
            .json();
        let note = json!({ "body": format!("They are in {NOTE}"), "internal": true, "attachments": [file["id"]] });
        notes.push(
            post(site, "helpdesk", &format!("/tickets/{id}/messages"), note).await.json()["id"]
                .clone(),
        );
    }
    let answer =
        post(site, "helpdesk", "/tickets/1/messages", json!({ "body": "Try again" })).await.json();
    post(site, "helpdesk", "/tickets/3/merge", json!({ "into": 1, "join_readers": true })).await;
    post(site, "helpdesk", "/tickets/2/merge", json!({ "into": 1, "join_readers": true })).await;
    post(
        site,
        "helpdesk",
        "/tickets/1/split",
        json!({ "subject": "Other", "messages": [answer["id"], notes[0]] }),
    )
    .await;
    post(
        site,
        "helpdesk",
        "/desk/changes",
        json!({ "ids": [1, 4], "change": { "state": "resolved" } }),
    )
    .await;

    let paths = readable_paths();
    let shown_to = async |role: &'static str| {
        let (cookie, mut found) = (site.sign_in(role).await, Vec::new());
        for path in &paths {
            let reply = match path.starts_with("/api/") {
                true => site.call(role, "GET", path, "").await,
                false => site.browse(&cookie, "GET", path, "").await,
            };
            found.extend(
                format!("{:?}{}", reply.headers, reply.body)
                    .contains(NOTE)
                    .then_some(path.as_str()),
            );
        }
        found
    };
    let search = async |role, words: &str| {
        let found = site.call(role, "GET", &format!("/api/v1/tickets?q={words}"), "").await.json();
        found["items"].as_array().unwrap().len()
    };
    let for_the_desk = shown_to("helpdesk").await;
    for path in
        ["/tickets/1", "/tickets/4", "/api/v1/tickets/2", "/attachments/1", "/api/v1/attachments/3"]
    {
        assert!(for_the_desk.contains(&path), "{path} is not among {for_the_desk:?}");
    }
    assert_eq!(search("helpdesk", NOTE).await, 2);
    for role in ["member", "manager", "lead"] {
        assert_eq!(shown_to(role).await, [""; 0], "{role}");
        assert_eq!(
            (search(role, NOTE).await, search(role, &format!("-{NOTE}")).await),
            (0, 2),
            "{role}"
        );
        let preview = post(
            site,
            role,
            "/tickets/preview",
            json!({ "subject": format!("{NOTE} {NOTE}.txt") }),
        )
        .await;
        assert_eq!(preview.json()["similar_tickets"], json!([]));
    }
    let as_user = site.call_as(("admin", "member"), "GET", "/api/v1/tickets/1", "").await;
    assert!(as_user.status == 200 && !as_user.body.contains(NOTE));
    assert_eq!(
        site.call_as(("auditor", "helpdesk"), "GET", "/api/v1/tickets/1", "").await.status,
        403
    );
    let told = site.call("member", "GET", "/api/v1/notices", "").await.body;
    let audited = site.call_as(("auditor", "member"), "GET", "/api/v1/notices", "").await;
    assert!(
        told.contains("Try again") && audited.status == 200 && !audited.body.contains("Try again")
    );
    let letters: Vec<String> = sqlx::query_scalar(
        "select outbox::text from outbox union all select notices::text from notices",
    )
    .fetch_all(&db)
    .await
    .unwrap();
    assert!(
        letters.iter().any(|letter| letter.contains("Try again"))
            && letters.iter().all(|letter| !letter.contains(NOTE))
    );
}

#[sqlx::test(migrations = false)]
async fn a_form_that_comes_back_keeps_its_text_and_files_and_no_file_can_run(db: PgPool) {
    let site = Site::new(db).await;
    let cookie = &site.sign_in("member").await;
    let send = async |subject: &str, files: &[(&str, &str)]| {
        let texts = [
            ("_form", "ask"),
            ("_return_to", "/tickets/new"),
            ("draft", "d"),
            ("subject", subject),
            ("body", "<b>Mine</b>"),
        ];
        let texts = texts.iter().map(|(name, value)| (format!("name=\"{name}\""), value));
        let files = files
            .iter()
            .map(|(name, content)| (format!("name=\"attachments\"; filename=\"{name}\""), content));
        let parts = texts.chain(files).map(|(names, value)| {
            format!("--b\r\nContent-Disposition: form-data; {names}\r\n\r\n{value}\r\n")
        });
        let headers = [
            ("cookie", &**cookie),
            ("origin", "http://portal.test"),
            ("content-type", "multipart/form-data; boundary=b"),
        ];
        let sent = site
            .send("POST", "/tickets", &headers, &format!("{}--b--\r\n", String::from_iter(parts)))
            .await;
        site.browse(cookie, "GET", sent.header("location"), "").await.body
    };
    let script = "<script>alert(1)</script>";
    let back = send("Slow", &[("core", &"x".repeat((10 << 20) + 1)), ("page.html", script)]).await;
    for text in ["core is larger than 10 MiB", "&lt;b>Mine", "Leave out page.html"] {
        assert!(back.contains(text), "{text}");
    }
    let ticket = send("Slow", &[]).await;
    assert!(
        ticket.contains("&lt;b&gt;Mine") && ticket.contains("href=\"/attachments/1\""),
        "{ticket}"
    );
    let file = site.browse(cookie, "GET", "/attachments/1", "").await;
    assert_eq!((&*file.body, file.header("content-type")), (script, "application/octet-stream"));
    assert_eq!(file.header("content-disposition"), "attachment; filename*=UTF-8''page.html");
    assert!(file.header("content-security-policy").ends_with("sandbox"));
    let largest =
        site.call("member", "POST", "/api/v1/attachments?name=a", &"x".repeat(10 << 20)).await;
    assert_eq!(largest.json()["bytes"], 10 << 20);
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_page_of_heavy_messages_stays_small_and_leads_to_the_earlier_ones(db: PgPool) {
    let site = &Site::new(db).await;
    post(site, "member", "/tickets", json!({ "subject": "Slow", "body": "Since Monday" })).await;
    let ragged =
        format!("{}|\n{}|\n{}", "|a".repeat(1000), "|-".repeat(1000), "x\n".repeat(22_000));
    for _ in 0..50 {
        post(site, "member", "/tickets/1/messages", json!({ "body": ragged })).await;
    }
    let cookie = &site.sign_in("member").await;
    let page = site.browse(cookie, "GET", "/tickets/1", "").await.body;
    assert!(page.len() < 3 << 20 && !page.contains("<td") && !page.contains("Since Monday"));
    assert!(page.contains("/tickets/1?before=8"));
    assert!(
        site.browse(cookie, "GET", "/tickets/1?before=8", "").await.body.contains("Since Monday")
    );
}

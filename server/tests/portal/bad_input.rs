//! Input that is mistyped, absurd or built to exhaust the server.

use serde_json::json;
use sqlx::PgPool;

use crate::client::Site;

#[sqlx::test(migrations = false)]
async fn a_mistyped_query_or_body_is_refused_and_never_half_read(db: PgPool) {
    let site = Site::new(db).await;
    let grant = r#"{"amount":1,"reason":"A"}"#;
    for (method, path, body, field, remedy) in [
        ("GET", "/jobs?projekt=other", "", "projekt", "project, "),
        ("GET", "/jobs?user=lead&user=member", "", "user", "only once"),
        ("GET", "/me?limit=1", "", "limit", "no query parameters"),
        ("POST", "/allocations/1/grants?retry_key=k", grant, "retry_key", "no query parameters"),
        ("POST", "/allocations/1/grants", &grant.repeat(2), "", "only one JSON object"),
        ("POST", "/clusters/lab/runs", r#"{"runs":[{}]}"#, "runs[0].job", "Give runs[0].job"),
    ] {
        let problem = site.call("admin", method, &format!("/api/v1{path}"), body).await.json();
        assert_eq!(problem["errors"][0]["field"], field, "{path}: {problem}");
        assert!(problem["detail"].as_str().unwrap().contains(remedy), "{path}: {problem}");
    }
    assert_eq!(site.call("admin", "GET", "/api/v1/partitions?limit=9", "").await.status, 200);
    for (query, count) in [("user=member=", 0), ("user=&limit=5", 1)] {
        let jobs = site.call("admin", "GET", &format!("/api/v1/jobs?{query}"), "").await.json();
        assert_eq!(jobs["items"].as_array().unwrap().len(), count, "{query}");
    }
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_absurd_snapshot_or_label_breaks_nothing_that_comes_after(db: PgPool) {
    let site = Site::new(db).await;
    let (cookie, now) = (site.sign_in("member").await, site.portal.now());
    let job = r#"{"cluster":"lab","account":"climate","partition":"cpu","cpus":1,"time_limit_minutes":5}"#;
    for (number, time) in
        [(i64::MAX, "+262142-12-31T00:00:00Z"), (i64::MIN, "-262143-01-01T00:00:00Z")]
    {
        let queued = |job: i64, started_at: Option<&str>| {
            json!({
                "job": job, "user": "member", "account": "climate", "partition": "cpu",
                "nodes": number, "cpus": number, "gpus": number, "memory_mib": number,
                "billing": number, "time_limit_minutes": number, "priority": number,
                "submitted_at": time, "started_at": started_at, "eligible_at": time,
                "expected_start": time, "reason": "Resources",
            })
        };
        let snapshot = json!({
            "taken_at": site.portal.now(),
            "queue": [queued(8001, None), queued(8002, None), queued(8003, Some(time))],
            "partitions": [{ "name": "cpu", "max_time_minutes": number }],
            "nodes": [{ "name": "a", "partitions": ["cpu"], "is_up": true, "cpus": number, "memory_mib": number }],
            "reservations": [{ "name": "r", "starts_at": time, "ends_at": time, "node_count": number }],
        });
        let (snapshot, path) = (snapshot.to_string(), "/api/v1/clusters/lab/snapshot");
        assert_eq!(site.call("scheduler", "PUT", path, &snapshot).await.status, 204);
        for path in ["/", "/queue", "/status", "/reservations"] {
            assert_eq!(site.browse(&cookie, "GET", path, "").await.status, 200, "{number} {path}");
        }
        for (path, body) in [("estimates", job), ("explanations", r#"{"text":"8001"}"#)] {
            let reply = site.call("member", "POST", &format!("/api/v1/{path}"), body).await;
            assert_eq!(reply.status, 200, "{number} {path}: {}", reply.body);
        }
    }

    let far = r#"{"starts_at":"2030-01-01T00:00:00Z","ends_at":"+10000-01-01T00:00:00Z"}"#;
    let paid = site.call("admin", "PUT", "/api/v1/clusters/lab/paid-reservations/r", far).await;
    assert_eq!(paid.json()["errors"][0]["field"], "ends_at");
    let label = String::from_iter(
        (0..1000).flat_map(|index| char::from_u32(0x4e00 + index * index % 20_000)),
    );
    let hold = json!({
        "cluster": "lab", "job": 1, "started_at": now, "user": "member", "account": "climate",
        "partition": "cpu", "billing": 1, "time_limit_minutes": 1, "label": label,
    });
    assert_eq!(
        site.call("scheduler", "POST", "/api/v1/holds", &hold.to_string()).await.status,
        201
    );
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn enclosed_mails_of_any_depth_are_one_attachment_or_are_refused(db: PgPool) {
    const FROM: &str = "From: a@example.org\n";
    let site = Site::new(db).await;
    let deliver = async |mail: &str| site.call("helpdesk", "POST", "/api/v1/desk/mail", mail).await;
    let last_file = async || {
        let file = "select name, convert_from(content, 'UTF8') from ticket_files order by id desc";
        sqlx::query_as::<_, (String, String)>(file).fetch_one(site.portal.pool()).await.unwrap()
    };
    let long = format!("Content-Type: {}message/global\n\n", " ".repeat(5000));
    for level in ["Content-Type: message/rfc822\n\n", "content -TYPE:Message/RFC822\n\n", &long] {
        let nested = |depth| format!("{FROM}{level}").repeat(depth) + "Hello";
        assert_eq!(deliver(&nested(50)).await.json()["outcome"], "opened");
        assert!(last_file().await == ("mail.eml".to_owned(), nested(49)), "{level:.40}");
    }
    let deep = format!("{FROM}Content-Type: message/rfc822\n\n").repeat(20_000);
    assert!(deliver(&deep).await.body.contains("over 1,000 parts"));

    let encoded = "Content-Type: message/rfc822\nContent-Transfer-Encoding: quoted-printable\n\n";
    let hidden = [FROM, encoded, &deep.replace("Type", "=54ype")].concat();
    assert_eq!(deliver(&hidden).await.json()["outcome"], "opened");
    assert!(last_file().await.1 == deep);
    site.finish().await;
}

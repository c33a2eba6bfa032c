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
        .map(|field| &list["items"][0][field]);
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
    assert_eq!(hold(&site, json!({ "cluster": "remote" })).await.status, 403);
    let mistyped = site
        .call(
            "admin",
            "PUT",
            "/api/v1/clusters/lab/mode",
            r#"{"mode":"observe","projects":["other"]}"#,
        )
        .await;
    assert_eq!(
        (mistyped.status, &mistyped.json()["errors"][0]["field"]),
        (422, &json!("projects"))
    );
    assert_eq!(site.call("admin", "GET", "/api/v1/nothing", "").await.json()["code"], "not_found");
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn running_as_a_user_is_recorded_and_an_auditor_only_reads(db: PgPool) {
    let site = Site::new(db).await;
    let (grants, grant) = ("/api/v1/allocations/1/grants", r#"{"amount":1,"reason":"Test"}"#);
    for (who, method, path, status) in [
        (("admin", "outsider"), "GET", "/api/v1/allocations/1", 404),
        (("admin", "member"), "POST", grants, 403),
        (("admin", "manager"), "POST", grants, 201),
        (("admin", "nobody"), "GET", "/api/v1/me", 404),
        (("auditor", "member"), "GET", "/api/v1/allocations/1", 200),
        (("auditor", "admin"), "POST", grants, 403),
        (("auditor", "member"), "POST", "/api/v1/users/member/tokens", 403),
        (("manager", "member"), "GET", "/api/v1/me", 403),
        (("scheduler", "admin"), "GET", "/api/v1/me", 403),
    ] {
        assert_eq!(site.call_as(who, method, path, grant).await.status, status, "{who:?} {path}");
    }
    let me = site.call_as(("auditor", "admin"), "GET", "/api/v1/me", "").await.json();
    assert_eq!(
        json!([me["user"], me["run_by"], me["roles"]]),
        json!(["admin", "auditor", ["auditor"]])
    );
    let journal = site.call("auditor", "GET", "/api/v1/journal?source=journal", "").await.json();
    let grant = &journal["items"][2];
    assert_eq!(
        json!([grant["actor"], grant["as_user"], grant["action"]]),
        json!(["admin", "manager", format!("POST {grants}")])
    );

    let cookie = site.sign_in("auditor").await;
    site.browse(&cookie, "POST", "/people/manager/run-as", "").await;
    assert!(site.browse(&cookie, "GET", "/", "").await.body.contains("running as manager"));
    assert_eq!(
        site.browse(&cookie, "POST", "/categories", "category=x&resource=cpu").await.status,
        403
    );
    site.browse(&cookie, "POST", "/run-as/stop", "").await;
    assert!(!site.browse(&cookie, "GET", "/", "").await.body.contains("running as"));
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_admin_creates_changes_and_retires_each_kind_of_record(db: PgPool) {
    let site = Site::new(db).await;
    for (kind, new, key, change) in [
        (
            "users",
            json!({ "name": "zed" }),
            "name",
            json!({ "full_name": "Zed", "roles": ["auditor"] }),
        ),
        ("projects", json!({ "name": "zoo" }), "name", json!({ "title": "Zoo", "exempt": true })),
        ("clusters", json!({ "name": "zen" }), "name", json!({ "name": "zen" })),
        (
            "partitions",
            json!({ "cluster": "lab", "name": "z" }),
            "id",
            json!({ "resource": "gpu" }),
        ),
    ] {
        let created =
            site.call("admin", "POST", &format!("/api/v1/{kind}"), &new.to_string()).await;
        assert!(created.status == 201 && created.json()["id"].is_i64(), "{kind}: {}", created.body);
        let path = format!("/api/v1/{kind}/{}", created.json()[key].to_string().trim_matches('"'));
        for change in [&change, &json!({ "retired": true })] {
            assert_eq!(
                site.call("admin", "PATCH", &path, &change.to_string()).await.status,
                200,
                "{path}"
            );
        }
        let record = site.call("auditor", "GET", &path, "").await.json();
        assert_eq!(record["retired"], true, "{path}");
        for (field, value) in change.as_object().unwrap() {
            assert_eq!(&record[field], value, "{path}");
        }
    }
    let retire =
        async || site.call("admin", "PATCH", "/api/v1/projects/other", r#"{"retired":true}"#).await;
    assert_eq!(retire().await.json()["code"], "has_allocations");
    assert_eq!(site.call("admin", "DELETE", "/api/v1/allocations/2", "").await.status, 204);
    assert_eq!(retire().await.status, 200);
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_openapi_document_has_every_route_and_no_loose_reference(db: PgPool) {
    let site = Site::new(db).await;
    let reply = site.call("stranger", "GET", "/api/v1/openapi.json", "").await;
    let document = reply.json();
    for (method, path) in purser_api::route_list() {
        assert!(
            document["paths"][&path][method.as_str().to_lowercase()].is_object(),
            "{method} {path}"
        );
    }
    for rest in reply.body.split("\"$ref\":\"#").skip(1) {
        let pointer = rest.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
    let required = &document["components"]["schemas"]["NewHold"]["required"];
    assert_eq!(
        required,
        &json!([
            "cluster",
            "job",
            "started_at",
            "user",
            "account",
            "partition",
            "billing",
            "time_limit_minutes"
        ])
    );
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn streamed_downloads_can_be_compressed(db: PgPool) {
    let site = Site::new(db).await;
    let (cookie, bearer) =
        (site.sign_in("member").await, format!("Bearer {}", site.tokens["member"]));
    let headers = [("cookie", &*cookie), ("authorization", &bearer), ("accept-encoding", "gzip")];
    for path in ["/api/v1/users/member/export", "/people/member/data.json", "/jobs.csv"] {
        let reply = site.send("GET", path, &headers, "").await;
        assert_eq!((reply.status, reply.header("content-encoding")), (200, "gzip"), "{path}");
    }
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_partition_that_is_sent_back_as_it_was_read_keeps_its_exact_weights(db: PgPool) {
    let site = Site::new(db).await;
    let patch = async |change: Value| {
        site.call("manager", "PATCH", "/api/v1/partitions/1", &change.to_string()).await.json()
    };
    let exact = json!({ "list": "CPU=0.0078125,Node=1", "rule": "sum" });
    let read = patch(json!({ "exact_weights": exact })).await;
    assert_eq!(read["weights"], json!({ "cpu": 8, "memory_gib": 0, "gpu": 0, "max_tres": false }));
    assert_eq!(patch(json!({ "weights": read["weights"] })).await["exact_weights"], exact);

    let thousandths = json!({ "cpu": 500, "memory_gib": 0, "gpu": 0, "max_tres": true });
    assert_eq!(patch(json!({ "weights": thousandths })).await["weights"], thousandths);
    let wrong = patch(json!({ "exact_weights": { "list": "CPU=half", "rule": "sum" } })).await;
    assert!(wrong["detail"].as_str().unwrap().contains("is no weight"), "{wrong}");
    site.finish().await;
}

use serde_json::json;

use super::*;

/// No login has this code, so a person gets through and is told to retype it.
const PEOPLE_TO_RETYPE: &str = "srrrrrrrf";

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /device", "", "s+++++++f"),
    ("POST /device", "user_code=AAAA-AAAA", PEOPLE_TO_RETYPE),
    ("POST /device/decision", "user_code=AAAA-AAAA&approve=true", PEOPLE_TO_RETYPE),
    ("POST /api/v1/device-logins", r#"{"name":"sproject"}"#, ANYONE),
    ("POST /api/v1/device-logins/token", r#"{"device_code":"unknown"}"#, "ccccccccc"),
    ("POST /api/v1/device-logins/find", r#"{"user_code":"AAAA-AAAA"}"#, PEOPLE_TO_RETYPE),
    ("POST /api/v1/device-logins/decision", r#"{"user_code":"AAAA-AAAA","approve":true}"#, PEOPLE_TO_RETYPE),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    check(Site::new(db).await, ROUTES, fill_in).await;
}

#[sqlx::test(migrations = false)]
async fn an_admin_who_runs_as_someone_cannot_approve_for_them(db: PgPool) {
    let site = Site::new(db).await;
    let post = async |role, path: &str, body: &str| {
        site.call(role, "POST", &format!("/api/v1/device-logins{path}"), body).await
    };
    assert_eq!(
        post("stranger", "", &" ".repeat(65 << 10)).await.json()["detail"],
        "Send a body of at most 64 KiB"
    );
    let codes = post("stranger", "", r#"{"name":"sproject"}"#).await.json();
    let approval = &json!({ "user_code": codes["user_code"], "approve": true }).to_string();
    let collection = &json!({ "device_code": codes["device_code"] }).to_string();

    let path = "/api/v1/device-logins/decision";
    assert_eq!(site.call_as(("admin", "member"), "POST", path, approval).await.status, 403);
    let cookie = &site.sign_in("admin").await;
    site.browse(cookie, "POST", "/people/member/run-as", "").await;
    let form = format!("user_code={}&approve=true", codes["user_code"].as_str().unwrap());
    assert_eq!(site.browse(cookie, "POST", "/device/decision", &form).await.status, 403);
    assert_eq!(
        post("stranger", "/token", collection).await.json()["code"],
        "authorization_pending"
    );

    assert_eq!(post("member", "/decision", approval).await.status, 204);
    assert_eq!(post("stranger", "/token", collection).await.json()["user"], "member");
    site.finish().await;
}

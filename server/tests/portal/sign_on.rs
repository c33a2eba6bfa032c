//! Signing in and administering, through routes and pages.

use serde_json::json;
use sqlx::PgPool;

use crate::client::Site;

const PASSWORD: &str = "password=a+long+enough+phrase";

#[sqlx::test(migrations = false)]
async fn only_what_is_new_answers_201(db: PgPool) {
    let site = Site::new(db).await;
    for (path, body) in [
        ("/api/v1/users", r#"{"name":"zed"}"#),
        ("/api/v1/clusters", r#"{"name":"zen"}"#),
        ("/api/v1/partitions", r#"{"cluster":"lab","name":"z"}"#),
    ] {
        let first = site.call("admin", "POST", path, body).await;
        let again = site.call("admin", "POST", path, body).await;
        assert_eq!((first.status, again.status), (201, 200), "{path}");
        assert_eq!(first.json(), again.json());
    }
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_password_alone_opens_nothing_for_staff_who_need_an_app(db: PgPool) {
    let site = Site::new(db).await;
    let rules =
        site.call("admin", "PATCH", "/api/v1/sign-on", r#"{"staff_totp":true}"#).await.json();
    assert_eq!(json!([rules["staff_totp"], rules["local_sign_in"]]), json!([true, true]));
    let link = site.call("admin", "POST", "/api/v1/users/manager/link", "").await.json();
    let form = format!("{PASSWORD}&repeated_{PASSWORD}");
    let reply = site.browse("", "POST", link["path"].as_str().unwrap(), &form).await;
    assert_eq!(reply.header("location"), "/sign-in/code");
    for (method, path) in [("GET", "/"), ("GET", "/people"), ("POST", "/account/tokens")] {
        let page = site.browse(&reply.cookie(), method, path, "name=x").await;
        assert!(page.header("location").starts_with("/sign-in"), "{path}");
    }
    assert!(site.browse(&reply.cookie(), "GET", "/sign-in/code", "").await.body.contains("<svg"));
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn running_as_someone_does_not_change_how_they_sign_in(db: PgPool) {
    let site = Site::new(db).await;
    for (path, body) in [
        ("/api/v1/me/email", r#"{"email":"admin@example.org"}"#),
        ("/api/v1/me/totp", r#"{"current_password":"","secret":"","code":""}"#),
    ] {
        assert_eq!(
            site.call_as(("admin", "member"), "PUT", path, body).await.status,
            403,
            "{path}"
        );
    }
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn saving_a_person_leaves_an_unverified_address_unverified(db: PgPool) {
    let site = Site::new(db).await;
    let address = r#"{"email":"someone@example.org"}"#;
    assert_eq!(
        site.call("member", "PUT", "/api/v1/me/email", address).await.json()["mailed"],
        false
    );
    let cookie = site.sign_in("admin").await;
    let page = site.browse(&cookie, "GET", "/people/member", "").await.body;
    assert!(page.contains(">someone@example.org") && !page.contains("\"someone@example.org"));
    site.browse(&cookie, "POST", "/people/member", "roles=auditor&funder=NSF").await;
    let member = site.call("admin", "GET", "/api/v1/users/member", "").await.json();
    assert_eq!(
        json!([member["email"], member["email_verified"], member["funder"]]),
        json!(["someone@example.org", false, "NSF"])
    );
    for path in ["/api/v1/journal", "/api/v1/users", "/api/v1/tokens"] {
        assert_eq!(site.call("member", "GET", path, "").await.status, 403, "{path}");
    }
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_audit_log_keeps_text_as_text_and_explains_a_bad_search(db: PgPool) {
    let site = Site::new(db).await;
    let cookie = site.sign_in("auditor").await;
    let page = site.browse(&cookie, "GET", "/journal?q=grant+climate", "").await.body;
    assert!(page.contains("script&gt;alert") && !page.contains("<script>alert"));
    let csv = site.browse(&cookie, "GET", "/journal.csv?q=grant+climate", "").await.body;
    assert_eq!(csv.lines().count(), 2, "{csv}");
    assert!(csv.ends_with(",1,60000,1000,\n"), "{csv}");
    for query in
        ["q=%00", "from=0001-01-01", "from=2031-01-01&to=2030-01-01", "source=x", "cursor=x"]
    {
        let reply = site.browse(&cookie, "GET", &format!("/journal?{query}"), "").await;
        assert_eq!(reply.status, 422, "{query}");
    }
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_admin_brings_a_cluster_into_use_and_retires_it_with_forms(db: PgPool) {
    let site = Site::new(db).await;
    let cookie = &site.sign_in("admin").await;
    let post = async |path, form: &str| site.browse(cookie, "POST", path, form).await.body;
    let read = async |path| site.call("admin", "GET", path, "").await.json();
    let confirm = async |page, path, form: &str| {
        let form = format!("_form={form}&_return_to={page}");
        post(path, &form).await;
        let review = site.browse(cookie, "GET", page, "").await.body;
        let effect = review.split("name=\"_confirmed\" value=\"").nth(1).expect("a review");
        post(path, &format!("{form}&_confirmed={}", effect.split('"').next().unwrap())).await;
    };

    let shown = post("/admin/clusters", "name=Hall").await;
    let token = format!("Bearer {}", &shown[shown.find("purser_").unwrap()..][..71]);
    let report = async || {
        let headers = [("authorization", &*token)];
        site.send("POST", "/api/v1/clusters/hall/runs", &headers, r#"{"runs":[]}"#).await.status
    };
    assert_eq!(report().await, 200);
    post("/partitions", "cluster=hall&name=big").await;
    let march = "factor&cluster=hall&subject=partition&name=big&factor=2&valid_from=2020-03-01&valid_until=2020-03-31";
    confirm("/factors", "/factors", march).await;
    let factors = read("/api/v1/factors").await;
    let steps = factors["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| json!([step["valid_from"], step["factor"]]));
    assert_eq!(
        steps.collect::<Vec<_>>(),
        [json!(["2020-04-01T00:00:00Z", 1000]), json!(["2020-03-01T00:00:00Z", 2000])]
    );

    let id = &read("/api/v1/clusters/hall").await["id"];
    let retire = format!("/admin/clusters/{id}/retired");
    confirm("/admin/clusters", &retire, &format!("cluster{id}&retired=true")).await;
    assert_eq!(report().await, 403);
    site.finish().await;
}

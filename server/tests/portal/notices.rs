//! Notices through the pages and the API.

use purser_service::alerts;
use purser_service::mail::{Mailer, switch};
use serde_json::json;
use sqlx::PgPool;

use crate::client::Site;

/// The member and the lead have notices 1 and 2, of the refused job, and everyone has an address.
/// A mail server is known, but nothing empties the outbox.
pub async fn site_with_mail(db: PgPool) -> Site {
    let site = Site::new(db.clone()).await;
    let addresses = "update users set email = id || '@example.org', email_verified = true";
    sqlx::query(addresses).execute(&db).await.unwrap();
    let mailer = Mailer::new("smtp://127.0.0.1", "hpc@example.org", None).unwrap();
    switch::announce(&site.portal, &mailer).await.unwrap();
    alerts::raise_and_post(&site.portal).await.unwrap();
    site
}

#[sqlx::test(migrations = false)]
async fn only_its_own_reader_marks_a_notice_as_read(db: PgPool) {
    let site = site_with_mail(db).await;
    let unread = async |role| {
        let page = site.call(role, "GET", "/api/v1/notices?unread=true", "").await.json();
        page["items"].as_array().unwrap().len()
    };
    let admin = site.sign_in("admin").await;
    site.browse(&admin, "POST", "/people/member/run-as", "").await;
    assert_eq!(
        site.browse(&admin, "GET", "/notices/1", "").await.header("location"),
        "/refusals/1"
    );
    assert_eq!(unread("member").await, 1);

    site.browse(&site.sign_in("member").await, "GET", "/notices/1", "").await;
    site.call("lead", "POST", "/api/v1/notices/read", r#"{"up_to":1}"#).await;
    assert_eq!((unread("member").await, unread("lead").await), (0, 1));
    site.call("lead", "POST", "/api/v1/notices/read", "{}").await;
    assert_eq!(unread("lead").await, 0);

    let change = async |topics| {
        site.call(
            "lead",
            "PATCH",
            "/api/v1/notices/settings",
            &json!({ "topics": topics }).to_string(),
        )
        .await
    };
    let topics = &change(json!({"expiry": "daily"})).await.json()["topics"];
    assert_eq!((&topics["expiry"], &topics["refusal"]), (&json!("daily"), &json!("at_once")));
    assert_eq!(change(json!({"expiry": "weekly"})).await.status, 422);
    assert_eq!(change(json!({"weather": "daily"})).await.status, 422);
    site.finish().await;
}

//! A person's time zone.

use chrono::{DateTime, Duration, Utc};
use sqlx::PgPool;

use crate::client::Site;

#[sqlx::test(migrations = false)]
async fn pages_show_moments_in_the_zone_that_each_reader_chose(db: PgPool) {
    let site = Site::new(db).await;
    let choose = async |name| {
        let body = format!(r#"{{"timezone":"{name}"}}"#);
        site.call("member", "PUT", "/api/v1/me/timezone", &body).await.status
    };
    assert_eq!([choose("Mars/Olympus").await, choose("asia/tokyo").await], [422, 204]);
    assert_eq!(site.call("member", "GET", "/api/v1/me", "").await.json()["timezone"], "Asia/Tokyo");

    let jobs = site.call("member", "GET", "/api/v1/jobs?job=7001", "").await.json();
    let started: DateTime<Utc> = jobs["items"][0]["started_at"].as_str().unwrap().parse().unwrap();
    for (role, hours, abbreviation, name) in
        [("member", 9, "JST", "Tokyo time"), ("lead", 0, "UTC", "UTC")]
    {
        let cookie = site.sign_in(role).await;
        let local = (started + Duration::hours(hours)).format("%-d %b %Y, %H:%M:%S");
        let page = site.browse(&cookie, "GET", "/jobs/1", "").await.body;
        assert!(page.contains(&format!("{local} {abbreviation}")), "{role}");
        assert!(page.contains(&format!("Booked ({name})")), "{role}");
    }
    site.finish().await;
}

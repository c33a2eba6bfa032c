use super::*;

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /events", "", SIGNED_IN),
    ("GET /api/v1/events", "", SIGNED_IN),
    ("POST /fn/page", r#"{"address":"/jobs","is_refresh":true}"#, SIGNED_IN),
    ("POST /fn/places", r#"{"text":"700"}"#, SIGNED_IN),
    ("POST /fn/unread-notices", "{}", SIGNED_IN),
    ("POST /fn/node", r#"{"cluster":"lab","partition":"cpu","place":0}"#, SIGNED_IN),
    ("POST /banner/dismiss", "lines=1", SIGNED_IN),
    ("GET /machine", "", SIGNED_IN),
    ("GET /api/v1/clusters/{name}/machine", "", SIGNED_IN),
    ("GET /api/v1/troubles", "", SIGNED_IN),
    ("GET /api/v1/allocations-at-risk", "", STAFF),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    let site = Site::new(db).await;
    let nodes =
        r#"{"taken_at":"2026-03-18T10:00:00Z","nodes":[{"name":"n1","partitions":["cpu"]}]}"#;
    site.call("scheduler", "PUT", "/api/v1/clusters/lab/snapshot", nodes).await;
    check(site, ROUTES, fill_in).await;
}

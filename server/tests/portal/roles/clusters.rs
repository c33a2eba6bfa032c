use super::*;

const FACTOR: &str = r#"{"cluster":"lab","subject":"qos","name":"high","factor":2000}"#;

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /partitions", "", STAFF),
    ("POST /partitions", "cluster=lab&name=added", MANAGER),
    ("POST /partitions/{id}/retired", "retired=false", MANAGER),
    ("GET /admin/clusters", "", ADMIN),
    ("POST /admin/clusters", "name=lab", ADMIN),
    ("POST /admin/clusters/{id}/retired", "retired=false", ADMIN),
    ("GET /partitions/{id}", "", MANAGER),
    ("POST /partitions/{id}/resource", "resource=cpu", MANAGER),
    ("POST /partitions/{id}/description", "weights=CPU%3D1&rule=sum", MANAGER),
    ("GET /factors", "", STAFF),
    ("POST /factors", "cluster=lab&subject=qos&name=high&factor=2", MANAGER),
    ("POST /clusters/{id}/mode", "mode=enforce", MANAGER),
    ("POST /clusters/{id}/name", "name=lab", MANAGER),
    ("GET /api/v1/clusters", "", SIGNED_IN),
    ("GET /api/v1/setup-problems", "", STAFF),
    ("POST /api/v1/clusters", r#"{"name":"new"}"#, ADMIN),
    ("GET /api/v1/clusters/{name}", "", SIGNED_IN),
    ("PATCH /api/v1/clusters/{name}", "{}", MANAGER),
    ("PUT /api/v1/clusters/{name}/mode", r#"{"mode":"enforce","project":"climate"}"#, MANAGER),
    ("GET /api/v1/clusters/{name}/queue", "", SIGNED_IN),
    ("POST /api/v1/clusters/{name}/runs", r#"{"runs":[]}"#, SCHEDULER),
    ("GET /api/v1/clusters/{name}/snapshot", "", STAFF_OR_SCHEDULER),
    ("PUT /api/v1/clusters/{name}/snapshot", r#"{"taken_at":"2020-01-01T00:00:00Z"}"#, SCHEDULER),
    ("GET /api/v1/clusters/{name}/balances", "", STAFF_OR_SCHEDULER),
    ("PUT /api/v1/clusters/{name}/paid-reservations/{reservation}", r#"{"starts_at":"2030-01-01T00:00:00Z","ends_at":"2031-01-01T00:00:00Z"}"#, MANAGER),
    ("GET /api/v1/partitions", "", SIGNED_IN),
    ("POST /api/v1/partitions", r#"{"cluster":"lab","name":"new"}"#, MANAGER),
    ("GET /api/v1/partitions/{id}", "", SIGNED_IN),
    ("PATCH /api/v1/partitions/{id}", "{}", MANAGER),
    ("GET /api/v1/factors", "", STAFF),
    ("POST /api/v1/factors", FACTOR, MANAGER),
    ("POST /api/v1/factors/preview", FACTOR, MANAGER),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    check(Site::new(db).await, ROUTES, fill_in).await;
}

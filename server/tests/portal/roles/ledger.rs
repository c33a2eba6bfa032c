use super::*;

const OUTAGE: &str = r#"{"cluster":"lab","starts_at":"2020-01-01T00:00:00Z","ends_at":"2020-01-02T00:00:00Z","reason":"Test"}"#;
const CREDIT: &str = r#"{"amount":1,"reason":"Test"}"#;
const MOVEMENT: &str = "amount=1&reason=Test&to=2&until=2199-01-01&ends_at=2199-01-01";
const NEW_ALLOCATION: &str = "project=new&resource=cpu&category=research&starts_at=2030-01-01&ends_at=2030-12-31&amount=1&reason=Test";

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /", "", SIGNED_IN),
    ("GET /allocations", "", SIGNED_IN),
    ("GET /allocations/new", "", MANAGER),
    ("POST /allocations", NEW_ALLOCATION, MANAGER),
    ("GET /allocations/{id}", "", PROJECT),
    ("GET /allocations/{id}/burn-down.csv", "", PROJECT),
    ("GET /allocations/{id}/users.csv", "", PROJECT),
    ("GET /allocations/{id}/days.csv", "", PROJECT),
    ("GET /allocations/{id}/statement", "", PROJECT),
    ("GET /allocations/{id}/statement.csv", "", PROJECT),
    ("GET /allocations/{id}/credit", "", PROJECT_MANAGER),
    ("POST /allocations/{id}/grants", MOVEMENT, PROJECT_MANAGER),
    ("POST /allocations/{id}/transfers", MOVEMENT, PROJECT_MANAGER),
    ("POST /allocations/{id}/overdrafts", MOVEMENT, PROJECT_MANAGER),
    ("POST /allocations/{id}/withdrawals", MOVEMENT, PROJECT_MANAGER),
    ("POST /allocations/{id}/end", MOVEMENT, PROJECT_MANAGER),
    ("GET /projects", "", SIGNED_IN),
    ("GET /projects/{name}", "", PROJECT),
    ("GET /projects/{name}/users.csv", "", PROJECT),
    ("GET /projects/{name}/days.csv", "", PROJECT),
    ("GET /projects/{name}/settings", "", PROJECT_MANAGER),
    ("POST /projects/{name}/settings", "title=Climate", PROJECT_MANAGER),
    ("GET /jobs", "", SIGNED_IN),
    ("GET /jobs.csv", "", SIGNED_IN),
    ("GET /jobs/{id}", "", PROJECT),
    ("POST /jobs/{id}/refunds", MOVEMENT, PROJECT_REFUNDER),
    ("GET /refusals", "", SIGNED_IN),
    ("GET /refusals/{id}", "", PROJECT),
    ("GET /queue", "", SIGNED_IN),
    ("GET /plan", "", SIGNED_IN),
    ("POST /plan", "script=%23SBATCH+-t+5", SIGNED_IN),
    ("POST /fn/what-if", r#"{"query":"partition=1&cpus=1&time_limit_minutes=1"}"#, SIGNED_IN),
    ("GET /api-reference", "", ANYONE),
    ("GET /api/v1/allocations", "", SIGNED_IN),
    ("POST /api/v1/allocations", r#"{"project":"for-ROLE","resource":"cpu","category":"research","starts_at":"2030-01-01T00:00:00Z","ends_at":"2031-01-01T00:00:00Z","amount":1,"reason":"Test"}"#, MANAGER),
    ("GET /api/v1/allocations/{id}", "", PROJECT),
    ("PATCH /api/v1/allocations/{id}", r#"{"reason":"Test"}"#, PROJECT_MANAGER),
    ("GET /api/v1/allocations/{id}/usage", "", PROJECT),
    ("GET /api/v1/allocations/{id}/statement", "", PROJECT),
    ("POST /api/v1/allocations/{id}/grants", CREDIT, PROJECT_MANAGER),
    ("POST /api/v1/allocations/{id}/withdrawals", CREDIT, PROJECT_MANAGER),
    ("POST /api/v1/allocations/{id}/transfers", r#"{"amount":1,"reason":"Test","to":2}"#, PROJECT_MANAGER),
    ("POST /api/v1/allocations/{id}/overdrafts", r#"{"amount":1,"reason":"Test","until":"2199-01-01T00:00:00Z"}"#, PROJECT_MANAGER),
    ("PATCH /api/v1/overdrafts/{id}", CREDIT, PROJECT_MANAGER),
    ("POST /overdrafts/{id}", "amount=0.02&reason=Test", PROJECT_MANAGER),
    ("POST /allocations/{id}/cancel", "_form=cancel", PROJECT_MANAGER),
    ("GET /outage-refund", "", MANAGER),
    ("POST /outage-refund", "_form=outage", MANAGER),
    ("POST /api/v1/outage-refunds/preview", OUTAGE, MANAGER),
    ("POST /api/v1/outage-refunds", OUTAGE, MANAGER),
    ("GET /api/v1/entries", "", STAFF),
    ("GET /api/v1/audit", "", AUDITOR),
    ("POST /api/v1/quotes", r#"{"partition":1,"project":"climate","cpus":1,"time_limit_minutes":1}"#, PROJECT),
    ("POST /api/v1/holds", r#"{"cluster":"lab","job":7004,"started_at":"2030-01-01T00:00:00Z","user":"member","account":"climate","partition":"cpu","billing":0,"time_limit_minutes":1}"#, SCHEDULER),
    ("GET /api/v1/holds", "", SIGNED_IN),
    ("GET /api/v1/jobs", "", SIGNED_IN),
    ("GET /api/v1/jobs/{id}", "", PROJECT),
    ("POST /api/v1/jobs/{id}/refunds", CREDIT, PROJECT_REFUNDER),
    ("GET /api/v1/failures", "", SIGNED_IN),
    ("GET /api/v1/failures/{id}", "", PROJECT),
    ("GET /api/v1/projects", "", SIGNED_IN),
    ("POST /api/v1/projects", r#"{"name":"new"}"#, MANAGER),
    ("GET /api/v1/projects/{name}", "", PROJECT),
    ("PATCH /api/v1/projects/{name}", r#"{"private_jobs":false}"#, PROJECT_LEAD),
    ("PATCH /api/v1/projects/{name}", r#"{"funder":"Acorn"}"#, PROJECT_MANAGER),
    ("PATCH /api/v1/projects/{name}", r#"{"exempt":false}"#, PROJECT_MANAGER),
    ("GET /api/v1/projects/{name}/usage", "", PROJECT),

    // Last, because they take away what the others need.
    ("DELETE /api/v1/allocations/{id}", "", PROJECT_MANAGER),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    let (site, overdraft) =
        (Site::new(db).await, r#"{"amount":1,"reason":"Test","until":"2199-01-01T00:00:00Z"}"#);
    assert!(
        site.call("manager", "POST", "/api/v1/allocations/1/overdrafts", overdraft).await.status
            < 300
    );
    check(site, ROUTES, fill_in).await;
}

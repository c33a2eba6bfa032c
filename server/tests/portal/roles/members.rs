use super::*;

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("POST /allocations/{id}/caps", "user=member", PROJECT_LEAD),
    ("POST /projects/{name}/members", "user=newcomer", PROJECT_MANAGER),
    ("PUT /api/v1/allocations/{id}/caps/{user}", "{}", PROJECT_LEAD),
    ("GET /api/v1/projects/{name}/members", "", PROJECT),
    ("PUT /api/v1/projects/{name}/members/{user}", "{}", PROJECT_MANAGER),

    // Last, because they take away what the others need.
    ("DELETE /api/v1/projects/{name}/members/{user}", "", "snffff+nn"),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    check(Site::new(db).await, ROUTES, fill_in).await;
}

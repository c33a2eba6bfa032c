use super::*;

/// Nobody here heads one, so only staff find it.
const OF_STAFF: &str = "snnn++++n";
const OF_MANAGERS: &str = "snnnff++n";

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("POST /api/v1/organisations", r#"{"name":"Physics"}"#, MANAGER),
    ("POST /organisations", "name=Science", MANAGER),
    ("GET /organisations", "", SIGNED_IN),
    ("GET /api/v1/organisations", "", SIGNED_IN),
    ("GET /organisations/{id}", "", OF_STAFF),
    ("GET /api/v1/organisations/{id}", "", OF_STAFF),
    ("PATCH /api/v1/organisations/{id}", r#"{"name":"Physics"}"#, OF_MANAGERS),
    ("POST /organisations/{id}/name", "name=Physics", OF_MANAGERS),
    ("PUT /api/v1/organisations/{id}/parent", r#"{"parent":"Science"}"#, OF_MANAGERS),
    ("POST /organisations/{id}/parent", "parent=Science", OF_MANAGERS),
    ("PUT /api/v1/projects/{name}/organisation", r#"{"parent":"Physics"}"#, PROJECT_MANAGER),
    ("POST /organisations/{id}/projects", "project=climate", OF_MANAGERS),
    ("POST /organisations/{id}/heads", "user=auditor", OF_MANAGERS),
    ("PUT /api/v1/organisations/{id}/heads/{user}", "", "snnnff++n"),
    ("DELETE /api/v1/organisations/{id}/heads/{user}", "", "snfnff++n"),
    ("POST /organisations/{id}/removal", "", "snnnffccn"),
    ("DELETE /api/v1/organisations/{id}", "", "snnnffccn"),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    check(Site::new(db).await, ROUTES, fill_in).await;
}

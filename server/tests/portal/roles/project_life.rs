use super::*;

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /join", "", SIGNED_IN),
    ("GET /api/v1/join-requests", "", SIGNED_IN),
    ("POST /api/v1/join-requests", r#"{"project":"climate"}"#, "s+rr++++f"),
    ("GET /api/v1/projects/{name}/join-requests", "", PROJECT_LEAD),
    ("PUT /api/v1/projects/{name}/join-requests/{user}", r#"{"is_accepted":false}"#, "snf+ffnnn"),
    ("POST /projects/{name}/join-requests", "declined=helpdesk", "snf+ffnnn"),
    ("DELETE /api/v1/join-requests/{name}", "", "snnnn+++n"),
    ("POST /join", "project=other", "sr++++++f"),
    ("POST /join/withdrawal", "project=other", "sn++++++n"),
    ("GET /projects/{name}/closing", "", PROJECT_MANAGER),
    ("GET /api/v1/projects/{name}/closing", "", PROJECT_MANAGER),
    ("POST /projects/{name}/closing", "reason=Done", PROJECT_MANAGER),
    ("POST /projects/{name}/reopening", "", PROJECT_MANAGER),
    ("PUT /api/v1/projects/{name}/closing", r#"{"reason":"Done"}"#, PROJECT_MANAGER),
    ("DELETE /api/v1/projects/{name}/closing", "", PROJECT_MANAGER),
    ("POST /projects/{name}/lead", "user=member", PROJECT_LEAD),
    ("PUT /api/v1/projects/{name}/lead", r#"{"user":"member"}"#, "snf+ffffn"),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    check(Site::new(db).await, ROUTES, |path| {
        fill_in(&path.replace("{user}", "outsider").replace("{name}", "climate"))
    })
    .await;
}

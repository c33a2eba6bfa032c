use super::*;

const OVERSEER: &str = "snf+++++n";

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /projects/{name}/members", "", PROJECT),
    ("POST /projects/{name}/members", "user=member", PROJECT_LEAD),
    ("POST /projects/{name}/class-list", "people=newcomer", PROJECT_LEAD),
    ("POST /projects/{name}/privacy", "", PROJECT_LEAD),
    ("POST /allocations/{id}/caps", "user=member", PROJECT_LEAD),
    ("POST /projects/{name}/invited-accounts", "", "snfffff+n"),
    ("GET /invitations/{secret}", "", SIGNED_IN),
    ("POST /invitations/{secret}", "", SIGNED_IN),
    ("GET /membership", "", STAFF),
    ("POST /membership", "cluster=lab", ADMIN),

    ("GET /api/v1/projects/{name}/members", "", PROJECT),
    ("POST /api/v1/projects/{name}/members", r#"{"people":"first second"}"#, PROJECT_LEAD),
    ("PUT /api/v1/projects/{name}/members/{user}", "{}", PROJECT_LEAD),
    ("GET /api/v1/projects/{name}/invitations", "", OVERSEER),
    ("POST /api/v1/projects/{name}/invited-accounts", "", "snfffffcn"),
    ("POST /api/v1/invitations/{secret}", "", "snnnnnnnn"),
    ("GET /api/v1/allocations/{id}/caps", "", PROJECT),
    ("PUT /api/v1/allocations/{id}/caps", "{}", PROJECT_LEAD),
    ("PUT /api/v1/allocations/{id}/caps/{user}", "{}", PROJECT_LEAD),
    ("GET /api/v1/clusters/{name}/accounts", "", STAFF_OR_SCHEDULER),
    ("PUT /api/v1/clusters/{name}/accounts", r#"{"is_followed":false}"#, ADMIN),
    ("GET /api/v1/account-differences", "", STAFF),

    // The lead takes each away, so the manager and the admin find nothing.
    // The page's review of `newcomer` used up invitation 1 to 3.
    ("DELETE /api/v1/projects/{name}/invitations/{id}", "", "snf+ffnnn"),
    ("POST /projects/{name}/invitations/withdraw", "id=5", "snf+ffnnn"),
    ("DELETE /api/v1/projects/{name}/members/{user}", "", "snf+ffnnn"),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    let fill_in = |path: &str| fill_in(&path.replace("/invitations/{id}", "/invitations/4"));
    check(Site::new(db).await, ROUTES, fill_in).await;
}

use super::*;

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /sign-in", "", ANYONE),
    ("POST /sign-in", "_form=sign-in&name=a&password=b", ANYONE),
    ("POST /sign-out", "", ANYONE),
    ("POST /demo/sign-in", "user=member", ANYONE),
    ("GET /welcome/{secret}", "", "nnnnnnnnn"),
    ("POST /welcome/{secret}", "_form=welcome", ANYONE),
    ("GET /account", "", SIGNED_IN),
    ("POST /account/unit", "unit=minutes", SIGNED_IN),
    ("POST /account/password", "_form=password", SIGNED_IN),
    ("POST /account/tokens", "name=Test", SIGNED_IN),
    ("GET /people", "", STAFF),
    ("POST /people", "name=newcomer", ADMIN),
    ("GET /people/{name}", "", STAFF),
    ("POST /people/{name}", "full_name=Someone", ADMIN),
    ("POST /people/{name}/link", "", ADMIN),
    ("POST /people/{name}/run-as", "", AUDITOR),
    ("POST /run-as/stop", "", SIGNED_IN),
    ("GET /journal", "", AUDITOR),
    ("GET /api/v1/me", "", SIGNED_IN),
    ("GET /api/v1/users", "", STAFF),
    ("POST /api/v1/users", r#"{"name":"new"}"#, ADMIN),
    ("GET /api/v1/users/{name}", "", STAFF),
    ("PATCH /api/v1/users/{name}", "{}", ADMIN),
    ("POST /api/v1/users/{name}/link", "", ADMIN),
    ("GET /api/v1/users/{name}/tokens", "", "sf+ff+f+f"),
    ("POST /api/v1/users/{name}/tokens", r#"{"name":"new"}"#, "sf+ffff+f"),
    ("GET /api/v1/journal", "", AUDITOR),

    // Last, because they take away what the others need.
    // Token 1 is the outsider's. Once they have revoked it, they are a stranger to the API.
    ("DELETE /api/v1/tokens/{id}", "", "s+nnnnnnn"),
    // Token 2 is the member's.
    ("POST /account/tokens/{id}/revoke", "", "sn+nnnnnn"),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    check(Site::new(db).await, ROUTES, fill_in).await;
}

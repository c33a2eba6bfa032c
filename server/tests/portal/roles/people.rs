use super::*;

/// Only an admin gets as far as finding that there is none.
const ADMIN_IN_VAIN: &str = "sffffffnf";
const SIGNED_IN_IN_VAIN: &str = "snnnnnnnn";
/// For bodies that hold a wrong password or issuer: `r` gets through, and is told to retype.
const SIGNED_IN_TO_RETYPE: &str = "srrrrrrrr";
const ADMIN_TO_RETYPE: &str = "sffffffrf";
const PROVIDER: &str =
    r#"{"label":"","issuer":"","client_id":"","scopes":"","claim":"","creates_users":true}"#;

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /sign-in", "", ANYONE),
    ("POST /sign-in", "_form=sign-in&name=a&password=b", ANYONE),
    ("GET /sign-in/code", "", SIGNED_IN),
    ("POST /sign-in/code", "", "sssssssss"),
    ("GET /sign-on", "", "nnnnnnnnn"),
    ("GET /sign-on/callback", "", "nnnnnnnnn"),
    ("GET /forgotten-password", "", ANYONE),
    ("POST /forgotten-password", "_form=reset&name=member", ANYONE),
    ("POST /sign-out", "", ANYONE),
    ("POST /demo/sign-in", "user=member", ANYONE),
    ("GET /welcome/{secret}", "", "nnnnnnnnn"),
    ("POST /welcome/{secret}", "_form=welcome", ANYONE),
    ("GET /account", "", SIGNED_IN),
    ("POST /account/unit", "unit=minutes", SIGNED_IN),
    ("POST /account/timezone", "timezone=Europe/Oslo", SIGNED_IN),
    ("GET /search", "", SIGNED_IN),
    ("POST /account/password", "_form=password", SIGNED_IN),
    ("POST /account/email", "email=ROLE@example.org", SIGNED_IN),
    ("GET /account/email/{secret}", "", SIGNED_IN_IN_VAIN),
    ("POST /account/email/{secret}", "", SIGNED_IN_IN_VAIN),
    ("POST /account/identity", "", SIGNED_IN_IN_VAIN),
    ("GET /account/authenticator", "", SIGNED_IN),
    ("POST /account/authenticator", "_form=app", SIGNED_IN),
    ("POST /account/authenticator/remove", "_form=app", SIGNED_IN),
    ("POST /account/tokens", "name=Test", SIGNED_IN),
    ("GET /people", "", STAFF),
    ("POST /people", "name=newcomer", ADMIN),
    ("GET /people/{name}", "", STAFF),
    ("POST /people/{name}", "full_name=Someone", ADMIN),
    ("POST /people/{name}/link", "", ADMIN),
    ("POST /people/{name}/status", "retired=false", ADMIN),
    ("POST /people/{name}/authenticator/remove", "", ADMIN_IN_VAIN),
    ("POST /identities/{id}/disconnect", "", ADMIN_IN_VAIN),
    ("POST /people/{name}/run-as", "", AUDITOR),
    ("POST /run-as/stop", "", SIGNED_IN),
    ("GET /admin/tasks", "", ADMIN),
    ("GET /api/v1/tasks", "", ADMIN),
    ("GET /journal", "", AUDITOR),
    ("GET /journal.csv", "", AUDITOR),
    ("GET /admin", "", ADMIN),
    ("GET /admin/tokens", "", ADMIN),
    ("POST /admin/desk-secret", "", ADMIN),
    ("DELETE /api/v1/desk/secret", "", ADMIN),
    ("GET /admin/sign-on", "", ADMIN),
    ("POST /admin/sign-on", "local_sign_in=true", ADMIN),
    ("POST /admin/sign-on/provider", "_form=provider", ADMIN),
    ("POST /admin/sign-on/provider/remove", "", ADMIN),
    ("GET /api/v1/me", "", SIGNED_IN),
    ("PUT /api/v1/me/timezone", r#"{"timezone":"UTC"}"#, SIGNED_IN),
    ("GET /api/v1/search", "", SIGNED_IN_TO_RETYPE),
    ("GET /api/v1/users", "", STAFF),
    ("POST /api/v1/users", r#"{"name":"new"}"#, ADMIN),
    ("GET /api/v1/users/{name}", "", "sf+f++++f"),
    ("PATCH /api/v1/users/{name}", "{}", ADMIN),
    ("POST /api/v1/users/{name}/link", "", ADMIN),
    ("GET /api/v1/users/{name}/tokens", "", "sf+ff+f+f"),
    ("POST /api/v1/users/{name}/tokens", r#"{"name":"new"}"#, "sf+ffff+f"),
    ("POST /api/v1/users/{name}/invitation", r#"{"email":"member@example.org"}"#, ADMIN),
    ("GET /api/v1/users/{name}/identities", "", "sf+ff+f+f"),
    ("DELETE /api/v1/identities/{id}", "", ADMIN_IN_VAIN),
    ("DELETE /api/v1/users/{name}/totp", "", ADMIN_IN_VAIN),
    ("GET /api/v1/tokens", "", AUDITOR),
    ("GET /api/v1/sign-on", "", AUDITOR),
    ("PATCH /api/v1/sign-on", "{}", ADMIN),
    ("PUT /api/v1/sign-on/provider", PROVIDER, ADMIN_TO_RETYPE),
    ("DELETE /api/v1/sign-on/provider", "", ADMIN),
    ("PUT /api/v1/me/email", r#"{"email":"ROLE@example.org"}"#, SIGNED_IN),
    ("POST /api/v1/me/email/confirm", r#"{"secret":"unknown"}"#, SIGNED_IN_IN_VAIN),
    ("PUT /api/v1/me/password", r#"{"current_password":"","password":""}"#, SIGNED_IN_TO_RETYPE),
    ("POST /api/v1/me/totp/key", "", SIGNED_IN),
    ("PUT /api/v1/me/totp", r#"{"current_password":"","secret":"","code":""}"#, SIGNED_IN_TO_RETYPE),
    ("POST /api/v1/me/totp/remove", r#"{"current_password":"","code":""}"#, SIGNED_IN_TO_RETYPE),
    ("GET /api/v1/journal", "", AUDITOR),

    // Last, because they take away what the others need.
    // Token 1 is the outsider's. Once they have revoked it, they are a stranger to the API.
    ("DELETE /api/v1/tokens/{id}", "", "s+nnnnnnn"),
    // Token 2 is the member's.
    ("POST /account/tokens/{id}/revoke", "", "sn+nnnnnn"),
    ("POST /people/{name}/password/remove", "", ADMIN),
    ("DELETE /api/v1/users/{name}/password", "", "sssffff+f"),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    let site = Site::new(db).await;
    let (to_retype, others): (Vec<Row>, Vec<Row>) =
        ROUTES.iter().partition(|row| row.2.contains('r'));
    for (route, body, expected) in to_retype {
        let (method, path) = route.split_once(' ').unwrap();
        let mut verdicts = String::new();
        for role in std::iter::once("stranger").chain(USERS) {
            let reply = site.call(role, method, path, body).await;
            verdicts.push(if reply.status == 422 { 'r' } else { verdict(route, &reply) });
        }
        assert_eq!(verdicts, expected, "{route}");
    }
    check(site, &others, fill_in).await;
}

use super::*;

/// The person in each path is the member.
const OWN_OR_ADMIN: &str = "sf+ffff+f";

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /people/{name}/data.json", "", OWN_OR_ADMIN),
    ("GET /people/{name}/pseudonymise", "", ADMIN),
    ("POST /people/{name}/pseudonymise", "confirm=member", "sffffffcf"),
    ("GET /admin/privacy", "", ADMIN),
    ("POST /admin/privacy", "keep_days=365", ADMIN),
    ("GET /api/v1/users/{name}/export", "", OWN_OR_ADMIN),
    ("POST /api/v1/users/{name}/pseudonymise", "{}", ADMIN),
    ("GET /api/v1/retention", "", ADMIN),
    ("PUT /api/v1/retention", r#"{"keep_days":0}"#, ADMIN),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    check(Site::new(db).await, ROUTES, fill_in).await;
}

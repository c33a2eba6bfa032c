use super::*;

const ADVISER: &str = "sfff+f++f";

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /why", "", SIGNED_IN),
    ("POST /why", "text=Invalid+qos+specification", SIGNED_IN),
    ("GET /why/check", "", SIGNED_IN),
    ("POST /why/check", "script=hostname", SIGNED_IN),
    ("GET /why/causes", "", STAFF),
    ("GET /why/rules", "", ADVISER),
    ("POST /why/rules", "cause=timeout&fix=Ask+us", ADVISER),
    // The help desk removes it, so the others find nothing.
    ("POST /why/rules/{id}/remove", "", "sfff+fnnf"),
    ("POST /api/v1/explanations", r#"{"text":"Invalid qos specification"}"#, SIGNED_IN),
    ("POST /api/v1/script-checks", r#"{"script":"hostname"}"#, SIGNED_IN),
    ("GET /api/v1/advice", "", SIGNED_IN),
    ("GET /api/v1/causes", "", STAFF),
    ("GET /api/v1/site-rules", "", SIGNED_IN),
    ("POST /api/v1/site-rules", r#"{"cause":"timeout","fix":"Ask us"}"#, ADVISER),
    ("DELETE /api/v1/site-rules/{id}", "", "sfff+fnnf"),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    // Each of the three who add the first rule uses up an id.
    let fill_in =
        |path: &str| path.replace("{id}", if path.starts_with("/api") { "4" } else { "1" });
    check(Site::new(db).await, ROUTES, fill_in).await;
}

use super::*;

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /storage", "", MANAGER),
    ("POST /storage/readings", "csv=project,fs,day,used%0Aclimate,work,2020-01-01,1G", MANAGER),
    ("POST /storage/file-systems", "opened=work&name=work&purge_days=30&is_charged=true", MANAGER),
    ("GET /projects/{name}/storage", "", PROJECT),
    ("GET /projects/{name}/storage.csv", "", PROJECT),
    ("POST /api/v1/storage/readings", r#"{"readings":[]}"#, MANAGER),
    ("GET /api/v1/projects/{name}/storage", "", PROJECT),
    ("GET /api/v1/storage/purge-warnings", "", SIGNED_IN),
    ("GET /api/v1/storage/file-systems", "", SIGNED_IN),
    ("PUT /api/v1/storage/file-systems/{name}", r#"{"is_charged":true,"purge_days":90}"#, MANAGER),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    check(Site::new(db).await, ROUTES, fill_in).await;
}

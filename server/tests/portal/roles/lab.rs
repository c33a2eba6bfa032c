use super::*;

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /lab", "", MANAGER),
    ("GET /lab/new", "", MANAGER),
    ("POST /lab", "cluster=lab&source=queue", MANAGER),
    ("GET /lab/{id}", "", MANAGER),
    ("GET /lab/{id}/schedule.csv", "", MANAGER),
    ("GET /lab/{id}/waits.csv", "", MANAGER),
    ("POST /lab/{id}/cancel", "", MANAGER),
    ("GET /api/v1/clusters/{name}/lab", "", MANAGER),
    ("GET /api/v1/experiments", "", MANAGER),
    ("POST /api/v1/experiments", r#"{"cluster":"lab"}"#, MANAGER),
    ("GET /api/v1/experiments/{id}", "", MANAGER),
    ("POST /api/v1/experiments/{id}/cancel", "", MANAGER),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    check(crate::lab::site_with_an_experiment(db).await, ROUTES, fill_in).await;
}

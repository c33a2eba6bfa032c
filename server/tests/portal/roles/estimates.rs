use super::*;

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[

];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    check(Site::new(db).await, ROUTES, fill_in).await;
}

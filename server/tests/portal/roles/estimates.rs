use super::*;

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /plan.csv", "", SIGNED_IN),
    ("GET /plan/campaign", "", SIGNED_IN),
    ("GET /plan/waiting", "", SIGNED_IN),
    ("GET /plan/scorecard", "", SIGNED_IN),
    ("POST /api/v1/estimates", r#"{"cluster":"lab","account":"climate","cpus":1,"time_limit_minutes":5}"#, PROJECT),
    ("POST /api/v1/estimates/campaigns", r#"{"cluster":"lab","account":"climate","tasks":5,"cpus":1,"task_seconds":60}"#, PROJECT),
    ("GET /api/v1/estimates/scorecard", "", SIGNED_IN),
    ("GET /api/v1/clusters/{name}/estimates", "", SIGNED_IN),
    ("GET /api/v1/clusters/{name}/gaps", "", SIGNED_IN),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    let with_job =
        |path: &str| fill_in(path).replace(".csv", ".csv?partition=1&cpus=1&time_limit_minutes=1");
    let site = Site::new(db.clone()).await;
    let hardware = r#"{"nodes":2,"cores_per_node":8,"gpus_per_node":0,"memory_gib_per_node":0}"#;
    let sized = sqlx::query("update partitions set hardware = $1::jsonb").bind(hardware);
    sized.execute(&db).await.unwrap();
    check(site, ROUTES, with_job).await;
}

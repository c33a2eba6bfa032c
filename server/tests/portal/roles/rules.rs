use super::*;

const FILE: &str = r#"{"text":"[[schedule]]\nname='Quarters'\nevery='quarter'\nunused='stays'\n[[schedule.checkpoint]]\nby=2026-06-01\nfloor='50%'\ncut='50%'\n[fair_share]\none_share={cpu=10}"}"#;

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("PUT /api/v1/rules", FILE, MANAGER),
    ("POST /api/v1/rules/preview", FILE, MANAGER),
    ("GET /api/v1/rules", "", STAFF),
    ("GET /api/v1/rules/versions", "", STAFF),
    ("GET /api/v1/units", "", SIGNED_IN),
    ("GET /api/v1/costs", "", SIGNED_IN),
    ("GET /api/v1/fair-shares", "", SIGNED_IN),
    ("GET /api/v1/allocations/{id}/outlook", "", PROJECT),
    ("GET /api/v1/priority-differences", "", STAFF),
    ("GET /api/v1/clusters/{name}/priorities", "", STAFF_OR_SCHEDULER),
    ("PUT /api/v1/clusters/{name}/priorities", r#"{"is_followed":true}"#, ADMIN),
    ("GET /costs", "", SIGNED_IN),
    ("GET /rules", "", STAFF),
    ("POST /rules/priorities", "cluster=lab&is_followed=false", ADMIN),
    ("POST /allocations/{id}/waivers", "last_day=2026-06-01&reason=Outage", PROJECT_MANAGER),
    ("POST /api/v1/allocations/{id}/waivers", r#"{"last_day":"2026-06-01","reason":"Outage"}"#, PROJECT_MANAGER),
    ("POST /rules", "text=timezone%3D%27UTC%27", MANAGER),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    check(Site::new(db).await, ROUTES, fill_in).await;
}

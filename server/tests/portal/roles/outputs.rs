use super::*;

const PROJECT_MEMBER: &str = "sn++ff++n";
/// The lead removes it, so the rest find nothing.
const LEAD_ONCE: &str = "snf+nnnnn";
const GRANT: &str = r#"{"funder":"Acorn","number":"1","starts_on":"2026-01-01","ends_on":"2026-12-31","amount":"5","currency":"EUR"}"#;

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("POST /api/v1/projects/{name}/publications", r#"{"text":"10.5555/a"}"#, PROJECT_MEMBER),
    ("POST /projects/{name}/publications", "text=10.5555/b", PROJECT_MEMBER),
    ("POST /api/v1/projects/{name}/research-grants", GRANT, PROJECT_LEAD),
    ("POST /projects/{name}/research-grants", "funder=Acorn&number=2&starts_on=2026-01-01&ends_on=2026-12-31", PROJECT_LEAD),
    ("PUT /api/v1/projects/{name}/field", r#"{"field":"Physics"}"#, PROJECT_LEAD),
    ("POST /projects/{name}/field", "field=Biology", PROJECT_LEAD),
    ("POST /api/v1/projects/{name}/member-checks", "", PROJECT_LEAD),
    ("POST /projects/{name}/member-checks", "", PROJECT_LEAD),
    ("GET /api/v1/projects/{name}/outputs", "", PROJECT),
    ("GET /projects/{name}/outputs", "", PROJECT),
    ("GET /api/v1/reports/annual", "", STAFF),
    ("GET /reports/annual", "", STAFF),
    ("GET /api/v1/doi-service", "", ADMIN),
    ("PUT /api/v1/doi-service", r#"{"service":null}"#, ADMIN),
    ("POST /projects/{name}/doi-service", "", "snfffff+n"),
    ("DELETE /api/v1/publications/{id}", "", LEAD_ONCE),
    ("POST /research-grants/{id}/removal", "", LEAD_ONCE),
    ("POST /publications/{id}/removal", "", "snnnnnnnn"),
    ("DELETE /api/v1/research-grants/{id}", "", "snnnnnnnn"),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    check(Site::new(db).await, ROUTES, fill_in).await;
}

use super::*;

#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /notices", "", SIGNED_IN),
    // Notice 1 is the member's, of their refused job.
    ("GET /notices/{id}", "", "sn+nnnnnn"),
    ("POST /notices/read", "", SIGNED_IN),
    ("GET /notices/settings", "", SIGNED_IN),
    ("POST /notices/settings", "spending=daily", SIGNED_IN),
    ("GET /mail", "", ADMIN),
    ("POST /mail/on", "_form=switch", ADMIN),
    ("POST /mail/off", "", ADMIN),
    ("POST /mail/retry", "", ADMIN),
    ("POST /mail/test", "", ADMIN),
    ("GET /api/v1/notices", "", SIGNED_IN),
    ("POST /api/v1/notices/{id}/read", "", "sn+nnnnnn"),
    ("POST /api/v1/notices/read", "{}", SIGNED_IN),
    ("GET /api/v1/notices/settings", "", SIGNED_IN),
    ("PATCH /api/v1/notices/settings", r#"{"topics":{"expiry":"never"}}"#, SIGNED_IN),
    ("GET /api/v1/mail", "", ADMIN),
    ("GET /api/v1/mail/preview", "", ADMIN),
    ("PUT /api/v1/mail", r#"{"on":false}"#, ADMIN),
    ("GET /api/v1/mail/outbox", "", ADMIN),
    ("POST /api/v1/mail/retry", "", ADMIN),
    ("POST /api/v1/mail/test", "", ADMIN),
];

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    check(crate::notices::site_with_mail(db).await, ROUTES, fill_in).await;
}

use super::*;

/// The manager decides it, so the admin comes too late.
const DECIDER: &str = "snffff+cn";
/// The lead answers it, so the admin comes too late.
const ANSWERER: &str = "snf+fffcn";
const ADVISER: &str = "sfff+f++f";
const NOBODY_BUT_ITS_OWNER: &str = "nnnnnnnnn";

const WISH: &str = r#"{"cluster":"lab","project":"climate","partition":"cpu","nodes":1,"starts_at":"SOONT08:00:00Z","ends_at":"SOONT09:00:00Z","reason":"Test"}"#;
const WISH_FORM: &str = "_form=reserve&project=climate&partition=lab+cpu&nodes=1&starts_at=SOONT08:00&ends_at=SOONT09:00&reason=Test";
const PROPOSAL: &str =
    r#"{"starts_at":"SOONT10:00:00Z","ends_at":"SOONT11:00:00Z","reason":"Test"}"#;
const REASON: &str = r#"{"reason":"Test"}"#;
const OUTAGE: &str =
    r#"{"cluster":"lab","starts_at":"SOONT20:00:00Z","ends_at":"SOONT21:00:00Z","title":"Test"}"#;
const OUTAGE_FORM: &str =
    "_form=maintenance&partition=lab&starts_at=SOONT20:00&ends_at=SOONT21:00&title=Test";

/// Each route that decides has a reservation of its own: see `ids`. `SOON` is a day in ten days.
#[rustfmt::skip]
pub const ROUTES: &[Row] = &[
    ("GET /reservations", "", SIGNED_IN),
    ("GET /reservations/new", "", SIGNED_IN),
    ("POST /reservations", WISH_FORM, PROJECT_LEAD),
    ("POST /reservations/rules", "notice_hours=168&free_cancel_hours=96&charges_whole_block=true", MANAGER),
    ("GET /reservations/{id}", "", PROJECT),
    ("GET /reservations/{id}/calendar.ics", "", PROJECT),
    ("POST /reservations/{id}/decision", "_form=decision", PROJECT_MANAGER),
    ("POST /reservations/{id}/proposal", "_form=proposal&starts_at=SOONT10:00&ends_at=SOONT11:00&reason=Test", PROJECT_MANAGER),
    ("POST /reservations/{id}/answer", "_form=answer&action=reject", "snf+fff+n"),
    ("POST /reservations/{id}/refund", "_form=refund&amount=1&reason=Test", PROJECT_MANAGER),
    ("POST /reservations/{id}/users", "_form=users&users=member", PROJECT_LEAD),
    ("POST /reservations/{id}/cancel", "_form=cancel&reason=Test", PROJECT_LEAD),
    ("POST /calendar", "", SIGNED_IN),
    ("GET /calendar/{secret}", "", NOBODY_BUT_ITS_OWNER),

    ("GET /api/v1/reservations", "", SIGNED_IN),
    ("POST /api/v1/reservations", WISH, PROJECT_LEAD),
    ("POST /api/v1/reservation-impacts", WISH, PROJECT_LEAD),
    ("POST /api/v1/reservation-quotes", WISH, PROJECT_LEAD),
    ("GET /api/v1/reservation-calendar", "", SIGNED_IN),
    ("GET /api/v1/reservations/{id}", "", PROJECT),
    ("GET /api/v1/reservations/{id}/history", "", PROJECT),
    ("GET /api/v1/reservations/{id}/impact", "", "snff++++n"),
    ("PUT /api/v1/reservations/{id}/users", r#"{"users":[]}"#, PROJECT_LEAD),
    ("POST /api/v1/reservations/{id}/approve", "", DECIDER),
    ("POST /api/v1/reservations/{id}/decline", REASON, DECIDER),
    ("POST /api/v1/reservations/{id}/propose", PROPOSAL, PROJECT_MANAGER),
    ("POST /api/v1/reservations/{id}/accept", "", ANSWERER),
    ("POST /api/v1/reservations/{id}/reject", "", ANSWERER),
    ("POST /api/v1/reservations/{id}/refund", r#"{"amount":1,"reason":"Test"}"#, "snffffccn"),
    ("POST /api/v1/reservations/{id}/cancel", r#"{"reason":"Test","dry_run":true}"#, PROJECT_LEAD),
    ("POST /api/v1/me/calendar", "", SIGNED_IN),
    ("GET /api/v1/reservation-rules", "", SIGNED_IN),
    ("PUT /api/v1/reservation-rules", r#"{"notice_hours":1,"free_cancel_hours":1,"charges_whole_block":true}"#, MANAGER),
    ("GET /api/v1/clusters/{name}/reservation-orders", "", SCHEDULER),
    ("PUT /api/v1/clusters/{name}/reservation-grants", r#"{"grants":[]}"#, SCHEDULER),

    ("POST /api/v1/maintenance", OUTAGE, MANAGER),
    ("PUT /api/v1/maintenance/{id}", OUTAGE, MANAGER),
    ("POST /api/v1/announcements", r#"{"title":"Test"}"#, ADVISER),
    ("PUT /api/v1/announcements/{id}", r#"{"title":"Test"}"#, ADVISER),
    ("GET /api/v1/status", "", SIGNED_IN),
    ("GET /api/v1/maintenance", "", SIGNED_IN),
    ("GET /api/v1/announcements", "", SIGNED_IN),
    ("GET /status", "", ANYONE),
    ("GET /status.txt", "", ANYONE),
    ("GET /status.ics", "", ANYONE),
    ("GET /maintenance/new", "", MANAGER),
    ("POST /maintenance", OUTAGE_FORM, MANAGER),
    ("GET /maintenance/{id}", "", MANAGER),
    ("POST /maintenance/{id}", OUTAGE_FORM, MANAGER),
    ("GET /announcements/new", "", ADVISER),
    ("POST /announcements", "title=Test", ADVISER),
    ("GET /announcements/{id}", "", ADVISER),
    ("POST /announcements/{id}", "title=Test", ADVISER),
    ("DELETE /api/v1/maintenance/{id}", "", MANAGER_ONCE),
    ("DELETE /api/v1/announcements/{id}", "", "sfff+fnnf"),
];

fn ids(path: &str) -> String {
    let own = [
        ("/approve", "2"),
        ("/decline", "3"),
        ("/propose", "4"),
        ("/accept", "4"),
        ("/reject", "5"),
    ];
    let id = own.into_iter().find(|pair| path.ends_with(pair.0)).map_or("1", |pair| pair.1);
    let query = if path.ends_with("-calendar") { "?partition=cpu" } else { "" };
    fill_in(&path.replace("{id}", id)) + query
}

#[sqlx::test(migrations = false)]
async fn each_role_gets_through_where_it_should_and_nowhere_else(db: PgPool) {
    let site = Site::new(db).await;
    let soon = (site.portal.now() + chrono::Duration::days(10)).date_naive().to_string();
    let dated = |body: &str| &*body.replace("SOON", &soon).leak();
    let nodes = (1..=4).map(|number| {
        format!(
            r#"{{"name":"n{number}","partitions":["cpu"],"is_up":true,"cpus":4,"memory_mib":4096}}"#
        )
    });
    let snapshot = format!(
        r#"{{"taken_at":"2100-01-01T00:00:00Z","partitions":[{{"name":"cpu"}}],"nodes":[{}]}}"#,
        nodes.collect::<Vec<_>>().join(",")
    );
    assert_eq!(
        site.call("scheduler", "PUT", "/api/v1/clusters/lab/snapshot", &snapshot).await.status,
        204
    );
    for _ in 1..=5 {
        let reply = site.call("lead", "POST", "/api/v1/reservations", dated(WISH)).await;
        assert_eq!(
            (reply.status, reply.json()["cost"].as_i64()),
            (201, Some(240)),
            "{}",
            reply.body
        );
    }
    assert_eq!(
        site.call("manager", "POST", "/api/v1/reservations/5/propose", dated(PROPOSAL))
            .await
            .status,
        200
    );
    let routes: Vec<Row> =
        ROUTES.iter().map(|&(route, body, who)| (route, dated(body), who)).collect();
    check(site, &routes, ids).await;
}

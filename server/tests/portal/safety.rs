//! Cookies, cross-site forms, headers, and users' text.

use sqlx::PgPool;

use crate::client::Site;

#[sqlx::test(migrations = false)]
async fn a_form_from_another_site_is_refused(db: PgPool) {
    let site = Site::new(db).await;
    let cookie = site.sign_in("admin").await;
    let cases: [(&[(&str, &str)], u16); 6] = [
        (&[], 403),
        (&[("origin", "http://evil.test")], 403),
        (&[("origin", "null")], 403),
        (&[("origin", "http://portal.test"), ("sec-fetch-site", "same-site")], 403),
        (&[("origin", "http://portal.test")], 303),
        (&[("origin", "https://behind-a-proxy.test"), ("sec-fetch-site", "same-origin")], 303),
    ];
    for (headers, status) in cases {
        let headers = [headers, &[("cookie", &cookie)]].concat();
        assert_eq!(
            site.send("POST", "/people", &headers, "_form=person&name=eve").await.status,
            status,
            "{headers:?}"
        );
    }
    assert_eq!(site.send("POST", "/fn/what-if", &[("cookie", &cookie)], "{}").await.status, 403);
    assert_eq!(site.send("GET", "/api/v1/me", &[("cookie", &cookie)], "").await.status, 401);
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_cookie_is_guarded_and_new_at_each_sign_in(db: PgPool) {
    let site = Site::new(db).await;
    let planted = site.sign_in("outsider").await;
    let headers =
        [("cookie", &*planted), ("sec-fetch-site", "same-origin"), ("x-forwarded-proto", "https")];
    let reply = site.send("POST", "/demo/sign-in", &headers, "user=admin&next=//evil.test").await;
    for attribute in ["HttpOnly", "SameSite=Lax", "Secure"] {
        assert!(reply.header("set-cookie").contains(attribute), "{attribute}");
    }
    assert_eq!(reply.header("location"), "/");
    assert_eq!(site.browse(&planted, "GET", "/", "").await.header("location"), "/sign-in");

    let stored = sqlx::query_scalar::<_, String>("select id from sessions");
    let stored = format!("purser={}", stored.fetch_one(site.portal.pool()).await.unwrap());
    assert_eq!(site.browse(&stored, "GET", "/", "").await.header("location"), "/sign-in");

    let page = site.browse(&reply.cookie(), "GET", "/", "").await;
    assert_eq!(page.status, 200);
    assert!(page.header("content-security-policy").starts_with("default-src 'none'"));
    site.browse(&reply.cookie(), "POST", "/sign-out", "").await;
    assert_eq!(site.browse(&reply.cookie(), "GET", "/", "").await.status, 303);
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_real_portal_has_no_one_click_sign_in(db: PgPool) {
    let mut site = Site::new(db).await;
    site.router = purser::http::router(&site.portal, Vec::new(), None);
    assert_eq!(site.browse("", "POST", "/demo/sign-in", "user=admin").await.status, 404);
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn users_text_stays_text(db: PgPool) {
    let site = Site::new(db).await;
    let cookie = site.sign_in("member").await;
    for path in
        ["/", "/jobs", "/jobs/1", "/allocations/1/statement", "/plan?cpus=%22%3E%3Cscript%3Ealert"]
    {
        let page = site.browse(&cookie, "GET", path, "").await.body;
        assert!(page.contains("script&gt;alert") && !page.contains("<script>alert"), "{path}");
    }
    for path in ["/jobs.csv", "/allocations/1/statement.csv"] {
        assert!(site.browse(&cookie, "GET", path, "").await.body.contains(",\"'=1+1"), "{path}");
    }
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_mistaken_address_gets_an_explanation_and_never_a_500(db: PgPool) {
    let site = Site::new(db).await;
    let cookie = site.sign_in("manager").await;
    for (path, status) in [
        ("/nothing", 404),
        ("/jobs/x", 404),
        ("/allocations/99999999999", 404),
        ("/projects/%FF", 404),
        ("/jobs?state=ASLEEP", 422),
        ("/jobs?user=%00", 422),
        ("/jobs?cursor=-9-x", 422),
        ("/jobs?cursor=8000000000000-1", 200),
        ("/jobs?from=0001-01-01", 422),
        ("/allocations/1?from=2031-01-01&to=2030-01-01", 422),
        ("/allocations/1?from=1970-01-01&to=2199-12-31", 200),
        ("/allocations/1/statement?to=1999-01-01", 200),
        ("/allocations/new?from=9999-12-31", 200),
        ("/plan?cpus=99999999&time_limit_minutes=3660-0&partition=1", 200),
    ] {
        let reply = site.browse(&cookie, "GET", path, "").await;
        assert_eq!(reply.status, status, "{path}");
        assert!(reply.body.contains("<h1>"), "{path}");
    }
    let too_long = format!("name={}", "x".repeat(1_100_000));
    assert!(
        site.browse(&cookie, "POST", "/account/tokens", &too_long).await.body.contains("1024 KiB")
    );
    site.finish().await;
}

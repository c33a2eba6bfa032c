//! Reports as pages and as CSV.

use sqlx::PgPool;

use crate::client::{HOSTILE_NAME, Site};

#[sqlx::test(migrations = false)]
async fn a_funder_s_name_stays_text_and_a_bad_question_is_explained(db: PgPool) {
    let site = Site::new(db.clone()).await;
    sqlx::query("update projects set funder = $1").bind(HOSTILE_NAME).execute(&db).await.unwrap();
    let manager = site.sign_in("manager").await;
    let page = site.browse(&manager, "GET", "/reports?by=funder", "").await.body;
    assert!(page.contains("=1+1&lt;script&gt;") && !page.contains("<script>alert"));
    let csv = site.browse(&manager, "GET", "/reports/usage.csv?by=funder", "").await.body;
    let row = r#""'=1+1<script>alert(""x"")</script>",,1,100,2,0,0"#;
    let refunds = "later_refunds_minutes,refunds_of_earlier_jobs_minutes";
    assert_eq!(csv, format!("funder,about,jobs,cpu_minutes,cpu_hours,{refunds}\n{row}\n"));

    for query in ["by=colour", "from=yesterday", "from=2030-02-01&to=2030-01-01", "to=9999-01-01"] {
        let reply =
            site.call("manager", "GET", &format!("/api/v1/reports/usage?{query}"), "").await;
        assert_eq!(
            (reply.status, &reply.json()["code"]),
            (422, &"invalid_field".into()),
            "{query}"
        );
    }
    site.finish().await;
}

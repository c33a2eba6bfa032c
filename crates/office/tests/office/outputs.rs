//! Publications, research grants, looking up DOIs, and the annual report that counts them.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use purser_domain::Minutes;
use purser_office::outputs::grants::{self, NewResearchGrant};
use purser_office::outputs::publications::{self, Listed};
use purser_office::outputs::{self, doi_lookup};
use purser_office::reporting::annual::{self, Growth};
use purser_platform::days::Days;
use purser_testing::*;
use sqlx::PgPool;

#[sqlx::test(migrations = false)]
async fn the_annual_report_counts_a_shared_paper_and_grant_once_and_compares_with_the_year_before(
    db: PgPool,
) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    for (id, account, user, on, billing) in [
        (1, "astro", "ada", -350, 10),
        (2, "astro", "ada", 35, 15),
        (3, "bio", "bob", 36, 4),
        (4, "geo", "bob", 36, 1),
        (5, "geo", "cy", 95, 99),
    ] {
        centre.tell(Job { account, user, start: day(on), ..job(id, billing) }.completed(60)).await;
    }
    for (project, field) in [("astro", "Physics"), ("geo", "physics ")] {
        outputs::set_field(portal, admin, project, Some(field)).await.unwrap();
    }
    let add = async |project, text| publications::add(portal, admin, project, text).await.unwrap();
    add("bio", "10.5555/A").await;
    add("geo", "TY  - JOUR\nTI  - Dark, matter\nER  - ").await;
    let entries = "@article{a, title = {Dark Matter}, year = 2030, month = 2, doi = {10.5555/a}}\n@article{b, title = {Old}, year = 2029}";
    assert_eq!(
        [add("astro", entries).await, add("astro", entries).await],
        [Listed { added: 2, known: 0 }, Listed { added: 0, known: 2 }]
    );
    let (from, to) = (day(0).date_naive(), day(89).date_naive());
    for (project, number) in [("astro", "x1"), ("bio", "X1")] {
        let grant = NewResearchGrant {
            funder: "Acorn".into(),
            number: number.into(),
            starts_on: to,
            ends_on: to,
            currency: Some("jpy".into()),
            amount: Some("500".into()),
        };
        grants::save(portal, admin, project, &grant).await.unwrap();
    }

    let report =
        annual::report(portal, admin, Days { from: Some(from), to: Some(to) }).await.unwrap();
    assert_eq!(
        [report.people, report.projects],
        [Growth { now: 2, earlier: 1 }, Growth { now: 3, earlier: 1 }]
    );
    let by_field = Vec::from_iter(
        report.usage[0]
            .by_field
            .iter()
            .map(|group| (group.name.as_deref(), group.amount.now, group.amount.earlier)),
    );
    assert_eq!(
        by_field,
        [(Some("Physics"), Minutes(16), Minutes(10)), (None, Minutes(4), Minutes(0))]
    );
    assert!(report.usage[0].by_organisation.is_empty() && report.is_comparable);
    let first_year = Days { from: Some(day(-365).date_naive()), to: Some(day(-1).date_naive()) };
    assert!(!annual::report(portal, admin, first_year).await.unwrap().is_comparable);
    assert_eq!(
        Vec::from_iter(report.publications.iter().map(|paper| paper.projects.join(" "))),
        ["astro bio geo"]
    );
    assert_eq!(
        Vec::from_iter(
            report
                .grants
                .iter()
                .map(|grant| (grant.projects.len(), grant.amount.as_ref().unwrap().plain()))
        ),
        [(2, "500".to_owned())]
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_doi_is_looked_up_only_once_an_admin_names_a_service(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    centre.allocate("astro", 60).await;
    publications::add(portal, admin, "astro", "10.5555/known\n10.5555/unknown\n10.5555/busy")
        .await
        .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let mock = std::thread::spawn(move || {
        for mut stream in listener.incoming().take(3).map(Result::unwrap) {
            let head = String::from_iter(
                BufReader::new(&stream)
                    .lines()
                    .map(Result::unwrap)
                    .take_while(|line| !line.is_empty()),
            );
            assert!(head.contains("csl+json"));
            let status = if head.contains("/10.5555%2Fknown ") {
                200
            } else if head.contains("busy") {
                503
            } else {
                404
            };
            let item = r#"{"title":"Found","author":[{"family":"Otter","given":"O."}],"issued":{"date-parts":[[2030,2]]}}"#;
            write!(
                stream,
                "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{item}",
                item.len()
            )
            .unwrap();
        }
    });
    let described = async || {
        doi_lookup::look_up_some(portal).await.unwrap();
        let papers = outputs::of_project(portal, admin, "astro")
            .await
            .unwrap()
            .publications
            .into_iter()
            .map(|paper| paper.citation);
        Vec::from_iter(papers.filter_map(|paper| {
            Some(format!(
                "{} by {}, {}-{}",
                paper.title?, paper.authors?, paper.year?, paper.month?
            ))
        }))
    };
    assert_eq!(described().await, [""; 0]);
    assert_eq!(
        code(doi_lookup::set_service(portal, admin, Some("ftp://127.0.0.1")).await),
        "invalid_field"
    );
    doi_lookup::set_service(portal, admin, Some(&address)).await.unwrap();
    assert_eq!(described().await, ["Found by Otter, O., 2030-2"]);
    mock.join().unwrap();
    assert_eq!(
        centre.count("publications where look_up_at is not null and doi like '%busy'").await,
        1
    );
    assert_eq!(centre.count("publications where look_up_at is null").await, 2);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn papers_of_one_title_are_two_if_they_lie_years_apart(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 1).await;
    let entries = [2019, 2026, 2020, 2026]
        .map(|year| format!("@article{{a, title = {{Editorial}}, year = {year}}}\n"));
    let listed =
        publications::add(&centre.portal, &centre.admin, "astro", &entries.concat()).await.unwrap();
    assert_eq!(listed, Listed { added: 2, known: 2 });
    centre.finish().await;
}

//! Joining a project, handing it over, closing and reopening it, and finding neglected ones.

use purser_domain::{Minutes, Resource};
use purser_ledger::ledger::allocate::NewAllocation;
use purser_ledger::members::joining::{self, NewJoinRequest};
use purser_ledger::members::roster;
use purser_ledger::projects::{self, closing};
use purser_platform::paging::Paging;
use purser_testing::*;
use sqlx::PgPool;

async fn members(centre: &Centre) -> Vec<String> {
    let project = projects::get(&centre.portal, &centre.admin, "astro").await.unwrap();
    let all = roster::list(&centre.portal, &centre.admin, project.id).await.unwrap();
    all.iter().map(|member| format!("{} {}", member.name, member.part().as_str())).collect()
}

#[sqlx::test(migrations = false)]
async fn a_lead_decides_who_joins_and_hands_over_only_to_a_member(db: PgPool) {
    let centre = Centre::new(db).await;
    let portal = &centre.portal;
    let (lee, ada) =
        (&centre.member("astro", "lee", true).await, &centre.member("astro", "ada", false).await);
    let (bo, cy) = (&centre.person("bo", &[]).await, &centre.person("cy", &[]).await);
    let ask = |project: &str| NewJoinRequest { project: project.to_owned(), message: None };
    for who in [bo, bo, cy] {
        joining::ask(portal, who, &ask(" Astro")).await.unwrap();
    }
    assert_eq!(
        [
            code(joining::ask(portal, ada, &ask("astro")).await),
            code(joining::ask(portal, bo, &ask("astra")).await)
        ],
        ["invalid_field"; 2]
    );
    assert_eq!(joining::to_decide(portal, lee).await.unwrap().len(), 2);
    assert_eq!(code(joining::decide(portal, ada, "astro", "bo", true).await), "forbidden");
    assert_eq!(code(joining::decide(portal, bo, "astro", "bo", true).await), "not_found");
    joining::decide(portal, lee, "astro", "bo", true).await.unwrap();
    joining::decide(portal, lee, "astro", "cy", false).await.unwrap();
    let told = centre
        .messages("select subject from notices where subject::text like '%join%' order by id")
        .await;
    assert_eq!(
        told,
        [
            "bo asks to join astro",
            "cy asks to join astro",
            "Your request to join astro is declined"
        ]
    );

    assert_eq!(code(roster::hand_over(portal, lee, "astro", "cy").await), "invalid_field");
    roster::hand_over(portal, lee, "astro", "bo").await.unwrap();
    assert_eq!(code(roster::hand_over(portal, lee, "astro", "ada").await), "forbidden");
    assert_eq!(members(&centre).await, ["bo lead", "ada member", "lee member"]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn closing_ends_the_credit_and_refuses_jobs_and_reopening_undoes_that(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    centre.nest(&[("astro", "physics")]).await;
    centre.allocate("physics", 1000).await;
    let own = centre.allocate("astro", 100).await;
    centre
        .try_allocate(NewAllocation { resource: Resource::Storage, ..year("astro", 100) })
        .await
        .unwrap();
    centre
        .try_allocate(NewAllocation {
            starts_at: day(365),
            ends_at: day(730),
            carry_over_percent: 50,
            ..year("astro", 7)
        })
        .await
        .unwrap();
    let running = Job { start: day(99), ..job(1, 1) };
    centre.tell(running.hold(30)).await;

    let review = closing::review(portal, admin, "astro").await.unwrap();
    assert_eq!(
        Vec::from_iter(review.credit.iter().map(|left| left.balance)),
        [100, 7, 70].map(Minutes)
    );
    assert_eq!((review.running_jobs, review.members), (1, 1));
    for _ in 0..2 {
        closing::close(portal, admin, "astro", "Done").await.unwrap();
    }
    assert!(refusal_of(centre.tell(job(2, 1).hold(1)).await).starts_with("The project is closed"));
    centre.tell(running.completed(600)).await;
    assert_eq!(centre.figures(own).await, [10, 0, 10]);

    centre.set_clock(day(110));
    closing::reopen(portal, admin, "astro").await.unwrap();
    assert_eq!(
        payer_of(centre.tell(Job { start: day(110), ..job(3, 1) }.hold(90)).await),
        Some(own)
    );
    assert_eq!(centre.allocation(own).await.ends_at, day(365));
    assert_eq!(centre.count("notices where key like 'closing:%'").await, 2);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn managers_find_the_projects_whose_lead_has_left_and_those_idle_for_a_year(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    for project in ["astro", "bio"] {
        centre.member(project, "lee", true).await;
    }
    roster::remove(portal, admin, "bio", "lee").await.unwrap();
    centre.allocate("unused", 1).await;
    for (id, account, on) in [(1, "astro", 30), (2, "chem", 40)] {
        centre.tell(Job { account, start: day(on), ..job(id, 1) }.completed(60)).await;
    }
    centre.set_clock(day(400));
    let names = async |filter| {
        Vec::from_iter(
            projects::list(portal, admin, &filter, &Paging::default())
                .await
                .unwrap()
                .items
                .into_iter()
                .map(|one| one.name),
        )
    };
    assert_eq!(names(projects::Filter { without_lead: true, ..Default::default() }).await, ["bio"]);
    assert_eq!(
        names(projects::Filter { idle: true, ..Default::default() }).await,
        ["astro", "unused"]
    );
    centre.finish().await;
}

use purser_domain::request::RequestKind::{Allocation, Project, Supplement};
use purser_domain::request::RequestState;
use purser_domain::{Denomination, Resource};
use purser_ledger::ledger::categories;
use purser_office::requests::ask::Revision;

use super::*;

fn refusal(result: Result<RequestId>) -> String {
    let error = &result.unwrap_err().field_errors()[0];
    format!("{}: {}", error.field, error.message)
}

#[sqlx::test(migrations = false)]
async fn a_request_is_refused_as_the_ledger_would_and_told_what_is_allowed(db: PgPool) {
    let office = Office::new(db).await;
    let Office { centre, astro, max, .. } = &office;
    categories::cap(&centre.portal, max, "research", Resource::Cpu, Some(Minutes(9000)))
        .await
        .unwrap();
    let beside = |category| Terms {
        title: None,
        cpu: None,
        gpu: Some(Minutes(60)),
        ..project("astro", category, 1)
    };
    for (kind, terms, expected) in [
        (Supplement, more(*astro, 0), "amount: Enter an amount above zero"),
        (Supplement, more(*astro, -60), "amount: Enter an amount above zero"),
        (
            Supplement,
            more(*astro, 3001),
            "amount: The research category allows 150 hours of CPU, which leaves room for 50 hours of CPU.",
        ),
        (
            Supplement,
            Terms { justification: " ".into(), ..more(*astro, 1) },
            "justification: Say what",
        ),
        (
            Allocation,
            beside("startup"),
            "category: A project has one category at a time, and in this period astro has research. Choose that category, or start on 1 Jan 2031 or later",
        ),
        (
            Allocation,
            Terms { gpu: None, storage_gib: Some(5), ..beside("research") },
            "storage_gib: Storage needs an allocation for jobs beside it",
        ),
        (
            Project,
            Terms { cpu: None, storage_gib: Some(5), ..project("bio", "startup", 1) },
            "cpu: Enter CPU or GPU hours",
        ),
        (Project, project("astro", "startup", 1), "project: The name astro is taken"),
        (Project, project("root", "startup", 1), "project: The name root is taken"),
        (Project, project("a,b", "startup", 1), "project: Enter a short name"),
        (
            Project,
            project("bio", "huge", 1),
            "category: Choose a category: education, research, startup, explore, discover, accelerate",
        ),
    ] {
        let refusal = refusal(office.ask(kind, terms).await);
        assert!(refusal.starts_with(expected), "{refusal}");
    }
    office.supplement(3000).await;
    assert_eq!(
        [
            centre.count("requests").await,
            centre.count("projects").await,
            centre.count("entries").await
        ],
        [1, 1, 1]
    );
    office.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn credits_are_shared_across_resources_at_the_sites_rates(db: PgPool) {
    let office = Office::new(db).await;
    // 1,000 GPU hours are 50,000 credits, and 500 GiB for a year are 500.
    let terms =
        |cpu| Terms { gpu: Some(Minutes::from_hours(1000)), ..project("bio", "explore", cpu) };
    let over = refusal(office.ask(Project, terms(360_000)).await);
    assert!(over.starts_with("gpu: The explore category allows 400,000 credits for all resources together, which leaves room for 800 hours of GPU."), "{over}");
    let over = refusal(office.ask(Project, terms(349_501)).await);
    assert!(
        over.starts_with("storage_gib:") && over.contains("room for 499 GiB for the period"),
        "{over}"
    );

    let id = office.ask(Project, terms(349_400)).await.unwrap();
    let room: Vec<_> = office
        .request(id)
        .await
        .headroom
        .iter()
        .map(|room| Denomination::HOURS.whole(room.amount.unwrap()))
        .collect();
    assert_eq!(room, [100, 2, 100 * 365 * 24]);
    office.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_draft_is_kept_unfinished_and_is_its_authors_alone(db: PgPool) {
    let office = Office::new(db).await;
    let Office { centre: Centre { portal, .. }, ada, max, astro } = &office;
    let new = NewRequest {
        kind: Supplement,
        terms: about(*astro),
        draft: true,
        retry_key: Some("once".into()),
    };
    let (first, second) =
        tokio::join!(ask::create(portal, ada, &new), ask::create(portal, ada, &new));
    let id = first.unwrap();
    assert_eq!(second.unwrap(), id);
    assert_eq!(code(read::get(portal, max, id).await), "not_found");
    assert_eq!(code(office.approve(id).await), "not_found");
    assert_eq!(code(ask::submit(portal, ada, id).await), "invalid_field");

    ask::revise(portal, ada, id, &Revision { terms: more(*astro, 60), draft: false })
        .await
        .unwrap();
    assert_eq!(office.request(id).await.state, RequestState::Submitted);
    assert_eq!(
        code(
            ask::revise(portal, ada, id, &Revision { terms: more(*astro, 600), draft: true }).await
        ),
        "submitted"
    );
    assert!(!ask::withdraw(portal, ada, id).await.unwrap());
    assert_eq!(code(office.approve(id).await), "withdrawn");
    office.centre.finish().await;
}

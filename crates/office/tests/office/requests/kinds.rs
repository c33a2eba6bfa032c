use purser_domain::request::RequestKind::*;
use purser_ledger::ledger::categories::CategoryRules;
use purser_ledger::ledger::{amend, categories};
use purser_ledger::members::caps;
use purser_ledger::members::caps::Cap;
use purser_platform::tasks;

use super::*;

const DAY: i64 = 24 * 60;

#[sqlx::test(migrations = false)]
async fn an_access_award_is_granted_half_at_first_and_half_after_a_report(db: PgPool) {
    let mut office = Office::new(db).await;
    let terms = Terms {
        funder: Some("Acorn".into()),
        grant_number: Some("A-1".into()),
        ..project("Bio", "explore", 399_500)
    };
    let [cpu, storage] = office.granted(Project, terms).await[..] else {
        panic!("CPU and storage")
    };
    office.ada = office.centre.person("ada", &[]).await;
    let Office { centre, ada, .. } = &office;
    let bio = projects::get(&centre.portal, ada, "bio").await.unwrap();
    assert!(ada.leads(bio.id) && bio.managed);
    assert_eq!((bio.funder.as_deref(), bio.grant_number.as_deref()), (Some("Acorn"), Some("A-1")));
    assert_eq!(centre.figures(cpu).await[0], 199_750 * 60);
    assert_eq!(centre.figures(storage).await[0], 500 * 365 * DAY);
    // What waits for the report is promised already.
    assert_eq!(code(office.ask(Supplement, more(cpu, 1)).await), "over_category_cap");

    let reports = [
        office.ask(ProgressReport, about(cpu)).await.unwrap(),
        office.ask(ProgressReport, about(storage)).await.unwrap(),
    ];
    assert_eq!(code(office.ask(ProgressReport, about(cpu)).await), "already_asked");
    office.approve(reports[0]).await.unwrap();
    assert_eq!(code(office.approve(reports[1]).await), "nothing_withheld");
    assert_eq!(centre.figures(cpu).await[0], 399_500 * 60);

    office.granted(Renewal, Terms { funder: Some("Driftwood".into()), ..more(cpu, 60) }).await;
    assert_eq!(projects::get(&centre.portal, ada, "bio").await.unwrap().funder, bio.funder);
    office.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_renewal_starts_at_the_old_end_with_the_sites_carry_over_and_the_old_caps(db: PgPool) {
    let office = Office::new(db).await;
    let Office { centre, ada, max, astro } = &office;
    let rules = CategoryRules {
        cpu_cap: None,
        gpu_cap: None,
        storage_cap: None,
        unit_caps: Default::default(),
        credits: None,
        first_percent: 100,
        carry_over_percent: 25,
    };
    categories::save(&centre.portal, max, "research", &rules).await.unwrap();
    caps::set(
        &centre.portal,
        ada,
        *astro,
        Some("ada"),
        Cap { cap: None, share_basis_points: Some(5000) },
    )
    .await
    .unwrap();
    centre.tell(job(1, 20).completed(6000)).await;

    let early = Terms { starts_at: Some(day(200)), ..more(*astro, 3000) };
    let [next, storage] = office.granted(Renewal, early).await[..] else {
        panic!("CPU and storage")
    };
    let renewed = centre.allocation(next).await;
    assert_eq!(
        (renewed.starts_at, renewed.ends_at, &*renewed.category),
        (day(365), day(730), "research")
    );
    assert_eq!(code(office.ask(Renewal, more(*astro, 3000)).await), "already_renewed");

    // Cancelled, it leaves the period and the carry-over to another.
    assert_eq!(code(amend::retire(&centre.portal, max, next).await), "storage_alone");
    for id in [storage, next] {
        amend::retire(&centre.portal, max, id).await.unwrap();
    }
    let next = office.granted(Renewal, more(*astro, 3000)).await[0];

    centre.set_clock(day(365));
    tasks::run_each(&centre.portal, purser_office::background::tasks()).await.unwrap();
    assert_eq!(
        (centre.figures(next).await[0], centre.allocation(*astro).await.expired),
        (4000, Minutes(3000))
    );
    assert_eq!(caps::totals(&centre.portal, ada, next).await.unwrap()[0].cap, Some(Minutes(2000)));
    office.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_extension_moves_all_that_ends_together_and_takes_back_the_expiry(db: PgPool) {
    let office = Office::new(db).await;
    let storage = Terms {
        title: None,
        cpu: None,
        storage_gib: Some(10),
        ends_at: Some(day(365)),
        ..project("astro", "research", 1)
    };
    let storage = office.granted(Allocation, storage).await[0];
    let until = |last| Terms { ends_at: Some(day(last)), ..about(office.astro) };
    assert_eq!(code(office.ask(Extension, until(300)).await), "invalid_field");

    office.centre.set_clock(day(370));
    tasks::run_each(&office.centre.portal, purser_office::background::tasks()).await.unwrap();
    assert_eq!(code(office.ask(Supplement, more(office.astro, 1)).await), "allocation_ended");
    office.granted(Extension, until(400)).await;
    assert_eq!(office.centre.figures(office.astro).await, [6000, 0, 0]);
    let storage = office.centre.allocation(storage).await;
    assert_eq!((storage.ends_at, storage.credit), (day(400), Minutes(10 * 300 * DAY)));
    office.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_transfer_cannot_overdraw_at_the_moment_of_approval(db: PgPool) {
    let office = Office::new(db).await;
    let bio = office.centre.allocate("bio", 60).await;
    let to = |name: &str| Terms { to_project: Some(name.to_owned()), ..more(office.astro, 4000) };
    for name in ["astro", "nobody"] {
        assert_eq!(code(office.ask(Transfer, to(name)).await), "invalid_field");
    }
    assert_eq!(
        code(office.ask(Transfer, Terms { allocation: Some(bio), ..to("astro") }).await),
        "not_found"
    );
    let (first, second) = (
        office.ask(Transfer, to("bio")).await.unwrap(),
        office.ask(Transfer, to("bio")).await.unwrap(),
    );
    office.approve(first).await.unwrap();
    assert_eq!(code(office.approve(second).await), "insufficient_credit");
    assert_eq!(
        [office.centre.figures(office.astro).await[0], office.centre.figures(bio).await[0]],
        [2000, 4060]
    );
    office.centre.finish().await;
}

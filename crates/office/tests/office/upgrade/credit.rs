//! An upgrade gives each funder one spelling, and future periods the caps that they missed.

use purser_domain::{AllocationId, Minutes};
use purser_ledger::members::caps;
use purser_ledger::projects;
use purser_office::reporting;
use purser_testing::*;
use sqlx::PgPool;

const STORED: &str = "
    insert into projects (name, funder) values ('a', 'nsf'), ('b', 'NSF'), ('c', 'NSF'), ('d', 'dfg'), ('e', 'DFG');
    insert into users (name) values ('ada'), ('bo');
    insert into user_roles (user_id, role, funder) values (1, 'auditor', 'Nsf');
    insert into allocations (project_id, resource, category, starts_at, ends_at)
    values (1, 'cpu', 'research', '2030-01-01Z', '2130-01-01Z'), (1, 'cpu', 'research', '2130-01-01Z', '2131-01-01Z');
    insert into member_totals (allocation_id, user_id, cap) values (1, 1, 60), (1, 2, 60), (2, 2, null)";

#[sqlx::test(migrations = false)]
async fn a_funder_has_its_commonest_spelling_and_a_missed_cap_follows(db: PgPool) {
    sqlx::migrate!("../../migrations").run_to(20, &db).await.unwrap();
    sqlx::raw_sql(STORED).execute(&db).await.unwrap();
    let centre = Centre::empty(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    projects::set_funding(portal, admin, "d", Some(" nsF "), None).await.unwrap();
    let mut funders = reporting::funders(portal, admin).await.unwrap();
    funders.sort();
    assert_eq!(funders, ["NSF", "dfg"]);
    assert_eq!(centre.count("user_roles where funder = 'NSF'").await, 1);
    projects::set_funding(portal, admin, "e", Some("DFG"), None).await.unwrap();
    assert_eq!(
        centre.count("projects where funder = 'DFG'").await,
        1,
        "its only project respells it"
    );

    let totals = caps::totals(portal, admin, AllocationId(2)).await.unwrap();
    assert_eq!(Vec::from_iter(totals.iter().map(|total| total.cap)), [Some(Minutes(60)), None]);
    centre.finish().await;
}

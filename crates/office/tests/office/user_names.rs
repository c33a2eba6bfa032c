//! A user name means the same user in any letter case.

use purser_accounts::people;
use purser_accounts::people::PersonChange;
use purser_domain::snapshot::{QueuedJob, Snapshot};
use purser_ledger::clusters::snapshots;
use purser_ledger::members::roster;
use purser_ledger::members::roster::Part;
use purser_office::import::associations;
use purser_office::privacy::pseudonyms::pseudonymise;
use purser_office::staff;
use purser_testing::*;
use serde_json::json;
use sqlx::PgPool;

use crate::import::{Importing, file, row};

#[sqlx::test(migrations = false)]
async fn every_way_of_meeting_a_user_finds_the_one(db: PgPool) {
    let centre = Centre::new(db).await;
    let Centre { portal, admin, .. } = &centre;
    centre.allocate("astro", 1000).await;
    let spelled = |id, name| row(id, "COMPLETED", 8).replace("ada", name);
    centre.import(&file(&[spelled(1, "ADA"), spelled(2, "ada")])).await;
    let accounts = purser_slurm::sacctmgr::read(&b"Account|User\nastro|aDa\n"[..], None).unwrap();
    associations::import(portal, admin, &accounts, None).await.unwrap();
    assert!(is_accepted(&centre.tell(Job { user: "Ada", ..job(3, 1) }.hold(10)).await));
    centre.tell(Job { user: "adA", ..job(3, 1) }.completed(60)).await;
    roster::set_part(portal, admin, "astro", "AdA", Part::Lead).await.unwrap();
    assert_eq!(code(people::create(portal, admin, "Ada").await), "user_name_is_taken");
    assert_eq!(people::get(portal, admin, "Ada").await.unwrap().name, "ada");
    assert_eq!(Vec::from_iter(centre.usage_by_user("astro").await), [("ada".to_owned(), 41)]);
    assert_eq!(
        (centre.count("users where id > 0").await, centre.count("memberships").await),
        (1, 1)
    );

    let queue = Some(vec![QueuedJob { user: "Ada".to_owned(), ..QueuedJob::default() }].into());
    let snapshot = Snapshot { taken_at: day(100), queue, ..Snapshot::default() };
    snapshots::record(portal, admin, CLUSTER, snapshot).await.unwrap();
    let stored = snapshots::all(portal, admin, CLUSTER).await.unwrap();
    assert_eq!(stored["queue"].content[0]["user"], "ada");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_pseudonymised_name_does_not_come_back_in_another_case(db: PgPool) {
    let centre = Centre::new(db).await;
    let Centre { portal, admin, .. } = &centre;
    people::add(portal, admin, "JSmith").await.unwrap();
    let disabled = PersonChange { retired: Some(true), ..PersonChange::default() };
    staff::change(portal, admin, "JSmith", &disabled).await.unwrap();
    let request = serde_json::from_value(json!({ "confirm": "JSmith" })).unwrap();
    assert!(pseudonymise(portal, admin, "JSmith", &request).await.unwrap().done);
    centre.import(&file(&[row(1, "COMPLETED", 8).replace("ada", "jSmith")])).await;
    assert_eq!(centre.count("users where id > 0").await, 1);
    centre.finish().await;
}

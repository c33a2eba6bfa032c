use purser_accounts::run_as::run_as;
use purser_accounts::tokens;
use purser_domain::scheduler::Mode;
use purser_domain::weights::Weights;
use purser_domain::{Factor, Resource};
use purser_ledger::clusters;
use purser_ledger::clusters::partitions;
use purser_ledger::clusters::partitions::Description;
use purser_ledger::ledger::factors::{NewFactor, Subject};
use purser_ledger::ledger::{credit, factors, refund};
use purser_office::staff;
use purser_platform::journal;
use purser_platform::journal::JournalEntry;
use purser_platform::paging::Paging;
use serde_json::{Value, json};
use sqlx::PgPool;

use super::*;

/// Oldest first, fetched in pages of two.
async fn found(centre: &Centre, filter: Value) -> Vec<JournalEntry> {
    let filter = serde_json::from_value(filter).unwrap();
    let (mut entries, mut paging) = (Vec::new(), Paging::first(2));
    loop {
        let page = journal::search(&centre.portal, &centre.admin, &filter, &paging).await.unwrap();
        entries.extend(page.items);
        paging.cursor = page.next;
        if paging.cursor.is_none() {
            entries.reverse();
            return entries;
        }
    }
}

async fn actions(centre: &Centre, filter: Value) -> Vec<String> {
    found(centre, filter).await.into_iter().map(|entry| entry.action).collect()
}

#[sqlx::test(migrations = false)]
async fn each_change_is_recorded_once_and_a_repeat_not_at_all(db: PgPool) -> Result<()> {
    let centre = Centre::empty(db).await;
    let (portal, boss) = (&centre.portal, &centre.person("boss", &[Role::Admin]).await);
    let weights = Description { hardware: None, weights: Some(Weights::default()) };
    let cluster = clusters::get_or_create(portal, boss, "lab").await?;
    for _ in 0..2 {
        people::add(portal, boss, "ada").await?;
        staff::describe(portal, boss, "ada", None, &[Role::Manager]).await?;
        clusters::rename(portal, boss, cluster, "hall").await?;
        clusters::enrol(portal, boss, "hall").await?;
        let partition = partitions::get_or_create(portal, boss, "hall", "cpu").await?;
        partitions::confirm(portal, boss, partition, Resource::Cpu).await?;
        partitions::describe(portal, boss, partition, weights.clone()).await?;
        partitions::retire(portal, boss, partition, true).await?;
        clusters::retire(portal, boss, cluster, true).await?;
    }
    clusters::set_mode(portal, boss, "hall", None, Mode::Enforce).await?;
    let (cluster, name, factor) = ("hall".to_owned(), "high".to_owned(), Factor(2000));
    let (subject, valid_from, valid_until) = (Subject::Qos, None, None);
    let factor = NewFactor { cluster, subject, name, factor, valid_from, valid_until };
    factors::set(portal, boss, &factor, false).await?;
    let as_ada = run_as(portal, boss, "ada", "POST /tokens", true).await?;
    tokens::revoke(portal, boss, tokens::create(portal, &as_ada, "ada", "cron").await?.id).await?;
    staff::describe(portal, boss, "ada", None, &[Role::Auditor]).await?;
    staff::retire(portal, boss, "ada", true).await?;

    let expected = [
        "Created the cluster lab",
        "Created the user ada",
        "Gave ada the role manager",
        "Renamed the cluster lab to hall",
        "Created the user scheduler@hall",
        "Gave scheduler@hall the role scheduler of hall",
        "Created the partition cpu on hall",
        "Confirmed the partition cpu on hall as CPU",
        "Described the partition cpu on hall: no size; weights CPU=1",
        "Retired the partition cpu on hall",
        "Retired the cluster hall",
        "Set all projects on hall to enforce",
        "Set the factor 2 for qos high on hall from 2030-04-11T00:00:00Z on",
        "POST /tokens",
        "Created the token “cron” of ada",
        "Revoked the token “cron” of ada",
        "Gave ada the role auditor",
        "Took the role manager from ada",
        "Disabled the user ada, and ended their sessions and tokens",
    ];
    assert_eq!(actions(&centre, json!({ "actor": "boss" })).await, expected);
    assert_eq!(actions(&centre, json!({ "actor": "ada" })).await, expected[13..15]);
    centre.finish().await;
    Ok(())
}

#[sqlx::test(migrations = false)]
async fn the_search_finds_credit_that_was_moved_but_no_charges(db: PgPool) -> Result<()> {
    let centre = Centre::new(db).await;
    let (portal, manager) = (&centre.portal, &centre.person("mia", &[Role::Manager]).await);
    let (astro, bio) = (centre.allocate("astro", 1000).await, centre.allocate("bio", 1000).await);
    let run = run_of(centre.tell(job(77, 10).completed(600)).await);
    centre.set_clock(day(101));
    credit::transfer(portal, manager, (astro, bio), &movement(30)).await?;
    refund::refund(portal, manager, run, &movement(20)).await?;
    centre.person("bio_100%", &[]).await;
    centre.set_clock(day(102));
    credit::grant(portal, manager, astro, &movement(5)).await?;

    let moved = found(&centre, json!({ "source": "ledger" })).await;
    let amounts: Vec<i64> = moved.iter().map(|entry| entry.amount.unwrap().0).collect();
    assert_eq!(amounts, [1000, 1000, -30, 30, 20, 5]);
    let refund = "Refund of job 77 in astro (cpu): Because";
    assert_eq!(actions(&centre, json!({ "q": "77  REFUND" })).await, [refund]);
    assert_eq!(actions(&centre, json!({ "q": "%" })).await, ["Created the user bio_100%"]);
    let one_day = json!({ "from": "2030-04-12", "to": "2030-04-12" });
    assert_eq!(found(&centre, one_day).await.len(), 4);
    assert_eq!(found(&centre, json!({ "actor": "mia" })).await.len(), 4);
    assert_eq!(found(&centre, json!({ "actor": "nobody" })).await.len(), 0);
    centre.finish().await;
    Ok(())
}

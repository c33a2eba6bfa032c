//! The demo's centre, on a fixed day.

use chrono::{DateTime, Duration, Utc};
use purser::demo;
use purser_domain::{JobState, Minutes};
use purser_service::accounts::tokens;
use purser_service::audit::audit;
use purser_service::clusters::queue;
use purser_service::paging::Paging;
use purser_service::queries::{allocations, jobs};
use purser_service::{Actor, Clock, Portal};
use serde_json::Value;
use sqlx::PgPool;

#[sqlx::test(migrations = false)]
async fn it_has_a_token_for_each_role_and_its_cluster_runs_on_after_a_restart(db: PgPool) {
    // The first hour after a leap day, when every period has just turned.
    let began: DateTime<Utc> = "2028-03-01T00:10:00Z".parse().unwrap();
    let portal =
        Portal::connect((*db.connect_options()).clone(), Clock::system()).await.unwrap().at(began);
    demo::prepare(&portal, false).await.unwrap();

    let folder = tempfile::tempdir().unwrap();
    demo::write_tokens(&portal, folder.path()).await.unwrap();
    let all: Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("tokens.json")).unwrap()).unwrap();
    for role in
        ["member", "lead", "manager", "helpdesk", "auditor", "admin", "scheduler", "outsider"]
    {
        let actor =
            tokens::authenticate(&portal, all[role]["token"].as_str().unwrap()).await.unwrap();
        assert_eq!(all[role]["user"], actor.name);
        let climate = allocations::Filter {
            project: Some("climate".to_owned()),
            current: true,
            mine: true,
            ..Default::default()
        };
        let found = allocations::list(&portal, &actor, &climate, &Paging::default()).await.unwrap();
        let is_ample = found
            .items
            .first()
            .is_some_and(|allocation| allocation.balance > Minutes::from_hours(1_000_000));
        assert_eq!(is_ample, ["member", "lead"].contains(&role), "{role}");
    }

    let (later, system) = (portal.at(began + Duration::hours(30)), &Actor::system());
    demo::prepare(&later, false).await.unwrap();
    let running = jobs::Filter { state: Some(JobState::Running), ..Default::default() };
    let in_ledger = jobs::list(&later, system, &running, &Paging::first(1000)).await.unwrap().items;
    assert!(in_ledger[0].started_at > began + Duration::hours(20));
    let on_cluster =
        queue::queue(&later, system, "demo", &Default::default(), &Paging::first(1000))
            .await
            .unwrap()
            .jobs
            .items;
    let mut on_cluster: Vec<i64> = on_cluster
        .iter()
        .filter(|entry| entry.started_at.is_some())
        .map(|entry| entry.job)
        .collect();
    let mut in_ledger: Vec<i64> = in_ledger.iter().map(|run| run.job).collect();
    on_cluster.sort_unstable();
    in_ledger.sort_unstable();
    assert_eq!(in_ledger, on_cluster);
    crate::privacy::assert_that_pseudonyms_leave_no_trace(&later).await;
    assert_eq!(audit(&later, system).await.unwrap().differences, [""; 0]);
    portal.close().await;
}

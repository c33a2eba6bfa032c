//! What the home pages and the map of the machine are made from.

use chrono::Duration;
use serde_json::{Value, json};
use sqlx::PgPool;

use crate::client::Site;

async fn get(site: &Site, role: &str, path: &str) -> Value {
    site.call(role, "GET", &format!("/api/v1{path}"), "").await.json()
}

async fn report(site: &Site, runs: &[(i64, &str, &str, i64, i64)]) {
    let runs = Vec::from_iter(runs.iter().map(|(job, name, state, days_ago, billing)| {
        json!({
            "job": job, "name": name, "started_at": site.portal.now() - Duration::days(*days_ago), "user": "member",
            "account": "climate", "partition": "cpu", "state": state, "elapsed_seconds": 60, "billing": billing,
        })
    }));
    let reply = site
        .call(
            "scheduler",
            "POST",
            "/api/v1/clusters/lab/runs",
            &json!({ "runs": runs }).to_string(),
        )
        .await;
    assert_eq!(reply.json()["changed"], runs.len(), "{}", reply.body);
}

async fn snapshot(site: &Site, mut parts: Value) {
    parts["taken_at"] = json!(site.portal.now());
    assert!(
        site.call("scheduler", "PUT", "/api/v1/clusters/lab/snapshot", &parts.to_string())
            .await
            .status
            < 300
    );
}

#[sqlx::test(migrations = false)]
async fn troubles_are_ones_own_recent_and_not_mended_since(db: PgPool) {
    let site = Site::new(db).await;
    let runs = [
        (1, "tiles", "OUT_OF_MEMORY", 3, 1),
        (2, "tiles", "OUT_OF_MEMORY", 2, 1),
        (3, "mended", "TIMEOUT", 3, 1),
        (4, "mended", "COMPLETED", 2, 1),
        (5, "old", "FAILED", 9, 1),
        (6, "stopped", "CANCELLED", 1, 1),
    ];
    report(&site, &runs).await;
    let waiting = |job, user, reason| json!({ "job": job, "user": user, "account": "climate", "partition": "cpu", "reason": reason, "submitted_at": site.portal.now() });
    let never = "DependencyNeverSatisfied";
    snapshot(&site, json!({ "queue": [waiting(7, "member", never), waiting(8, "lead", never), waiting(9, "member", "Priority")] })).await;
    let brief = async |role| {
        let all = get(&site, role, "/troubles").await["items"].as_array().unwrap().clone();
        Vec::from_iter(all.iter().map(|one| json!([one["kind"], one["job"], one["jobs"]])))
    };
    assert_eq!(
        brief("member").await,
        [json!(["never_starts", "7", 1]), json!(["refused", "7002", 1]), json!(["died", "2", 2])]
    );
    assert_eq!(brief("lead").await, [json!(["never_starts", "8", 1])]);
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_manager_learns_what_will_run_out_and_what_will_go_unused(db: PgPool) {
    let site = Site::new(db).await;
    let at_risk = async || {
        let found = get(&site, "manager", "/allocations-at-risk").await;
        let short =
            found["running_out"].as_array().unwrap().iter().map(|one| one["project"].clone());
        let unused = found["lapsing"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| json!([one["allocation"]["project"], one["unused"]]));
        json!([Value::from_iter(short), Value::from_iter(unused)])
    };
    assert_eq!(at_risk().await, json!([[], []]));
    report(&site, &[(1, "large", "COMPLETED", 2, 50_000)]).await;
    assert_eq!(at_risk().await, json!([["climate"], []]));
    site.skipped_seconds.store(250 * 86_400, std::sync::atomic::Ordering::Relaxed);
    assert_eq!(at_risk().await, json!([[], [["other", 60_000]]]));
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_map_has_each_nodes_state_and_names_no_other_user_or_job(db: PgPool) {
    let site = Site::new(db).await;
    let reason = "outsider filled /tmp in job 4711";
    let nodes =
        [("IDLE", 0, 0), ("MIXED", 2, 1), ("MIXED", 2, 2), ("MIXED+DRAIN", 2, 0), ("DOWN", 0, 0)];
    let nodes = Vec::from_iter(nodes.iter().zip(1..).map(|((state, cpus, gpus), number)| {
        json!({
            "name": format!("n{number}"), "partitions": ["cpu"], "state": state, "is_up": number < 4, "cpus": 8,
            "cpus_in_use": cpus, "gpus": 2, "gpus_in_use": gpus, "reason": (number == 4).then_some(reason),
        })
    }));
    snapshot(&site, json!({ "nodes": nodes })).await;
    let nodes = async |role| {
        get(&site, role, "/clusters/lab/machine").await["partitions"][0]["nodes"].clone()
    };
    let states = Value::from_iter(
        nodes("member").await.as_array().unwrap().iter().map(|node| node["state"].clone()),
    );
    assert_eq!(states, json!(["idle", "mixed", "full", "draining", "down"]));
    assert_eq!(nodes("helpdesk").await[3]["reason"], reason);
    assert_eq!(nodes("member").await[3]["reason"], "… filled /tmp in job …");
    let asked = r#"{"cluster":"lab","partition":"cpu","place":3}"#;
    let said = site.browse(&site.sign_in("member").await, "POST", "/fn/node", asked).await.body;
    assert!(said.contains("n4: finishing its jobs") && said.contains("Reason: … filled"), "{said}");

    snapshot(&site, json!({ "settings": { "PrivateData": "jobs,nodes" } })).await;
    assert_eq!(nodes("member").await[3]["reason"], Value::Null);
    site.finish().await;
}

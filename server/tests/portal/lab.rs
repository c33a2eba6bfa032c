//! The policy lab through the API and the pages, and the simulator's commands.

use std::time::Duration;

use purser_service::{Actor, lab};
use serde_json::{Value, json};
use sqlx::PgPool;

use crate::binary::purser;
use crate::client::{HOSTILE_NAME, Site};

const RECORDED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/sim/tests/runs/cores-1");

/// Experiment 1, on today's queue, is done.
pub async fn site_with_an_experiment(db: PgPool) -> Site {
    let site = Site::new(db).await;
    let hardware = json!({"hardware": {"nodes": 2, "cores_per_node": 4, "gpus_per_node": 0, "memory_gib_per_node": 8}});
    site.call("manager", "PATCH", "/api/v1/partitions/1", &hardware.to_string()).await;
    let question = json!({"cluster": "lab", "title": HOSTILE_NAME, "nodes": [{"partition": "cpu", "change": 2}]});
    let reply = site.call("manager", "POST", "/api/v1/experiments", &question.to_string()).await;
    assert_eq!((reply.status, &reply.json()["id"]), (201, &json!(1)), "{}", reply.body);
    lab::wait(&site.portal, &Actor::system(), 1, Duration::from_secs(60)).await.unwrap();
    site
}

#[sqlx::test(migrations = false)]
async fn an_experiment_has_one_answer_in_the_api_on_its_page_and_as_csv(db: PgPool) {
    let mut site = site_with_an_experiment(db).await;
    let comparison =
        &site.call("manager", "GET", "/api/v1/experiments/1", "").await.json()["comparison"];
    let utilization = |side: &str| comparison[side]["utilization"].as_f64();
    assert_eq!([utilization("before"), utilization("after")], [Some(0.125), Some(0.0625)]);

    let cookie = site.sign_in("manager").await;
    let page = site.browse(&cookie, "GET", "/lab/1", "").await;
    assert!(
        page.body.contains("12.5%")
            && page.body.contains("added to cpu")
            && !page.body.contains("<script>alert")
    );
    assert_eq!(page.header("refresh"), "");
    assert!(
        site.browse(&cookie, "GET", "/lab/1/waits.csv", "")
            .await
            .body
            .contains("\nproject,climate,1,0,")
    );

    // Nothing works this one off, so it stays in the queue.
    site.lab.take().unwrap().stop().await;
    let waiting = serde_json::from_value(json!({"cluster": "lab"})).unwrap();
    let id = lab::create(&site.portal, &Actor::system(), &waiting).await.unwrap();
    assert_eq!(site.browse(&cookie, "GET", &format!("/lab/{id}/waits.csv"), "").await.status, 404);
    assert_eq!(site.browse(&cookie, "GET", &format!("/lab/{id}"), "").await.header("refresh"), "3");
    site.browse(&cookie, "POST", &format!("/lab/{id}/cancel"), "").await;
    assert!(
        site.browse(&cookie, "GET", &format!("/lab/{id}"), "")
            .await
            .body
            .contains("It was cancelled.")
    );
    site.finish().await;
}

fn printed(arguments: &[&str], input: &str) -> Value {
    let run = purser(&[arguments, &["--json"]].concat(), input.as_bytes());
    serde_json::from_str(&run.out).unwrap_or_else(|_| panic!("{run:?}"))
}

#[test]
fn esp_gives_its_figures_as_json_and_compares_policies() {
    let full = printed(&["esp", "--processors", "64", "--policy", "easy"], "");
    assert_eq!((&full["jobs"], &full["throughput"]["jobs"]), (&json!(230), &json!(228)));
    let efficiency = |flags: &[&str]| {
        printed(&[&["esp", "--policy", "easy", "--throughput"], flags].concat(), "")["efficiency"]
            .as_f64()
            .unwrap()
    };
    assert!((efficiency(&[]) - 0.8508).abs() < 0.00005 && efficiency(&["--interval", "5m"]) < 0.8);
    let table = purser(&["esp", "--policy", "easy,fcfs"], b"").out;
    assert!(["85.08%", "\nfcfs\n", "100% │"].iter().all(|text| table.contains(text)), "{table}");
}

#[test]
fn simulate_replays_sacct_output() {
    let export = "JobID|User|State|Submit|Start|ElapsedRaw|TimelimitRaw|AllocTRES\n\
        7_1|ada|COMPLETED|1800000000|1800000000|600|60|cpu=4,node=1\n\
        8|ben|COMPLETED|1800000100|1800000700|60|60|cpu=2,node=1\n\
        9|ben|PENDING|1800000200|None|0|60|\n";
    let summary = printed(&["simulate", "-", "--policy", "fair-share"], export);
    let figures = ["processors", "jobs", "left_out", "mean_wait", "recorded_mean_wait"]
        .map(|field| summary[field].as_f64().unwrap());
    assert_eq!(figures, [4.0, 2.0, 1.0, 250.0, 300.0]);
    assert_eq!(
        printed(
            &["simulate", "-", "--policy", "easy", "--processors", "8", "--cores-per-node", "4"],
            export
        )["mean_wait"],
        0.0
    );
}

#[test]
fn simulate_replays_a_recorded_run_on_its_machine_and_settings() {
    let (jobs, settings) = (format!("{RECORDED}/jobs.csv"), format!("{RECORDED}/settings.txt"));
    let given = printed(&["simulate", &jobs, "--policy", "slurm", "--slurm-config", &settings], "");
    assert_eq!((&given["processors"], &given["jobs"]), (&json!(128), &json!(185)));
    assert_eq!(printed(&["simulate", &jobs, "--policy", "slurm"], ""), given);
    assert_ne!(
        printed(&["simulate", &jobs, "--policy", "slurm", "--set", "priority.qos=0"], ""),
        given
    );

    let policy = purser(
        &["simulate", "--print-policy", "--policy", "slurm", "--slurm-config", &settings],
        b"",
    );
    assert!(policy.err.contains("Not simulated: PriorityFlags=MAX_TRES"), "{policy:?}");
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("site.toml");
    std::fs::write(&file, policy.out).unwrap();
    assert_eq!(
        printed(&["simulate", &jobs, "--policy", file.to_str().unwrap()], "")["mean_wait"],
        given["mean_wait"]
    );
}

#[test]
fn simulate_does_not_write_over_its_trace() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    std::fs::copy(format!("{RECORDED}/jobs.csv"), &trace).unwrap();
    let path = trace.path().to_str().unwrap();
    let run =
        purser(&["simulate", path, "--policy", "easy", "--processors", "128", "--out", path], b"");
    assert!(run.status == 1 && run.err.contains("would overwrite"), "{run:?}");
}

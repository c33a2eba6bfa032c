use purser_domain::Minutes;
use purser_domain::campaign::{Campaign, Strategy};
use purser_domain::plan::Funding;
use purser_domain::snapshot::Named;
use purser_domain::weights::{BillingRule, Weights};
use purser_ledger::members::caps;
use purser_ledger::members::caps::Cap;
use purser_office::reporting::benchmarks;
use purser_planning::estimates::campaigns::compare;

use super::*;

fn campaign() -> Campaign {
    Campaign {
        tasks: 320,
        cpus: 1,
        task_seconds: 90,
        spread_percent: Some(0),
        ..Campaign::default()
    }
}

#[sqlx::test(migrations = false)]
async fn plans_keep_to_the_sites_rules(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let result =
        compare(&centre.portal, &ada, &Campaign { throttle: Some(8), ..campaign() }).await.unwrap();
    let [separate, array, _, jumbo, _] = &result.plans[..] else { panic!("{result:?}") };
    assert_eq!(
        (separate.seconds_to_50, separate.seconds_to_100, separate.jobs),
        (Some(600), Some(1200), 320)
    );
    assert_eq!((separate.cost, separate.wasted), (Minutes(640), Minutes(160)));
    assert!(
        array.seconds_to_100 == Some(4800) && array.script.contains("--array=0-319%8"),
        "{array:?}"
    );
    assert!(jumbo.ruled_out.is_some());
    for plan in &result.plans {
        let checked = purser_explain::check(&plan.script, Default::default()).unwrap();
        assert_eq!(checked.findings, [], "{}", plan.script);
    }

    let qos = |name: &str, key: &str, value: &str| Named {
        name: name.to_owned(),
        properties: [(key.to_owned(), value.to_owned())].into(),
    };
    let qos = vec![
        qos("normal", "MaxJobsPU", "4"),
        qos("urgent", "Preempt", "spare"),
        qos("spare", "Priority", "0"),
    ];
    send(&centre, Snapshot { qos: Some(qos), ..Snapshot::default() }).await;
    let result = compare(&centre.portal, &ada, &campaign()).await.unwrap();
    assert_eq!(result.plans[0].seconds_to_100, Some(80 * 120));
    assert!(
        result.plans[3].ruled_out.is_none() && result.plans[3].script.contains("--qos=spare"),
        "{result:?}"
    );
    assert!(!matches!(result.recommended, None | Some(Strategy::Separate | Strategy::Array)));

    let long = Campaign { task_seconds: 25 * HOUR, ..campaign() };
    assert!(
        compare(&centre.portal, &ada, &long)
            .await
            .unwrap_err()
            .to_string()
            .starts_with("Shorten the tasks")
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn partitions_share_the_tasks_by_their_scores(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let both = Campaign { also_on: vec!["lab/big".to_owned()], ..campaign() };
    assert!(
        compare(&centre.portal, &ada, &both)
            .await
            .unwrap_err()
            .to_string()
            .contains("benchmark score")
    );
    for (name, score) in [("cpu", 10_000), ("big", 30_000)] {
        benchmarks::set(&centre.portal, &centre.admin, centre.partition(name).await, Some(score))
            .await
            .unwrap();
    }
    let result = compare(&centre.portal, &ada, &both).await.unwrap();
    assert!(result.notes.concat().contains("big of lab gets 224 tasks"), "{:?}", result.notes);
    assert_eq!(result.plans[0].seconds_to_100, Some(7 * 60));
    assert!(
        ["from 0 to 95", "from 96 to 319"]
            .iter()
            .all(|numbers| result.plans[0].script.contains(numbers))
    );

    let left = Minutes(1_000_000) - result.plans[0].cost;
    assert_eq!(
        result.plans[0].funding,
        Some(Funding::Covered { available_after: left }),
        "both spend from one allocation"
    );

    let busy = QueuedJob { partition: "big".to_owned(), ..running(1, 4, 600) };
    send(&centre, queue(vec![busy])).await;
    let result = compare(&centre.portal, &ada, &both).await.unwrap();
    assert!(result.notes.concat().contains("big of lab gets 0 tasks"), "{:?}", result.notes);
    assert_eq!(result.plans[0].seconds_to_100, Some(10 * 120));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_range_comes_from_futures_that_differ(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let uneven = Campaign { spread_percent: Some(80), ..campaign() };
    let result = compare(&centre.portal, &ada, &uneven).await.unwrap();
    let plan = &result.plans[0];
    assert_eq!(result.futures, 7);
    assert!(
        plan.least_seconds_to_100 < plan.seconds_to_100
            && plan.seconds_to_100 < plan.most_seconds_to_100,
        "{plan:?}"
    );
    assert_eq!(compare(&centre.portal, &ada, &uneven).await.unwrap(), result);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_packed_script_does_each_task_once_though_a_job_is_preempted(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let few = Campaign { tasks: 40, ..campaign() };
    let script = compare(&centre.portal, &ada, &few).await.unwrap().plans.remove(3).script;
    let first_step =
        script.lines().find_map(|line| line.strip_prefix("# Once, before the first job: "));
    // Four workers stand in for a job. The first to meet task 7 is stopped as Slurm would stop it.
    let run = format!(
        r#"cd "$(mktemp -d)"; trap 'rm -r "$PWD"' EXIT
        echo 'if [ $1 = 7 ] && mkdir stopped 2>/dev/null; then kill $PPID; else echo $1 >>done; fi' | sed '1i#!/bin/sh' >task
        chmod +x task
        srun() {{ for _ in 1 2 3 4; do "$@" & done; wait; }}
        {}
        {script}
        {script}
        ls -d stopped; sort -n done"#,
        first_step.unwrap()
    );
    let output = std::process::Command::new("bash").args(["-c", &run]).output().unwrap();
    let expected =
        (0..40).fold("stopped\n".to_owned(), |text, task| text + &task.to_string() + "\n");
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{output:?}");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn each_job_is_priced_as_the_ledger_would_and_none_is_submitted_alone(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let many = Campaign { tasks: 2000, task_seconds: 600, ..campaign() };
    let result = compare(&centre.portal, &ada, &many).await.unwrap();
    assert_eq!([result.plans[0].cost, result.plans[1].cost], [Minutes(2000 * 11); 2]);
    assert_eq!(result.plans[0].seconds_to_100, result.plans[1].seconds_to_100);
    assert!(result.plans[1].script.contains("--array=0-1000\n"), "{}", result.plans[1].script);
    let throttled = Campaign { throttle: Some(1), pack_nodes: Some(1), tasks: 101, ..many };
    let result = compare(&centre.portal, &ada, &throttled).await.unwrap();
    assert_eq!(result.recommended, Some(Strategy::Packed), "{result:?}");

    let cpu =
        PartitionState { name: "cpu".to_owned(), is_default: true, ..PartitionState::default() };
    let partitions = vec![cpu.with_weights(Weights::parse("CPU=1.5", BillingRule::Sum).ok())];
    send(&centre, Snapshot { partitions: Some(partitions), ..Snapshot::default() }).await;
    let result = compare(&centre.portal, &ada, &Campaign { tasks: 8, ..campaign() }).await.unwrap();
    // Slurm cuts 1.5 to 1 for a job of one core, and bills 12 for eight.
    assert_eq!([result.plans[1].cost, result.plans[2].cost], [Minutes(8 * 2), Minutes(12 * 2)]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_task_must_fit_one_node(db: PgPool) {
    let (centre, ada) = centre(db).await;
    for (field, large) in [
        ("cpus", Campaign { cpus: 16, ..campaign() }),
        ("gpus", Campaign { gpus: Some(1), ..campaign() }),
        ("memory_mib", Campaign { cpus: 2, memory_mib: Some(100_000), ..campaign() }),
    ] {
        let error =
            compare(&centre.portal, &ada, &large).await.unwrap_err().field_errors().remove(0);
        assert!(error.field == field && error.message.contains("fit one node"), "{error:?}");
    }
    let wide = Campaign { cpus: 5, tasks: 12, pack_nodes: Some(4), ..campaign() };
    let result = compare(&centre.portal, &ada, &wide).await.unwrap();
    assert_eq!(result.plans[0].seconds_to_100, Some(3 * 120), "a node holds one");
    assert!(result.plans[2].script.contains("--ntasks=4\n"), "{}", result.plans[2].script);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_plan_that_can_be_paid_for_goes_before_a_better_one(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let astro = purser_domain::AllocationId(1);
    // Packed jobs waste less, but only the array's small jobs fit in before a large one takes the nodes.
    let short = Campaign { tasks: 48, task_seconds: 31, pack_nodes: Some(4), ..campaign() };
    send(&centre, queue(vec![running(1, 1, 4), waiting(2, 4, 600)])).await;
    let ask = async || compare(&centre.portal, &ada, &short).await.unwrap();
    let free = ask().await;
    let cost_of =
        |strategy| free.plans.iter().find(|plan| Some(plan.strategy) == strategy).unwrap().cost;
    let cheapest = free
        .plans
        .iter()
        .filter(|plan| plan.ruled_out.is_none())
        .min_by_key(|plan| plan.cost)
        .unwrap();
    let cap = cost_of(free.recommended) - Minutes(1);
    assert!(cheapest.cost <= cap, "{free:?}");

    caps::set(&centre.portal, &centre.admin, astro, Some("ada"), Cap::of(cap)).await.unwrap();
    let capped = ask().await;
    assert_eq!(capped.recommended, Some(cheapest.strategy));
    assert!(matches!(capped.funding, Some(Funding::Covered { .. })), "{capped:?}");
    centre.finish().await;
}

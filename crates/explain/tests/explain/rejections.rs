//! Real submissions, pasted with what Slurm answered, on a portal that knows the cluster.

use purser_domain::snapshot::QueuedJob;
use purser_domain::why::Finding;
use purser_explain::cluster::Cluster;
use purser_explain::{Knowledge, explain, explain_waiting};
use purser_slurm::script::Script;
use serde_json::Value;

use crate::lab::{lab, reservation, running};

/// Each case, its cause, and the words that tell it from others with the same message.
#[rustfmt::skip]
const EXPECTED: &[(&str, &str, &[&str])] = &[
    ("unknown-partition", "invalid-partition", &["`gpus` is not a partition", "Write `gpu`"]),
    ("unknown-account", "invalid-account", &["`astr0` is not an account that you belong to;", "Write `astro`"]),
    ("not-account-member", "invalid-account", &["`astro` is not an account that you belong to; you have `bio`"]),
    ("user-not-in-accounting", "invalid-account", &["`lab_dee` belongs to no Slurm account"]),
    ("unknown-qos", "invalid-qos", &["`premium` is not a QOS"]),
    ("qos-not-granted", "invalid-qos", &["`high` is not granted to you in `bio`"]),
    ("time-over-partition", "time-over-limit", &["asks for 2 h; `debug` allows 30 min", "fits `cpu`"]),
    ("nodes-over-partition", "job-size-limit", &["3 nodes; `debug` allows one job 2"]),
    ("nodes-under-partition", "job-size-limit", &["1 node; `wide` takes only jobs of at least 2"]),
    ("nodes-over-cluster", "unsatisfiable-request", &["9 nodes; `cpu` has 4"]),
    ("tasks-over-cluster", "unsatisfiable-request", &["1,000 CPUs; `cpu` has 256"]),
    ("cpus-over-node", "unsatisfiable-request", &["128 CPUs on one node", "have 64"]),
    ("tasks-per-node-over-node", "unsatisfiable-request", &["65 CPUs on one node", "have 64"]),
    ("memory-over-node", "unsatisfiable-request", &["500 GiB on one node", "have 256 GiB"]),
    ("memory-per-cpu-over-node", "unsatisfiable-request", &["64 × 8 GiB = 512 GiB", "--mem-per-cpu=4G"]),
    ("memory-over-partition", "job-size-limit", &["200 GiB on one node; `wide` allows 128 GiB"]),
    ("memory-options-conflict", "conflicting-options", &["`--mem` and `--mem-per-cpu`"]),
    ("memory-fraction", "memory-format", &["`1.5G`", "--mem=1536M"]),
    ("gpu-in-cpu-partition", "unsatisfiable-request", &["the default partition, have none", "--partition=gpu"]),
    ("gpus-over-node", "unsatisfiable-request", &["8 of `gpu` on one node", "have 4"]),
    ("unknown-gpu-type", "invalid-gres", &["`h100` is not a type of `gpu`; the cluster has `a100`"]),
    ("unknown-gres", "invalid-gres", &["`fpga` is not a generic resource"]),
    ("unknown-feature", "unsatisfiable-request", &["`skylake` is not a feature"]),
    ("feature-in-other-partition", "unsatisfiable-request", &["No node of `cpu`", "has `a100`", "fits `gpu`"]),
    ("unknown-node", "unsatisfiable-request", &["`cpu99` is not a node"]),
    ("node-outside-partition", "unsatisfiable-request", &["does not have the node `gpu01`", "fits `gpu`"]),
    ("tmp-over-node", "unsatisfiable-request", &["temporary disk", "have 0 MiB"]),
    ("unknown-license", "invalid-license", &["`ansys` is not a licence"]),
    ("licenses-over-total", "invalid-license", &["5 licences of `matlab`; the cluster has 2"]),
    ("unknown-reservation", "invalid-reservation", &["`nope` is not a reservation"]),
    ("reservation-not-yours", "invalid-reservation", &["`workshop` is not reserved for you"]),
    ("unknown-dependency", "dependency-unsatisfiable", &["Job 999999 is not in the queue"]),
    ("array-index-too-large", "array-too-large", &["5000; the cluster allows 1000"]),
    ("bad-time-format", "time-format", &["`2h`", "--time=02:00:00"]),
    ("bad-begin", "bad-directive", &["`soon` is not a moment"]),
    ("deadline-too-close", "deadline", &["1 h cannot end within 10 min"]),
    ("negative-nice", "bad-directive", &["Only an administrator"]),
    ("unknown-option", "bad-directive", &["no option `--walltime`", "Write `--time`"]),
    ("misspelt-directive", "bad-directive", &["Write `--ntasks-per-node`"]),
    ("space-in-directive", "bad-directive", &["--job-name=\"my job\""]),
    ("spaces-around-equals", "bad-directive", &["A space beside the `=`", "--nodes=2"]),
    ("no-shebang", "missing-shebang", &["does not start with `#!`"]),
    ("dos-line-endings", "dos-line-endings", &["CR LF"]),
    ("empty-script", "script-unreadable", &["empty"]),
    ("missing-script", "script-unreadable", &["no such file", "missing.sh"]),
    ("partition-draining", "nodes-unavailable", &["`closed` takes no new jobs"]),
    ("partition-account-denied", "invalid-account", &["admits only `astro`, and the job's is `bio`"]),
    ("partition-group-denied", "invalid-partition", &["Of Unix groups, `staff` admits only `lab_ben`"]),
    ("partition-qos-denied", "invalid-qos", &["admits only `high`, and the job's is `normal`"]),
    ("qos-wall-deny", "time-over-limit", &["1 h; the QOS `short` allows one job 30 min"]),
    ("qos-cpus-deny", "job-size-limit", &["100 CPUs; the QOS `short` allows one job 64 CPUs"]),
    ("qos-memory-deny", "job-size-limit", &["32 GiB; the QOS `memcap` allows one job 16 GiB"]),
    ("qos-submit-limit", "submit-limit", &["10 queued jobs; the QOS `short` allows each user 4"]),
    ("qos-needs-gpu-deny", "job-size-limit", &["`needgpu` requires at least 1 GPU"]),
    ("qos-budget-deny", "allocation-exhausted", &["480 billing-minutes", "budget of 100"]),
    ("account-frozen", "submit-limit", &["`frozen` allows 0 queued jobs"]),
    ("account-submit-limit", "submit-limit", &["3 queued jobs; the account `twosubmit` allows each user 2"]),
    ("job-submit-lua", "allocation-exhausted", &["balance does not cover", "290 < 360"]),
    ("held-by-user", "job-held", &["scontrol release 220"]),
    ("begin-later", "waiting-turn", &["`--begin`"]),
    ("partition-down", "nodes-unavailable", &["`maint` is down"]),
    ("reservation-not-started", "waiting-turn", &["`workshop` lasts from 2 Jan"]),
    ("qos-wall-pending", "time-over-limit", &["2 h; the QOS `capped` allows one job 1 h"]),
    ("qos-cpus-pending", "job-size-limit", &["32 CPUs; the QOS `capped` allows one job 16"]),
    ("qos-gpus-pending", "job-size-limit", &["2 GPUs; the QOS `capped` allows one job 1 GPU"]),
    ("qos-needs-gpu-pending", "job-size-limit", &["`needgpusoft` requires at least 1 GPU"]),
    ("account-wall", "time-over-limit", &["3 h; the account `class` allows one job 2 h"]),
    ("account-cpus", "job-size-limit", &["40 CPUs; the account `class` allows 32 CPUs in all"]),
    ("account-budget-spent", "allocation-exhausted", &["`spent` has a budget of 0"]),
    ("qos-running-jobs", "running-limit", &["`short` allows each user 2 running jobs", "job 1 of lab_ada and job 2"]),
    ("qos-user-cpus", "running-limit", &["`peruser` allows each user 8 CPUs", "In use now: 8 CPUs, by job 1"]),
    ("qos-group-cpus", "running-limit", &["`pool` allows 8 CPUs in all", "In use now: 8 CPUs"]),
    ("account-running-jobs", "running-limit", &["`onejob` allows each user 1 running job", "job 1"]),
    ("account-cpus-in-use", "running-limit", &["`class` allows 32 CPUs in all", "In use now: 30 CPUs"]),
    ("licenses-in-use", "waiting-turn", &["licences that it needs are in use", "matlab:2"]),
    ("dependency-waiting", "waiting-turn", &["job 246 has been running"]),
    ("dependency-failed", "dependency-unsatisfiable", &["did not end as required", "afterok:248"]),
    ("array-throttle", "running-limit", &["`%` limit", "JobId=267"]),
    ("held-by-admin", "job-held", &["The centre has held"]),
    ("named-node-drained", "nodes-unavailable", &["A node that the job names", "`gpu02` (IDLE+DRAIN"]),
    ("too-few-nodes-up", "nodes-unavailable", &["needs 2 nodes; `gpu` has 1 in service"]),
    ("runs-into-maintenance", "maintenance", &["begins in 1 h", "--time=00:55:00"]),
    ("output-directory-missing", "output-path", &["could not open the job's output file"]),
    ("denied-by-prolog", "allocation-exhausted", &["balance does not cover", "290 < 360"]),
    ("waiting-for-resources", "waiting-turn", &["next in line", "number 1 of 1"]),
    ("waiting-behind-others", "waiting-turn", &["higher priority are ahead", "number 2 of 2"]),
    ("time-over-partition-pending", "time-over-limit", &["2 h; `debug` allows 30 min"]),
    ("nodes-over-partition-pending", "job-size-limit", &["3 nodes; `debug` allows one job 2"]),
    ("nodes-over-cluster-pending", "unsatisfiable-request", &["9 nodes; `cpu` has 4"]),
    ("partition-account-pending", "invalid-account", &["admits only `astro`, and the job's is `bio`"]),
    ("partition-qos-pending", "invalid-qos", &["admits only `high`, and the job's is `normal`"]),
];

/// Puts the cluster in the state that the case's `setup` describes.
fn set_up(id: &str, cluster: &mut Cluster) {
    let ada = |job, account, qos, cpus| running(job, "lab_ada", account, qos, cpus);
    let snapshot = &mut cluster.snapshot;
    let queue = match id {
        "qos-running-jobs" => vec![ada(1, "astro", "short", 1), ada(2, "astro", "short", 1)],
        "qos-user-cpus" => vec![ada(1, "astro", "peruser", 8)],
        "qos-group-cpus" => vec![ada(1, "astro", "pool", 8)],
        "account-running-jobs" => vec![ada(1, "onejob", "normal", 1)],
        "account-cpus-in-use" => vec![running(1, "lab_cho", "class", "normal", 30)],
        "dependency-waiting" => vec![ada(246, "astro", "normal", 1)],
        "waiting-behind-others" => vec![QueuedJob {
            started_at: None,
            priority: Some(9),
            ..ada(1, "astro", "normal", 256)
        }],
        _ => Vec::new(),
    };
    snapshot.queue = Some(queue.into());
    if ["named-node-drained", "too-few-nodes-up"].contains(&id) {
        snapshot.nodes.iter_mut().flatten().for_each(|node| node.is_up = node.name != "gpu02");
    }
    if id == "runs-into-maintenance" {
        snapshot.reservations = Some(vec![reservation(
            "outage",
            1,
            &[("Flags", "MAINT"), ("Nodes", "cpu[01-04],gpu[01-02]")],
        )]);
    }
}

/// The case's job, as the agent would have reported it from the queue.
fn queued(case: &Value, cluster: &Cluster) -> QueuedJob {
    let text = |name: &str| case[name].as_str().unwrap();
    let request =
        Script::parse_arguments(text("command").strip_prefix("sbatch ").unwrap()).0.request();
    let job = cluster.place(&request).unwrap();
    QueuedJob {
        partition: job.partition.name.clone(),
        nodes: job.shape.nodes,
        gpus: job.shape.gpus,
        billing: job.shape.billing,
        time_limit_minutes: job.shape.minutes,
        reason: Some(text("reason").to_owned()),
        reservation: request.text("reservation").map(str::to_owned),
        dependency: request.text("dependency").map(str::to_owned),
        started_at: None,
        priority: Some(1),
        ..running(
            text("stdout").trim().rsplit(' ').next().unwrap().parse().unwrap(),
            text("user"),
            &job.account.unwrap(),
            &job.qos.unwrap(),
            job.shape.cpus,
        )
    }
}

fn first_finding(case: &Value) -> Option<Finding> {
    let text = |name: &str| case[name].as_str().unwrap_or_default();
    let mut cluster = lab(text("user"));
    set_up(text("id"), &mut cluster);
    let mut paste = format!(
        "{}$ {}\n{}{}{}",
        text("script"),
        text("command"),
        text("stdout"),
        text("stderr"),
        text("sacct")
    );
    if text("outcome") == "pending" {
        let job = queued(case, &cluster);
        paste += &format!("{} cpu job.sh ada PD 0:00 1 ({})\n", job.job, text("reason"));
        cluster.snapshot.queue.as_mut().unwrap().push(job);
    }
    explain(&paste, Knowledge { cluster: Some(&cluster), site_rules: &[] })
        .unwrap()
        .findings
        .into_iter()
        .next()
}

fn cases() -> impl Iterator<Item = Value> {
    include_str!("../fixtures/rejections.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn each_is_explained_down_to_its_particular_cause() {
    assert_eq!(cases().count(), EXPECTED.len());
    let wrong = cases().zip(EXPECTED).filter_map(|(case, (id, cause, words))| {
        assert_eq!(case["id"], *id);
        let Some(finding) = first_finding(&case) else { return Some(format!("{id}: no finding")) };
        let said = format!(
            "{} {} {} {}",
            finding.message,
            finding.facts.join(" "),
            finding.fix,
            finding.evidence.unwrap_or_default()
        );
        let is_right =
            finding.cause.as_str() == *cause && words.iter().all(|words| said.contains(words));
        (!is_right).then(|| format!("{id}: {}: {said}", finding.cause))
    });
    let wrong: Vec<String> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_queue_alone_tells_which_jobs_can_never_start() {
    for case in cases().filter(|case| case["outcome"] == "pending") {
        let mut cluster = lab(case["user"].as_str().unwrap());
        set_up(case["id"].as_str().unwrap(), &mut cluster);
        let finding = &explain_waiting(&queued(&case, &cluster), &cluster, &[]).findings[0];
        let never = case["cause"].as_str().unwrap().contains("Never starts")
            || case["id"] == "account-budget-spent";
        assert_eq!(finding.never_starts, never, "{}: {finding:?}", case["id"]);
    }
}

#[test]
fn jobs_that_one_may_not_see_are_counted_and_not_named() {
    let mut cluster = lab("lab_ada");
    cluster.snapshot.queue = Some(
        vec![running(5000, "lab_ben", "bio", "pool", 6), running(7, "lab_ada", "astro", "pool", 2)]
            .into(),
    );
    let job = QueuedJob {
        started_at: None,
        reason: Some("QOSGrpCpuLimit".into()),
        ..running(8, "lab_ada", "astro", "pool", 1)
    };
    let facts = &explain_waiting(&job, &cluster, &[]).findings[0].facts;
    assert_eq!(facts[0], "In use now: 8 CPUs, by job 7 of lab_ada (2 CPUs) and 1 other job.");
}

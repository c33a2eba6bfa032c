//! Every reason that Slurm 22.05 to 26.05 gives for a job.

use purser_domain::snapshot::QueuedJob;
use purser_domain::why::Finding;
use purser_explain::cluster::Cluster;
use purser_explain::{Knowledge, explain, explain_waiting};

use crate::lab::{lab, running};

fn waiting(cluster: &Cluster, reason: &str) -> Finding {
    let job = QueuedJob {
        started_at: None,
        reason: Some(reason.to_owned()),
        ..running(7, "lab_ada", "astro", "normal", 4)
    };
    let told = explain_waiting(&job, cluster, &[]);
    told.findings.into_iter().chain(told.advice).next().unwrap()
}

fn labelled() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("../fixtures/reasons.txt").lines().map(|line| line.split_once(' ').unwrap())
}

#[test]
fn every_reason_in_the_queue_has_its_cause() {
    let is_wrong = |(cause, reason): &(&str, &str)| {
        let finding = waiting(&Cluster::default(), reason);
        finding.rule == "unknown-reason" || finding.cause.as_str() != *cause
    };
    assert_eq!(labelled().filter(is_wrong).collect::<Vec<_>>(), []);
    assert!(labelled().count() > 220);
}

#[test]
fn every_reason_in_a_paste_has_its_cause() {
    let is_wrong = |(cause, reason): &(&str, &str)| {
        let has_ended = ["NonZeroExitCode", "RaisedSignal"].contains(reason);
        let paste = match has_ended {
            true => format!(
                "JobId=7 JobState=FAILED Reason={reason} ExitCode={}",
                if *reason == "RaisedSignal" { "0:11" } else { "2:0" }
            ),
            false => format!("JobId=7 JobState=PENDING Reason={reason} Dependency=(null)"),
        };
        let told = explain(&paste, Knowledge::default()).unwrap();
        told.findings
            .iter()
            .chain(&told.advice)
            .next()
            .is_none_or(|finding| finding.cause.as_str() != *cause)
    };
    assert_eq!(labelled().filter(is_wrong).collect::<Vec<_>>(), []);
}

#[test]
fn a_cap_on_remaining_minutes_names_its_amount_and_who_uses_it() {
    let mut cluster = lab("lab_ada");
    let normal =
        cluster.snapshot.qos.iter_mut().flatten().find(|qos| qos.name == "normal").unwrap();
    normal.properties.insert("MaxTRESRunMinsPU".to_owned(), "cpu=100".to_owned());
    let queue = vec![
        running(1, "lab_ada", "astro", "normal", 8),
        running(2, "lab_ben", "astro", "normal", 9),
    ];
    cluster.snapshot.queue = Some(queue.into());
    let finding = waiting(&cluster, "MaxCpuRunMinsPerUser");
    assert_eq!(
        finding.message,
        "The job asks for 40 CPU-minutes; the QOS `normal` allows each user 100 CPU-minutes."
    );
    assert_eq!(
        finding.facts[0],
        "In use now: 80 CPU-minutes, by job 1 of lab_ada (80 CPU-minutes)."
    );
}

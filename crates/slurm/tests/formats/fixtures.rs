//! The cases with known results, and output captured from Slurm 22.05.

use purser_domain::JobState;
use purser_slurm::sacct::{Job, Options, Reader};
use purser_slurm::{Cause, sacctmgr};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn every_case_gives_its_expected_result() {
    let expected: Value = serde_json::from_slice(&fixture("cases/expected.json")).unwrap();
    for case in expected["cases"].as_array().unwrap() {
        let file = case["file"].as_str().unwrap();
        let input = fixture(&format!("cases/{file}"));
        let timezone = case["timezone"].as_str().map(|zone| zone.parse().unwrap());
        let outcome = read_with(&input, &Options { format: None, timezone });
        match case["result"].as_str().unwrap() {
            "jobs" => {
                let jobs = json!(outcome.clean());
                assert_eq!(json!(jobs.as_array().unwrap().len()), case["job_count"], "{file}");
                for (at, wanted) in case["jobs"].as_array().unwrap().iter().enumerate() {
                    for (field, value) in wanted.as_object().unwrap() {
                        assert_eq!(&jobs[at][field], value, "{file}: {field} of job {at}");
                    }
                }
            }
            "error" => assert_eq!(json!(outcome.cause()), case["error"]["cause"], "{file}"),
            _ => {
                assert_eq!(outcome.cause(), Some(Cause::WrongFormat), "{file}");
                let mut found = sacctmgr::read(&input[..], None).unwrap();
                found.accounts.iter_mut().for_each(|account| account.description = None);
                assert_eq!(json!(found.accounts), case["accounts"], "{file}");
                assert_eq!(json!(found.user_associations), case["user_associations"], "{file}");
                assert_eq!(found.bad_lines, []);
            }
        }
    }
}

fn sample(name: &str) -> Vec<Job> {
    read(fixture(&format!("samples/sacct-{name}.txt"))).clean()
}

#[test]
fn the_same_jobs_read_alike_in_every_form() {
    let charges = |jobs: Vec<Job>| -> Vec<_> {
        // The captures were taken one after another, while some jobs ran on.
        let elapsed =
            |job: &Job| job.elapsed_seconds.filter(|_| job.state != Some(JobState::Running));
        let charge =
            |job: Job| (elapsed(&job), job.id, job.user, job.state, job.start, job.billing);
        jobs.into_iter().map(charge).collect()
    };
    let parsable = charges(sample("parsable2"));
    assert_eq!(parsable.len(), 31);
    assert_eq!(charges(sample("parsable2-steps")), parsable);
    assert_eq!(charges(sample("fixed-wide")), parsable);
    let history = charges(sample("epoch"));
    assert!(
        parsable
            .iter()
            .filter(|charge| charge.4.is_some())
            .all(|started| history.contains(started))
    );
}

#[test]
fn a_full_row_gives_every_field() {
    let jobs = sample("parsable2");
    let task = jobs.iter().find(|job| job.id == "16_1").unwrap();
    assert_eq!((task.line, task.raw_id, task.time_limit_minutes), (8, Some(25), Some(5)));
    assert_eq!((task.cluster.as_deref(), task.qos.as_deref()), (Some("lab"), Some("normal")));
    assert_eq!(task.exit_code.as_deref(), Some("0:15"));
    assert!(task.admin_comment.as_ref().unwrap().ends_with("290 < 360"));
    let pending = jobs.last().unwrap();
    assert_eq!((pending.has_tres, pending.cpus, pending.node_list.clone()), (false, 0, None));
    assert_eq!((pending.size.cpus, pending.size.nodes, pending.size.mem_mib), (2, 2, 2048));
}

#[test]
fn samples_without_the_booking_columns_are_read_but_not_bookable() {
    let counts = [("default", 29), ("arrays", 9), ("requeues", 18), ("requeues-without-D", 6)];
    for (name, count) in counts {
        assert_eq!(sample(name).len(), count, "{name}");
        let input = fixture(&format!("samples/sacct-{name}.txt"));
        let reader = Reader::new(&input[..], &Options::default()).unwrap();
        let refusal = reader.check_bookable().unwrap_err();
        assert_eq!(refusal.cause, Cause::MissingColumns);
        assert!(refusal.message.contains("User") && refusal.message.contains("sacct -aDXP"));
    }
    assert_eq!(names(&sample("delimiter-in-name")), ["odd|name", "fraction"]);
}

#[test]
fn a_file_without_a_header_needs_its_format() {
    let input = fixture("samples/sacct-parsable-noheader.txt");
    assert_eq!(read(&input).cause(), Some(Cause::NoHeader));
    assert_eq!(read_with(&input, &with_format("JobID,State")).cause(), Some(Cause::FormatMismatch));
    let format = with_format("jobid%20,Acc,State,ExitCode,AllocTRES,Timelimit");
    let jobs = read_with(&input, &format).clean();
    assert_eq!(jobs.len(), 29);
    assert_eq!((jobs[2].state, jobs[2].billing), (Some(JobState::Failed), 16));
    assert_eq!((jobs[4].id.as_str(), jobs[4].raw_id), ("18+0", None));
}

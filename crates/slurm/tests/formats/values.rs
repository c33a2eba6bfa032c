//! The spellings of ids, states, durations, resources and times.

use purser_domain::JobState;
use purser_slurm::sacct::{Job, Options, Reader};

use crate::support::*;

/// The job of a row with these values, or `None` if the row is reported.
fn job(columns: &str, values: &str) -> Option<Job> {
    let mut outcome = read(format!("JobIDRaw|{columns}\n1|{values}\n"));
    assert_eq!(outcome.jobs.len() + outcome.bad.len(), 1, "{values}: {outcome:?}");
    outcome.jobs.pop()
}

#[test]
fn durations() {
    for (text, seconds) in [("41:07.250", 2467), ("1:02:03", 3723), ("2-03", 183_600)] {
        assert_eq!(job("Elapsed", text).unwrap().elapsed_seconds, Some(seconds));
    }
    for absurd in ["-5", "4294967291", "18446744073709551611", "INVALID", "", "1e3"] {
        assert_eq!(job("ElapsedRaw", absurd), None);
    }
    assert_eq!(job("Elapsed", "49710-06:28:11"), None);
    assert_eq!(job("Elapsed|ElapsedRaw", "00:01:00|61"), None);
    assert_eq!(job("TimelimitRaw", "UNLIMITED").unwrap().time_limit_minutes, None);
}

#[test]
fn states() {
    assert_eq!(job("State", "CANCELLED by 0").unwrap().state, Some(JobState::Cancelled));
    assert_eq!(job("State", "OOM").unwrap().state, Some(JobState::OutOfMemory));
    assert_eq!(job("State", "COMPLETING").unwrap().state, Some(JobState::Running));
    assert_eq!(job("State", "DONE"), None);
}

#[test]
fn resources() {
    let gpus = job("AllocTRES", "billing=1.50K,gres/gpu:a=1,gres/gpu:b=2,gres/gpumem=8G").unwrap();
    assert_eq!((gpus.billing, gpus.gpus), (1536, 3));
    for bad in ["billing=1.23K", "billing=1000000001", "billing=-1", "billing=1,billing=2"] {
        assert_eq!(job("AllocTRES", bad), None);
    }
    let old = job("NCPUS|NNodes|ReqMem|AllocGRES", "8|2|1Gc|gpu:k80:2").unwrap();
    assert_eq!((old.cpus, old.size.cpus, old.size.gpus, old.size.mem_mib), (0, 8, 2, 8192));
}

#[test]
fn array_ranges() {
    for (id, tasks) in [("1_[0-9:3]", Some(4)), ("1_[1,5-7%2]", Some(4)), ("1_[1,3,...]", None)] {
        assert_eq!(job("JobID", id).unwrap().array_tasks, tasks);
    }
    assert_eq!(job("JobID", "2"), None);
}

#[test]
fn times() {
    for text in ["1740988800", "2025-03-03 08:00:00", "2025-03-03T09:30:00+0130"] {
        assert_eq!(job("Start", text).unwrap().start.unwrap().timestamp(), 1_740_988_800);
    }
    assert_eq!(job("Start", "3/3/2025 8:00"), None);
    let stepped = job("Start|End|ElapsedRaw", "1740988800|1740988700|50").unwrap();
    assert_eq!(stepped.elapsed_seconds, Some(50));
}

#[test]
fn a_repeated_hour_is_resolved_by_the_other_columns() {
    let text = "JobID|Submit|Start|End|ElapsedRaw\n\
                1||2025-10-26T02:30:00|2025-10-26T03:30:00|3600\n\
                2|2025-10-26T02:50:00|2025-10-26T02:10:00|2025-10-26T02:20:00|600\n\
                3||2025-10-26T02:10:00|2025-10-26T02:20:00|600\n\
                4||2025-03-30T02:30:00|Unknown|600\n";
    let options = Options { format: None, timezone: Some(chrono_tz::Europe::Berlin) };
    let mut reader = Reader::new(text.as_bytes(), &options).unwrap();
    let starts = reader.by_ref().map(|job| Some(job.ok()?.start?.time().to_string()));
    let starts: Vec<_> = starts.map(Option::unwrap_or_default).collect();
    assert_eq!(starts, ["01:30:00", "01:10:00", "00:10:00", ""]);
    assert_eq!((reader.ambiguous_times(), reader.met_local_times()), (1, true));
}

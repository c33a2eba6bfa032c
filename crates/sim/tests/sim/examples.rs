//! Schedules small enough to work out on paper, on ten processors.

use purser_sim::{Job, Policy, Settings, Summary, replay};

use crate::jobs;

fn easy(specs: &[(i64, u32, i64, i64)]) -> Vec<i64> {
    replay(&jobs(specs), 10, Policy::Easy).unwrap()
}

#[test]
fn only_easy_lets_a_short_job_pass_the_head() {
    let specs = [(0, 6, 100, 100), (1, 10, 50, 50), (2, 4, 10, 10)];
    assert_eq!(easy(&specs), [0, 100, 2]);
    assert_eq!(replay(&jobs(&specs), 10, Policy::Fcfs).unwrap(), [0, 100, 150]);
}

#[test]
fn a_backfilled_job_may_end_at_the_shadow_time_but_not_after() {
    assert_eq!(easy(&[(0, 6, 100, 100), (1, 10, 50, 50), (2, 4, 98, 1)]), [0, 100, 2]);
    assert_eq!(easy(&[(0, 6, 100, 100), (1, 10, 50, 50), (2, 4, 99, 1)]), [0, 100, 150]);
}

#[test]
fn long_jobs_use_up_the_extra_processors() {
    let starts = easy(&[(0, 6, 100, 100), (1, 8, 50, 50), (2, 2, 500, 500), (2, 2, 500, 500)]);
    assert_eq!(starts, [0, 100, 2, 150]);
}

#[test]
fn extra_processors_count_every_job_that_ends_at_the_shadow_time() {
    let starts = easy(&[(0, 4, 100, 100), (0, 4, 100, 100), (1, 6, 50, 50), (2, 2, 500, 500)]);
    assert_eq!(starts, [0, 0, 100, 2]);
}

#[test]
fn a_job_runs_for_its_runtime_or_its_limit_whichever_is_shorter() {
    assert_eq!(easy(&[(0, 10, 100, 30), (0, 10, 20, 999), (0, 10, 5, 5)]), [0, 30, 50]);
}

#[test]
fn a_job_at_its_limit_leaves_before_that_seconds_arrivals() {
    assert_eq!(easy(&[(0, 6, 50, 50), (1, 10, 20, 20), (50, 4, 10, 10)]), [0, 50, 70]);
}

#[test]
fn a_job_that_ends_early_leaves_after_that_seconds_arrivals() {
    assert_eq!(easy(&[(0, 6, 100, 50), (1, 10, 20, 20), (50, 4, 10, 10)]), [0, 60, 50]);
}

#[test]
fn each_completion_of_a_second_has_a_pass_of_its_own() {
    let starts = easy(&[(0, 5, 100, 50), (0, 5, 100, 50), (1, 10, 20, 20), (2, 5, 10, 10)]);
    assert_eq!(starts, [0, 0, 60, 50]);
}

#[test]
fn completions_follow_the_order_of_the_starts() {
    let waiting = [(1, 10, 20, 20), (2, 7, 10, 10), (3, 3, 30, 30)];
    let wide_first = [&[(0, 7, 100, 50), (0, 3, 100, 50)], &waiting[..]].concat();
    let narrow_first = [&[(0, 3, 100, 50), (0, 7, 100, 50)], &waiting[..]].concat();
    assert_eq!(easy(&wide_first)[2..], [60, 50, 80]);
    assert_eq!(easy(&narrow_first)[2..], [80, 50, 50]);
}

#[test]
fn starts_come_in_the_order_given_even_with_repeated_ids() {
    let mut trace = jobs(&[(5, 10, 10, 10), (0, 10, 10, 10), (0, 10, 10, 10)]);
    trace[1].id = 9;
    trace[2].id = 1;
    assert_eq!(replay(&trace, 10, Policy::Fcfs).unwrap(), [20, 10, 0]);
}

#[test]
fn jobs_without_a_duration_or_without_a_limit_are_scheduled() {
    let starts = easy(&[(0, 10, 0, 0), (0, 10, 5, -1), (1, 10, i64::MAX, 7), (2, 10, 1, 1)]);
    assert_eq!(starts, [0, 0, 1, 8]);
}

#[test]
fn a_job_wider_than_the_machine_is_named() {
    let wide = Job { id: 42, ..jobs(&[(0, 11, 1, 1)])[0] };
    let message = replay(&[wide], 10, Policy::Easy).unwrap_err().to_string();
    assert!(message.contains("Job 42") && message.contains("11 processors"), "{message}");
}

#[test]
fn policies_are_chosen_by_name() {
    for policy in Policy::ALL {
        assert_eq!(Settings::named(&policy.to_string().to_uppercase()), Ok((*policy).into()));
    }
    assert!(Settings::named("sjf").unwrap_err().to_string().contains("easy, fcfs"));
}

#[test]
fn the_summary_measures_waits_and_use() {
    let trace = jobs(&[(100, 10, 95, 200), (100, 5, 50, 5)]);
    let expected = Summary {
        jobs: 2,
        mean_wait: 47.5,
        longest_wait: 95,
        mean_bounded_slowdown: 5.5,
        makespan: 100,
        utilization: 0.975,
    };
    assert_eq!(Summary::of([(trace[0], 100, 195), (trace[1], 195, 200)], 10), expected);
    assert_eq!(Summary::of([], 10), Summary::default());
}

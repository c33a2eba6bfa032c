//! Reports are merged and then charged, as the ledger does it.

use super::*;
use crate::Rate;

const RATE: Rate = Rate::billing(crate::Resource::Cpu, crate::Factors::STANDARD);

fn at(seconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(1_800_000_000 + seconds, 0).unwrap()
}

fn row(state: JobState, submit: Option<i64>, end: i64, elapsed: i64, billing: i64) -> RunFacts {
    let (submit, end) = (submit.map(at), Some(at(end)));
    let segment = Segment { state, elapsed, billing, tres: None, computed_from: None, submit, end };
    RunFacts { segments: vec![segment], ..RunFacts::default() }
}

fn merged(reports: &[&RunFacts]) -> RunFacts {
    let mut facts = RunFacts::default();
    reports.iter().for_each(|&report| facts.merge(report.clone()));
    facts
}

fn charge(reports: &[&RunFacts]) -> i64 {
    let backwards: Vec<_> = reports.iter().rev().copied().collect();
    assert_eq!(merged(reports), merged(&backwards));
    merged(reports).charge(at(0), &RATE).unwrap().0
}

#[test]
fn a_resized_run_is_billed_from_the_end_of_each_row_and_rounded_once() {
    let before = row(JobState::Resizing, Some(0), 4, 4, 4);
    let after = row(JobState::Completed, Some(4), 15, 15, 3);
    // 4 × 4 + 3 × 11 = 49 billed seconds.
    assert_eq!(charge(&[&before, &after]), 1);
}

#[test]
fn time_suspended_is_left_out_on_both_sides_of_a_resize() {
    let before = row(JobState::Resizing, Some(0), 600, 540, 4);
    let after = row(JobState::Completed, Some(600), 1800, 1680, 2);
    assert_eq!(charge(&[&before, &after]), 4 * 9 + 2 * 18);
}

#[test]
fn the_same_rows_with_and_without_submit_are_billed_once() {
    let rows = [
        row(JobState::Resizing, Some(0), 600, 600, 4),
        row(JobState::Resizing, None, 600, 600, 4),
        row(JobState::Completed, Some(600), 1800, 1800, 2),
        row(JobState::Completed, None, 1800, 1800, 2),
    ];
    assert_eq!(charge(&rows.each_ref()), 4 * 10 + 2 * 20);
}

#[test]
fn slurms_own_billing_outranks_a_computed_one() {
    let measured = row(JobState::Completed, Some(0), 60, 60, 2);
    let mut computed = row(JobState::Completed, Some(0), 60, 60, 9);
    computed.segments[0].computed_from = Some(Size { cpus: 9, ..Size::default() });
    assert_eq!(charge(&[&computed, &measured]), 2);
    computed.segments[0].submit = None;
    assert_eq!(charge(&[&computed, &measured]), 2);
}

#[test]
fn machine_failures_and_denied_runs_cost_nothing() {
    assert_eq!(charge(&[&row(JobState::NodeFail, Some(0), 600, 600, 4)]), 0);
    assert_eq!(charge(&[&row(JobState::BootFail, Some(0), 600, 600, 4)]), 0);
    let cancelled = row(JobState::Cancelled, Some(0), 2, 2, 64);
    assert_eq!(charge(&[&cancelled]), 3);
    assert_eq!(charge(&[&cancelled, &RunFacts { denied: true, ..RunFacts::default() }]), 0);
}

#[test]
fn a_denied_run_that_was_launched_pays_for_at_least_a_second() {
    let denial = RunFacts { denied: true, ..RunFacts::default() };
    for (seconds, minutes) in [(0, 2), (3, 4)] {
        let row = row(JobState::Cancelled, Some(0), seconds, seconds, 64);
        assert_eq!(charge(&[&denial, &RunFacts { launched: true, ..row }]), minutes);
    }
}

fn hold(billing: i64) -> RunFacts {
    RunFacts { hold: Some(Hold { billing, minutes: 60 }), ..RunFacts::default() }
}

#[test]
fn after_a_resize_the_hold_is_for_the_new_size_and_the_time_that_is_left() {
    let resize = row(JobState::Resizing, Some(0), 600, 600, 4);
    let end = row(JobState::Completed, Some(600), 900, 900, 2);
    let held = |reports: &[&RunFacts]| merged(reports).held(at(0), &RATE).unwrap().0;
    assert_eq!(
        [held(&[&hold(4)]), held(&[&hold(4), &resize]), held(&[&end, &hold(4)])],
        [240, 200, 0]
    );
    // With a start of its own, and as `squeue` shows it.
    for row_start in [600, 0] {
        let mut smaller = hold(2);
        smaller.count_from(at(row_start), &merged(&[&hold(4), &resize]), at(0));
        assert_eq!(held(&[&hold(4), &resize, &smaller]), 100);
    }
}

#[test]
fn a_size_that_was_seen_outranks_a_row_that_was_rewritten() {
    let seen =
        RunFacts { seen_sizes: vec![SeenSize { since: 60, billing: 20, tres: None }], ..hold(30) };
    let rows = [
        row(JobState::Resizing, Some(0), 60, 60, 10),
        row(JobState::Resizing, Some(60), 120, 120, 10),
        row(JobState::Completed, Some(120), 180, 180, 10),
    ];
    assert_eq!(charge(&[&seen, &rows[0], &rows[1], &rows[2]]), 60);
}

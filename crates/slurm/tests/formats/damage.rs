//! Cut, glued and interrupted exports.

use crate::support::*;

#[test]
fn a_cut_line_leaves_its_neighbours_alone() {
    for header in [NAME_LAST, NAME_SECOND] {
        let whole = row(header, 2, "b");
        let last_delimiter = whole.rfind('|').unwrap();
        for length in 2..last_delimiter {
            let (cut, after) = (&whole[..length], row(header, 3, "c"));
            let outcome = read(format!("{}{cut}\n{after}\n", export(header, &["a"])));
            assert_eq!((outcome.ids(), outcome.bad_numbers()), (vec!["1", "3"], vec![3]), "{cut}");
            assert_eq!(names(&outcome.jobs), ["a", "c"]);
        }
    }
}

#[test]
fn a_bad_value_costs_only_its_own_line() {
    for header in [NAME_LAST, NAME_SECOND, &format!("{NAME_SECOND}|Comment")] {
        for delimiter in ["|", ","] {
            let text = export(header, &["a", "b"]).replacen("COMPLETED", "DONE", 1);
            let outcome = read(text.replace('|', delimiter));
            assert_eq!((outcome.ids(), outcome.bad_numbers()), (vec!["2"], vec![2]), "{header}");
        }
    }
}

#[test]
fn an_export_that_stops_anywhere_is_never_misread() {
    let raw_last = "JobID|User|Account|Partition|Start|End|AllocTRES|ElapsedRaw";
    let account_last = "JobID|User|Partition|Start|Elapsed|AllocTRES|Account";
    for header in [NAME_LAST, NAME_SECOND, raw_last, account_last] {
        let text = export(header, &["a", "b"]);
        for length in export(header, &["a"]).len() + 1..text.len() {
            let outcome = read(&text[..length]);
            assert!(outcome.jobs.iter().all(is_intact), "{}", &text[..length]);
            assert_eq!(outcome.jobs.len() + outcome.bad.len(), 2, "{}", &text[..length]);
        }
    }
}

#[test]
fn a_lost_line_break_is_reported() {
    for (header, kept) in [(NAME_LAST, vec!["1"]), (NAME_SECOND, vec![])] {
        let outcome = read(format!("{header}\n{}{}\n", row(header, 1, "a"), row(header, 2, "b")));
        assert_eq!((outcome.ids(), outcome.bad_numbers()), (kept, vec![2]));
    }
}

#[test]
fn an_error_among_the_rows_is_reported() {
    let outcome = read(export(NAME_LAST, &["a"]) + "sacct: error: \x1b[31mConnection reset\n");
    assert_eq!((outcome.ids(), outcome.bad_numbers()), (vec!["1"], vec![3]));
    assert!(outcome.bad[0].message.contains("may be missing"));
    assert!(!outcome.bad[0].message.contains('\x1b'));
}

#[test]
fn an_overlong_line_is_skipped() {
    let outcome = read(export(NAME_LAST, &["a", &"x".repeat(3 << 20), "c"]));
    assert_eq!((outcome.ids(), outcome.bad_numbers()), (vec!["1", "3"], vec![3]));
}

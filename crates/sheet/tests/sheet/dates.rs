use purser_sheet::{Conventions, DateOrder};

use crate::{assert_refused, day, rows, sheet, sheet_with};

fn file(start: &str, end: &str) -> String {
    format!("project;start;end;hours\na;{start};{end};10\n")
}

#[test]
fn the_usual_spellings_are_read() {
    for (start, end) in [
        ("01/02/2026", "31/12/2026"),
        ("2/1/2026", "12/31/2026"),
        ("1.2.26", "31.12.26"),
        ("2026/2/1", "20261231"),
        ("1-Feb-26", "31DEC2026"),
        ("February 1st, 2026", "Thursday, 31 December 2026"),
        ("1er février 2026", "31. Dez. 2026"),
        ("2026年2月1日", "2026-Dec-31"),
        ("46054", "46387.0"),
        ("2026-02-01T00:00:00Z", "2026-12-31 23:59:59"),
        ("2/1/2026 12:00:00 AM", "12/31/2026 0:00"),
    ] {
        let row = &rows(&file(start, end))[0];
        let expected = (day("2026-02-01"), day("2027-01-01"));
        assert_eq!((row.starts_on, row.ends_before), expected, "{start}");
    }
}

#[test]
fn an_unclear_order_takes_the_option_or_a_hint_in_a_heading() {
    let text = file("01/02/2026", "10/11/2026");
    assert_refused(&text, "B2: \"01/02/2026\" could be 2026-02-01 or 2026-01-02. Add --date-order");
    let mdy = Conventions { date_order: Some(DateOrder::Mdy), ..Conventions::default() };
    assert_eq!(sheet_with(&text, mdy).rows[0].starts_on, day("2026-01-02"));
    assert_eq!(rows(&text.replace("end", "End (DD/MM/YYYY)"))[0].starts_on, day("2026-02-01"));
}

#[test]
fn a_file_with_both_orders_settles_nothing() {
    let text = file("01/02/2026", "31/12/2026") + "b;2026-01-01;12/31/2026;10";
    assert_refused(&text, "C2 (\"31/12/2026\") and C3 (\"12/31/2026\")");
}

#[test]
fn doubtful_dates_are_refused() {
    for start in ["2026", "Jan-26", "March 2026", "30/02/2026", "1/2", "1 jui 2026", "0", "#####"] {
        assert_refused(&file(start, "2026-12-31"), "is not a date");
    }
    for start in ["2026-01-01 12:00", "2026-01-01T00:00:00+02:00", "2026-01-01 23:59"] {
        assert_refused(&file(start, "2026-12-31"), "not at midnight UTC");
    }
    assert_refused(&file("26-01-01", "26-12-31"), "could start with its year");
    assert_refused(&file("2026-01-01", ""), "C2: A date is missing");
    assert_refused(&file("2026-01-01", "2025-12-31"), "is before the start");
}

#[test]
fn the_end_is_included_unless_it_is_whole_months_after_the_start() {
    for (text, ends_before, notes) in [
        (file("2026-01-01", "2027-01-01"), "2027-01-01", 1),
        (file("2026-01-15", "2026-04-15"), "2026-04-15", 1),
        (file("2026-01-15", "2026-01-15"), "2026-01-16", 0),
        (file("2026-01-31", "2026-02-28"), "2026-03-01", 0),
        (file("2026-01-01", "2027-01-01 23:59"), "2027-01-02", 0),
        (file("2026-01-01", "2027-01-01").replace("end", "Last day"), "2027-01-02", 0),
    ] {
        let sheet = sheet(&text);
        assert_eq!((sheet.rows[0].ends_before, sheet.notes.len()), (day(ends_before), notes));
    }
}

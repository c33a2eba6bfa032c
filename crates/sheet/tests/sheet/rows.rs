use purser_sheet::Conventions;
use purser_sheet::allocations::Spent;

use crate::{assert_refused, day, rows, sheet, sheet_with};

const HEADER: &str = "project,start,end,hours,spent,cutover,title\n";

#[test]
fn a_bad_row_is_left_out_with_all_its_problems() {
    let sheet = sheet(&format!("{HEADER}a,YEAR,1\nb c,soon,2026-12-31,x\nd,YEAR,1"));
    assert_eq!(sheet.rows.iter().map(|row| row.row).collect::<Vec<_>>(), [2, 4]);
    assert_eq!(
        sheet.problems.iter().map(|problem| &problem.cell).collect::<Vec<_>>(),
        ["A3", "B3", "D3"]
    );
}

#[test]
fn spending_needs_a_cutover_date_from_its_row_or_the_option() {
    let text = format!("{HEADER}a,YEAR,9,2\nb,YEAR,9,0,2026-03-01\n");
    assert_refused(&text, "E2: \"2\" is spent, but not said by when");
    let conventions = Conventions { cutover: Some(day("2026-05-01")), ..Conventions::default() };
    let spent: Vec<_> = sheet_with(&text, conventions).rows.iter().map(|row| row.spent).collect();
    let expected = [(120, "2026-05-01"), (0, "2026-03-01")];
    assert_eq!(spent, expected.map(|(minutes, date)| Some(Spent { minutes, before: day(date) })));
    assert_eq!(rows(&format!("{HEADER}a,YEAR,9,0"))[0].spent, None);
}

#[test]
fn nothing_that_may_be_an_allocation_or_change_one_is_skipped() {
    for (row, expected) in [
        (",YEAR,5", "A3: The project is missing"),
        ("b", "B3: A date is missing"),
        ("total-energy,,,5", "B3: A date is missing"),
        ("b;2026-01-01;2026-12-31;5", "A3: "),
        ("Total,YEAR,9", "a project or the table's total"),
        ("A,YEAR,5", "same resource, partitions and start in row 2"),
        ("b,YEAR,5,1,2026-01-01", "only starts on"),
        ("b,YEAR,5,,,#N/A", "G3: \"#N/A\" is a formula's error"),
        ("b,YEAR,5,,,\x1b[31m", "\"\\u{1b}[31m\" has control characters"),
        ("project,start,end,GPU hours\nb,YEAR,5", "A3: A second table"),
        ("GPU allocations\nb,YEAR,5", "not CPU time"),
        ("All figures in thousands", "not plain hours"),
    ] {
        assert_refused(&format!("{HEADER}a,YEAR,9\n{row}"), expected);
    }
    assert_refused(&format!("a,YEAR,9\n{HEADER}b,YEAR,9"), "A1: This allocation is above");
    assert_refused(&format!("Amounts in SU-minutes\n{HEADER}b,YEAR,9"), "not plain hours");
}

#[test]
fn skipped_rows_and_overspending_are_noted() {
    let notes = sheet(&format!("{HEADER}a,YEAR,9,10,2026-03-01\nGrand total,,,9")).notes;
    assert!(notes[0].contains("A3 (\"Grand total\")") && notes[1].starts_with("E2: "), "{notes:?}");
}

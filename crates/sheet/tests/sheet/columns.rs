use purser_domain::Resource::{self, Cpu, Gpu, Storage};

use crate::{assert_refused, rows, sheet};

/// The resource, minutes and spent minutes of one row with these further headings and cells.
#[track_caller]
fn amounts(headings: &str, cells: &str) -> Vec<(Resource, i64, Option<i64>)> {
    let rows = rows(&file(headings, cells));
    rows.iter()
        .map(|row| (row.resource, row.minutes, row.spent.map(|spent| spent.minutes)))
        .collect()
}

fn file(headings: &str, cells: &str) -> String {
    format!("Account,Valid from,Until,As of,{headings}\na,YEAR,2026-04-01,{cells}\n")
}

#[test]
fn the_heading_gives_the_unit() {
    for (minutes, headings) in [
        (
            120,
            &["Amount", "SUs", "Core hours", "Hours awarded", "Allocation (CPU-h)", "Budget"][..],
        ),
        (2, &["Minutes", "SU-minutes", "amount_min"]),
        (120_000, &["kSU", "Hours (thousands)", "Hours (x1000)"]),
        (120, &["Sum", "Service units", "Hours 2026"]),
    ] {
        for heading in headings {
            assert_eq!(amounts(heading, "2"), [(Cpu, minutes, None)], "{heading}");
        }
    }
    assert_eq!(amounts("Amount,Unit", "2,GPU minutes"), [(Gpu, 2, None)]);
    assert_eq!(rows("project,start,end,amount\n,,,minutes\na,YEAR,2")[0].minutes, 2);
}

#[test]
fn what_was_spent_is_in_its_own_unit_or_else_the_amounts() {
    for heading in ["Used", "Hours used to date", "Spent at cut-over date", "Spent before"] {
        assert_eq!(amounts(&format!("Hours,{heading}"), "2,1"), [(Cpu, 120, Some(60))]);
    }
    let serial = "project,start,end,hours,spent,spent as of\na,YEAR,2,1,46100";
    assert_eq!(rows(serial)[0].spent.map(|spent| spent.minutes), Some(60));
    assert_eq!(amounts("Minutes,Spent", "2,1"), [(Cpu, 2, Some(1))]);
    assert_eq!(amounts("Hours,Spent (min)", "2,1"), [(Cpu, 120, Some(1))]);
}

#[test]
fn the_wide_form_gives_an_allocation_for_each_resource() {
    let both = [(Cpu, 120, Some(60)), (Gpu, 240, Some(180))];
    assert_eq!(amounts("GPU hours,GPU used,CPU hours,CPU used,Total", "4,3,2,1,6"), both);
    assert_eq!(amounts("CPU hours,GPU hours,Used", "0,4,1"), [(Gpu, 240, Some(60))]);
}

#[test]
fn the_resource_is_found_under_any_heading() {
    assert_eq!(amounts("Type,Core hours", "GPU,1"), [(Gpu, 60, None)]);
    assert_eq!(amounts("Hardware,Hours", "storage,1"), [(Storage, 60, None)]);
}

#[test]
fn columns_that_only_look_like_amounts_are_ignored_and_listed() {
    let headings = "Hours requested,Hours,Hours left,% used,GPUs,Disk quota,Award date,Allocation";
    assert_eq!(amounts(headings, "9,2,9,9,9,9,9,9"), [(Cpu, 120, None)]);
    assert!(sheet(&file("Hours,Notes", "2,x")).notes[0].contains("ignored: F (\"Notes\")"));
}

#[test]
fn a_project_column_of_titles_gives_way_to_the_account() {
    let row = &rows(&file("Hours,Project,PI", "2,Deep sea,Ada"))[0];
    assert_eq!((&*row.project, row.title.as_deref()), ("a", Some("Deep sea")));
}

#[test]
fn unclear_columns_are_refused() {
    for (headings, cells, expected) in [
        ("Hours,Amount", "1,2", "F1: \"Amount\" and E1 (\"Hours\") could both be"),
        ("Hours,Project", "1,b", "could both be the project"),
        ("Allocation,Node hours", "17,2", "E1: \"Allocation\" is unclear"),
        ("Amount (m)", "1", "no column for: hours"),
        ("Hours,Used last year", "2,1", "may be the amount already spent"),
        ("CPU hours,Resource", "2,gpu", "disagrees"),
        ("Hours,Resource", "2,", "is not a resource"),
        ("Hours,Unit", "2,days", "is not a known unit"),
        ("CPU hours,GPU hours,Used", "2,4,1", "G2: \"1\" does not belong"),
        ("CPU hours,GPU hours,Partition", "2,4,big", "any of this row's resources"),
    ] {
        assert_refused(&file(headings, cells), expected);
    }
}

//! Users' text must not move, forge or hide a charge.

use crate::support::*;

#[test]
fn names_keep_their_delimiters_and_line_breaks_in_any_position() {
    let name_first = "JobName|JobID|User|Account|Partition|State|Start|Elapsed|AllocTRES";
    let given = ["a|b", "one\ntwo", "\"open", "x|COMPLETED|y", "a\n\nb|c", "shut\"", "|"];
    for header in [NAME_LAST, NAME_SECOND, name_first, &format!("{NAME_LAST}|")] {
        let jobs = read(export(header, &given)).clean();
        assert_eq!(names(&jobs), given, "{header}");
        assert!(jobs.iter().all(is_intact));
    }
}

#[test]
fn bytes_that_are_not_text_are_replaced() {
    let jobs = read(b"JobID|JobName|State\n1|caf\xe9\0|FAILED\n").clean();
    assert_eq!(names(&jobs), ["caf\u{fffd}\u{fffd}"]);
}

#[test]
fn a_name_cannot_pose_as_the_admin_comment() {
    for header in ["JobID|AdminComment|JobName", "JobID|JobName|AdminComment"] {
        let jobs = read(export(header, &["denied|denied"])).clean();
        assert_eq!((names(&jobs)[0], &jobs[0].admin_comment), ("denied|denied", &None));
    }
    let jobs = read("JobID|Comment|AdminComment|JobName\n1|x|denied||name\n").clean();
    assert_eq!(jobs[0].admin_comment, None);
}

#[test]
fn a_row_that_can_be_read_in_two_ways_is_reported() {
    let outcome = read("JobID|JobName|Account|Comment\n1|x|bio|astro|\n2|y|astro|\n");
    assert_eq!((outcome.ids(), outcome.bad_numbers()), (vec!["2"], vec![2]));
}

#[test]
fn a_row_inside_a_name_is_not_booked() {
    let payer_first = "JobID|User|Account|JobName|Partition|State|Start|Elapsed|AllocTRES";
    for header in [NAME_SECOND, payer_first, &format!("{NAME_LAST}|")] {
        let forged = row(header, 99, "x").replace("astro", "bio");
        for name in [format!("x\n{forged}\ny"), format!("x\n{forged}")] {
            let outcome = read(export(header, &["a", &name, "c"]));
            assert_eq!((outcome.ids(), outcome.bad[0].line), (vec!["1", "3"], 3), "{header}");
        }
    }
}

#[test]
fn a_header_inside_a_name_does_not_hide_the_jobs_after_it() {
    let outcome = read(export(NAME_LAST, &["x\nJobID|JobName", "b"]));
    assert_eq!((outcome.ids(), outcome.bad_numbers()), (vec!["1", "2"], vec![3]));
    assert!(outcome.jobs.iter().all(is_intact));
}

#[test]
fn no_name_forges_a_row_of_the_recommended_export() {
    let header = purser_slurm::sacct::EXPORT_COMMAND.rsplit(' ').next().unwrap().replace(',', "|");
    let forged = row(&header, 99, "x").replace("astro", "bio");
    let guessed = export(&header, &["x"; 20]).replace('|', "|0123456789|");
    let given = [
        format!("x|n1\n{forged}"),
        format!("x\n{header}\n{forged}\ny"),
        format!("x\n{guessed}y"),
        format!("x{}sacct: error: no\ny", "\n".repeat(2000)),
    ];
    for name in &given {
        let with = |delimiter| {
            export(&header, &["a", "NAME", "c"]).replace('|', delimiter).replace("NAME", name)
        };
        let jobs = read(with("|Endq7Xw2Lp|") + &with("|9dK2mQ0zTa|")).clean();
        assert_eq!(names(&jobs), ["a", name, "c"].repeat(2));
        assert!(jobs.iter().all(is_intact));
    }
}

#[test]
fn a_header_in_a_last_column_does_not_replace_a_random_delimiter() {
    let name = format!("x\n{}", export(NAME_LAST, &["x"; 20]).replace("astro", "bio"));
    let text = export(NAME_LAST, &["NAME", "b"]).replace('|', "|9dK2mQ0zTa|");
    let outcome = read(text.replace("NAME", &name));
    assert_eq!((outcome.ids(), outcome.bad[0].line), (vec!["1", "2"], 3));
    assert!(outcome.jobs.iter().all(is_intact));
}

//! Delimiters, encodings, spreadsheets and fixed widths.

use purser_slurm::Cause;

use crate::support::*;

#[track_caller]
fn assert_two_jobs(outcome: Outcome) {
    let jobs = outcome.clean();
    assert_eq!(names(&jobs), ["a", "b"]);
    assert!(jobs.iter().all(is_intact), "{jobs:?}");
}

#[test]
fn any_delimiter_is_found_with_or_without_a_header() {
    for header in [NAME_LAST, NAME_SECOND] {
        for delimiter in
            ["|", "\t", ",", ";", "^|^", "@@", "§", "SEP", "|xq|", "|3k9Z07f1a2|", " | "]
        {
            for ending in ["\n", "|\n"] {
                let text =
                    export(header, &["a", "b"]).replace('\n', ending).replace('|', delimiter);
                assert_two_jobs(read(&text));
                assert_two_jobs(read_with(text.split_once('\n').unwrap().1, &with_format(header)));
            }
        }
    }
}

#[test]
fn a_real_export_reads_alike_with_commas_for_delimiters() {
    let text = String::from_utf8(fixture("samples/sacct-parsable2.txt")).unwrap();
    let charges = |text: &str| serde_json::json!(read(text).clean());
    assert_eq!(charges(&text.replace('|', ",")), charges(&text));
}

#[test]
fn encodings_and_line_endings_make_no_difference() {
    let text = export(NAME_SECOND, &["a", "b"]);
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_two_jobs(read(&marked));
    assert_two_jobs(read(marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()));
    assert_two_jobs(read(marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()));
    assert_two_jobs(read(text.replace('\n', "\r")));
    assert_two_jobs(read(text.replace('\n', "\n\n")));
    assert_two_jobs(read(text.trim_end()));
    assert_two_jobs(read(text.replace('\n', "  \n")));
    assert_two_jobs(read(text.replace("|ada|", "| ada\u{a0}|")));
    assert_two_jobs(read(format!("```text\n{text}||||||||\n```\n")));
    assert_two_jobs(read(text.replace(NAME_SECOND, &NAME_SECOND.replace('|', " |"))));
    assert_two_jobs(read(text.replace("JobID", "Job ID").replace("AllocTRES", "alloc_tres")));
    assert_two_jobs(read(export(&format!("{NAME_SECOND}|Column1"), &["a", "b"])));
    assert_two_jobs(read(text.replace(NAME_SECOND, &NAME_SECOND.to_uppercase())));
    assert_two_jobs(read_with(&text, &with_format("JobID,State")));
}

#[test]
fn titles_prompts_and_warnings_are_skipped() {
    let rows = export(NAME_LAST, &["a\nsacct: warning: slow", "b"]);
    assert_two_jobs(read(format!("Usage, March\n[ada@login ~]$ sacct -P\n{rows}[ada@login ~]$ ")));
}

#[test]
fn a_spreadsheets_quotes_are_undone() {
    let text = "Usage,,,\nJobID,AllocTRES,JobName,State\n\
                1,\"billing=2,cpu=2\",\"say \"\"a, b\"\"\nagain\",FAILED\n\
                2,\"billing=3,cpu=3\",\"open,FAILED\n,,,\n";
    let outcome = read(text);
    assert_eq!((outcome.jobs[0].billing, names(&outcome.jobs)[0]), (2, "say \"a, b\"\nagain"));
    assert_eq!(outcome.bad_numbers(), [5]);

    let text = export(NAME_LAST, &["a", "b"]);
    let quoted = |text: &str| text.lines().map(|line| format!("\"{line}\"\n")).collect::<String>();
    assert_two_jobs(read(quoted(&text)));
    assert_two_jobs(read(quoted(&text.replace('|', "\";\""))));
    assert_two_jobs(read(text.replace("JobName\n", "JobName,,,\n")));
}

#[test]
fn concatenated_exports_may_differ_in_their_columns() {
    for header in [NAME_LAST, NAME_SECOND] {
        assert_two_jobs(read(export(NAME_LAST, &["a"]) + &export(header, &["b"])));
    }
    let outcome = read(export(NAME_LAST, &["a"]) + &export("JobID|State", &["b"]));
    assert_eq!((outcome.jobs.len(), outcome.bad_numbers()), (2, vec![3]));
}

const FIXED: &str = "\
JobID           JobName      User    Elapsed      State 
------------ ---------- --------- ---------- ---------- 
";

#[test]
fn fixed_widths_allow_for_multibyte_names_and_long_numbers() {
    let rows = "1               größe       ada 12-03:04:05 OUT_OF_ME+ \n\
                2                 größe       ada   00:00:01 CANCELLED+\n\
                3+0          long-name+       ada   00:00:02  COMPLETED \n\
                3+0.interac+        a\nb             00:00:02  COMPLETED \n";
    let jobs = read(format!("{FIXED}{rows}")).clean();
    assert_eq!(names(&jobs), ["größe", "größe", "long-name+"]);
    assert_eq!(jobs[0].elapsed_seconds, Some(1_047_845));
    let format = with_format("JobID,JobName,User,Elapsed,State");
    assert_eq!(names(&read_with(rows, &format).clean()), names(&jobs));
}

#[test]
fn a_cut_user_or_id_refuses_the_file() {
    for (id, user) in [("1", "visitor0+"), ("12345678_10+", "ada")] {
        let row = format!("{id:<12}          a {user:>9}   00:00:01  COMPLETED \n");
        assert_eq!(read(format!("{FIXED}{row}")).cause(), Some(Cause::TruncatedColumns));
    }
}

#[test]
fn other_files_are_refused_with_the_right_command() {
    let files: [(&[u8], Cause); 7] = [
        (b"\n \n", Cause::Empty),
        (b"%YAML 1.1\n---\njobs:\n- account: astro\n", Cause::WrongFormat),
        (b"JOBID PARTITION NAME USER ST TIME\n1 cpu a ada R 0:01\n", Cause::WrongFormat),
        (b"JOBID|USER|STATE|START_TIME\n1|ada|RUNNING|N/A\n", Cause::WrongFormat),
        (b"\x1f\x8b\x08\0", Cause::Unreadable),
        (b"bash: sacct: command not found\n", Cause::ExportFailed),
        (b"JobID|State\nsacct: error: Connection refused\n", Cause::ExportFailed),
    ];
    for (file, cause) in files {
        let refusal = read(file).refusal.unwrap();
        assert_eq!(refusal.cause, cause, "{refusal}");
        assert!(refusal.message.contains("sacct -aDXP"));
    }
    assert_eq!(read(export(NAME_LAST, &[])).clean(), []);
}

#[test]
fn an_id_that_a_spreadsheet_reformatted_is_not_taken_for_a_step() {
    let header = "JobID|JobIDRaw|User|Account|Partition";
    let rows = "1|1|ada|astro|cpu\n1.0|1.0|ada|astro|cpu\n1.1|1.1||astro|\n2|2.0|ada|astro|cpu\n\
                3|3.000E+00|ada|astro|cpu\n4.0|4.0|ada|astro|cpu\n5.0|5.0||astro|\n";
    let outcome = read(format!("{header}\n{rows}"));
    assert_eq!((outcome.ids(), outcome.bad_numbers()), (vec!["1"], vec![5, 6, 7]));
}

//! The commands that need no database.

use std::io::Write;

use serde_json::{Value, json};

use crate::binary::{FIXTURES, purser};

const DRY_RUN: [&str; 5] = ["import", "sacct", "--dry-run", "--json", "-"];

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn a_dry_run_gives_each_case_its_expected_result() {
    let expected =
        parsed(&std::fs::read_to_string(format!("{FIXTURES}/cases/expected.json")).unwrap());
    for case in expected["cases"].as_array().unwrap() {
        let text = |name: &str| case[name].as_str();
        let file = format!("{FIXTURES}/cases/{}", text("file").unwrap());
        let mut arguments = vec!["import", text("kind").unwrap(), &file, "--dry-run", "--json"];
        arguments.extend(text("timezone").into_iter().flat_map(|zone| ["--timezone", zone]));
        let run = purser(&arguments, b"");
        let printed = parsed(&run.out);
        assert_eq!(run.status, i32::from(case["result"] == "error"), "{file}: {run:?}");
        assert_eq!(printed["error"]["cause"], case["error"]["cause"], "{file}");
        for list in ["jobs", "accounts", "user_associations"] {
            let Some(items) = case[list].as_array() else { continue };
            assert_eq!(printed[list].as_array().unwrap().len(), items.len(), "{file}");
            for (index, item) in items.iter().enumerate() {
                for (field, value) in item.as_object().unwrap() {
                    assert_eq!(
                        &printed[list][index][field], value,
                        "{file}: {list}[{index}].{field}"
                    );
                }
            }
        }
    }
}

#[test]
fn gzip_on_standard_input_is_unpacked_and_a_cut_one_is_noticed() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(b"JobID|State\n1|COMPLETED\n2|FAILED\n").unwrap();
    let packed = packer.finish().unwrap();
    assert_eq!(parsed(&purser(&DRY_RUN, &packed).out)["jobs"][1]["state"], "FAILED");
    assert_eq!(purser(&DRY_RUN, &packed[..packed.len() - 6]).status, 1);
}

#[test]
fn a_bad_line_sets_the_exit_status_and_cannot_steer_the_terminal() {
    let run = purser(&DRY_RUN, b"JobID|Elapsed\n1|00:01:00\n2|\x1b[2Jsoon\n3|00:03:00\n");
    assert_eq!((run.status, parsed(&run.out)["jobs"].as_array().unwrap().len()), (3, 2));
    assert_eq!(parsed(&run.out)["bad_lines"][0]["line"], json!(3));
    assert!(run.err.contains('3') && !run.err.contains('\x1b'), "{run:?}");
}

#[test]
fn a_dry_run_checks_each_row_and_says_what_it_could_not_check() {
    let jobs = "JobID|User|Account|Partition|Start|ElapsedRaw|AllocTRES\n\
        1|ada|astro|cpu|1740988800|60|billing=1\n2|ada|astro||1740988800|60|billing=1\n";
    let sheet = "project,start,end,hours\na,2026-01-01,2026-12-31,10\na,2026-07-01,2027-06-30,5\n";
    for (kind, file, status, words) in [
        ("sacct", jobs, 3, "line 3: Its Partition is empty"),
        ("allocations", sheet, 3, "Row 3: Its period overlaps that of row 2"),
        ("sacctmgr", "Account|User\nastro|ada;ben\n", 1, "no user called"),
    ] {
        let run = purser(&["import", kind, "--dry-run", "-"], file.as_bytes());
        assert!(run.status == status && run.err.contains(words), "{run:?}");
        assert!(run.err.contains("Not checked without a portal"), "{run:?}");
    }
}

#[test]
fn a_dry_run_refuses_a_file_that_lacks_the_columns_for_booking() {
    let run = purser(&["import", "sacct", "--dry-run", "-"], b"JobID|State\n1|COMPLETED\n");
    assert!(run.status == 1 && run.err.contains("Account"), "{run:?}");
}

#[test]
fn simulate_writes_each_jobs_start() {
    let scratch = tempfile::tempdir().unwrap();
    let out = scratch.path().join("starts.csv");
    let line = |(id, processors, seconds)| {
        format!(
            "{id} 0 0 {seconds} {processors} -1 -1 {processors} {seconds} -1 1 1 1 1 1 1 -1 -1\n"
        )
    };
    let trace = format!(
        "; MaxProcs: 4\n{}",
        [(1, 3, 100), (2, 4, 50), (3, 1, 100), (4, 9, 10)].map(line).concat()
    );
    for (policy, starts) in [("easy", ["0", "100", "0"]), ("fcfs", ["0", "100", "150"])] {
        let run = purser(
            &["simulate", "-", "--policy", policy, "--out", out.to_str().unwrap()],
            trace.as_bytes(),
        );
        assert!(run.err.contains("1 job wider than the machine"), "{run:?}");
        let csv = std::fs::read_to_string(&out).unwrap();
        assert_eq!(
            csv.lines().skip(1).filter_map(|row| row.rsplit(',').next()).collect::<Vec<_>>(),
            starts
        );
    }
}

//! `purser backtest`.

use crate::binary::purser;

#[test]
fn a_backtest_has_a_row_for_each_chosen_job() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("estimates.csv");
    let jobs = [
        "1 0 0 900 4 -1 -1 4 1000",
        "2 100 800 50 4 -1 -1 4 60",
        "3 200 -1 50 4 -1 -1 4 60",
        "4 5000 0 50 1 -1 -1 1 60",
    ];
    let trace = jobs
        .iter()
        .fold("; MaxProcs: 4\n".to_owned(), |text, job| text + job + " -1 1 3 1 -1 -1 -1 -1 -1\n");
    let backtest = |every, input: &str| {
        purser(
            &["backtest", "-", "--every", every, "--out", out.to_str().unwrap()],
            input.as_bytes(),
        )
    };

    let run = backtest("2", &trace);
    assert!(run.status == 0 && run.err.contains("Left out 1 job"), "{run:?}");
    assert_eq!(std::fs::read_to_string(&out).unwrap(), "job,p10,p50,p90\n2,900,900,900\n4,0,0,0\n");
    assert!(backtest("9", &trace).err.contains("no job with a recorded wait"));
    assert!(backtest("1", "JobID|State\n").err.contains("Line 1"));
}

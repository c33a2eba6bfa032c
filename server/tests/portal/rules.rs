//! A centre's own rules and its bills, from the command line.

use serde_json::{Value, json};

use crate::binary::purser;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/examples");
const JOBS: &str = "JobID|JobIDRaw|Cluster|User|Account|Partition|QOS|State|Start|End|Elapsed|AllocTRES
1|1|gamma|ada|astro|big|preempt|COMPLETED|2026-06-30T18:00:00|2026-06-30T18:30:00|00:30:00|billing=384,cpu=384,node=3
2|2|gamma|ada|astro|shared|normal|COMPLETED|2026-06-30T18:00:00|2026-06-30T19:00:00|01:00:00|billing=8,cpu=8,mem=128G,node=1
";

#[test]
fn jobs_are_priced_with_no_database() {
    let run =
        purser(&["price", &format!("{EXAMPLES}/node-hours.toml"), "-", "--json"], JOBS.as_bytes());
    let printed: Value = serde_json::from_str(&run.out).unwrap();
    let jobs = printed["jobs"].as_array().unwrap().iter();
    let prices = Value::from_iter(jobs.map(|job| json!([job["id"], job["unit"], job["charge"]])));
    assert_eq!((run.status, prices), (0, json!([["1", "nh", 3.0], ["2", "nh", 0.25]])));
}

#[test]
fn a_wrong_file_is_refused_with_its_line_key_and_remedy() {
    let run = purser(&["rules", "apply", "-", "--dry-run"], b"[[rate]]\nfactr = 2\n");
    assert_eq!(run.status, 1);
    assert!(["ine 2", "factr", "factor"].iter().all(|part| run.err.contains(part)), "{run:?}");
}

#[test]
fn applied_rules_are_shown_again_and_decide_the_zone_and_the_unit_of_imports() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("data");
    let run = |arguments: &[&str], input: &str| {
        let arguments = [arguments, &["--data", data.to_str().unwrap()]].concat();
        purser(&arguments, input.as_bytes())
    };
    let succeed = |arguments: &[&str], input: &str| {
        let finished = run(arguments, input);
        assert_eq!(finished.status, 0, "{finished:?}");
        finished.out
    };
    let rules = std::fs::read_to_string(format!("{EXAMPLES}/node-hours.toml")).unwrap();
    succeed(&["rules", "apply", "-"], &rules);
    assert_eq!(succeed(&["rules", "show"], ""), rules);
    succeed(
        &["import", "allocations", "-"],
        "project,resource,start,end,amount\nastro,nh,2026-04-01,2026-06-30,100\n",
    );
    succeed(&["import", "sacct", "-"], JOBS);

    let dearer = format!("{rules}\n[[rate]]\nfactor = 2\n");
    let refused = run(&["rules", "apply", "-"], &dearer);
    assert!(refused.status == 1 && refused.err.contains("since"), "{refused:?}");
    assert_eq!(succeed(&["rules", "show"], ""), rules);
    succeed(&["rules", "apply", "-", "--reprice"], &dearer);
    assert_eq!(succeed(&["rules", "show", "--history"], "").lines().count(), 2);
    succeed(&["audit"], "");
}

#[test]
fn a_spreadsheets_cost_centre_gets_the_bill_of_a_closed_month() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("data");
    let run = |arguments: &[&str], input: &str| {
        purser(&[arguments, &["--data", data.to_str().unwrap()]].concat(), input.as_bytes())
    };
    let rules = std::fs::read_to_string(format!("{EXAMPLES}/node-hours.toml")).unwrap();
    let steps: [(&[&str], &str); 3] = [
        (
            &["rules", "apply", "-"],
            &format!("{rules}\n[[price]]\nunit = 'nh'\ncurrency = 'USD'\nper_unit = '0.1'\n"),
        ),
        (
            &["import", "allocations", "-"],
            "project,start,end,amount,Department,Cost centre\nastro,2026-04-01,2026-06-30,100,Physics,0047\n",
        ),
        (&["import", "sacct", "-"], JOBS),
    ];
    for (arguments, input) in steps {
        assert_eq!(run(arguments, input).status, 0, "{arguments:?}");
    }
    let closed = run(&["bills", "close", "2026-06", "--json"], "");
    let bill = &serde_json::from_str::<Value>(&closed.out).unwrap()["bills"][0];
    assert_eq!(
        json!([bill["payer"], bill["currency"], bill["total"]]),
        json!(["0047", "USD", "0.33"])
    );
    assert_eq!(run(&["bills", "close", "2026-06", "--json"], "").out, closed.out);
    let early = run(&["bills", "close", "2199-01"], "");
    assert!(early.status == 1 && early.err.contains("not over"), "{early:?}");
    assert_eq!(run(&["audit"], "").status, 0);
}

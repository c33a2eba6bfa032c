//! Scripts that one cluster's `sbatch` takes and another's refuses.

use purser_domain::why::{Explanation, Severity};
use purser_explain::cluster::Cluster;
use purser_explain::{Knowledge, check, explain};

use crate::lab::lab;

fn script(directives: &str) -> String {
    format!("#!/bin/bash\n#SBATCH {}\nsrun ./train\n", directives.replace('\n', "\n#SBATCH "))
}

fn cluster_with(setting: &str, value: &str) -> Cluster {
    let mut cluster = lab("lab_ada");
    cluster.snapshot.settings.as_mut().unwrap().insert(setting.to_owned(), value.to_owned());
    cluster
}

fn checked(directives: &str, cluster: Option<&Cluster>) -> Explanation {
    check(&script(directives), Knowledge { cluster, site_rules: &[] }).unwrap()
}

#[test]
fn newer_forms_are_errors_only_on_an_older_cluster() {
    let [old, mut new] =
        ["22.05.8", "26.05.5"].map(|version| cluster_with("SLURM_VERSION", version));
    assert_eq!(checked("--requeue=expedite", Some(&new)).findings[0].rule, "expedite-is-off");
    let settings = new.snapshot.settings.as_mut().unwrap();
    settings.insert("SlurmctldParameters".to_owned(), "enable_expedited_requeue".to_owned());
    for directive in ["-N 1-4:2", "--requeue=expedite", "--mem-update=20@5", "--exclusive=topo"] {
        for cluster in [None, Some(&new)] {
            assert_eq!(checked(directive, cluster).findings, [], "{directive}");
        }
        let refused = checked(directive, Some(&old));
        assert!(
            refused.findings[0].message.ends_with("needs a newer Slurm than this cluster's 22.05.")
        );
        assert_eq!(refused.corrected_script, None);
    }
    assert_eq!(checked(r"-J a\ b", Some(&new)).findings, []);
    assert_eq!(
        checked(r"-J a\ b", Some(&old)).corrected_script,
        Some(script("--job-name=\"a b\""))
    );
    assert!(
        checked("--get-user-env=10L", Some(&new)).findings[0].message.contains("an older Slurm")
    );
}

#[test]
fn the_option_of_a_plugin_is_at_most_a_note() {
    for cluster in [None, Some(&lab("lab_ada"))] {
        let known = checked(
            "--image=site/torch:1\n--module=gpu\n--uenv=tools/1:v1\n--view default",
            cluster,
        );
        assert_eq!((known.findings, known.advice, known.corrected_script), (vec![], vec![], None));
        for directive in ["--scratch=4G", "--perf vtune", "--gpfs", "--tile=wide"] {
            let unknown = checked(directive, cluster);
            assert_eq!((unknown.findings, unknown.corrected_script), (vec![], None), "{directive}");
            assert_eq!(
                (&*unknown.advice[0].rule, unknown.advice[0].line),
                ("plugin-option", Some(2))
            );
        }
    }
}

#[test]
fn a_cluster_that_lists_its_plugins_decides() {
    let listing = cluster_with("SbatchPluginOptions", "image,project,mem-per");
    let accepted = checked("--image=debian --project=x --mem-per=2 --ima=debian", Some(&listing));
    assert_eq!((accepted.findings, accepted.advice), (vec![], vec![]));
    for (cluster, directive) in [
        (&listing, "--uenv=tools"),
        (&cluster_with("SbatchPluginOptions", "none"), "--image=debian"),
    ] {
        let refused = checked(directive, Some(cluster));
        assert_eq!(
            (&*refused.findings[0].rule, refused.findings[0].severity),
            ("unknown-option", Severity::Error)
        );
        assert_eq!(refused.corrected_script, None);
    }
}

#[test]
fn a_correction_mends_slips_and_keeps_the_options_of_plugins() {
    for (typed, meant) in [
        ("--ntask-per-node=2 --image=debian", Some("--ntasks-per-node=2 --image=debian")),
        ("--scratch=4G --walltime=1:00:00", Some("--scratch=4G --time=1:00:00")),
        ("--tiem=1:00:00\n--uenv=tools", Some("--time=1:00:00\n--uenv=tools")),
        ("--mem = 4G --image=debian", Some("--mem=4G --image=debian")),
        ("-J fit --image=debian twelve", None),
        ("-J my fit --image=debian", None),
        ("--cpu-bind=cores", None),
    ] {
        let found = checked(typed, None);
        assert_eq!(found.findings[0].severity, Severity::Error, "{typed}");
        assert_eq!(found.corrected_script, meant.map(script), "{typed}");
    }
}

#[test]
fn a_paste_blames_only_the_option_that_sbatch_names() {
    let paste = script("--image=debian\n--scratch=4G")
        + "$ sbatch job.sh\nsbatch: unrecognized option '--scratch=4G'\n";
    let found = explain(&paste, Knowledge::default()).unwrap().findings;
    assert_eq!(
        found.iter().map(|finding| (&*finding.rule, finding.line)).collect::<Vec<_>>(),
        [("unknown-option", Some(3))]
    );
}

//! Directives, as each release's `sbatch` reads them.

use purser_slurm::script::releases::Release;
use purser_slurm::script::{Sbatch, Script, plugin_options, values};

use crate::support::text_fixture;

/// Where a release's `sbatch` refuses a value that is not checked here.
const UNCHECKED: [&str; 6] =
    ["--cpu-freq=x", "--gpu-bind=x", "--gpu-freq=x", "--acctg-freq=x", "-J :a", "-m :block"];
/// Accepted only because another option makes `sbatch` ignore it.
const IGNORED: &str = "--hint=bad --threads-per-core=1";

fn parse(sbatch: &Sbatch, directive: &str) -> Script {
    Script::parse_for(sbatch, &format!("#!/bin/sh\n#SBATCH {directive}\ntrue\n"))
}

#[test]
fn each_release_accepts_what_its_sbatch_accepted() {
    let answers = text_fixture("sbatch-answers.txt");
    let mut differences = Vec::new();
    for (accepted, directive) in answers.lines().filter_map(|line| line.split_once(' ')) {
        if UNCHECKED.contains(&directive) || directive == IGNORED {
            continue;
        }
        let sign = |release| {
            let sbatch = Sbatch { release, plugin_options: None };
            if parse(&sbatch, directive).problems.is_empty() { '+' } else { '-' }
        };
        let found =
            String::from_iter(["22.05.8", "24.11.5", "26.05.5"].map(Release::parse).map(sign));
        // An unknown cluster may have either of the supported releases.
        let is_wrong_unknown = match accepted {
            "---" => sign(None) == '+',
            "+--" => false,
            _ => sign(None) == '-',
        };
        if found != accepted || is_wrong_unknown {
            differences.push(format!("{directive}: {found} and {} for {accepted}", sign(None)));
        }
    }
    assert_eq!(differences, [""; 0]);
    assert!(answers.lines().count() > 400);
}

#[test]
fn newer_forms_ask_for_what_slurm_gives() {
    for (sizes, least, most) in
        [("1-4:2", 1, 3), ("2-6:5", 2, 2), ("8,2,4-5", 2, 8), ("2-0", 2, 2), ("-2", 1, 2)]
    {
        assert_eq!(values::nodes(sizes), Some((least, most)), "{sizes}");
    }
    let directive = r"-J a\ b --tres-per-task=cpu=2,gres/gpu:a100=3 --exclusive=allocation";
    let request = parse(&Sbatch::default(), directive).request();
    assert_eq!((request.text("job-name"), request.cpus_per_task), (Some("a b"), Some(2)));
    assert_eq!((request.is_exclusive, request.gpus_per_task.unwrap().count), (true, 3));
}

#[test]
fn the_help_tells_the_options_of_plugins() {
    let names = plugin_options(&text_fixture("26.05/sbatch-help.txt"));
    assert_eq!(names, ["image", "gpu_cmode", "no-container-mount-home", "x11", "ccm"]);
    assert_eq!(plugin_options("Help options:\n  -h, --help\n      --usage\n"), [""; 0]);
}

#[test]
fn the_option_of_a_plugin_takes_its_value_and_nothing_else() {
    let script = parse(&Sbatch::default(), "--image debian -n 2 --scratch 4G --ccm --fast -c 3");
    let request = script.request();
    assert_eq!((script.problems, request.tasks, request.cpus_per_task), (vec![], Some(2), Some(3)));
    for arguments in ["--image debian -n 2 run", "-n 2 --ccm run", "--scratch 4G -n 2 run"] {
        let (script, operand) = Script::parse_arguments(arguments);
        assert_eq!(
            (script.request().tasks, operand.as_deref()),
            (Some(2), Some("run")),
            "{arguments}"
        );
    }
    assert_eq!(Script::parse_arguments("--fast run.sh").1.as_deref(), Some("run.sh"));
}

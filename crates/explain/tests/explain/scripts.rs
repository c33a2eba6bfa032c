use purser_explain::{Knowledge, check};

use crate::lab::lab;

fn rules(body: &str) -> Vec<(String, Option<usize>)> {
    let checked = check(&format!("#!/bin/bash\n{body}\n"), Knowledge::default()).unwrap();
    checked
        .findings
        .into_iter()
        .chain(checked.advice)
        .map(|finding| (finding.rule, finding.line))
        .collect()
}

#[test]
fn a_mechanical_fix_gives_a_script_with_nothing_left_to_find() {
    for (line, meant) in [
        ("-t 1h30m # long", "--time=01:30:00 # long"),
        ("--mem=1.5G", "--mem=1536M"),
        ("--mem=16 GB", "--mem=16G"),
        ("--nodes = 2", "--nodes=2"),
        ("-n=4", "--ntasks=4"),
        ("-time=2:00:00", "--time=2:00:00"),
        ("--cpus_per_task=4", "--cpus-per-task=4"),
        ("--workdir=/tmp", "--chdir=/tmp"),
        ("\u{2013}mem=4G", "--mem=4G"),
        ("\u{2013}c\u{a0}8", "-c 8"),
        ("-J my job", "--job-name=\"my job\""),
        ("--mail-type=BEGIN, END", "--mail-type=BEGIN,END"),
        ("-p=gpu", "--partition=gpu"),
    ] {
        let script = |line| format!("#!/bin/bash\n#SBATCH {line}\n./run\n");
        let checked = check(&script(line), Knowledge::default()).unwrap();
        assert_eq!(checked.findings[0].line, Some(2), "{line}");
        assert_eq!(checked.corrected_script, Some(script(meant)), "{line}");
        assert_eq!(check(&script(meant), Knowledge::default()).unwrap().findings, [], "{meant}");
    }
}

#[test]
fn fixes_of_the_whole_file_combine() {
    let script = "\r\n#!/bin/sh\r\n#SBATCH --mem=8 G\r\nset -e\r\n./run\r\n";
    let corrected = check(script, Knowledge::default()).unwrap().corrected_script.unwrap();
    assert_eq!(corrected, "#!/bin/sh\n\n#SBATCH --mem=8G\nset -e\n./run\n");
}

#[test]
fn what_slurm_accepts_is_never_changed_even_beside_an_error() {
    for (lines, is_a_finding, offered) in [
        ("#SBATCH --time=06:00", true, "--time=06:00:00"),
        ("#SBATCH --mem=96", true, "--mem=96G"),
        ("#SBATCH --mem=256 -c 48", true, "--mem=256G"),
        ("#SBATCH --mem=512 -c 8", false, "--mem=512G"),
        ("#SBATCH --mem=256", false, "--mem=256G"),
        ("#SBATCH -o $SLURM_JOB_ID.out", true, "%j"),
        ("#SBATCH -J=a", true, "--job-name=a"),
        ("#SBATCH -output=a", true, "--output"),
        ("#SBATCH -J \u{201c}a\u{201d}", true, "\"a\""),
        ("#SBATCH -J your_job", false, "real value"),
        ("#SBATCH -a 1-9 -o all.log", false, "all_%a.log"),
        ("#SBTACH -C gpu", true, "#SBATCH"),
        ("  #SBATCH -C gpu", false, "#SBATCH"),
        ("#SBATCH -n 1\n#xSBATCH -C gpu", false, "#SBATCH"),
        ("set -e\n#SBATCH -n 4", true, "above"),
        ("#SBATCH -n 4\nset -e\n#SBATCH -n 4", false, "above"),
    ] {
        let script = |first| format!("#!/bin/bash\n#SBATCH {first}\n{lines}\n./run\n");
        let valid = check(&script("--nodes=1"), Knowledge::default()).unwrap();
        assert_eq!(
            (valid.corrected_script, !valid.findings.is_empty()),
            (None, is_a_finding),
            "{lines}"
        );
        assert!(
            valid.findings.iter().chain(&valid.advice).any(|finding| finding.fix.contains(offered)),
            "{lines}"
        );
        let refused = check(&script("--ndoes=1"), Knowledge::default()).unwrap();
        assert_eq!(refused.corrected_script, Some(script("--nodes=1")), "{lines}");
    }
}

#[test]
fn a_cluster_can_run_only_what_its_known_nodes_hold() {
    let mut cluster = lab("lab_ada");
    let summary = |cluster: &_, options: &str| {
        let (script, knowledge) = (
            format!("#!/bin/bash\n#SBATCH {options}\n./run\n"),
            Knowledge { cluster: Some(cluster), site_rules: &[] },
        );
        [check(&script, knowledge), purser_explain::explain(&script, knowledge)]
            .map(|answer| answer.unwrap().summary.unwrap())
    };
    assert!(summary(&cluster, "-c 2")[0].contains("the cluster can run them"));
    assert!(
        summary(&cluster, "-c 2 -M other").iter().all(|text| text.starts_with("Only the form"))
    );
    cluster.snapshot.nodes = None;
    assert!(summary(&cluster, "-N 1 -c 4096").iter().all(|text| text.starts_with("Only the form")));
}

#[test]
fn advice_points_at_what_hurts_everyone() {
    for (body, rule, line) in [
        ("for f in *.in; do\n  sbatch one.sh $f\ndone", "sbatch-in-a-loop", 3),
        ("while squeue -j 7 | grep -q 7; do sleep 1; done", "polling", 2),
        ("#SBATCH -N 4\ncd $HOME/run", "work-in-home", 3),
        ("#SBATCH -a 1-9\n#SBATCH -o all.log", "array-shares-file", 3),
        ("#SBATCH -a 1-9\n./run >> results.csv", "array-shares-file", 3),
        ("#SBATCH -a 0-999\n./run", "array-shares-folder", 2),
        ("cd $PBS_O_WORKDIR", "written-for-pbs", 2),
        ("module load gcc/13.2 python", "module-without-version", 2),
        ("find /scratch/me -type f -exec touch {} +", "touching-files", 2),
    ] {
        assert_eq!(rules(body), [(rule.to_owned(), Some(line))], "{body}");
    }
}

#[test]
fn what_only_resembles_a_bad_habit_is_left_alone() {
    for body in [
        "for f in a b; do echo $f; done\nsbatch next.sh",
        "echo waiting for sbatch",
        "cd $HOME/run",
        "#SBATCH -a 1-9\n#SBATCH -o log_%3a\n./run > out.$SLURM_ARRAY_TASK_ID",
        "touch done.flag",
        "#SBATCH -C gpu\n#S BATCH -C gpu&large\n./run",
        "#sbatch --wait -p gpu next.slurm\n./run",
        "#SBATCH --mail-user=ada@Example.org,bo@example.org\n./run",
        "cat > next.sh <<'END'\n#!/bin/bash\n#SBATCH --mem=$M\nEND",
    ] {
        assert_eq!(rules(body), [], "{body}");
    }
}

#[test]
fn a_slip_in_one_of_the_clusters_names_is_corrected_where_only_one_is_near() {
    let cluster = lab("lab_ada");
    let corrected = |options: &str| {
        let script = format!("#!/bin/bash\n#SBATCH {options}\n./run\n");
        let checked = check(&script, Knowledge { cluster: Some(&cluster), site_rules: &[] });
        checked.unwrap().corrected_script.map(|text| text.lines().nth(1).unwrap()[8..].to_owned())
    };
    for (typed, meant) in [
        ("--partition=debgu # debgu", "--partition=debug # debgu"),
        ("-J debgu -p cpu,debgu", "-J debgu -p cpu,debug"),
        ("-pdebgu", "-pdebug"),
        ("--partition debgu -A Astor", "--partition debug -A astro"),
        ("-p gpu --gres=gpu:a10:1", "-p gpu --gres=gpu:a100:1"),
        ("--partiton=debgu", "--partition=debug"),
    ] {
        assert_eq!(corrected(typed).as_deref(), Some(meant));
    }
    for unsure in ["-p xpu", "--nodelist=cpu09", "-p elsewhere"] {
        assert_eq!(corrected(unsure), None, "{unsure}");
    }
}

#[test]
fn a_partition_that_fits_is_offered_with_its_price() {
    let mut cluster = lab("lab_ada");
    cluster.factors.insert("cpu".to_owned(), purser_domain::Factor(2000));
    let script = "#!/bin/bash\n#SBATCH -p debug\n#SBATCH -t 5:00:00\n./run\n";
    let finding =
        &check(script, Knowledge { cluster: Some(&cluster), site_rules: &[] }).unwrap().findings[0];
    assert_eq!(finding.line, Some(3));
    assert_eq!(finding.facts, ["As it is, the job fits `cpu` (at 2× the rate)."]);
}

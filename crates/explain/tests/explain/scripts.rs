use purser_explain::{Knowledge, check};

use crate::lab::lab;

fn rules(body: &str) -> Vec<(String, Option<usize>)> {
    let checked = check(&format!("#!/bin/bash\n{body}\n"), Knowledge::default()).unwrap();
    checked.findings.into_iter().chain(checked.advice).map(|it| (it.rule, it.line)).collect()
}

#[test]
fn a_mechanical_fix_gives_a_script_with_nothing_left_to_find() {
    for (line, meant) in [
        ("--time=06:00", "--time=06:00:00"),
        ("-t 1h30m # long", "--time=01:30:00 # long"),
        ("--mem=96", "--mem=96G"),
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
        ("-o $SLURM_JOB_NAME-${SLURM_JOB_ID}.out", "-o %x-%j.out"),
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
    let script = "\r\n#!/bin/sh\r\n#SBATCH -n 1\r\n\r\nset -e\r\n#SBATCH --mem=8\r\n./run\r\n";
    let corrected = check(script, Knowledge::default()).unwrap().corrected_script.unwrap();
    assert_eq!(corrected, "#!/bin/sh\n\n#SBATCH -n 1\n#SBATCH --mem=8G\n\nset -e\n./run\n");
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
        checked.unwrap().corrected_script.map(|it| it.lines().nth(1).unwrap()[8..].to_owned())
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

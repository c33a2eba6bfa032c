//! Gives advice on scripts that slow the cluster for everyone, or spoil results later.

use purser_domain::why::Cause::GoodPractice;

use super::Source;
use super::body::words;
use crate::clue::Clue;
use crate::format::code;

pub(super) fn clues(source: &Source) -> Vec<Clue> {
    let rules = [
        slurm_in_a_loop,
        work_in_home,
        shared_output,
        one_folder,
        unversioned_module,
        dodging_the_purge,
        written_for_pbs,
    ];
    rules.into_iter().filter_map(|find| find(source)).collect()
}

fn advice(
    rule: &str,
    line: impl Into<Option<usize>>,
    message: impl Into<String>,
    fix: impl Into<String>,
) -> Option<Clue> {
    Some(Clue::new(GoodPractice, rule, message, fix).on_line(line))
}

fn slurm_in_a_loop(source: &Source) -> Option<Clue> {
    let mut depth = 0_usize;
    let (line, command) = source.body.iter().find_map(|(number, line)| {
        let mut previous = "";
        let command = line
            .split(';')
            .flat_map(|part| words(part).take_while(|word| *word != "echo"))
            .find(|word| {
                let opens = ["for", "while", "until"].contains(word)
                    && ["", "do", "then"].contains(&previous);
                depth = (depth + usize::from(opens)).saturating_sub(usize::from(*word == "done"));
                previous = word;
                (depth > 0 || line.starts_with("watch "))
                    && ["sbatch", "squeue", "sacct", "sinfo", "scontrol"].contains(word)
            });
        Some((*number, command?))
    })?;
    match command {
        "sbatch" => advice(
            "sbatch-in-a-loop",
            line,
            "`sbatch` in a loop makes the scheduler weigh every job by itself, which slows it for \
             everyone.",
            "Submit one array instead, such as `--array=1-100`, and pick the input by \
             `$SLURM_ARRAY_TASK_ID`.",
        ),
        _ => advice(
            "polling",
            line,
            format!(
                "`{command}` in a loop keeps the controller busy, which slows it for everyone."
            ),
            "Use `--dependency=afterok:JOB` or `sbatch --wait`. If you must ask, sleep a minute \
             between calls.",
        ),
    }
}

fn work_in_home(source: &Source) -> Option<Clue> {
    let job = &source.request;
    let is_heavy = job.array.is_some_and(|array| array.tasks >= 20)
        || job.nodes > Some(1)
        || job.tasks >= Some(32);
    let is_home =
        |word: &str| ["$HOME", "${HOME}", "~", "/home/"].iter().any(|home| word.starts_with(home));
    let writes_there = |line: &str| {
        let pairs = words(line).zip(words(line).skip(1));
        { pairs }.any(|(before, word)| {
            ["cd", ">", ">>", "-o", "--output", "--outdir"].contains(&before) && is_home(word)
        }) || line
            .split_once("TMPDIR=")
            .is_some_and(|halves| is_home(halves.1.trim_start_matches('"')))
    };
    let (line, _) = source.body.iter().find(|(_, line)| is_heavy && writes_there(line))?;
    advice(
        "work-in-home",
        *line,
        "A job of this size works in your home folder, whose file system is small, slow and \
         shared with every login.",
        "Work in scratch or project storage, and copy the results home at the end.",
    )
}

fn shared_output(source: &Source) -> Option<Clue> {
    source.request.array.filter(|array| array.tasks > 1)?;
    let differs = |path: &str| {
        path.split('%').skip(1).any(|pattern| {
            pattern
                .trim_start_matches(|letter: char| letter.is_ascii_digit())
                .starts_with(['a', 'j', 'J'])
        })
    };
    let settings =
        ["output", "error"].iter().filter_map(|option| source.request.settings.get(option));
    let setting = { settings }.find(|setting| {
        !differs(&setting.value) && setting.value != "/dev/null" && !setting.value.contains('$')
    })?;
    let path = &setting.value;
    let (stem, ending) = path
        .split_at(path.rfind('.').filter(|at| !path[*at..].contains('/')).unwrap_or(path.len()));
    let meant = format!("--{}={stem}_%a{ending}", setting.option.name);
    let message =
        format!("Every task of the array writes to {}, and overwrites the others.", code(path));
    advice(
        "array-shares-file",
        setting.place.line,
        message,
        format!("Write {}: `%a` is the task's index.", code(&meant)),
    )
}

fn one_folder(source: &Source) -> Option<Clue> {
    let job = &source.request;
    let tasks = job.array.filter(|array| array.tasks > 1)?.tasks;
    let fixed_target = |line: &'_ str| {
        let target =
            words(line).zip(words(line).skip(1)).find(|pair| [">", ">>"].contains(&pair.0))?.1;
        (!target.contains('$') && !target.starts_with("/dev/")).then(|| target.to_owned())
    };
    let mut before_cd =
        source.body.iter().take_while(|(_, line)| !(line.starts_with("cd ") && line.contains('$')));
    if let Some((line, file)) =
        before_cd.find_map(|(number, line)| Some((*number, fixed_target(line)?)))
    {
        let message = format!(
            "Every task of the array writes to {}, so they overwrite or garble one another.",
            code(&file)
        );
        return advice(
            "array-shares-file",
            line,
            message,
            "Put `$SLURM_ARRAY_TASK_ID` in the name, and join the files afterwards.",
        );
    }
    let output = job.text("output").unwrap_or_default();
    let folder = output.rsplit_once('/').map_or("", |halves| halves.0);
    if tasks < 1000 || folder.contains("%a") || output == "/dev/null" {
        return None;
    }
    let message = format!(
        "{tasks} tasks create their files in one folder, which a parallel file system does one at \
         a time."
    );
    let fix = "Let each task work in a folder of its own, or let one task handle many inputs.";
    advice("array-shares-folder", None, message, fix)
        .map(|clue| clue.at_option(job, &["output", "array"]))
}

fn unversioned_module(source: &Source) -> Option<Clue> {
    let (line, module) = source.body.iter().find_map(|(number, line)| {
        let modules = ["module load ", "module add ", "ml load ", "ml "]
            .iter()
            .find_map(|opening| line.strip_prefix(opening))?;
        let is_bare = |word: &&str| {
            !word.contains(['/', '$', '>'])
                && !word.contains(|letter: char| letter.is_ascii_digit())
                && !word.starts_with('-')
        };
        let module = words(modules.split([';', '&', '|']).next()?).find(is_bare)?;
        (!["purge", "list", "reset"].contains(&module)).then_some((*number, module))
    })?;
    let message = format!(
        "{} has no version, so the job changes when the centre changes the default.",
        code(module)
    );
    advice(
        "module-without-version",
        line,
        message,
        format!("Name the version. {} lists them.", code(&format!("module avail {module}"))),
    )
}

fn dodging_the_purge(source: &Source) -> Option<Clue> {
    let touches_many = |line: &str| {
        let has = |wanted| words(line).any(|word| word == wanted);
        has("touch")
            && (has("find") || has("xargs") || (line.starts_with("touch") && line.contains('*')))
    };
    let (line, _) = source.body.iter().find(|(_, line)| touches_many(line))?;
    advice(
        "touching-files",
        *line,
        "Touching files in bulk keeps them from the purge, fills scratch for everyone, and is \
         forbidden at most centres.",
        "Move what you need to keep to project storage, or ask for more of it.",
    )
}

fn written_for_pbs(source: &Source) -> Option<Clue> {
    let is_of_pbs = |line: &str| line.starts_with("#PBS") || line.contains("$PBS_");
    let (line, _) = source.numbered().find(|(_, line)| is_of_pbs(line))?;
    advice(
        "written-for-pbs",
        line,
        "This was written for PBS. sbatch translates only some `#PBS` lines, and sets no `$PBS_*` \
        variable unless the centre has arranged it.",
        "Write `#SBATCH` lines, and `$SLURM_SUBMIT_DIR` for `$PBS_O_WORKDIR`.",
    )
}

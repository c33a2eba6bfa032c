//! What the rest of a paste says about a symptom.

use purser_domain::why::Cause::*;
use purser_slurm::script::spelling::option_meant;
use purser_slurm::script::{Request, values};

use crate::catalogue;
use crate::clue::{Clue, Weight};
use crate::format::{code, row_id};
use crate::phrases::Searchable;
use crate::script::literals::{look_alike, placeholder};

/// `None` where the paste shows that the symptom has passed.
pub fn refine(mut clue: Clue, text: &Searchable, request: &Request) -> Option<Clue> {
    let evidence = clue.finding.evidence.clone().unwrap_or_default();
    let instead =
        |rule: &str| catalogue::named(rule).on_line(clue.finding.line).shown_by(&evidence);
    if let Some(mistake) = quoted_mistake(&clue, &evidence) {
        return Some(
            mistake
                .explaining(&[clue.finding.cause])
                .on_line(clue.finding.line)
                .shown_by(&evidence),
        );
    }
    match &*clue.finding.rule {
        "nodes-busy" | "nodes-not-available"
            if text.has_any(&["has been allocated resources", "Granted job allocation"]) =>
        {
            return None;
        }
        "site-filter"
            if text.has_any(&["Submitted batch job"])
                && !text.has_any(&["failed", "terminated"]) =>
        {
            return None;
        }
        "out-of-memory" if evidence.contains("at some point") && text.has_any(&["COMPLETED"]) => {
            return None;
        }
        "step-waits" if text.has_any(&["Step created"]) => return None,
        "nodes-unavailable" | "nodes-not-available" | "reservation"
            if text.has_any(&["MAINT", "maintenance", "downtime"])
                && !text.has_any(&["REASON USER TIMESTAMP", "drain"]) =>
        {
            return Some(instead("maintenance"));
        }
        "gpu-not-requested" if request.asks_for_gpus() => return Some(instead("gpu-unusable")),
        "gpu-not-requested" => clue = clue.explaining(&[EnvironmentSetup, CommandNotFound]),
        "requeued" if text.has_any(&["scontrol requeue"]) => return Some(instead("cancelled")),
        "killed" if text.has_any(&["JOB * CANCELLED AT", "CANCELLED by", "DUE TO TIME LIMIT"]) => {
            clue = clue.weight(Weight::Vague)
        }
        "command-not-found" => {
            let name =
                evidence.rsplit(": ").nth(1).filter(|it| !it.contains(' ') && !it.is_empty());
            if let Some(name) = name.filter(|_| {
                row_id(&evidence).is_none() && !evidence.to_lowercase().contains("exit")
            }) {
                clue.finding.message = format!("The program {} was not found.", code(name));
            }
        }
        "unknown-option" => {
            let option = evidence
                .split(['\'', '`', '"', '=', ' ', '\u{2018}', '\u{2019}'])
                .find(|it| it.starts_with("--") && it.len() > 2);
            if let Some((option, meant)) =
                option.and_then(|it| Some((it, option_meant(it)?))).filter(|it| it.0[2..] != *it.1)
            {
                clue.finding.fix = format!("Write `--{meant}` in place of {}.", code(option));
            }
        }
        "accounting-policy"
            if request.array.is_none()
                && request.time.is_some()
                && request.minutes().is_none_or(|it| it > 3 * 1440) =>
        {
            clue.finding.cause = TimeOverLimit;
            clue.finding
                .facts
                .push("This job's long time limit makes that the likeliest.".to_owned());
        }
        "node-configuration" if request.asks_for_gpus() && request.partitions.is_empty() => {
            clue.finding.facts.push(
                "The job asks for GPUs and names no partition. The default one may have none."
                    .to_owned(),
            );
        }
        "array-too-large" => {
            let highest = request.array.map(|it| {
                format!("Its highest index is {}. Slurm's default allows 1000.", it.highest_index)
            });
            clue.finding.facts.extend(highest);
        }
        _ => {}
    }
    let labelled = evidence.split_once("JobId=").and_then(|it| row_id(it.1));
    if let Some(id) = row_id(&evidence).or(labelled).map(|it| values::split_number(it).0) {
        clue.finding.fix = clue.finding.fix.replace("JOB", id);
    }
    Some(clue)
}

/// Slurm repeats the value that it refuses, which can show what is wrong with it.
fn quoted_mistake(clue: &Clue, evidence: &str) -> Option<Clue> {
    let repeats_value = [
        "stray-word",
        "bad-value",
        "unknown-option",
        "invalid-partition",
        "missing-script",
        "unmatched-quote",
        "bad-memory",
    ];
    let (_, said) =
        evidence.split_once("sbatch: ").filter(|_| repeats_value.contains(&&*clue.finding.rule))?;
    // GNU's own quotes around an option are curly in many locales.
    let is_odd = |it: char| {
        it == '\u{fffd}' || (look_alike(it).is_some() && !"\u{2018}\u{2019}".contains(it))
    };
    if said.contains(is_odd)
        || ["\\342", "\\xe2", "\\302", "\\xc2", "\\u201", "M-b"].iter().any(|it| said.contains(it))
    {
        let message = "An option holds a look-alike character, such as a typographic dash or a \
                       no-break space.";
        let fix = "Type the line again by hand. `grep -nP '[^\\x00-\\x7F]' FILE` finds it.";
        return Some(Clue::new(NonAsciiCharacter, "look-alike", message, fix).weight(Weight::Root));
    }
    let found = placeholder(said).filter(|it| !it.starts_with('`') && !it.contains(' '))?;
    let message =
        format!("Slurm was given {} literally: nothing fills in an `#SBATCH` line.", code(found));
    let fix = "Write the value itself, or give the option on the sbatch command line, where \
               variables do expand.";
    Some(Clue::new(UnexpandedVariable, "variable", message, fix).weight(Weight::Root))
}

/// A line of `sbatch` that is none of Slurm's own is the centre's filter speaking.
pub fn centre_says(text: &Searchable, known: &[Clue]) -> Option<Clue> {
    let is_unexplained = |it: &Clue| it.weight == Weight::Vague || it.finding.cause == SiteRule;
    if !known.iter().all(is_unexplained)
        || text.has_any(&["Submitted batch job"]) && known.is_empty()
    {
        return None;
    }
    let lower = text.text.to_ascii_lowercase();
    let at = ["sbatch: error: ", "srun: error: ", "salloc: error: "].into_iter().find_map(
        |opening| {
            lower.match_indices(opening).take(50).map(|it| it.0 + opening.len()).find(|at| {
                let said = lower[*at..].lines().next().unwrap_or_default();
                let slurms_own = [
                    "batch job submission",
                    "unable to allocate",
                    "job submit/allocate",
                    "cli_filter plugin",
                ];
                let is_remark = ["ignoring", "warning", "deprecated", "task "]
                    .iter()
                    .any(|it| said.contains(it));
                said.split(' ').count() >= 3
                    && !is_remark
                    && !slurms_own.iter().any(|it| said.starts_with(it))
            })
        },
    )?;
    let is_refused = !known.is_empty() && known.iter().any(|it| it.finding.cause != ProgramError)
        || text.has_any(&[
            "submission failed",
            "sbatch: error: * not allowed",
            "sbatch: error: * must",
            "sbatch: error: * required",
            "sbatch: error: * rejected",
            "sbatch: error: * not permitted",
        ]);
    is_refused.then(|| text.point(catalogue::named("site-filter").weight(Weight::Clear), at))
}

/// A job without any output, whose output file lies in a folder.
pub fn no_output(text: &Searchable, request: &Request) -> Option<Clue> {
    let path =
        request.text("output").or(request.text("error")).filter(|it| !it.starts_with("/dev/"))?;
    let folder = path.rsplit('/').nth(1).filter(|it| it.len() < 100 && *it != ".")?;
    let is_missing =
        text.has_any(&[&format!("{folder}: No such file"), &format!("{folder} * does not exist")]);
    let signs = [
        "no log",
        "no logs",
        "no output",
        "no error file",
        "without any output",
        "without output",
        "nothing is written",
        "fails immediately",
        "fails at once",
        "fails instantly",
        "FAILED * 00:00:00",
        "FAILED * 00:00:01",
        "JobLaunchFailure",
    ];
    (is_missing || text.has_any(&signs))
        .then(|| catalogue::named("output-path").weight(Weight::Likely))
}

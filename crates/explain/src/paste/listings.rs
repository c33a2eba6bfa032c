//! Reasons, states and exit codes, in `squeue`, `sacct`, `scontrol`, `seff`, Slurm's mails and the
//! logs of workflow tools. Each is known by the words around it and not by its column, so any format
//! will do, and so will a row without its heading.

use std::ops::Range;
use std::sync::LazyLock;

use purser_domain::JobState;
use purser_domain::why::Cause;

use super::phrases::{Phrases, Searchable};
use crate::catalogue::limits::{Limit, Scope};
use crate::catalogue::reasons::{PLAIN_WORDS, REASONS};
use crate::catalogue::{self, Entry};
use crate::clue::{Clue, Weight};
use crate::ended;

/// A long listing only repeats itself.
const MOST_CLUES: usize = 2000;
/// The share of its memory from which a job that was killed had run out.
const FULL_PERCENT: f64 = 95.0;

fn tokens(line: &str) -> impl Iterator<Item = &str> + Clone {
    line.split(|it: char| !it.is_ascii_alphanumeric() && !"_:".contains(it))
        .map(|it| it.trim_matches(':'))
        .filter(|it| !it.is_empty())
}

fn has_token(line: &str, wanted: &[&str]) -> bool {
    tokens(line).any(|token| wanted.iter().any(|it| it.eq_ignore_ascii_case(token)))
}

/// The id that a row of `squeue` or `sacct` starts with.
pub fn row_id(line: &str) -> Option<&str> {
    let first = line.trim_start_matches([' ', '\t', '>', '|']).split([' ', '\t', '|']).next()?;
    let id = first.split(['_', '.', '+']).next()?;
    (!id.is_empty() && id.bytes().all(|it| it.is_ascii_digit())).then_some(first)
}

pub fn clues(text: &Searchable) -> Vec<Clue> {
    static PHRASES: LazyLock<Phrases<(&str, &Entry)>> = LazyLock::new(|| {
        Phrases::new(
            REASONS
                .iter()
                .flat_map(|entry| entry.phrases.iter().map(move |it| (*it, (*it, entry)))),
        )
    });
    let reasons = PHRASES.find_where(text, |(phrase, _), span| is_reason(text, phrase, span));
    let mut clues: Vec<Clue> =
        reasons.into_iter().map(|((_, entry), at)| text.point(entry.clue(), at)).collect();
    let is_about_slurm = text.has_any(&[
        "slurm",
        "sacct",
        "sbatch",
        "srun",
        "job",
        "jobs",
        "jobid",
        "state",
        "nextflow",
        "Error executing process",
        "terminated with an error exit status",
        "ExitCode",
    ]);
    let mut at = 0;
    let mut lines = text.text.split_inclusive('\n').peekable();
    let mut previous = "";
    while let Some(line) = lines.next().filter(|_| clues.len() < MOST_CLUES) {
        let found = [
            limit(line, lines.peek().copied().unwrap_or_default()),
            state(line, is_about_slurm),
            exit(line, previous).filter(|_| is_about_slurm || row_id(line).is_some()),
            killed(line),
            shell_complaint(line),
            (line.contains("(failed)") && line.contains("after"))
                .then(|| catalogue::named("dependency-failed")),
        ];
        clues.extend(found.into_iter().flatten().map(|it| text.point(it, at)));
        (at, previous) = (at + line.len(), line);
    }
    let has_failed = clues
        .iter()
        .any(|it| it.finding.cause.arises_in_a_run() && it.finding.cause != Cause::Cancelled);
    clues.extend(full_memory(text).filter(|_| has_failed));
    clues
}

fn is_reason(text: &Searchable, phrase: &str, span: Range<usize>) -> bool {
    let (line, matched) = (text.around(span.start), &text.text[span.clone()]);
    let is_pending = has_token(line, &["PD", "PENDING"]);
    // sacct remembers why a job once waited.
    if !is_pending && tokens(line).any(|it| ["COMPLETED", "RUNNING"].contains(&it)) {
        return false;
    }
    if !PLAIN_WORDS.contains(&phrase) {
        return phrase.contains(' ')
            || matched.contains('\n')
            || !matched.contains([' ', '-', '_']);
    }
    let near = text.text.floor_char_boundary(span.start.saturating_sub(120));
    let (before, after) = (text.text[near..span.start].to_lowercase(), &text.text[span.end..]);
    let is_bracketed = before.ends_with('(') && after.starts_with(')');
    let is_labelled = before
        .trim_end_matches([' ', '=', ':', '"', '\'', '('])
        .trim_end_matches(" is")
        .ends_with("reason");
    let is_in_row = is_pending
        && row_id(line).is_some()
        && (matched == phrase
            || !after.starts_with([' ', '='])
            || after.chars().take(40).take_while(|it| *it != '\n').all(char::is_whitespace));
    let is_queued = is_pending
        || has_token(
            &before,
            &["PD", "PENDING", "squeue", "reason", "queued", "queue", "waiting", "stuck"],
        );
    match phrase {
        "Priority" | "Resources" if is_bracketed && matched == phrase => true,
        "None" | "Prolog" => is_pending && (is_bracketed || is_labelled),
        _ => {
            is_in_row
                || (is_bracketed && is_queued)
                || (is_labelled && (is_queued || matched == phrase))
        }
    }
}

fn limit(line: &str, next_line: &str) -> Option<Clue> {
    let words = line.split(|it: char| !it.is_ascii_alphanumeric() && it != '=');
    let words = words.map(|it| {
        it.rsplit_once('=').filter(|it| it.0.eq_ignore_ascii_case("reason")).map_or(it, |it| it.1)
    });
    let wrapped = tokens(line)
        .last()
        .zip(tokens(next_line).next())
        .map(|(head, tail)| format!("{head}{tail}"));
    let whole =
        wrapped.filter(|it| it.len() < 60 && it.len() > 12).and_then(|it| Limit::named(&it));
    let limit = whole
        .or_else(|| words.filter(|it| it.len() > 7 && !it.contains('=')).find_map(Limit::named))?;
    // sacctmgr has columns that are named like the limits for each account.
    let is_heading = limit.scope == Scope::PerAccount
        && !line.contains('(')
        && !has_token(line, &["PD", "PENDING", "reason", "error"]);
    let is_over = is_heading || tokens(line).any(|it| ["COMPLETED", "RUNNING"].contains(&it));
    (!is_over).then(|| {
        limit.clue(has_token(line, &["error"]) && has_token(line, &["sbatch", "srun", "salloc"]))
    })
}

fn state(line: &str, is_about_slurm: bool) -> Option<Clue> {
    let is_row = row_id(line).is_some();
    let mut previous = ["", ""];
    let states = tokens(line).filter_map(|token| {
        let is_labelled = previous.iter().any(|it| {
            ["state", "jobstate", "status", "reason"]
                .iter()
                .any(|label| it.eq_ignore_ascii_case(label))
        });
        previous = [previous[1], token];
        let is_shouted = !token.contains(|it: char| it.is_ascii_lowercase());
        let upper = token.get(..token.len().min(20))?.to_ascii_uppercase();
        let is_expected = is_labelled
            || (is_row
                && (is_shouted
                    || line.bytes().take(400).all(|it| !it.is_ascii_uppercase())
                        && line.len() < 400
                        && line.contains("  ")));
        let state = match &*upper {
            _ if upper.starts_with("OUT_OF_ME") => return Some(JobState::OutOfMemory),
            "NODE_FAIL" => return Some(JobState::NodeFail),
            "BOOT_FAIL" => return Some(JobState::BootFail),
            "OUTOFMEMORY" | "OOM" if is_expected => JobState::OutOfMemory,
            "TIMELIMIT" if is_labelled && previous[0].eq_ignore_ascii_case("reason") => {
                JobState::Timeout
            }
            "NODEDOWN" if is_expected => JobState::NodeFail,
            "TO" | "NF" | "PR" | "DL"
                if !is_row || !is_shouted || line.len() > 400 || line.contains("DUE") =>
            {
                return None;
            }
            "TO" | "TIMEOUT" => JobState::Timeout,
            "NF" => JobState::NodeFail,
            "PR" | "PREEMPTED" => JobState::Preempted,
            "DL" | "DEADLINE" if !previous[0].contains(':') || is_row => JobState::Deadline,
            "CANCELLED" => JobState::Cancelled,
            "JOBLAUNCHFAILURE" | "SYSTEMFAILURE" => return Some(JobState::BootFail),
            _ => return None,
        };
        let is_told = is_about_slurm
            && is_shouted
            && token.len() > 3
            && line.len() < 400
            && !line.contains(&format!("{token}="));
        (is_expected || is_told).then_some(state)
    });
    ended::of_state(states.max()?)
}

/// `127:0` in a row, `ExitCode=0:9`, `exit code 137`, or Nextflow's status on a line of its own.
fn exit(line: &str, previous_line: &str) -> Option<Clue> {
    let number =
        |text: &str| text.parse::<u8>().ok().filter(|_| text == "0" || !text.starts_with('0'));
    let pair = |token: &str| {
        token.split_once(':').and_then(|(code, signal)| number(code).zip(number(signal)))
    };
    let is_label = |words: [&str; 2]| {
        let [first, second] =
            words.map(|it| it.get(..it.len().min(12)).unwrap_or_default().to_ascii_lowercase());
        ["exitcode", "exit_code", "exitstatus"].contains(&&*second)
            || (["exit", "error"].contains(&&*first)
                && ["code", "status"].contains(&&*second)
                && (first == "exit" || line.len() < 400 && line.contains("exit")))
    };
    let mut before = ["", ""];
    if previous_line.trim_end().ends_with("exit status:") {
        before = ["exit", "status"];
    }
    let is_failed_row = row_id(line).is_some() && has_token(line, &["FAILED"]);
    let (code, signal) = tokens(line).find_map(|token| {
        let is_labelled = token.starts_with(|it: char| it.is_ascii_digit()) && is_label(before);
        before = [before[1], token];
        match is_labelled {
            true => pair(token).or(number(token).map(|it| (it, 0))),
            false => pair(token).filter(|it| is_failed_row && (it.0 == 0 || it.1 == 0)),
        }
    })?;
    let is_of_job = is_failed_row || has_token(line, &["FAILED", "srun", "ExitCode"]);
    let clue = ended::of_exit(code, signal)
        .filter(|it| is_of_job || it.finding.cause != Cause::ProgramError)?;
    let weight = if clue.finding.cause == Cause::OutputPath {
        clue.weight
    } else {
        clue.weight.min(Weight::Likely)
    };
    Some(clue.weight(weight))
}

/// The shell's `line 9: 23817 Killed  python tile.py`.
fn killed(line: &str) -> Option<Clue> {
    let mut pairs = tokens(line).zip(tokens(line).skip(1));
    let is_reported = pairs.any(|(id, word)| {
        word.eq_ignore_ascii_case("killed")
            && id.len() > 2
            && id.bytes().all(|it| it.is_ascii_digit())
    });
    ((is_reported && has_token(line, &["line"])) || line.trim() == "Killed")
        .then(|| catalogue::named("killed"))
}

/// `line 8: ./solver: No such file or directory`, and `sh: 1: solver: not found`.
fn shell_complaint(line: &str) -> Option<Clue> {
    // A carriage return in the name has let the rest of the message overwrite its start.
    if [": command not found", ": No such file or directory"].iter().any(|it| line.starts_with(it))
    {
        return Some(catalogue::named("dos-line-endings"));
    }
    let mut parts = line.trim_end().rsplitn(4, ": ");
    let (said, name, place) = (parts.next()?, parts.next()?, parts.next()?);
    let is_program = (name.starts_with("./") || name.contains("/bin/"))
        && [None, Some("sh"), Some("exe"), Some("x"), Some("out")]
            .contains(&name.rsplit('/').next()?.split('.').nth(1));
    let is_missing = said == "not found"
        || (said.eq_ignore_ascii_case("No such file or directory") && is_program);
    (is_missing && place.trim_start_matches("line ").parse::<u32>().is_ok())
        .then(|| catalogue::named("command-not-found"))
}

/// `seff`'s `Memory Efficiency: 98.88% of 8.00 GB`.
fn full_memory(text: &Searchable) -> Option<Clue> {
    let at = text.text.to_ascii_lowercase().find("memory efficiency:")?;
    let line = text.around(at);
    let percent: f64 = line.split_once('%')?.0.rsplit([' ', ':']).next()?.parse().ok()?;
    (percent >= FULL_PERCENT)
        .then(|| text.point(catalogue::named("out-of-memory").weight(Weight::Clear), at))
}

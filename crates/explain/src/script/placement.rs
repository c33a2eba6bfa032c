//! Finds directives that `sbatch` silently ignores, because they are misplaced or misspelt.

use std::collections::HashSet;

use purser_domain::amount::counted;
use purser_domain::why::Cause::{self, *};
use purser_slurm::script::{DIRECTIVE, Script};

use super::body::{option_of, own_lines, without_comment};
use super::{MOST_CLUES, Source, consequences};
use crate::clue::Clue;
use crate::format::{closest, code, names};

pub(super) fn clues(source: &Source) -> Vec<Clue> {
    let last = source.script.first_command.unwrap_or(usize::MAX);
    let head = source.numbered().take_while(|(number, _)| *number <= last);
    let misspelt = head.filter_map(|(number, line)| misspelt(number, line, source));
    after_command(source).into_iter().chain(misspelt.take(MOST_CLUES)).collect()
}

fn options_in(line: &str) -> impl Iterator<Item = &'static str> {
    without_comment(line.trim_start()).split_whitespace().take(40).filter_map(option_of)
}

fn effects(options: &[&str]) -> Vec<Cause> {
    options.iter().flat_map(|option| consequences(option)).copied().collect()
}

fn after_command(source: &Source) -> Option<Clue> {
    let command = source.script.first_command?;
    let is_late = |(number, line): &(usize, &str)| {
        *number > command && line.starts_with(DIRECTIVE) && options_in(line).next().is_some()
    };
    let late: Vec<(usize, &str)> = own_lines(&source.lines).filter(is_late).collect();
    let mut options: Vec<&str> = late.iter().flat_map(|(_, line)| options_in(line)).collect();
    options.sort_unstable();
    options.dedup();
    let culprit = code(source.line(Some(command)).trim());
    let message = format!(
        "sbatch stops reading directives at the first command, {culprit}. It ignores {} after \
         that, with {}.",
        counted(late.len() as i64, "directive"),
        names(options.iter().map(|name| format!("--{name}"))),
    );
    let fix = format!("Move every `#SBATCH` line above {culprit}.");
    let clue = Clue::new(DirectiveAfterCommand, "directive-after-command", message, fix);
    let first = late.first()?.0;
    let head: HashSet<&str> = source.lines[..command].iter().map(|line| line.trim_end()).collect();
    let only_repeat = late.iter().all(|line| head.contains(line.1.trim_end()));
    // People keep the settings of other runs at the end.
    let are_notes =
        !source.request.settings.is_empty() && source.body.iter().all(|command| command.0 < first);
    Some(clue.warning_if(!only_repeat && !are_notes).on_line(first).explaining(&effects(&options)))
}

/// Recognises `# SBATCH`, `#sbatch`, `#SBTACH`, `SBATCH`, and an indented directive.
fn misspelt(number: usize, line: &str, source: &Source) -> Option<Clue> {
    let (opening, _) = line.split_once(" -").filter(|_| !line.starts_with(DIRECTIVE))?;
    let word = opening.trim().trim_start_matches('#');
    let is_command = !opening.contains('#');
    if opening.contains("##") || word.starts_with('!') || (is_command && word != "SBATCH") {
        return None;
    }
    closest(word.trim(), ["SBATCH"])?;
    let options: Vec<&str> = options_in(line).collect();
    let notes_a_call = word.trim() == "sbatch"
        && Script::parse_arguments(without_comment(&line[opening.len()..])).1.is_some();
    // People switch a directive off by putting something into it or before it, as in `#xSBATCH`.
    let is_spaced = word == " SBATCH" || opening.trim() == DIRECTIVE;
    let is_switched_off = is_spaced || word.len() > "SBATCH".len();
    let is_overruled = options.iter().all(|option| source.request.text(option).is_some());
    if options.is_empty() || notes_a_call || (is_switched_off && is_overruled) {
        return None;
    }
    let message = format!(
        "sbatch ignores this line: a directive starts with exactly `{DIRECTIVE}`, in the first \
         column."
    );
    let fix =
        format!("Start it with `{DIRECTIVE}`, or with `#{DIRECTIVE}` if it is meant to be off.");
    let clue =
        Clue::new(BadDirective, "not-a-directive", message, fix).explaining(&effects(&options));
    let are_all_spaced = is_spaced && source.request.settings.is_empty();
    let is_likely = is_command || are_all_spaced || !(is_switched_off || is_overruled);
    Some(clue.warning_if(is_likely).on_line(number))
}

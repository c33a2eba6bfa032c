//! Corrects what Slurm would refuse in a script. What it accepts may be meant, so is never changed.

use std::collections::BTreeSet;
use std::ops::Range;

use purser_domain::why::Severity;
use purser_slurm::script::{Place, Sbatch, Script};

use crate::clue::{Clue, Edit};
use crate::cluster::Cluster;

/// One fix can uncover the next: an option that is respelt may have a bad value.
const MOST_ROUNDS: usize = 6;

/// The script with its errors corrected, or `None` if no fix is mechanical.
pub fn corrected(
    text: &str,
    clues: &[Clue],
    sbatch: &Sbatch,
    cluster: Option<&Cluster>,
) -> Option<String> {
    let mut text = one_round(text, clues)?;
    for _ in 1..MOST_ROUNDS {
        let script = Script::parse_for(sbatch, &text);
        let mut clues = super::clues(&text, &script);
        clues.extend(cluster.into_iter().flat_map(|cluster| cluster.clues(&script)));
        match one_round(&text, &clues) {
            Some(better) => text = better,
            None => break,
        }
    }
    Some(text)
}

fn one_round(text: &str, clues: &[Clue]) -> Option<String> {
    let errors = clues.iter().filter(|clue| clue.finding.severity == Severity::Error);
    let edits: Vec<&Edit> = errors.filter_map(|clue| clue.edit.as_ref()).collect();
    // This also drops the carriage returns.
    let mut lines: Vec<String> =
        text.lines().map(|line| line.trim_end_matches('\r').to_owned()).collect();
    let mut changed = BTreeSet::new();
    for edit in &edits {
        if let Some((number, span, new)) = replacement(edit, &lines)
            && changed.insert(number)
        {
            lines[number - 1].replace_range(span, new);
        }
    }
    if edits.iter().any(|edit| matches!(edit, Edit::ShebangFirst)) {
        put_shebang_first(&mut lines);
    } else if changed.is_empty() && !edits.iter().any(|edit| matches!(edit, Edit::UnixLineEnds)) {
        return None;
    }
    Some(lines.join("\n") + "\n")
}

/// The line's number, the bytes of it that go, and what takes their place.
fn replacement<'a>(edit: &'a Edit, lines: &[String]) -> Option<(usize, Range<usize>, &'a str)> {
    let text_at = |place: &Place| lines.get(place.line? - 1)?.get(place.span.clone());
    match edit {
        Edit::Replace(place, new) => {
            text_at(place)?;
            Some((place.line?, place.span.clone(), new))
        }
        Edit::Rename { within, typed, meant } => {
            let start = within.span.start + name_in_option(text_at(within)?, typed)?;
            Some((within.line?, start..start + typed.len(), meant))
        }
        _ => None,
    }
}

/// Where `name` stands as a whole word in the value, in any letter case.
fn name_in_option(option: &str, name: &str) -> Option<usize> {
    let value_start = if option.starts_with("--") { option.find(['=', ' ', '\t'])? } else { 2 };
    let value = option.get(value_start..)?.to_ascii_lowercase();
    let is_of_a_name = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    let is_whole = |at: &usize| {
        !value[..*at].ends_with(is_of_a_name) && !value[at + name.len()..].starts_with(is_of_a_name)
    };
    let at = value.match_indices(&name.to_ascii_lowercase()).map(|hit| hit.0).find(is_whole)?;
    Some(value_start + at)
}

fn put_shebang_first(lines: &mut Vec<String>) {
    let interpreter = |line: &str| {
        let path = line.trim_start_matches(['\u{feff}', ' ', '\t', '#', '!']);
        let is_shell =
            path.trim_end().ends_with("sh") || path.contains("sh -") || line.contains('!');
        let is_path = ["/bin/", "/usr/", "bin/"].iter().any(|folder| path.starts_with(folder));
        (is_path && is_shell).then(|| format!("#!/{}", path.trim_start_matches('/')))
    };
    let mut candidates =
        lines.iter().enumerate().filter(|(index, line)| *index == 0 || line.contains("#!"));
    let found = candidates.find_map(|(index, line)| Some((index, interpreter(line)?)));
    if let Some((index, _)) = found {
        lines.remove(index);
    }
    lines.insert(0, found.map_or("#!/bin/bash".to_owned(), |shebang| shebang.1));
}

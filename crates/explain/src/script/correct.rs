//! Makes the mechanical fixes.

use std::collections::BTreeSet;

use purser_slurm::script::{Place, Script};

use crate::clue::{Clue, Edit};

/// One fix can uncover the next: a directive that is moved up may have a mistake of its own.
const MOST_ROUNDS: usize = 6;

/// `None` if no fix is mechanical.
pub fn corrected(text: &str, clues: &[Clue]) -> Option<String> {
    let mut text = one_round(text, clues)?;
    for _ in 1..MOST_ROUNDS {
        match one_round(&text, &super::clues(&text, &Script::parse(&text))) {
            Some(better) => text = better,
            None => break,
        }
    }
    Some(text)
}

fn one_round(text: &str, clues: &[Clue]) -> Option<String> {
    let edits: Vec<&Edit> = clues.iter().filter_map(|it| it.edit.as_ref()).collect();
    // This also drops the carriage returns.
    let mut lines: Vec<String> =
        text.lines().map(|it| it.trim_end_matches('\r').to_owned()).collect();
    let mut changed = BTreeSet::new();
    for edit in &edits {
        if let Edit::Replace(Place { line: Some(number), span }, new) = edit
            && let Some(line) = lines.get_mut(number - 1)
            && line.get(span.clone()).is_some()
            && changed.insert(number)
        {
            line.replace_range(span.clone(), new);
        }
    }
    match edits.iter().find(|it| matches!(it, Edit::ShebangFirst | Edit::Hoist(_))) {
        Some(Edit::Hoist(late)) => lines = hoist(lines, late, Script::parse(text).first_command?),
        Some(_) => put_shebang_first(&mut lines),
        None if changed.is_empty() && !edits.iter().any(|it| matches!(it, Edit::UnixLineEnds)) => {
            return None;
        }
        None => {}
    }
    Some(lines.join("\n") + "\n")
}

fn hoist(lines: Vec<String>, late: &[usize], first_command: usize) -> Vec<String> {
    let is_blank = |number: &usize| lines[number - 1].trim().is_empty();
    let head = (1..first_command).rev().find(|it| !is_blank(it)).unwrap_or(1);
    let mut numbered: Vec<(usize, String)> = (1..).zip(lines).collect();
    numbered.sort_by_key(|(number, _)| *number > head && late.binary_search(number).is_err());
    numbered.into_iter().map(|it| it.1).collect()
}

fn put_shebang_first(lines: &mut Vec<String>) {
    let interpreter = |line: &str| {
        let path = line.trim_start_matches(['\u{feff}', ' ', '\t', '#', '!']);
        let is_shell =
            path.trim_end().ends_with("sh") || path.contains("sh -") || line.contains('!');
        let is_path = ["/bin/", "/usr/", "bin/"].iter().any(|it| path.starts_with(it));
        (is_path && is_shell).then(|| format!("#!/{}", path.trim_start_matches('/')))
    };
    let mut candidates =
        lines.iter().enumerate().filter(|(index, line)| *index == 0 || line.contains("#!"));
    let found = candidates.find_map(|(index, line)| Some((index, interpreter(line)?)));
    if let Some((index, _)) = found {
        lines.remove(index);
    }
    lines.insert(0, found.map_or("#!/bin/bash".to_owned(), |it| it.1));
}

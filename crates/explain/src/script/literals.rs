//! Finds what `sbatch` takes literally: look-alike characters, variables and unfilled placeholders.

use std::collections::BTreeSet;

use purser_domain::why::Cause::*;
use purser_slurm::script::{DIRECTIVE, Place, Problem};

use super::body::{option_of, without_comment};
use super::{MOST_CLUES, Source, consequences};
use crate::clue::Clue;
use crate::format::code;

/// Options whose value is only a label or a path, so that any value is accepted.
pub(super) const FREE_TEXT: [&str; 7] =
    ["job-name", "comment", "output", "error", "chdir", "mail-user", "export"];

/// For a look-alike character, its name and the plain character that it stands for, if any.
pub fn look_alike(letter: char) -> Option<(&'static str, Option<char>)> {
    Some(match letter {
        '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{fe63}' => ("a typographic dash", Some('-')),
        '\u{2018}' | '\u{2019}' | '\u{201a}' | '\u{2032}' => ("a curly quote", Some('\'')),
        '\u{201c}'..='\u{201e}' | '\u{2033}' => ("a curly quote", Some('"')),
        '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a no-break space", Some(' ')),
        '\u{2000}'..='\u{200a}' | '\u{3000}' => ("a typographic space", Some(' ')),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {
            ("an invisible character", None)
        }
        '\u{ff01}'..='\u{ff5e}' => {
            ("a full-width character", char::from_u32(u32::from(letter) - 0xfee0))
        }
        _ => return None,
    })
}

/// The first variable, command substitution or template's placeholder.
pub fn placeholder(text: &str) -> Option<&str> {
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let enclosed = |rest: &str, close: char| {
        let (inside, _) = rest.char_indices().take(80).skip(1).find(|letter| letter.1 == close)?;
        let end = rest.len() - rest[inside..].trim_start_matches(close).len();
        rest[..inside].contains(char::is_alphabetic).then_some(end)
    };
    let marked = text.char_indices().find_map(|(at, letter)| {
        let rest = &text[at..];
        let length = match (letter, rest[letter.len_utf8()..].chars().next()?) {
            ('$', '{') => enclosed(rest, '}').or(Some(2)),
            ('$' | '%', '(') => enclosed(rest, ')').or(Some(2)),
            ('$', next) if is_name(next) => {
                Some(rest.len() - rest[1..].trim_start_matches(is_name).len())
            }
            ('{', _) => enclosed(rest, '}'),
            ('<', _) => enclosed(rest, '>'),
            ('`', _) => enclosed(rest, '`'),
            ('@' | '%', 'A'..='Z') => enclosed(rest, letter).filter(|end| {
                *end > 4
                    && rest[1..end - 1]
                        .chars()
                        .all(|letter| letter.is_ascii_uppercase() || letter == '_')
            }),
            _ => None,
        };
        length.map(|length| &rest[..length])
    });
    marked.or_else(|| {
        text.split(|letter| !is_name(letter)).find(|word| {
            ["YOUR_", "your_", "CHANGEME", "CHANGE_ME", "REPLACE_", "INSERT_"]
                .iter()
                .any(|opening| word.starts_with(opening))
                || (word.len() > 4 && word.starts_with("__") && word.ends_with("__"))
        })
    })
}

pub(super) fn clues(source: &Source) -> Vec<Clue> {
    let refused: BTreeSet<usize> = source.script.problems.iter().filter_map(line_of).collect();
    let last = source.script.first_command.unwrap_or(usize::MAX);
    let head = source.numbered().take_while(|(number, _)| *number <= last);
    let found = head.filter_map(|(number, line)| {
        let opening: String = line.chars().take(40).filter_map(plain).collect();
        let is_refused = refused.contains(&number);
        if !opening.trim_start().starts_with(DIRECTIVE) {
            return None;
        }
        let line = without_comment(line);
        characters(number, line, is_refused).or_else(|| variable(number, line, is_refused))
    });
    found.take(MOST_CLUES).collect()
}

fn line_of(problem: &Problem) -> Option<usize> {
    match problem {
        Problem::UnknownOption(word) | Problem::StrayWord(word, _) => word.place.line,
        Problem::BadValue(setting) => setting.place.line,
        Problem::UnmatchedQuote(place) => place.line,
        _ => None,
    }
}

fn plain(letter: char) -> Option<char> {
    look_alike(letter).map_or(Some(letter), |alike| alike.1)
}

/// Replaces look-alikes by plain characters, and restores a `--` that became one dash.
fn plain_line(line: &str) -> String {
    let words = line.split_inclusive(|letter| plain(letter) == Some(' ')).map(|word| {
        let fixed: String = word.chars().filter_map(plain).collect();
        let name = fixed.trim_start_matches('-').split(['=', ' ']).next().unwrap_or_default();
        let is_long = name.len() > 1 && option_of(&format!("--{name}")).is_some();
        match fixed.starts_with('-') && !word.is_ascii() && is_long {
            true => format!("--{}", fixed.trim_start_matches('-')),
            false => fixed,
        }
    });
    words.collect()
}

fn last_option(text: &str) -> Option<&'static str> {
    text.split_whitespace().rev().take(8).find_map(option_of)
}

fn characters(number: usize, line: &str, is_refused: bool) -> Option<Clue> {
    let mut is_quoted = false;
    let (at, letter, (name, stands_for)) = line.char_indices().find_map(|(at, letter)| {
        is_quoted ^= letter == '"' || letter == '\'';
        Some((at, letter, look_alike(letter).filter(|_| !is_quoted)?))
    })?;
    let is_prose =
        stands_for.is_some_and(|letter| !" \"'".contains(letter)) || letter == '\u{2019}';
    let in_label = last_option(&line[..at]).is_some_and(|option| FREE_TEXT.contains(&option));
    if !is_refused && is_prose && in_label {
        return None;
    }
    let fixed = plain_line(line);
    let (point, column) = (u32::from(letter), line[..at].chars().count() + 1);
    let message = format!(
        "Column {column} holds {name} (U+{point:04X}), as text copied from a web page or a PDF \
         often does. To sbatch it is an ordinary letter."
    );
    let clue = Clue::new(
        NonAsciiCharacter,
        "look-alike",
        message,
        format!("Type the line again: {}.", code(fixed.trim())),
    );
    let effects = last_option(&fixed).map_or(&[][..], consequences);
    let place = Place { line: Some(number), span: 0..line.len() };
    let clue = if in_label && !is_refused { clue.warning() } else { clue };
    Some(clue.explaining(&[BadDirective]).explaining(effects).replacing(&place, fixed))
}

/// Finds a dummy value: `[project]` or `ACCOUNT_NAME` from a guide, or a program's `None`.
fn stand_in(line: &str) -> Option<&str> {
    last_option(line)
        .filter(|option| ["account", "partition", "qos", "time", "mem"].contains(option))?;
    let value = line.trim_end().rsplit(['=', ' ']).next()?;
    let is_label = ["ACCOUNT", "PROJECT", "PARTITION"].iter().any(|label| value.contains(label))
        && !value.contains(|letter: char| letter.is_ascii_digit());
    (is_label || value.starts_with('[') || ["None", "null", "undefined"].contains(&value))
        .then_some(value)
}

fn variable(number: usize, line: &str, is_refused: bool) -> Option<Clue> {
    let found =
        placeholder(line).or_else(|| stand_in(line)).filter(|_| line.starts_with(DIRECTIVE))?;
    let before = &line[..line.find(found)?];
    let option = last_option(before);
    if matches!(option, Some("comment" | "wrap" | "extra")) {
        return None;
    }
    let pattern = match found.trim_matches(['$', '{', '}']) {
        "USER" => Some("%u"),
        "SLURM_JOB_ID" | "SLURM_JOBID" => Some("%j"),
        "SLURM_JOB_NAME" => Some("%x"),
        "SLURM_ARRAY_JOB_ID" => Some("%A"),
        "SLURM_ARRAY_TASK_ID" => Some("%a"),
        _ => None,
    };
    let pattern = pattern.filter(|_| matches!(option, Some("output" | "error")));
    let (rule, what, fix) = match (found.starts_with(['$', '`']), pattern, option) {
        (_, Some(pattern), _) => (
            "variable",
            "the shell never sees",
            format!("Write `{pattern}` in its place, which Slurm fills in."),
        ),
        (true, _, Some(option)) => {
            let fix = format!(
                "Write the value itself, or give `--{option}` on the sbatch command line, where \
                 variables do expand."
            );
            ("variable", "the shell never sees", fix)
        }
        (true, ..) => (
            "variable",
            "the shell never sees",
            "Write the option itself, or give it on the sbatch command line.".to_owned(),
        ),
        _ => (
            "placeholder",
            "nothing has filled in this placeholder of",
            "Put the real value in its place, or correct the tool that writes the script."
                .to_owned(),
        ),
    };
    let message = format!("Slurm takes {} literally: {what} an `#SBATCH` line.", code(found));
    let place = Place { line: Some(number), span: before.len()..before.len() + found.len() };
    let clue = Clue::new(UnexpandedVariable, rule, message, fix)
        .explaining(option.map_or(&[][..], consequences))
        .replacing(&place, pattern.map(str::to_owned));
    Some(match option {
        _ if is_refused => clue.explaining(&[BadDirective]),
        // `your_job` and `__main__` are names as good as any.
        Some("job-name" | "output" | "error")
            if found.starts_with(|letter: char| letter == '_' || letter.is_alphabetic()) =>
        {
            clue.suspicion()
        }
        Some(option) if FREE_TEXT.contains(&option) => clue.warning(),
        _ => clue,
    })
}

//! Decides whether a word in a paste is the reason for which a job waits.

use std::ops::Range;

use super::listings::{has_token, tokens};
use crate::catalogue::limits::{Limit, Scope};
use crate::catalogue::reasons::PLAIN_WORDS;
use crate::clue::Clue;
use crate::format::row_id;
use crate::phrases::Searchable;

pub fn is_reason(text: &Searchable, phrase: &str, span: Range<usize>) -> bool {
    let (line, matched) = (text.around(span.start), &text.text[span.clone()]);
    let is_pending = has_token(line, &["PD", "PENDING", "EXPEDITING"]);
    // sacct remembers why a job once waited.
    if !is_pending && tokens(line).any(|token| ["COMPLETED", "RUNNING"].contains(&token)) {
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
            || after
                .chars()
                .take(40)
                .take_while(|letter| *letter != '\n')
                .all(char::is_whitespace));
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

pub fn limit(line: &str, next_line: &str) -> Option<Clue> {
    let words = line.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '=');
    let words = words.map(|word| {
        word.rsplit_once('=')
            .filter(|pair| pair.0.eq_ignore_ascii_case("reason"))
            .map_or(word, |pair| pair.1)
    });
    let wrapped = tokens(line)
        .last()
        .zip(tokens(next_line).next())
        .map(|(head, tail)| format!("{head}{tail}"));
    let whole = wrapped
        .filter(|word| word.len() < 60 && word.len() > 12)
        .and_then(|word| Limit::named(&word));
    let limit = whole.or_else(|| {
        words.filter(|word| word.len() > 7 && !word.contains('=')).find_map(Limit::named)
    })?;
    // sacctmgr has columns that are named like the limits for each account.
    let is_heading = limit.scope == Scope::PerAccount
        && !line.contains('(')
        && !has_token(line, &["PD", "PENDING", "reason", "error"]);
    let is_over = is_heading || tokens(line).any(|token| ["COMPLETED", "RUNNING"].contains(&token));
    (!is_over).then(|| {
        limit.clue(has_token(line, &["error"]) && has_token(line, &["sbatch", "srun", "salloc"]))
    })
}

//! Decides whether a symptom is happening, is only mentioned, or is over.

use std::ops::Range;

use purser_domain::why::Severity;

use crate::clue::Clue;
use crate::phrases::{Phrases, Searchable};

/// What follows these words has not happened.
const NEGATIONS: [&str; 9] = [
    "no",
    "no more",
    "without",
    "never",
    "avoid",
    "avoid getting",
    "prevent",
    "will show",
    "would show",
];
/// What stands before these words is over.
const FIXED_NOW: [&str; 6] =
    ["is fixed", "was fixed", "is solved", "I fixed", "now I get", "today I get"];
const HAPPY_ENDS: [&str; 2] =
    ["Pipeline completed successfully", "Workflow completed successfully"];

/// Whether the words report a symptom, and are not just mentioned or part of an identifier.
pub fn is_reported(text: &str, span: Range<usize>) -> bool {
    let joined = text[..span.start].strip_suffix('_');
    let is_in_identifier = joined.is_some_and(|head| head.ends_with(char::is_alphanumeric));
    !is_in_identifier && !is_only_mentioned(text, span.start)
}

pub fn is_only_mentioned(text: &str, at: usize) -> bool {
    let before = text[text.floor_char_boundary(at.saturating_sub(30))..at].to_lowercase();
    let before = before.trim_end_matches([' ', '"', '\'', '(']);
    NEGATIONS
        .iter()
        .filter_map(|words| before.strip_suffix(words))
        .any(|rest| rest.is_empty() || rest.ends_with([' ', '\n']))
}

/// Drops what its writer says is fixed, and makes advice of what a workflow has got over.
pub fn leave_the_past(text: &Searchable, symptoms: &mut Vec<Clue>) {
    let line_of = |phrases: &[&str]| {
        let phrases = Phrases::new(phrases.iter().map(|phrase| (*phrase, ())));
        phrases.find(text).last().map(|hit| text.line_of(hit.1))
    };
    let turn = line_of(&FIXED_NOW);
    if turn.is_some() && symptoms.iter().any(|symptom| symptom.finding.line > turn) {
        symptoms.retain(|symptom| symptom.finding.line > turn);
    }
    let end = line_of(&HAPPY_ENDS);
    for finding in
        symptoms.iter_mut().map(|symptom| &mut symptom.finding).filter(|finding| finding.line < end)
    {
        finding.severity = Severity::Advice;
        finding.facts.push("The workflow got over this, and completed.".to_owned());
    }
}

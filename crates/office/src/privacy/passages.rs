//! Collects other people's sentences that hold one of a person's names. In "the job will fail",
//! `will` may not be the user, so each is rewritten only if an admin has chosen it.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use purser_platform::secrets::digest;
use schemars::JsonSchema;
use serde::Serialize;

/// The most characters shown on each side of the name.
const MOST_CHARS: usize = 100;
/// Columns that hold Slurm's records, which are never prose.
const RECORDS: [&str; 3] = ["failures.holders", "snapshots.content", "ticket_messages.facts"];
/// What follows a user's name where the portal itself begins a notice with it.
const OPENINGS: [&str; 4] = [" asks: ", " asks for ", " made this change.", " wrote:"];
/// Columns that people write, so that even a single word in them is prose.
const WRITTEN: [&str; 11] = [
    "body", "details", "fix", "message", "name", "note", "phrase", "quoted", "reason", "subject",
    "title",
];

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Passage {
    /// For `rewrite`. It stands for these very words, wherever they are repeated.
    pub id: String,
    /// The first table and column that has it.
    pub place: String,
    /// The sentence up to the name.
    pub before: String,
    /// What would be replaced.
    pub name: String,
    pub after: String,
    pub rewritten: bool,
}

pub(super) struct Passages<'a> {
    chosen: HashSet<&'a str>,
    found: BTreeMap<String, Passage>,
}

impl<'a> Passages<'a> {
    pub fn new(chosen: &'a [String]) -> Self {
        Self { chosen: chosen.iter().map(String::as_str).collect(), found: BTreeMap::new() }
    }

    /// Whether the name at this part of a text may be replaced.
    pub fn allow(
        &mut self,
        (place, is_message): (&str, bool),
        text: &str,
        part: Range<usize>,
    ) -> bool {
        let (before, name, after) = (&text[..part.start], &text[part.clone()], &text[part.end..]);
        let is_prose = match is_message {
            true => text.contains(char::is_whitespace) && name != text,
            false => is_prose(place, text, (before, after)),
        };
        if !is_prose {
            return true;
        }
        let (before, after) = (sentence_before(before), sentence_after(after));
        let id = hex::encode(&digest(&format!("{before}\n{name}\n{after}"))[..6]);
        let rewritten = self.chosen.contains(&*id);
        let [place, before, name, after] = [place, before, name, after].map(str::to_owned);
        self.found.entry(id.clone()).or_insert(Passage {
            id,
            place,
            before,
            name,
            after,
            rewritten,
        });
        rewritten
    }

    /// Lists the longest names first: a full name or an address is seldom anything else.
    pub fn into_list(self) -> Vec<Passage> {
        let mut all = Vec::from_iter(self.found.into_values());
        all.sort_by(|a, b| {
            b.name
                .len()
                .cmp(&a.name.len())
                .then_with(|| (&a.place, &a.before).cmp(&(&b.place, &b.before)))
        });
        all
    }
}

/// Whether a plain text is a person's prose. Earlier releases stored messages as plain text too.
fn is_prose(place: &str, text: &str, (before, after): (&str, &str)) -> bool {
    if place == "journal.action" {
        // The portal writes it, and puts people's words in quotes or after a colon.
        return before.contains(": ") || before.rfind('“') > before.rfind('”');
    }
    let is_told = ["notices.body", "outbox.body"].contains(&place) && before.is_empty();
    if is_told && OPENINGS.iter().any(|opening| after.starts_with(opening)) {
        return false;
    }
    let is_written = place.split_once('.').is_some_and(|parts| WRITTEN.contains(&parts.1));
    !RECORDS.contains(&place)
        && (is_written || place == "tickets.tags" || text.contains(char::is_whitespace))
}

fn sentence_before(text: &str) -> &str {
    let near = &text[text.char_indices().rev().nth(MOST_CHARS).map_or(0, |found| found.0)..];
    let ends =
        ["\n", ". ", "? ", "! "].into_iter().filter_map(|end| Some(near.rfind(end)? + end.len()));
    &near[ends.max().unwrap_or(0)..]
}

fn sentence_after(text: &str) -> &str {
    let near = &text[..text.char_indices().nth(MOST_CHARS).map_or(text.len(), |found| found.0)];
    let line = near.lines().next().unwrap_or_default();
    let ends = [". ", "? ", "! "].into_iter().filter_map(|end| Some(line.find(end)? + 1));
    &line[..ends.min().unwrap_or(line.len())]
}

//! Splits the tables of `sacct` and `sacctmgr`: delimiters, quotes, widths and stray messages.

use std::ops::Range;

pub type Span = Range<usize>;

/// Where the pieces between delimiters are.
pub fn split(text: &str, delimiter: &str) -> Vec<Span> {
    let mut pieces = Vec::with_capacity(32);
    let mut start = 0;
    let mut cut = |at: usize| {
        pieces.push(start..at);
        start = at + delimiter.len();
    };
    if let [byte] = *delimiter.as_bytes() {
        text.bytes().enumerate().filter(|(_, found)| *found == byte).for_each(|(at, _)| cut(at));
    } else {
        text.match_indices(delimiter).for_each(|(at, _)| cut(at));
    }
    cut(text.len());
    pieces
}

/// Splits as CSV does, leaving the quotes on. `None` unless every quoted cell is well formed.
pub fn split_quoted(text: &str, delimiter: &str) -> Option<Vec<Span>> {
    let mut cells = Vec::new();
    let mut start = 0;
    loop {
        let rest = &text[start..];
        let length = if rest.starts_with('"') {
            quoted_length(rest)?
        } else {
            rest.find(delimiter).unwrap_or(rest.len())
        };
        cells.push(start..start + length);
        if length == rest.len() {
            return Some(cells);
        }
        start = text.len() - rest[length..].strip_prefix(delimiter)?.len();
    }
}

/// The length, with both quotes, of the quoted cell that `text` starts with.
fn quoted_length(text: &str) -> Option<usize> {
    let mut at = 1;
    loop {
        at += text[at..].find('"')? + 1;
        if !text[at..].starts_with('"') {
            return Some(at);
        }
        at += 1;
    }
}

/// What is between the quotes, if `cell` is one quoted cell. Inner quotes are still doubled.
pub fn inside_quotes(cell: &str) -> Option<&str> {
    (cell.starts_with('"') && quoted_length(cell) == Some(cell.len()))
        .then(|| &cell[1..cell.len() - 1])
}

/// What follows the first column name of a header, up to the second.
pub fn delimiter_of(header: &str) -> Option<&str> {
    let is_name = |character: char| character.is_ascii_alphanumeric();
    let rest = header.trim_start_matches(|letter| !is_name(letter)).trim_start_matches(is_name);
    let gap = rest[..rest.find(is_name).unwrap_or(rest.len())].trim_matches('"');
    let usual = || ["|", "\t", ";", ","].into_iter().find(|usual| header.contains(usual));
    match gap {
        "" => None,
        // Within a name such as `Job ID`.
        " " | "_" => usual().or(Some(gap)),
        _ => Some(gap.trim_matches(PADDING)).filter(|trimmed| !trimmed.is_empty()).or(Some(gap)),
    }
}

/// What people and editors leave around a value.
pub const PADDING: [char; 2] = [' ', '\u{a0}'];

pub fn unpadded(text: &str, span: Span) -> Span {
    let rest = text[span.clone()].trim_start_matches(PADDING);
    let start = span.end - rest.len();
    start..start + rest.trim_end_matches(PADDING).len()
}

/// The column widths given by the dashes under a fixed-width header.
pub fn rule_widths(line: &str) -> Option<Vec<usize>> {
    if !line.bytes().all(|byte| byte == b'-' || byte == b' ') {
        return None;
    }
    line.trim_end().split(' ').map(|dashes| Some(dashes.len()).filter(|width| *width > 0)).collect()
}

/// The cells, still padded, of a fixed-width line; those past its end are empty.
///
/// Slurm pads by bytes, but other tools pad `by_chars`. Slurm never cuts a number: where
/// `may_overflow` says so, a long value pushes the rest of the line to the right.
pub fn split_fixed(
    text: &str,
    widths: &[usize],
    by_chars: bool,
    may_overflow: impl Fn(usize) -> bool,
) -> Option<Vec<Span>> {
    let mut cells = Vec::with_capacity(widths.len());
    let mut start = 0;
    for (index, &width) in widths.iter().enumerate() {
        let rest = &text[start..];
        let mut length = if by_chars {
            rest.char_indices().nth(width).map_or(rest.len(), |(at, _)| at)
        } else {
            width.min(rest.len())
        };
        let (cell, after) = rest.split_at_checked(length)?;
        let overflow = after.find(' ').unwrap_or(after.len());
        if overflow > 0 && (!may_overflow(index) || cell.contains(' ')) {
            return None;
        }
        length += overflow;
        cells.push(start..start + length);
        start = text.len().min(start + length + 1);
    }
    text[start..].trim().is_empty().then_some(cells)
}

/// Whether Slurm cut this trimmed value to fit its column. It fills a time's column with `#`.
pub fn is_cut(value: &str, width: usize) -> bool {
    value.len() >= width && (value.ends_with('+') || value.starts_with("##"))
}

/// Whether the line is empty, or a spreadsheet's empty row.
pub fn is_blank(line: &str) -> bool {
    line.bytes().all(|byte| matches!(byte, b' ' | b'\t' | b',' | b';' | b'|' | b'"'))
}

/// A line that is no part of the table.
#[derive(Clone, Copy, PartialEq)]
pub enum Remark {
    /// A warning, a shell prompt, the command itself, or a Markdown fence.
    Harmless,
    Failure,
}

/// Recognises what `program` or its shell wrote to the same file as the table.
pub fn remark(line: &str, program: &str) -> Option<Remark> {
    if line.starts_with(|letter: char| letter.is_ascii_digit()) {
        return None;
    }
    let line = line.trim().trim_start_matches('"');
    let own = line.strip_prefix(program);
    if let Some(message) = own.and_then(|rest| rest.strip_prefix(": ")) {
        let message = message.to_ascii_lowercase();
        let failed = ["error", "fatal", "invalid", "unrecognized", "option "];
        let is_failure = failed.iter().any(|word| message.starts_with(word));
        return Some(if is_failure { Remark::Failure } else { Remark::Harmless });
    }
    if line.contains(['|', '\t']) {
        return None;
    }
    let failures =
        ["slurmdbd: error", "Slurm accounting storage is disabled", "Segmentation fault"];
    if failures.iter().any(|start| line.starts_with(start))
        || matches!(line, "Killed" | "Terminated")
        || (line.contains(program) && line.contains("not found"))
    {
        return Some(Remark::Failure);
    }
    let is_prompt = line.ends_with(['$', '#']) && (line.len() == 1 || line.contains('@'));
    let is_command = own.is_some_and(|rest| rest.starts_with(" -"))
        || line.split_once("$ ").is_some_and(|(_, typed)| typed.contains(program));
    (is_prompt || is_command || line.starts_with("```")).then_some(Remark::Harmless)
}

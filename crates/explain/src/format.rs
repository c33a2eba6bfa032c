//! Formats names, sizes and lists for the text of findings.

use purser_domain::amount::{format_thousandths, grouped};
use purser_domain::duration::describe;
pub use purser_slurm::script::spelling::closest;

const MOST_LISTED: usize = 8;

pub fn excerpt(text: &str, most_chars: usize) -> String {
    match text.char_indices().nth(most_chars) {
        Some((at, _)) => format!("{}…", &text[..at]),
        None => text.to_owned(),
    }
}

/// Wraps a user's text in backticks, shortened if it is long.
pub fn code(text: &str) -> String {
    format!("`{}`", excerpt(text, 100).replace('`', "'"))
}

/// Lists names as "`a`, `b` and `c`".
pub fn names<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    list(names.into_iter().map(|name| code(name.as_ref())).collect())
}

pub fn list(mut items: Vec<String>) -> String {
    if items.len() > MOST_LISTED {
        let rest = items.split_off(MOST_LISTED - 1).len();
        items.push(format!("{} more", grouped(rest as i64)));
    }
    match items.split_last() {
        None => "none".to_owned(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    }
}

pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map(|first| first.to_uppercase().chain(letters).collect()).unwrap_or_default()
}

pub fn memory(mib: i64) -> String {
    match mib {
        ..1024 => format!("{mib} MiB"),
        _ => format!("{} GiB", format_thousandths(mib.saturating_mul(10) / 1024 * 100)),
    }
}

/// Writes a size as `--mem` takes it, such as `4G`.
pub fn memory_value(mib: i64) -> String {
    if mib % 1024 == 0 { format!("{}G", mib / 1024) } else { format!("{mib}M") }
}

pub fn time(minutes: i64) -> String {
    describe(minutes.saturating_mul(60)).replace('\u{a0}', " ")
}

/// The id that a row of `squeue` or `sacct` starts with.
pub fn row_id(line: &str) -> Option<&str> {
    let first = line.trim_start_matches([' ', '\t', '>', '|']).split([' ', '\t', '|']).next()?;
    let id = first.split(['_', '.', '+']).next()?;
    (!id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit())).then_some(first)
}

//! Finds a `--delimiter` that holds letters or digits, and so does not stand out from the values.

use super::column::Column;
use crate::table;

const MAX_BYTES: usize = 80;
/// Bounds the search. No header is longer.
const MAX_LINE_BYTES: usize = 32 * 1024;
/// A delimiter with this many letters and digits is taken to be random.
const SECRET_CHARS: usize = 8;

/// Finds a delimiter that splits a header into known columns better than its punctuation does.
pub fn of_header(line: &str) -> Option<&str> {
    if !line.starts_with(|letter: char| letter.is_ascii_alphabetic()) || line.len() > MAX_LINE_BYTES
    {
        return None;
    }
    let candidates = Column::leading(line).flat_map(|first| {
        let rest = &line[first.name.len()..];
        let gaps = (1..=MAX_BYTES).filter_map(|length| rest.split_at_checked(length));
        gaps.filter(|(_, after)| Column::leading(after).next().is_some()).map(|(gap, _)| gap)
    });
    let known_lead = |delimiter: &str| -> i32 {
        let names = line.split(delimiter).filter(|name| !name.trim().is_empty());
        names.map(|name| if Column::named(name).is_some() { 1 } else { -1 }).sum()
    };
    let worded =
        candidates.filter(|gap| gap.contains(|letter: char| letter.is_ascii_alphanumeric()));
    let (lead, best) = worded.map(|gap| (known_lead(gap), gap)).max()?;
    (lead >= 3 && lead > table::delimiter_of(line).map_or(0, known_lead)).then_some(best)
}

/// Guesses delimiters from a row: the strings that recur often enough to separate its values.
pub fn of_row(line: &str, columns: usize) -> impl Iterator<Item = &str> {
    let is_worth_it = columns > 2 && line.len() <= MAX_LINE_BYTES;
    (1..if is_worth_it { 32 } else { 0 }).filter_map(move |start| {
        let repeated = (2..=MAX_BYTES).filter_map(|length| line.get(start..start + length));
        repeated.take_while(|gap| line.matches(gap).count() + 1 >= columns).last()
    })
}

/// Whether a delimiter is random enough that no user can have put it into a job's name.
pub fn is_secret(delimiter: &str) -> bool {
    delimiter.bytes().filter(u8::is_ascii_alphanumeric).count() >= SECRET_CHARS
}

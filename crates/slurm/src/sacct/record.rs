//! Decides which lines make up a record, since free text may hold line breaks.

use std::io::BufRead;

use super::header;
use super::kind::Kind;
use super::layout::{Cells, Layout, Misfit};
use crate::lines::{Line, Lines, MAX_LINE_BYTES};
use crate::{BadLine, table};

const MAX_RECORD_LINES: usize = 1000;
/// How many rows that are valid by themselves are looked past for the rest of a broken one.
const MAX_ENCLOSED_ROWS: usize = 4;
/// Each attempt to mend a row reads all of it again.
const MAX_ATTEMPTS: usize = 64;

pub struct Record {
    pub line: u64,
    pub text: String,
    pub cells: Cells,
    pub terminated: bool,
    /// The free text holds what looks like another row, though this one's values are certain.
    pub hides_row: bool,
}

/// A record's lines so far. All but the first are still waiting in `Lines`.
#[derive(Clone)]
struct Draft {
    text: String,
    extra_lines: usize,
    terminated: bool,
}

impl Draft {
    fn has_room_for(&self, line: &Line) -> bool {
        self.extra_lines < MAX_RECORD_LINES && self.text.len() + line.text.len() < MAX_LINE_BYTES
    }

    fn push(&mut self, line: &Line) {
        self.text.push('\n');
        self.text.push_str(&line.text);
        self.extra_lines += 1;
        self.terminated = line.terminated;
    }
}

enum Mending {
    Mended(Draft, Cells),
    /// These further lines may be somebody's text, so they must not be read as rows.
    Entangled(usize),
    Failed,
}

/// Reads the record that starts with `first`, taking from `lines` what else belongs to it.
pub fn read<R: BufRead>(
    first: Line,
    lines: &mut Lines<R>,
    layout: &Layout,
) -> Result<Record, BadLine> {
    let line = first.number;
    let bad = |message: String| Err(BadLine { line, message });
    if first.overlong {
        return bad("It is longer than 1 MiB.".to_owned());
    }
    let mut draft = Draft { text: first.text, extra_lines: 0, terminated: first.terminated };
    if let Some(delimiter) = layout.secret_delimiter()
        && !complete(&mut draft, lines, delimiter, layout.columns.len() - 1)
    {
        return bad("Its free text is longer than 1 MiB.".to_owned());
    }
    let (mut draft, mut cells) = match layout.cells(&draft.text) {
        Ok(cells) => (draft, cells),
        Err(misfit @ Misfit::Ambiguous(_)) => return bad(misfit.into_message()),
        Err(misfit) if layout.secret_delimiter().is_some() => return bad(misfit.into_message()),
        Err(misfit) => match mend(draft, lines, layout) {
            Mending::Mended(draft, cells) => (draft, cells),
            Mending::Failed => return bad(misfit.into_message()),
            Mending::Entangled(extra_lines) => {
                lines.discard(extra_lines);
                return bad(format!(
                    "Lines {line} to {} can be read as several jobs, or as one whose free text \
                     imitates others. None of them was kept. Export these jobs again without \
                     free-text columns.",
                    line + extra_lines as u64
                ));
            }
        },
    };
    if layout.ends_with_text()
        && let Some(longer) = continuation(&draft, lines, layout)
        && let Ok(longer_cells) = layout.cells(&longer.text)
        && same_facts(layout, &cells, &longer_cells)
    {
        (draft, cells) = (longer, longer_cells);
    }
    lines.discard(draft.extra_lines);
    let hides_row = layout.hides_row(&draft.text, &cells, false);
    if hides_row && layout.has_facts_after_text() {
        return bad("It holds the values of two jobs. Export again with the free text last.".into());
    }
    Ok(Record { line, text: draft.text, cells, terminated: draft.terminated, hides_row })
}

/// Takes lines until the record has all its delimiters, whatever those lines look like. False if
/// they are too long to keep.
fn complete<R: BufRead>(
    draft: &mut Draft,
    lines: &mut Lines<R>,
    delimiter: &str,
    wanted: usize,
) -> bool {
    let (mut found, mut fits) = (draft.text.matches(delimiter).count(), true);
    while (1..wanted).contains(&found) {
        let Some(line) = lines.peek(0) else { break };
        found += line.text.matches(delimiter).count();
        // The record was cut short, and this is the next one.
        if found > wanted {
            break;
        }
        fits &= draft.text.len() + line.text.len() < MAX_LINE_BYTES;
        if fits {
            draft.push(line);
        }
        lines.discard(1);
    }
    draft.extra_lines = 0;
    fits
}

fn same_facts(layout: &Layout, one: &Cells, other: &Cells) -> bool {
    let pairs = layout.columns.iter().zip(one.spans.iter().zip(&other.spans));
    pairs.filter(|(column, _)| column.is_fact()).all(|(_, (one, other))| one == other)
}

/// Adds the following lines that can only be more of the last column's text.
fn continuation<R: BufRead>(draft: &Draft, lines: &mut Lines<R>, layout: &Layout) -> Option<Draft> {
    let mut longer: Option<Draft> = None;
    let mut kept = None;
    loop {
        let so_far = longer.as_ref().unwrap_or(draft);
        let Some(line) = lines.peek(so_far.extra_lines) else { break };
        let is_cut_id =
            !line.terminated && line.text.starts_with(|letter: char| letter.is_ascii_digit());
        let is_blank = table::is_blank(&line.text) && line.text != "\"";
        let is_other = || {
            layout.resembles_row(&line.text)
                || (is_cut_id && layout.columns[0].kind == Kind::JobId)
                || table::remark(&line.text, "sacct").is_some()
                || header::parse(&line.text, None).is_some()
        };
        if !so_far.has_room_for(line) || (!is_blank && is_other()) {
            break;
        }
        let longer = longer.get_or_insert_with(|| draft.clone());
        longer.push(line);
        if !is_blank {
            kept = Some((longer.text.len(), longer.extra_lines, longer.terminated));
        }
    }
    let (mut text, (length, extra_lines, terminated)) = (longer?.text, kept?);
    text.truncate(length);
    Some(Draft { text, extra_lines, terminated })
}

/// Looks for the rest of a line that is no row by itself.
fn mend<R: BufRead>(mut draft: Draft, lines: &mut Lines<R>, layout: &Layout) -> Mending {
    if !layout.may_be_interrupted(&draft.text) {
        return Mending::Failed;
    }
    let opens_name = layout.starts_with_text() && !layout.resembles_row(&draft.text);
    let may_forge_payer = layout.stops_in_text_after_payer(&draft.text);
    let (mut enclosed_rows, mut attempts) = (0, 0);
    let mut outcome = Mending::Failed;
    while let Some(line) = lines.peek(draft.extra_lines).filter(|line| draft.has_room_for(line)) {
        let text = line.text.as_str();
        let has_columns = layout.delimiter().is_none_or(|delimiter| text.contains(delimiter));
        if !has_columns && !text.ends_with('"') {
            draft.push(line);
            continue;
        }
        let own_cells = layout.cells(text).ok().filter(|_| !opens_name);
        let is_row = own_cells.is_some();
        // A row in a name, followed by the real row's remaining columns.
        let is_doubled = own_cells.is_some_and(|cells| layout.hides_row(text, &cells, true));
        let is_whole = layout.has_all_pieces(text) && layout.resembles_row(text);
        if !is_row && layout.starts_row(text) && (is_whole || enclosed_rows > 0) {
            break;
        }
        draft.push(line);
        if is_row {
            if is_doubled || (may_forge_payer && enclosed_rows == 0) {
                outcome = Mending::Entangled(draft.extra_lines);
            }
            enclosed_rows += 1;
        } else {
            attempts += 1;
            match layout.cells(&draft.text) {
                // A full row with a damaged start is not the tail of a name that holds rows.
                Ok(_) if enclosed_rows > 0 && is_whole => break,
                Ok(_) if enclosed_rows > 0 => return Mending::Entangled(draft.extra_lines),
                Ok(cells) if layout.hides_row(&draft.text, &cells, true) => break,
                Ok(cells) => return Mending::Mended(draft, cells),
                Err(Misfit::Malformed(_)) if !is_whole && !layout.starts_row(text) => {}
                Err(_) => break,
            }
        }
        if enclosed_rows > MAX_ENCLOSED_ROWS || attempts > MAX_ATTEMPTS {
            break;
        }
    }
    outcome
}

//! Learns the layout from a header or from `--format`, or says what else the file is.

use super::column::{Column, Field};
use super::layout::{Layout, Separation};
use super::{EXPORT_COMMAND, delimiter};
use crate::error::quote;
use crate::lines::Line;
use crate::table::{self, Remark};
use crate::{Cause, FileError};

const MAX_COLUMNS: usize = 256;
/// None of `sacct`'s names has a digit, but a spreadsheet adds columns such as `Column1`.
const MAX_DIGITS: usize = 6;

/// Column names that `sacct` does not have, by the command that does.
const FOREIGN_COLUMNS: &[(&str, &[&str])] = &[
    (
        "squeue",
        &["ST", "NODELIST(REASON)", "TIME_LIMIT", "SUBMIT_TIME", "START_TIME", "TRES_ALLOC"],
    ),
    ("sshare", &["RawShares", "NormShares"]),
    ("sacctmgr", &["Share", "GrpTRES", "GrpTRESMins", "ParentName", "MaxWall", "MaxJobs"]),
    ("sinfo", &["AVAIL", "AVAIL_FEATURES", "S:C:T"]),
    ("sprio", &["FAIRSHARE"]),
];

pub fn refusal(cause: Cause, problem: &str) -> FileError {
    FileError::new(cause, problem, EXPORT_COMMAND)
}

pub fn export_failed(error_line: &str) -> FileError {
    let problem =
        format!("The export failed: the file holds no jobs, only the error {}.", quote(error_line));
    refusal(Cause::ExportFailed, &problem)
}

/// The layout that `line` announces, if it is a header. A fixed-width one needs the `next` line.
pub fn parse(line: &str, next: Option<&str>) -> Option<Layout> {
    let worded = delimiter::of_header(line);
    // Rows are full of digits and headers are not, which spares rows the work below.
    if (worded.is_none() && line.bytes().filter(u8::is_ascii_digit).nth(MAX_DIGITS).is_some())
        || foreign_command(line).is_some()
    {
        return None;
    }
    let layout = match next.and_then(table::rule_widths) {
        Some(widths) if widths.len() > 1 || line.split_whitespace().count() == 1 => {
            fixed(line, widths)?
        }
        _ => delimited(line, worded)?,
    };
    let unknown = layout.columns.iter().filter(|column| **column == Column::UNKNOWN).count();
    let names_jobs = [Field::JobId, Field::RawId, Field::Name, Field::State, Field::Start]
        .iter()
        .chain(&[Field::Elapsed, Field::ElapsedRaw, Field::AllocTres])
        .any(|field| layout.has(*field));
    let count = layout.columns.iter().filter(|column| **column != Column::LINE_END).count();
    let is_plausible = match count {
        1 => layout.has(Field::JobId) || layout.has(Field::RawId),
        _ => unknown * 2 < count || count - unknown >= 4,
    };
    (names_jobs && is_plausible && layout.columns.len() <= MAX_COLUMNS).then_some(layout)
}

fn fixed(line: &str, widths: Vec<usize>) -> Option<Layout> {
    let spans = table::split_fixed(line, &widths, false, |_| false)?;
    let columns = spans.into_iter().zip(&widths).map(|(span, width)| {
        let name = line[span].trim();
        // A narrow column cuts its own name, without a mark.
        let mut longer = Column::starting_with(name).filter(|_| name.len() == *width);
        let only_longer = longer.next().filter(|_| longer.next().is_none());
        Column::named(name).or(only_longer).unwrap_or(Column::UNKNOWN)
    });
    Some(Layout::new(columns.collect(), Separation::Fixed(widths)))
}

fn delimited(line: &str, worded: Option<&str>) -> Option<Layout> {
    let line = table::inside_quotes(line).unwrap_or(line).trim_end_matches(' ');
    let delimiter = worded.or(table::delimiter_of(line)).unwrap_or("|");
    if delimiter.len() > 1 && delimiter.trim_matches(' ').is_empty() {
        return None;
    }
    let comma_padding = line.ends_with(',') && !delimiter.contains(',');
    let line = if comma_padding { line.trim_end_matches(',') } else { line };
    let names: Vec<_> =
        line.split(delimiter).map(|name| name.trim_matches([' ', '\u{a0}', '"'])).collect();
    let named = names.iter().rposition(|name| !name.is_empty())? + 1;
    let columns = names.iter().enumerate().map(|(index, name)| {
        Column::named(name).unwrap_or(if index < named {
            Column::UNKNOWN
        } else {
            Column::LINE_END
        })
    });
    let mut separation = Separation::by(delimiter);
    if let Separation::Delimited { quotes, comma_padding: padding, .. } = &mut separation {
        *quotes |= line.starts_with('"');
        *padding = comma_padding;
    }
    let layout = Layout::new(columns.collect(), separation);
    // Words with single spaces are a title unless every one is a column's name.
    (delimiter != " " || !layout.columns.contains(&Column::UNKNOWN)).then_some(layout)
}

/// The layout with the columns of `format` that fits most of the `sample`.
pub fn from_format(format: &str, sample: &[Line]) -> Result<Layout, FileError> {
    let (columns, widths) = parse_format(format)?;
    let with_end: Vec<_> = columns.iter().copied().chain([Column::LINE_END]).collect();
    let mut candidates = Vec::new();
    let after_first_value =
        sample.iter().take(4).filter_map(|line| table::delimiter_of(&line.text));
    let unusual = after_first_value.filter(|gap| !gap.contains([' ', '_', '.', '+', '-', ':']));
    let count = columns.len();
    let worded = sample.iter().take(4).flat_map(|line| delimiter::of_row(&line.text, count));
    for delimiter in ["|", "\t", ";", ","].into_iter().chain(unusual).chain(worded) {
        // The -p form goes first: free text in the last place would fit both.
        candidates.push(Layout::new(with_end.clone(), Separation::by(delimiter)));
        candidates.push(Layout::new(columns.clone(), Separation::by(delimiter)));
    }
    if !widths.contains(&0) {
        candidates.push(Layout::new(columns, Separation::Fixed(widths)));
    }
    let scored = candidates.into_iter().rev().map(|layout| (fit(&layout, sample), layout));
    match scored.max_by_key(|(score, _)| *score) {
        Some((1.., layout)) => Ok(layout),
        _ => {
            let problem = format!("The lines do not fit the --format {}.", quote(format));
            Err(refusal(Cause::FormatMismatch, &problem))
        }
    }
}

/// How well a layout explains these lines. A row that needs no surplus pieces counts double.
pub fn fit(layout: &Layout, lines: &[Line]) -> usize {
    let rows = lines.iter().filter_map(|line| layout.cells(&line.text).ok());
    rows.map(|cells| if cells.has_surplus { 1 } else { 2 }).sum()
}

fn parse_format(format: &str) -> Result<(Vec<Column>, Vec<usize>), FileError> {
    let entries = format.split([',', ' ']).filter(|entry| !entry.is_empty());
    let (columns, widths): (Vec<_>, Vec<_>) = entries
        .map(|entry| {
            let (name, width) = entry.split_once('%').unwrap_or((entry, ""));
            let column = Column::starting_with(name).next().unwrap_or(Column::UNKNOWN);
            let width = width.parse::<i16>().map(|width| usize::from(width.unsigned_abs()));
            (column, width.unwrap_or(column.width))
        })
        .unzip();
    if columns.len() > MAX_COLUMNS || columns.iter().all(|column| column.field.is_none()) {
        let problem = format!(
            "--format should list the columns given to sacct -o, such as JobID,User,State, but \
             is {}.",
            quote(format)
        );
        return Err(refusal(Cause::FormatMismatch, &problem));
    }
    Ok((columns, widths))
}

fn foreign_command(line: &str) -> Option<&'static str> {
    let words: Vec<_> = line.split([' ', '|', ',', ';', '\t', '"']).take(4096).collect();
    let has_any = |names: &[&str]| words.iter().any(|word| names.contains(word));
    let is_sacct = words.iter().any(|word| {
        ["Elapsed", "ElapsedRaw", "AllocTRES"].iter().any(|name| name.eq_ignore_ascii_case(word))
    });
    let foreign = FOREIGN_COLUMNS.iter().find(|(_, names)| !is_sacct && has_any(names));
    foreign.map(|(command, _)| *command)
}

/// Why a file that starts with these lines, none of them a header, holds no `sacct` table.
pub fn other_content(sample: &[Line]) -> Option<FileError> {
    let texts = || sample.iter().map(|line| line.text.trim()).filter(|text| !table::is_blank(text));
    let Some(first) = texts().find(|text| table::remark(text, "sacct").is_none()) else {
        return Some(
            failure_among(sample).unwrap_or_else(|| refusal(Cause::Empty, "The file is empty.")),
        );
    };
    if first.starts_with("%YAML") || ["---", "meta:", "jobs:"].contains(&first) {
        return Some(refusal(Cause::WrongFormat, "This is YAML. Only text and JSON are read."));
    }
    if texts().any(|text| text == "{" || text.starts_with("{\"")) {
        let problem = "The JSON has other text above it, or nothing in it. Remove that text.";
        return Some(refusal(Cause::WrongFormat, problem));
    }
    let command = texts().find_map(|text| match text {
        _ if text.starts_with("Cluster - ") => Some("sacctmgr"),
        _ if text.starts_with("JobId=") => Some("scontrol"),
        _ if text.contains(|letter: char| letter.is_ascii_digit()) => None,
        _ => foreign_command(text),
    })?;
    let other = if command == "sacctmgr" {
        " `purser import sacctmgr` reads its associations."
    } else {
        ""
    };
    let problem = format!("This is the output of {command}, not of sacct.{other}");
    Some(refusal(Cause::WrongFormat, &problem))
}

pub fn failure_among(lines: &[Line]) -> Option<FileError> {
    let is_failure = |line: &&Line| table::remark(&line.text, "sacct") == Some(Remark::Failure);
    lines.iter().find(is_failure).map(|line| export_failed(&line.text))
}

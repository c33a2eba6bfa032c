//! Finds the cells of a record, given the columns and how they are separated.

use super::align::{Alignment, MAX_SURPLUS, align};
use super::column::{Column, Field};
use super::kind::{Kind, is_telltale};
use super::{EXPORT_COMMAND, delimiter};
use crate::error::quote;
use crate::table::{self, Span};
use crate::{Cause, FileError};

#[derive(Clone, PartialEq)]
pub enum Separation {
    Delimited {
        delimiter: String,
        /// Cells may be in CSV quotes. With `|` a quote is only ever part of a name.
        quotes: bool,
        /// A spreadsheet split the lines at the commas of AllocTRES and padded them with more.
        comma_padding: bool,
    },
    Fixed(Vec<usize>),
}

impl Separation {
    pub fn by(delimiter: &str) -> Self {
        let quotes = matches!(delimiter, "," | ";" | "\t");
        Self::Delimited { delimiter: delimiter.to_owned(), quotes, comma_padding: false }
    }
}

#[derive(Clone, PartialEq)]
pub struct Layout {
    pub columns: Vec<Column>,
    pub separation: Separation,
    positions: [Option<usize>; Field::COUNT],
    first_text: Option<usize>,
}

/// Where a record's values are in its text.
#[derive(Default)]
pub struct Cells {
    pub spans: Vec<Span>,
    /// Quotes in the values are doubled.
    pub escaped: bool,
    /// Some column holds the delimiter.
    pub has_surplus: bool,
    /// How many columns of a fixed-width line have their full width.
    pub full_columns: usize,
}

pub enum Misfit {
    /// More lines may mend this.
    Malformed(String),
    Ambiguous(&'static str),
}

impl Misfit {
    pub fn into_message(self) -> String {
        match self {
            Self::Malformed(message) => message,
            Self::Ambiguous(column) => format!(
                "Free text holds the delimiter, so {column} can be read in two ways. Export again \
                 with the free text last."
            ),
        }
    }
}

impl Layout {
    pub fn new(columns: Vec<Column>, separation: Separation) -> Self {
        let mut positions = [None; Field::COUNT];
        for (index, column) in columns.iter().enumerate().rev() {
            if let Some(field) = column.field {
                positions[field as usize] = Some(index);
            }
        }
        let first_text = columns.iter().position(|column| column.kind.is_free_text());
        Self { columns, separation, positions, first_text }
    }

    pub fn position(&self, field: Field) -> Option<usize> {
        self.positions[field as usize]
    }

    pub fn has(&self, field: Field) -> bool {
        self.position(field).is_some()
    }

    pub fn check_bookable(&self) -> Result<(), FileError> {
        let needs: [(&str, &[Field]); 7] = [
            ("JobIDRaw", &[Field::RawId, Field::JobId]),
            ("User", &[Field::User]),
            ("Account", &[Field::Account]),
            ("Partition", &[Field::Partition]),
            ("Start", &[Field::Start]),
            ("ElapsedRaw", &[Field::ElapsedRaw, Field::Elapsed]),
            ("AllocTRES", &[Field::AllocTres, Field::AllocCpus, Field::ReqCpus]),
        ];
        let lacking = needs.iter().filter(|(_, any)| !any.iter().any(|field| self.has(*field)));
        let missing: Vec<_> = lacking.map(|(name, _)| *name).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let problem = format!("Booking needs columns that are missing: {}.", missing.join(", "));
        Err(FileError::new(Cause::MissingColumns, &problem, EXPORT_COMMAND))
    }

    pub fn cells(&self, text: &str) -> Result<Cells, Misfit> {
        match &self.separation {
            Separation::Delimited { delimiter, quotes, comma_padding } => {
                let text = if *comma_padding { text.trim_end_matches(',') } else { text };
                if *quotes && let Some(cells) = self.quoted_cells(text, delimiter) {
                    return Ok(cells);
                }
                self.delimited_cells(text, delimiter)
                    .or_else(|misfit| self.cells_of_quoted_line(text, delimiter).ok_or(misfit))
            }
            Separation::Fixed(widths) => self
                .fixed_cells(text, widths, false)
                .or_else(|misfit| self.fixed_cells(text, widths, true).map_err(|_| misfit)),
        }
    }

    fn delimited_cells(&self, text: &str, delimiter: &str) -> Result<Cells, Misfit> {
        let mut pieces = table::split(text, delimiter);
        pieces.iter_mut().for_each(|piece| *piece = table::unpadded(text, piece.clone()));
        let (found, wanted) = (pieces.len(), self.columns.len());
        if found == wanted {
            return self.checked(text, Cells { spans: pieces, ..Cells::default() });
        }
        if (wanted..wanted + MAX_SURPLUS).contains(&found) {
            match align(text, &pieces, &self.columns, delimiter) {
                Alignment::One(spans) => {
                    return Ok(Cells { spans, has_surplus: true, ..Cells::default() });
                }
                Alignment::Ambiguous(column) => return Err(Misfit::Ambiguous(column)),
                Alignment::Impossible => {}
            }
        }
        Err(Misfit::Malformed(format!(
            "Its {found} values do not fit the {wanted} columns: {}.",
            quote(text)
        )))
    }

    fn quoted_cells(&self, text: &str, delimiter: &str) -> Option<Cells> {
        if !text.contains('"') {
            return None;
        }
        let mut spans = table::split_quoted(text, delimiter)?;
        if spans.len() != self.columns.len() {
            return None;
        }
        let mut escaped = false;
        for span in spans.iter_mut().filter(|span| text[(*span).clone()].starts_with('"')) {
            *span = span.start + 1..span.end - 1;
            escaped = true;
        }
        spans.iter_mut().for_each(|span| *span = table::unpadded(text, span.clone()));
        self.checked(text, Cells { spans, escaped, ..Cells::default() }).ok()
    }

    /// A spreadsheet that did not know the delimiter saves each line as one quoted cell.
    fn cells_of_quoted_line(&self, text: &str, delimiter: &str) -> Option<Cells> {
        let mut cells = self.delimited_cells(table::inside_quotes(text)?, delimiter).ok()?;
        cells.spans.iter_mut().for_each(|span| *span = span.start + 1..span.end + 1);
        Some(Cells { escaped: true, ..cells })
    }

    fn fixed_cells(&self, text: &str, widths: &[usize], by_chars: bool) -> Result<Cells, Misfit> {
        let misplaced =
            || Misfit::Malformed(format!("It does not line up with the header: {}.", quote(text)));
        let may_overflow = |index: usize| self.columns[index].kind.is_numeric();
        let mut spans =
            table::split_fixed(text, widths, by_chars, may_overflow).ok_or_else(misplaced)?;
        let full_columns =
            spans.iter().zip(widths).take_while(|(span, width)| span.len() >= **width).count();
        for (index, span) in spans.iter_mut().enumerate() {
            let padded = &text[span.clone()];
            let value = padded.trim_matches(' ');
            let indent = padded.len() - padded.trim_start_matches(' ').len();
            let ends_early = index >= full_columns && indent > 0 && !value.is_empty();
            if ends_early && !self.columns[index].kind.is_free_text() {
                return Err(misplaced());
            }
            *span = span.start + indent..span.start + indent + value.len();
        }
        self.checked(text, Cells { spans, full_columns, ..Cells::default() })
    }

    fn checked(&self, text: &str, cells: Cells) -> Result<Cells, Misfit> {
        for (index, (column, span)) in self.columns.iter().zip(&cells.spans).enumerate() {
            let value = &text[span.clone()];
            if !column.kind.accepts(value) && !self.is_cut(index, value) {
                let (name, expected) = (column.name, column.kind.expectation());
                let message = format!("{name} is {}, but should be {expected}.", quote(value));
                return Err(Misfit::Malformed(message));
            }
        }
        Ok(cells)
    }

    pub fn is_cut(&self, index: usize, value: &str) -> bool {
        matches!(&self.separation, Separation::Fixed(widths) if table::is_cut(value, widths[index]))
    }

    pub fn delimiter(&self) -> Option<&str> {
        match &self.separation {
            Separation::Delimited { delimiter, .. } => Some(delimiter),
            Separation::Fixed(_) => None,
        }
    }

    /// The delimiter, if users cannot guess it. Counting it then tells exactly where a record ends.
    pub fn secret_delimiter(&self) -> Option<&str> {
        self.delimiter().filter(|secret| delimiter::is_secret(secret))
    }

    /// Whether the lines after a whole row may be more of its text.
    pub fn is_open_ended(&self) -> bool {
        self.columns.last().is_some_and(|column| column.kind.is_free_text())
    }

    fn pieces<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let keeps_empty = self.delimiter().is_some();
        let pieces = text.split(self.delimiter().unwrap_or(" "));
        pieces
            .filter(move |piece| keeps_empty || !piece.is_empty())
            .map(|piece| piece.trim_matches([' ', '"']))
    }

    fn telltales(&self, text: &str) -> usize {
        self.pieces(text).filter(|piece| is_telltale(piece)).count()
    }

    pub fn has_free_text(&self) -> bool {
        self.first_text.is_some()
    }

    pub fn starts_with_text(&self) -> bool {
        self.first_text == Some(0)
    }

    pub fn ends_with_text(&self) -> bool {
        let last = self.columns.iter().rfind(|column| column.kind != Kind::Nothing);
        last.is_some_and(|column| column.kind.is_free_text())
    }

    /// Whether free text can move a column that matters.
    pub fn has_facts_after_text(&self) -> bool {
        self.first_text.is_some_and(|first| self.columns[first..].iter().any(Column::is_fact))
    }

    /// Whether the line has a job id where rows have theirs, ahead of any free text.
    pub fn starts_row(&self, line: &str) -> bool {
        let leading = &self.columns[..self.first_text.unwrap_or(self.columns.len())];
        let Some(index) = leading.iter().position(|column| column.kind == Kind::JobId) else {
            return false;
        };
        let mut rest = self.pieces(line).skip(index);
        rest.next().is_some_and(|id| Kind::JobId.accepts(id)) && rest.next().is_some()
    }

    pub fn has_all_pieces(&self, line: &str) -> bool {
        self.pieces(line).nth(self.columns.len() - 1).is_some()
    }

    pub fn holds_job_values(&self, line: &str) -> bool {
        self.starts_row(line) || self.telltales(line) >= 2
    }

    /// Whether the line is a row, whole or damaged, rather than more of somebody's text.
    pub fn resembles_row(&self, line: &str) -> bool {
        self.holds_job_values(line)
            || (self.delimiter().is_some()
                && self.pieces(line).count() > (self.columns.len() / 2).max(2))
    }

    /// Whether the line may be a row that a line break in free text has interrupted.
    pub fn may_be_interrupted(&self, line: &str) -> bool {
        self.first_text.is_some_and(|first| match self.delimiter() {
            Some(delimiter)
                if self.columns[..first].iter().all(|column| !column.kind.holds(delimiter)) =>
            {
                let fitting = self.pieces(line).zip(&self.columns[..=first]);
                fitting.filter(|(piece, column)| column.kind.accepts(piece)).count() > first
            }
            _ => self.starts_row(line) || self.columns[0].kind != Kind::JobId,
        })
    }

    /// Whether the line stops in its owner's text, after naming who pays. What follows a line
    /// break there can pass for a row that charges someone else.
    pub fn stops_in_text_after_payer(&self, line: &str) -> bool {
        let reached = self.columns.get(..self.pieces(line).count()).unwrap_or_default();
        self.delimiter().is_some()
            && reached.last().is_some_and(|column| column.kind == Kind::Text)
            && self.pieces(line).zip(reached).all(|(piece, column)| column.kind.accepts(piece))
            && reached
                .iter()
                .any(|column| matches!(column.field, Some(Field::User | Field::Account)))
    }

    /// Whether the free text has taken in what looks like another row, as happens when a line
    /// break is lost or a name imitates a row.
    pub fn hides_row(&self, text: &str, cells: &Cells, spans_lines: bool) -> bool {
        if !cells.has_surplus && !spans_lines {
            return false;
        }
        let free = || {
            let all = self.columns.iter().zip(&cells.spans);
            all.filter(|(column, _)| column.kind.is_free_text())
                .map(|(_, span)| &text[span.clone()])
        };
        let surplus: usize = free().map(|cell| self.pieces(cell).count().saturating_sub(1)).sum();
        let is_long_enough =
            surplus + 1 >= self.columns.len() || (spans_lines && self.has_facts_after_text());
        is_long_enough && free().map(|value| self.telltales(value)).sum::<usize>() >= 2
    }
}

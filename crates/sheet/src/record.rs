//! Splits text into rows of cells.
//!
//! The `csv` crate does not serve here: it drops empty lines, which spreadsheets number, takes a
//! quote after a space for text, and lets a stray quote swallow the following rows unannounced.

use crate::{MAX_CELLS, Problem, SheetError, date, text};

#[derive(Clone, Debug)]
pub struct Record {
    /// The row's number, as a spreadsheet shows it.
    pub row: u64,
    /// Tidied, and without the empty ones at the end.
    pub cells: Vec<String>,
    /// Counts the empty cells at the end too.
    pub width: usize,
}

impl Record {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        self.cells.iter().map(String::as_str).enumerate().filter(|(_, text)| !text.is_empty())
    }

    pub fn cell_name(&self, column: usize) -> String {
        format!("{}{}", column_name(column), self.row)
    }

    /// `D7 ("31/12/2026")`
    pub fn describe(&self, column: usize) -> String {
        format!("{} ({})", self.cell_name(column), text::quoted(self.cell(column)))
    }

    pub fn problem(&self, column: usize, message: impl Into<String>) -> Problem {
        Problem { cell: self.cell_name(column), message: message.into() }
    }

    /// A problem whose message starts with the cell's text.
    pub fn reject(&self, column: usize, complaint: &str) -> Problem {
        self.problem(column, format!("{} {complaint}", text::quoted(self.cell(column))))
    }
}

pub fn column_name(column: usize) -> String {
    let letter = char::from(b'A' + (column % 26) as u8);
    match column / 26 {
        0 => letter.to_string(),
        more => format!("{}{letter}", column_name(more - 1)),
    }
}

/// Iterates over the rows that are not empty.
pub struct Records<'a> {
    rest: &'a str,
    separator: char,
    row: u64,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, separator: char) -> Self {
        Self { rest: text, separator, row: 0 }
    }

    fn record(&mut self) -> Result<Record, SheetError> {
        self.row += 1;
        let mut record = Record { row: self.row, cells: Vec::new(), width: 0 };
        loop {
            let cell = self.cell().ok_or_else(|| {
                let message = "A quotation mark opens here and is not closed in this cell, which \
                               hides the rows below. Remove it or add the closing one.";
                record.problem(record.width, message)
            })?;
            if !cell.is_empty() {
                record.cells.resize(record.width, String::new());
                record.cells.push(cell);
            }
            record.width += 1;
            if record.width > MAX_CELLS {
                return Err(SheetError::TooLarge);
            }
            match self.rest.strip_prefix(self.separator) {
                Some(rest) => self.rest = rest,
                None => break,
            }
        }
        // Two carriage returns are what a CSV writer leaves in a file opened as text on Windows.
        let ends = ["\r\r\n", "\r\n", "\r", "\n"];
        self.rest = ends.iter().find_map(|end| self.rest.strip_prefix(end)).unwrap_or("");
        Ok(record)
    }

    /// Reads the next cell, or gives `None` for a stray quote.
    fn cell(&mut self) -> Option<String> {
        let separator = self.separator;
        let unpadded = self.rest.trim_start_matches(|c| c != separator && matches!(c, ' ' | '\t'));
        let Some(inside) = unpadded.strip_prefix('"') else {
            return Some(text::tidy(self.up_to_separator()));
        };
        let close = closing_quote(inside)?;
        let quoted = inside[..close].replace("\"\"", "\"");
        self.rest = &inside[close + 1..];
        let after = self.up_to_separator();
        let is_whole_cell = after.trim().is_empty();
        if quoted.contains(['\r', '\n']) && (!is_whole_cell || self.holds_rows(&quoted)) {
            return None;
        }
        Some(text::tidy(&if is_whole_cell { quoted } else { format!("\"{quoted}\"{after}") }))
    }

    fn up_to_separator(&mut self) -> &'a str {
        let end = self.rest.find([self.separator, '\r', '\n']).unwrap_or(self.rest.len());
        let (cell, rest) = self.rest.split_at(end);
        self.rest = rest;
        cell
    }

    /// Two stray quotes, such as ditto marks, make one valid cell of everything between them.
    fn holds_rows(&self, quoted: &str) -> bool {
        quoted.contains(self.separator)
            && quoted.split([self.separator, '\r', '\n']).filter(|cell| date::is_date(cell)).count()
                > 1
    }
}

fn closing_quote(text: &str) -> Option<usize> {
    let mut position = 0;
    loop {
        position += text[position..].find('"')?;
        if !text[position + 1..].starts_with('"') {
            return Some(position);
        }
        position += 2;
    }
}

impl Iterator for Records<'_> {
    type Item = Result<Record, SheetError>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.rest.is_empty() {
            match self.record() {
                Ok(record) if record.cells.is_empty() => {}
                Ok(record) => return Some(Ok(record)),
                Err(error) => {
                    self.rest = "";
                    return Some(Err(error));
                }
            }
        }
        None
    }
}

//! Reads the table that `sacctmgr show associations` prints.

use super::{Account, Collector, UserAssociation, optional, refusal, tres_minutes};
use crate::error::quote;
use crate::lines::Line;
use crate::table::{self, Span};
use crate::{Cause, FileError};

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Cluster,
    Account,
    User,
    Partition,
    Parent,
    Description,
    GrpTresMins,
    /// Tells a table of jobs from one of associations.
    JobId,
    Other,
}

impl Column {
    fn named(name: &str) -> Self {
        let name = name.split('%').next().unwrap_or(name);
        match name.replace([' ', '_', '"'], "").to_ascii_lowercase().as_str() {
            "cluster" | "clusters" => Self::Cluster,
            "account" | "accounts" | "acct" => Self::Account,
            "user" | "users" => Self::User,
            "partition" | "partitions" | "part" => Self::Partition,
            "parentname" | "parname" => Self::Parent,
            "descr" | "description" => Self::Description,
            "grptresmins" | "grptresmin" => Self::GrpTresMins,
            "jobid" | "jobidraw" => Self::JobId,
            _ => Self::Other,
        }
    }

    fn matters(self) -> bool {
        !matches!(self, Self::Description | Self::Other)
    }
}

struct Table {
    columns: Vec<Column>,
    delimiter: String,
    /// Empty unless the table has fixed widths.
    widths: Vec<usize>,
}

pub fn read(lines: &[Line], format: Option<&str>, found: &mut Collector) -> Result<(), FileError> {
    let header_at = |at: usize| Table::from_header(&lines[at].text, lines.get(at + 1));
    let (mut table, first_row) = (0..lines.len())
        .find_map(|at| Some((header_at(at)?, at)))
        .or_else(|| Some((Table::from_format(format?, &lines[0].text), 0)))
        .ok_or_else(|| {
            let problem = "The file is neither a dump nor a list of associations with a header. If \
                           it was made with -n, give the list that followed format= as --format.";
            refusal(Cause::NoHeader, problem)
        })?;
    table.check_columns()?;
    // The accounts above the current row, with their indentation in a `tree` listing.
    let mut ancestors = Vec::new();
    for (at, line) in lines.iter().enumerate().skip(first_row) {
        if let Some(next_table) = header_at(at) {
            next_table.check_columns()?;
            table = next_table;
        } else if table::rule_widths(&line.text).is_none() {
            let outcome = match table.cells(line) {
                Ok(cells) => {
                    table.check_widths(line, &cells)?;
                    table.read_row(&cells, &mut ancestors, found)
                }
                Err(message) => Err(message),
            };
            outcome.unwrap_or_else(|message| found.report(line, message));
        }
    }
    Ok(())
}

impl Table {
    fn from_header(line: &str, next: Option<&Line>) -> Option<Self> {
        let widths = next.and_then(|next| table::rule_widths(&next.text)).unwrap_or_default();
        let delimiter = table::delimiter_of(line).filter(|gap| *gap != " ").unwrap_or("|");
        let mut table = Self { columns: Vec::new(), delimiter: delimiter.to_owned(), widths };
        table.columns =
            table.split(line)?.into_iter().map(|span| Column::named(&line[span])).collect();
        let known = table.columns.iter().filter(|column| **column != Column::Other).count();
        let has_numbers = line.contains(|letter: char| letter.is_ascii_digit());
        (known >= 2 && table.columns.contains(&Column::Account) && !has_numbers).then_some(table)
    }

    fn from_format(format: &str, first_line: &str) -> Self {
        let names = format.strip_prefix("format=").unwrap_or(format).split(',');
        let mut columns: Vec<_> = names.map(Column::named).collect();
        if first_line.ends_with('|') && first_line.matches('|').count() == columns.len() {
            columns.push(Column::Other);
        }
        Self { columns, delimiter: "|".to_owned(), widths: Vec::new() }
    }

    fn check_columns(&self) -> Result<(), FileError> {
        let has = |column| self.columns.contains(&column);
        if has(Column::JobId) {
            Err(refusal(Cause::WrongFormat, "This is a table of jobs, not of associations."))
        } else if has(Column::Account) && has(Column::User) {
            Ok(())
        } else {
            Err(refusal(Cause::MissingColumns, "Associations need the columns Account and User."))
        }
    }

    fn split(&self, text: &str) -> Option<Vec<Span>> {
        if self.widths.is_empty() {
            let quoted = table::split_quoted(text, &self.delimiter);
            return quoted.or_else(|| Some(table::split(text, &self.delimiter)));
        }
        let may_overflow = |index: usize| self.columns.get(index) == Some(&Column::Other);
        let split = |by_chars| table::split_fixed(text, &self.widths, by_chars, may_overflow);
        split(false).or_else(|| split(true))
    }

    /// The cells, with their padding.
    fn cells<'a>(&self, line: &'a Line) -> Result<Vec<&'a str>, String> {
        let text = line.text.as_str();
        let spans = self.split(text).filter(|spans| spans.len() == self.columns.len());
        let spans =
            spans.ok_or_else(|| format!("It does not fit the columns: {}.", quote(text)))?;
        let cells: Vec<_> = spans.into_iter().map(|span| &text[span]).collect();
        let is_open = |index: usize| match self.widths.get(index) {
            Some(width) => cells[index].len() < *width,
            None => index + 1 == cells.len() && !cells[index].is_empty(),
        };
        if !line.terminated && (0..cells.len()).any(|at| self.columns[at].matters() && is_open(at))
        {
            return Err("It has no line break and may have been cut short.".to_owned());
        }
        Ok(cells.into_iter().map(|cell| table::inside_quotes(cell).unwrap_or(cell)).collect())
    }

    fn check_widths(&self, line: &Line, cells: &[&str]) -> Result<(), FileError> {
        let mut all = cells.iter().zip(&self.widths).zip(&self.columns);
        // Not trimmed on the left: the indentation of a tree takes up room too.
        match all.find(|((cell, width), column)| column.matters() && table::is_cut(cell, **width)) {
            None => Ok(()),
            Some(((cell, _), _)) => {
                let problem = format!(
                    "Values were cut short (they end in +), such as {} on line {}, because \
                     sacctmgr ran without -P (--parsable2).",
                    quote(cell.trim()),
                    line.number
                );
                Err(refusal(Cause::TruncatedColumns, &problem))
            }
        }
    }

    fn read_row(
        &self,
        cells: &[&str],
        ancestors: &mut Vec<(usize, String)>,
        found: &mut Collector,
    ) -> Result<(), String> {
        let padded =
            |column| self.columns.iter().position(|known| *known == column).map(|at| cells[at]);
        let get = |column| padded(column).unwrap_or("").trim();
        let account = optional(get(Column::Account)).ok_or("It names no account.")?;
        found.add_cluster(get(Column::Cluster));
        if let Some(user) = optional(get(Column::User)) {
            let (partition, cluster) = (get(Column::Partition), get(Column::Cluster));
            let (partition, cluster) = (optional(partition), optional(cluster));
            return found.add_user(UserAssociation { user, account, partition, cluster });
        }
        let cell = padded(Column::Account).unwrap_or("");
        let depth = cell.len() - cell.trim_start().len();
        // A tree starts at the left edge. Right-aligned names only look indented.
        let is_left_aligned = self.widths.is_empty() || cell.ends_with(' ');
        let mut tree_parent = None;
        if !ancestors.is_empty() || (depth == 0 && is_left_aligned) {
            ancestors.retain(|(above, _)| *above < depth);
            tree_parent =
                ancestors.last().filter(|above| above.0 + 1 == depth).map(|above| above.1.clone());
            ancestors.push((depth, account.clone()));
        }
        found.add_account(Account {
            name: account,
            parent: optional(get(Column::Parent)).or(tree_parent),
            description: optional(get(Column::Description)),
            grp_tres_mins: tres_minutes(get(Column::GrpTresMins))?,
        })
    }
}

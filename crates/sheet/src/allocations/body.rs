//! Telling allocations from the titles, totals and footnotes around them. A row that could be
//! either counts as an allocation, and so becomes a problem instead of going missing.

use super::heading::{Field, HEADINGS};
use super::layout::Layout;
use super::row::is_name;
use crate::record::Record;
use crate::table::{Table, USUAL_SEPARATORS};
use crate::text::{self, is_among};
use crate::unit::Unit;
use crate::{Problem, date, number};

const TOTALS: &str = "total|totals|subtotal|subtotals|sum|summe|gesamt|totaal|totale|somme";

pub fn data_rows<'a>(
    table: &'a Table,
    layout: &Layout,
    notes: &mut Vec<String>,
) -> Result<Vec<&'a Record>, Problem> {
    let has_date = |record: &Record, column| date::is_date(record.cell(column));
    let has_period =
        |record: &Record| has_date(record, layout.start) && has_date(record, layout.end);
    let has_amount = |record: &Record| {
        layout.all(Field::Amount).any(|at| number::is_number(record.cell(at.index)))
    };
    for record in &table.above {
        if has_period(record) && has_amount(record) {
            let message = "This allocation is above the header. Move the header to the top.";
            return Err(record.problem(layout.project, message));
        }
        check_remark_sets_no_scale(record, layout)?;
    }

    let last_dated =
        table.rows.iter().rfind(|record| has_period(record)).map_or(u64::MAX, |record| record.row);
    let (mut data, mut skipped) = (Vec::new(), Vec::new());
    for record in &table.rows {
        let project = record.cell(layout.project);
        if has_period(record) {
            if record.row == last_dated && is_among(&project.to_lowercase(), TOTALS) {
                let complaint = "could be a project or the table's total. Delete the row, or move \
                                 it up if it is a project.";
                return Err(record.reject(layout.project, complaint));
            }
            data.push(record);
            continue;
        }
        table.check_not_header(record, &HEADINGS)?;
        let Some((first_column, label)) = record.filled().next() else { continue };
        let is_undated = !has_date(record, layout.start) && !has_date(record, layout.end);
        let is_below = record.row > last_dated;
        let is_total = is_undated
            && (names_total(record, layout)
                || (is_below && project.is_empty() && has_amount(record)));
        let is_remark = (!is_name(project) || is_among(&project.to_lowercase(), "note|notes"))
            && ((is_undated && !has_amount(record)) || (is_below && label.ends_with(':')));
        if (is_total || is_remark) && !hides_cells(label) {
            check_remark_sets_no_scale(record, layout)?;
            if !is_below && !is_total {
                check_remark_sets_no_resource(record, first_column, layout)?;
            }
            skipped.push(record.describe(first_column));
        } else {
            data.push(record);
        }
    }
    if !skipped.is_empty() {
        notes.push(format!("Rows skipped as totals or remarks: {}.", text::listed(&skipped)));
    }
    Ok(data)
}

fn names_total(record: &Record, layout: &Layout) -> bool {
    let says_total = |cell| text::words(cell).iter().any(|word| is_among(word, TOTALS));
    match record.cell(layout.project) {
        "" => record.filled().any(|(_, cell)| says_total(cell)),
        name if is_name(name) => is_among(&name.to_lowercase().replace('-', ""), TOTALS),
        phrase => says_total(phrase),
    }
}

/// Whether a cell holds a whole row that was pasted in with another separator.
fn hides_cells(cell: &str) -> bool {
    let mut separators = USUAL_SEPARATORS.into_iter().chain([' ']);
    separators.any(|separator| {
        let pieces = || cell.split(separator);
        pieces().filter(|piece| date::is_date(piece)).count() > 1
            && pieces().any(|piece| number::is_number(piece) && !date::is_date(piece))
    })
}

/// "All figures in thousands" must not be skipped as if it said nothing.
fn check_remark_sets_no_scale(record: &Record, layout: &Layout) -> Result<(), Problem> {
    let is_stated = layout.index(Field::Unit).is_some()
        || layout.all(Field::Amount).all(|column| column.heading.unit.rescales());
    let sets_scale = |cell: &str| {
        let rescales = |word: &str| Unit::of_word(word).is_some_and(Unit::rescales);
        let words = text::words(cell);
        let after_cue =
            words.iter().skip_while(|word| !is_among(word, "in|are|unit|units|x")).skip(1);
        Unit::parse(cell).is_some_and(|unit| unit.rescales() && cell.len() > 1)
            || after_cue.take(2).any(|word| word.len() > 1 && rescales(word))
    };
    match record.filled().find(|(_, cell)| !is_stated && sets_scale(cell)) {
        Some((column, _)) => Err(record.reject(
            column,
            "suggests that amounts are not plain hours. Put the unit in the amount's heading, as \
             in \"Minutes\" or \"Hours (thousands)\", or delete this remark.",
        )),
        None => Ok(()),
    }
}

/// Refuses a subheading such as "GPU allocations", when rows would otherwise be taken for CPU.
fn check_remark_sets_no_resource(
    record: &Record,
    column: usize,
    layout: &Layout,
) -> Result<(), Problem> {
    let words = text::words(record.cell(column));
    if layout.names_resources() || !words.iter().any(|word| is_among(word, "gpu|gpus|storage")) {
        return Ok(());
    }
    let complaint = "suggests that the rows below are not CPU time. Add a column \"resource\" with \
                     cpu, gpu or storage in each row.";
    Err(record.reject(column, complaint))
}

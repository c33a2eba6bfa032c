//! Which column holds what.

use purser_domain::Resource;

use super::heading::{Field, Heading, mentions_spending};
use super::row::{is_name, resource_unit};
use crate::table::Table;
use crate::text::{self, is_among};
use crate::unit::Unit;
use crate::{Problem, date, number};

#[derive(Clone, Copy)]
pub struct Column {
    pub index: usize,
    pub heading: Heading,
}

pub struct Layout {
    pub project: usize,
    pub start: usize,
    pub end: usize,
    /// One a field, but for amounts and spending one a resource.
    columns: Vec<Column>,
}

impl Layout {
    /// Takes a row of units under the header out of the table.
    pub fn of(table: &mut Table, notes: &mut Vec<String>) -> Result<Self, Problem> {
        let mut candidates: Vec<_> =
            (0..table.header.cells.len()).filter_map(|index| candidate(table, index)).collect();
        absorb_units_row(table, &mut candidates)?;
        let columns = choose(table, candidates)?;
        let required = |field| {
            let column = columns.iter().find(|it| it.heading.field == field);
            let message = format!("No column has the heading \"{field:?}\". Add one.");
            column.map(|it| it.index).ok_or_else(|| table.header.problem(0, message))
        };
        let (project, start) = (required(Field::Project)?, required(Field::Start)?);
        let end = required(Field::End)?;
        required(Field::Amount)?;
        let layout = Self { project, start, end, columns };
        layout.check_spending_is_not_ignored(table)?;
        layout.check_vague_amount_stands_alone(table)?;
        if layout.all(Field::Amount).any(|it| it.heading.unit.rescales()) {
            let bare = layout.all(Field::Spent).filter(|it| it.heading.unit.is_bare());
            notes.extend(bare.map(|it| {
                format!("{} was read in the unit of the amount.", table.header.describe(it.index))
            }));
        }
        let used: Vec<_> = layout.columns.iter().map(|it| it.index).collect();
        notes.extend(table.note_on_ignored_columns(&used));
        Ok(layout)
    }

    pub fn all(&self, field: Field) -> impl Iterator<Item = Column> + '_ {
        self.columns.iter().copied().filter(move |it| it.heading.field == field)
    }

    pub fn index(&self, field: Field) -> Option<usize> {
        self.all(field).next().map(|it| it.index)
    }

    pub fn number_columns(&self) -> Vec<usize> {
        self.all(Field::Amount).chain(self.all(Field::Spent)).map(|it| it.index).collect()
    }

    /// Whether anything in the table tells one resource from another.
    pub fn names_resources(&self) -> bool {
        self.index(Field::Resource).or(self.index(Field::Unit)).is_some()
            || self.all(Field::Amount).any(|it| it.heading.unit.resource.is_some())
    }

    /// Beside "Node hours" or "GPU hours", "Allocation" may be an id and "Total" a sum.
    fn check_vague_amount_stands_alone(&self, table: &Table) -> Result<(), Problem> {
        let is_vague = |it: &Column| !it.heading.is_clear && it.heading.unit.resource.is_none();
        let Some(vague) = self.all(Field::Amount).find(is_vague) else { return Ok(()) };
        let other = table.header.filled().find(|&(index, heading)| {
            let words = text::words(heading);
            index != vague.index
                && words.iter().any(|it| Unit::of_word(it).is_some_and(|it| it.minutes.is_some()))
                && !mentions_spending(&words)
                && !words
                    .iter()
                    .any(|it| is_among(it, "remaining|left|balance|available|requested"))
        });
        let Some((other, _)) = other else { return Ok(()) };
        let complaint = format!(
            "is unclear beside {}. Head the granted amounts \"hours\", \"CPU hours\" or \"GPU hours\".",
            table.header.describe(other)
        );
        Err(table.header.reject(vague.index, &complaint))
    }

    /// Ignoring what was spent would hand those hours out a second time.
    fn check_spending_is_not_ignored(&self, table: &Table) -> Result<(), Problem> {
        if self.index(Field::Spent).is_some() {
            return Ok(());
        }
        let overlooked = table.header.filled().find(|&(index, heading)| {
            let words = text::words(heading);
            mentions_spending(&words)
                && !words.iter().any(|word| is_among(word, "%|percent|percentage"))
                && self.columns.iter().all(|it| it.index != index)
                && table.values(index).any(number::is_number)
        });
        let complaint = "may be the amount already spent. If so, rename the column \"spent\"; if \
                         not, delete it.";
        overlooked.map_or(Ok(()), |(index, _)| Err(table.header.reject(index, complaint)))
    }
}

fn mostly(table: &Table, index: usize, test: impl Fn(&str) -> bool) -> bool {
    const SAMPLE: usize = 200;
    let verdicts: Vec<_> = table.values(index).take(SAMPLE).map(test).collect();
    2 * verdicts.iter().filter(|&&passed| passed).count() > verdicts.len()
}

/// What a column could be, going by its heading and, where that says little, by its values.
fn candidate(table: &Table, index: usize) -> Option<Column> {
    let holds_resources = || {
        let is_resource = |it: &str| resource_unit(it).is_some_and(|it| it.resource.is_some());
        mostly(table, index, |it| it.len() < 20 && is_resource(it))
    };
    let heads_spending =
        |it: &String| Heading::parse(it).is_some_and(|it| it.field == Field::Spent);
    let vaguely = |field| Heading { field, is_clear: false, unit: Unit::default() };
    let heading = match Heading::parse(table.header.cell(index)) {
        None if holds_resources() => vaguely(Field::Resource),
        Some(it) if it.field == Field::Category && !it.is_clear && holds_resources() => {
            vaguely(Field::Resource)
        }
        // "Spent before" may head the amounts as well as their date.
        Some(it)
            if it.field == Field::Cutover
                && mentions_spending(&text::words(table.header.cell(index)))
                && !table.header.cells.iter().any(heads_spending)
                && mostly(table, index, number::is_number) =>
        {
            Heading { field: Field::Spent, ..it }
        }
        other => other?,
    };
    Some(Column { index, heading })
}

fn absorb_units_row(table: &mut Table, columns: &mut [Column]) -> Result<(), Problem> {
    let Some(record) = table.rows.first() else { return Ok(()) };
    let is_data = |(_, cell)| date::is_date(cell) || number::is_number(cell);
    if record.filled().any(is_data) {
        return Ok(());
    }
    let mut has_units = false;
    for column in columns.iter_mut() {
        let cell = record.cell(column.index);
        if matches!(column.heading.field, Field::Amount | Field::Spent) && !cell.is_empty() {
            let complaint = "is neither an amount nor a unit that fits the heading above. Enter \
                             \"hours\" or \"minutes\", or delete the row.";
            let unit = if text::is_blank(cell) { Some(Unit::default()) } else { Unit::parse(cell) };
            let unit = unit.and_then(|unit| unit.and(column.heading.unit));
            column.heading.unit = unit.ok_or_else(|| record.reject(column.index, complaint))?;
            has_units = true;
        }
    }
    if has_units {
        table.rows.remove(0);
    }
    Ok(())
}

/// Keeps the best column for each purpose, and refuses a tie that matters.
fn choose(table: &Table, mut candidates: Vec<Column>) -> Result<Vec<Column>, Problem> {
    let purpose =
        |it: &Column| (it.heading.field, it.heading.unit.resource.unwrap_or(Resource::Cpu));
    let holds_names = |it: &Column| mostly(table, it.index, is_name);
    let merit = |it: &Column| {
        let wants_names = matches!(it.heading.field, Field::Project | Field::Lead);
        (it.heading.is_clear, wants_names && holds_names(it))
    };
    candidates.sort_by_cached_key(|it| std::cmp::Reverse(merit(it)));
    let mut chosen: Vec<Column> = Vec::new();
    let mut spare_title = None;
    for column in candidates {
        let field = column.heading.field;
        let Some(rival) = chosen.iter().find(|it| purpose(it) == purpose(&column)) else {
            chosen.push(column);
            continue;
        };
        let differs = table.rows.iter().any(|it| it.cell(rival.index) != it.cell(column.index));
        if merit(rival) == merit(&column) && differs && field != Field::Title {
            let complaint = format!(
                "and {} could both be the {} column. Rename or delete the one that is not.",
                table.header.describe(rival.index),
                format!("{field:?}").to_lowercase()
            );
            return Err(table.header.reject(column.index, &complaint));
        }
        if field == Field::Project && table.values(column.index).any(|it| it.contains(' ')) {
            spare_title = Some(column);
        }
    }
    if let Some(mut column) = spare_title
        && chosen.iter().all(|it| it.heading.field != Field::Title)
    {
        column.heading.field = Field::Title;
        chosen.push(column);
    }
    chosen.sort_by_key(|it| purpose(it).1);
    Ok(chosen)
}

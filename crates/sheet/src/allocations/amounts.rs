//! Reads what a row grants and what it has spent, for each resource.

use purser_domain::{Minutes, Resource};

use super::heading::Field;
use super::layout::{Column, Layout};
use super::row::resource_unit;
use crate::Problem;
use crate::number::Numbers;
use crate::record::Record;
use crate::text::is_blank;
use crate::unit::Unit;

pub struct Grant {
    pub resource: Resource,
    pub minutes: i64,
    /// The column and its minutes.
    pub spent: Option<(usize, i64)>,
    /// What the headings and the row say about the amount.
    unit: Unit,
}

const UNITS_DISAGREE: &str = "disagrees with a heading or another cell of its row about the unit \
                              or the resource. Make them agree.";

pub fn grants(record: &Record, layout: &Layout, numbers: &Numbers) -> Result<Vec<Grant>, Problem> {
    let row_unit = row_unit(record, layout)?;
    let filled = |field| layout.all(field).filter(|column| !is_blank(record.cell(column.index)));
    let mut grants = Vec::new();
    for column in filled(Field::Amount) {
        let unit = column.heading.unit.and(row_unit);
        if let Some((resource, minutes)) = minutes(record, column, unit, numbers, &layout.known)? {
            let (resource, unit) =
                (resource.unwrap_or(layout.known.usual), unit.unwrap_or_default());
            if minutes == 0 || grants.iter().any(|grant: &Grant| grant.resource == resource) {
                let complaint =
                    "is under a minute, or a second amount of one resource. Correct it.";
                return Err(record.reject(column.index, complaint));
            }
            grants.push(Grant { resource, minutes, spent: None, unit });
        }
    }
    if grants.is_empty() {
        let message = "The amount is missing or zero. Enter the hours granted, or delete the row.";
        return Err(record.problem(layout.index(Field::Amount).unwrap_or(0), message));
    }
    for column in filled(Field::Spent) {
        add_spent(&mut grants, record, column, layout, numbers)?;
    }
    Ok(grants)
}

fn add_spent(
    grants: &mut [Grant],
    record: &Record,
    column: Column,
    layout: &Layout,
    numbers: &Numbers,
) -> Result<(), Problem> {
    let stated = column.heading.unit;
    let is_alone = layout.all(Field::Spent).count() == 1;
    let grant = match (stated.resource, grants) {
        (None, [only]) if is_alone => Some(only),
        (None, _) if is_alone => None,
        (resource, all) => {
            all.iter_mut().find(|grant| grant.resource == resource.unwrap_or(layout.known.usual))
        }
    };
    let Some(grant) = grant else {
        if numbers.read(record, column.index)?.0.is_zero() {
            return Ok(());
        }
        let complaint = "does not belong to exactly one of this row's amounts. Give each resource \
                         a row of its own, or use columns \"CPU hours spent\" and \"GPU hours spent\".";
        return Err(record.reject(column.index, complaint));
    };
    // A bare "Spent" is in the unit of the amount beside it.
    let unit = if stated.is_bare() { grant.unit } else { stated };
    let unit = Some(Unit { resource: Some(grant.resource), ..unit });
    let spent = minutes(record, column, unit, numbers, &layout.known)?;
    grant.spent = Some((column.index, spent.map_or(0, |(_, minutes)| minutes)));
    Ok(())
}

/// Reads a cell's resource and minutes, or gives `None` for a zero, which needs no unit.
fn minutes(
    record: &Record,
    column: Column,
    context: Option<Unit>,
    numbers: &Numbers,
    known: &super::KnownUnits,
) -> Result<Option<(Option<Resource>, i64)>, Problem> {
    let (number, suffix) = numbers.read(record, column.index)?;
    if number.is_zero() {
        return Ok(None);
    }
    let unit = context.and_then(|unit| unit.and(suffix));
    let unit = unit.ok_or_else(|| record.reject(column.index, UNITS_DISAGREE))?;
    let parts = known.units.parts(unit.resource.unwrap_or(known.usual));
    if unit.minutes == Some(1) && parts != 60 {
        return Err(record.reject(
            column.index,
            "is in minutes, but its unit is not counted in them. Enter whole units.",
        ));
    }
    let unit =
        Unit { minutes: unit.minutes.filter(|minutes| *minutes == 1).or(Some(parts)), ..unit };
    match number.minutes(unit).filter(|&minutes| minutes <= Minutes::MAX.0) {
        Some(minutes) => Ok(Some((unit.resource, minutes))),
        None => Err(record.reject(column.index, "is more than 10^15 minutes. Enter less.")),
    }
}

fn row_unit(record: &Record, layout: &Layout) -> Result<Unit, Problem> {
    let mut unit = Unit::default();
    if let Some(column) = layout.index(Field::Resource) {
        let stated =
            own_unit(record.cell(column), layout).or_else(|| resource_unit(record.cell(column)));
        let own = layout.known.units.0.keys().filter(|unit| matches!(unit, Resource::Own(_)));
        let complaint = format!(
            "is not a resource. Enter {}cpu, gpu or storage.",
            String::from_iter(own.map(|unit| format!("{unit}, ")))
        );
        unit = stated
            .filter(|unit| unit.resource.is_some())
            .ok_or_else(|| record.reject(column, &complaint))?;
    }
    if let Some(column) = layout.index(Field::Unit).filter(|&column| !is_blank(record.cell(column)))
    {
        let complaint = "is not a known unit. Enter hours or minutes.";
        let stated =
            own_unit(record.cell(column), layout).or_else(|| Unit::parse(record.cell(column)));
        let stated = stated.ok_or_else(|| record.reject(column, complaint))?;
        unit = unit.and(stated).ok_or_else(|| record.reject(column, UNITS_DISAGREE))?;
    }
    Ok(unit)
}

/// A unit of the centre's, by its name or its label.
fn own_unit(cell: &str, layout: &Layout) -> Option<Unit> {
    let (units, cell) = (&layout.known.units.0, cell.trim());
    let by_name = cell.parse().ok().filter(|unit| units.contains_key(unit));
    let labelled = Vec::from_iter(
        units.iter().filter(|entry| entry.1.label.eq_ignore_ascii_case(cell)).map(|entry| *entry.0),
    );
    let by_label = if let [only] = labelled[..] { Some(only) } else { None };
    by_name.or(by_label).map(|unit| Unit { resource: Some(unit), ..Unit::default() })
}

//! The fields for an award's amounts, one for each of the centre's units.

use std::collections::{BTreeMap, BTreeSet};

use purser_domain::{Minutes, Resource};
use purser_service::requests::Terms;

use crate::web::{Fields, centre};

/// The name of the field for an award's amount of one unit.
pub fn field_of(unit: Resource) -> &'static str {
    centre::field_name(if matches!(unit, Resource::Own(_)) {
        format!("units.{unit}")
    } else {
        unit.to_string()
    })
}

/// The units that jobs are charged in, and any other that these terms ask for.
pub fn award_units(terms: &Terms) -> Vec<Resource> {
    let mut units = centre::rules().charged_units();
    let asked = terms.amounts().into_iter().map(|pair| pair.0);
    units.extend(Vec::from_iter(
        asked.filter(|unit| *unit != Resource::Storage && !units.contains(unit)),
    ));
    units
}

/// Reads an award's amount of each unit.
pub fn amounts_in(fields: &mut Fields) -> BTreeMap<Resource, Minutes> {
    let rules = centre::rules();
    let units = BTreeSet::from_iter(
        rules.charged_units().into_iter().chain([Resource::Cpu, Resource::Gpu]),
    );
    units
        .into_iter()
        .filter_map(|unit| {
            Some((unit, fields.optional_amount(field_of(unit), rules.units.of(unit))?))
        })
        .collect()
}

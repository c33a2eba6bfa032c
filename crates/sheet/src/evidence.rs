//! Choosing between two ways of writing, such as day first and month first, from the cells that
//! can only be read in one of them.

use std::fmt::Display;

use crate::Problem;
use crate::record::Record;

pub trait Convention: Copy + PartialEq + Display {
    const BOTH: [Self; 2];
    /// The option that settles the matter.
    const FLAG: &'static str;
}

/// What a cell means under each of `Convention::BOTH`.
pub type Readings<T> = [Option<T>; 2];

pub struct Evidence<C> {
    stated: Option<C>,
    /// For each convention, the first cell that allows no other.
    witnesses: [Option<String>; 2],
}

impl<C: Convention> Evidence<C> {
    pub fn new(stated: Option<C>) -> Self {
        Self { stated, witnesses: [None, None] }
    }

    pub fn is_stated(&self) -> bool {
        self.stated.is_some()
    }

    pub fn observe<T>(&mut self, record: &Record, column: usize, readings: &Readings<T>) {
        let witness = match readings {
            [Some(_), None] => &mut self.witnesses[0],
            [None, Some(_)] => &mut self.witnesses[1],
            _ => return,
        };
        witness.get_or_insert_with(|| record.describe(column));
    }

    /// Picks the cell's reading that fits the option or the file. `None` if it has no reading.
    pub fn choose<T: PartialEq + Display>(
        &self,
        record: &Record,
        column: usize,
        readings: Readings<T>,
    ) -> Result<Option<T>, Problem> {
        let (flag, [one, other]) = (C::FLAG, C::BOTH);
        let complaint = match (readings, self.stated) {
            ([None, None], _) => return Ok(None),
            ([first, second], Some(stated)) => match if stated == one { first } else { second } {
                Some(value) => return Ok(Some(value)),
                None => format!("does not fit {flag} {stated}. Correct the cell or the option."),
            },
            ([Some(only), None] | [None, Some(only)], None) => return Ok(Some(only)),
            ([Some(first), Some(second)], None) => match &self.witnesses {
                _ if first == second => return Ok(Some(first)),
                [Some(_), None] => return Ok(Some(first)),
                [None, Some(_)] => return Ok(Some(second)),
                [None, None] => format!(
                    "could be {first} or {second}. Add {flag} {one} for the first or \
                     {flag} {other} for the second."
                ),
                [Some(for_one), Some(for_other)] => format!(
                    "could be {first} or {second}, and the file has both ways of writing: \
                     {for_one} and {for_other}. Correct one of them, then add {flag} {one} or \
                     {flag} {other} if it is still unclear."
                ),
            },
        };
        Err(record.reject(column, &complaint))
    }
}

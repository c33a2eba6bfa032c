//! Jobs carry numbers for their user, account and QOS, while settings name them.

use std::collections::HashMap;

/// All the names in a workload. Add them before making the simulator, which copies them.
#[derive(Clone, Debug, Default)]
pub struct Names {
    pub users: Numbering,
    pub accounts: Numbering,
    pub qos: Numbering,
}

/// Numbers names from 0, in the order that they are met.
#[derive(Clone, Debug, Default)]
pub struct Numbering {
    names: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl Numbering {
    pub fn number(&mut self, name: &str) -> u32 {
        self.find(name).unwrap_or_else(|| {
            let number = self.names.len() as u32;
            self.names.push(name.to_owned());
            self.numbers.insert(name.to_owned(), number);
            number
        })
    }

    pub fn find(&self, name: &str) -> Option<u32> {
        self.numbers.get(name).copied()
    }

    /// Empty for a number that was never given.
    pub fn name(&self, number: u32) -> &str {
        self.names.get(number as usize).map_or("", String::as_str)
    }

    pub fn all(&self) -> &[String] {
        &self.names
    }
}

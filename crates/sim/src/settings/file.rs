//! Reads and writes policies as TOML, and holds the named presets.

use toml::{Table, Value};

use super::Settings;
use crate::{Policy, site};

pub const NAMES: [&str; 6] = ["easy", "fcfs", "conservative", "slurm", "nersc-2020", "fair-share"];

const PRESETS: [(&str, &str); 2] = [
    ("nersc-2020", include_str!("../../presets/nersc-2020.toml")),
    ("fair-share", include_str!("../../presets/fair-share.toml")),
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadSettings {
    #[error("There is no policy {:?}. Choose one of: {}", .0, NAMES.join(", "))]
    UnknownName(String),
    #[error("Write a setting as NAME=VALUE, such as backfill.depth=100")]
    NoValue,
    #[error("The policy cannot be read: {0}")]
    Unreadable(String),
}

fn unreadable(error: impl ToString) -> BadSettings {
    let message = error.to_string().trim_end().replace("\nin `", " in `");
    let counts = ["u32", "u64"].iter();
    BadSettings::Unreadable(counts.fold(message, |text, name| {
        text.replace(&format!("expected {name}"), "expected a whole number that is not negative")
    }))
}

impl Settings {
    pub fn named(name: &str) -> Result<Self, BadSettings> {
        let is_named = |other: &str| other.eq_ignore_ascii_case(name);
        if let Some(&policy) = Policy::ALL.iter().find(|policy| is_named(policy.as_str())) {
            return Ok(policy.into());
        }
        let preset = PRESETS.iter().find(|preset| is_named(preset.0));
        Self::from_toml(preset.ok_or_else(|| BadSettings::UnknownName(name.to_owned()))?.1)
    }

    /// What the file leaves out is as in the policy that its `extends` names, or else the default
    /// of its scheduler.
    pub fn from_toml(text: &str) -> Result<Self, BadSettings> {
        let mut table: Table = text.trim_start_matches('\u{feff}').parse().map_err(unreadable)?;
        let base = table.remove("extends").or_else(|| table.get("scheduler").cloned());
        let base = base.map_or("slurm".to_owned(), |name| plain(&name));
        Self::named(&base)?.merged(table)
    }

    pub fn to_toml(&self) -> String {
        let mut table = self.table();
        drop_empty(&mut table);
        table.to_string()
    }

    /// A copy with one `NAME=VALUE` changed: `backfill.interval=5m`, or Slurm's `bf_interval=300`.
    pub fn with(&self, assignment: &str) -> Result<Self, BadSettings> {
        let (name, value) = assignment.split_once('=').ok_or(BadSettings::NoValue)?;
        if let Some(changed) = site::with_setting(self, name.trim(), value.trim()) {
            return Ok(changed);
        }
        // Nobody types the quotes that TOML wants around a word.
        let quoted = || format!("{name}={}", Value::from(value.trim())).parse();
        self.merged(assignment.parse().or_else(|_| quoted()).map_err(unreadable)?)
    }

    /// Each setting that has a value, as `with` names it.
    pub fn list(&self) -> Vec<(String, String)> {
        let mut all = Vec::new();
        flatten("", &self.table(), &mut all);
        all
    }

    fn table(&self) -> Table {
        Table::try_from(self).unwrap_or_default()
    }

    fn merged(&self, changes: Table) -> Result<Self, BadSettings> {
        let mut table = Table::try_from(self).map_err(unreadable)?;
        merge(&mut table, changes);
        table.try_into().map_err(unreadable)
    }
}

fn merge(table: &mut Table, changes: Table) {
    for (name, change) in changes {
        match (table.get_mut(&name), change) {
            (Some(Value::Table(inner)), Value::Table(changes)) => merge(inner, changes),
            (_, change) => drop(table.insert(name, change)),
        }
    }
}

/// Removes empty tables, such as limits that limit nothing.
fn drop_empty(table: &mut Table) {
    table.retain(|_, value| {
        value.as_table_mut().is_none_or(|inner| {
            drop_empty(inner);
            !inner.is_empty()
        })
    });
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn flatten(prefix: &str, table: &Table, all: &mut Vec<(String, String)>) {
    for (name, value) in table {
        match value {
            Value::Table(inner) => flatten(&format!("{prefix}{name}."), inner, all),
            value => all.push((format!("{prefix}{name}"), plain(value))),
        }
    }
}

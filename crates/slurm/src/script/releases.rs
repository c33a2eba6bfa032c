//! What `sbatch` accepts in one release of Slurm and not in another.
//!
//! 22.05, 24.11 and 26.05 were tried. Where Slurm's change log does not date a change between them,
//! the releases in between get the benefit of the doubt.

use std::ops::Range;

use super::values;

/// A release of Slurm, as its year and month.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u8, pub u8);

impl Release {
    /// The range that holds every release.
    pub(super) const ALWAYS: Range<Self> = Self(0, 0)..Self(u8::MAX, 0);

    /// From a version such as `24.11.5`.
    pub fn parse(version: &str) -> Option<Self> {
        let (year, rest) = version.trim().split_once('.')?;
        Some(Self(year.parse().ok()?, values::split_number(rest).0.parse().ok()?))
    }
}

impl std::fmt::Display for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{:02}", self.0, self.1)
    }
}

/// The releases that were tried, newest first.
pub(super) const TRIED: [Release; 3] = [Release(26, 5), Release(24, 11), Release(22, 5)];
/// The first release in which a backslash keeps a space in a directive's word.
pub(super) const ESCAPED_SPACES: Release = Release(23, 2);

fn since(year: u8, month: u8) -> Range<Release> {
    Release(year, month)..Release::ALWAYS.end
}

fn before(year: u8, month: u8) -> Range<Release> {
    Release::ALWAYS.start..Release(year, month)
}

/// The releases that have the option of this long name.
pub fn with_option(name: &str) -> Range<Release> {
    match name {
        "autocomplete" | "container-id" | "extra" | "tres-per-task" => since(23, 2),
        "tres-bind" => since(23, 11),
        "oom-kill-step" | "resv-ports" | "segment" | "stepmgr" => since(24, 5),
        "container-type" | "external" | "resources" => since(25, 5),
        "consolidate-segments" | "spread-segments" => since(25, 11),
        "mem-update" => since(26, 5),
        "power" => before(24, 11),
        _ => Release::ALWAYS,
    }
}

/// The releases that take this value, given that it has the option's form.
pub fn with_value(name: &str, value: &str) -> Range<Release> {
    match (name, &*value.to_ascii_lowercase()) {
        ("nodes", sizes) if sizes.contains([',', ':']) => since(23, 2),
        ("signal", signal) if signal.contains("chld") || signal.contains("pipe") => since(23, 2),
        ("gres-flags", "enforce-binding" | "disable-binding") => Release::ALWAYS,
        ("gres-flags", _) => since(23, 11),
        ("exclusive", "topo") => since(24, 5),
        ("exclusive", "allocation") => since(25, 5),
        ("requeue", _) => since(25, 11),
        ("get-user-env", _) => before(26, 5),
        ("mem-bind", list) if list.split(',').any(|word| word == "sort") => before(26, 5),
        _ => Release::ALWAYS,
    }
}

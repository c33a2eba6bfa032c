//! One cluster's `sbatch`: its release, and the options that its plugins add.

use purser_domain::snapshot::Properties;

use super::options::{self, Spec};
use super::releases::{self, Release};

/// The setting in which a cluster lists its `plugin_options`, with commas, or says `none`.
pub const PLUGIN_OPTIONS_SETTING: &str = "SbatchPluginOptions";

/// What a cluster's `sbatch` accepts. The default, for an unknown one, takes what any release does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sbatch {
    pub release: Option<Release>,
    /// Long names. `None` where the cluster has not told them.
    pub plugin_options: Option<Vec<String>>,
}

impl Sbatch {
    /// From the settings of a cluster's snapshot.
    pub fn of(settings: &Properties) -> Self {
        let names = |list: &String| {
            let names = list.split(',').map(str::trim).filter(|name| !["", "none"].contains(name));
            names.map(str::to_owned).collect()
        };
        Self {
            release: settings.get("SLURM_VERSION").and_then(|version| Release::parse(version)),
            plugin_options: settings.get(PLUGIN_OPTIONS_SETTING).map(names),
        }
    }

    pub(super) fn is_among(&self, releases: std::ops::Range<Release>) -> bool {
        self.release.is_none_or(|release| releases.contains(&release))
    }

    /// Slurm's own option of this name, or else all that it abbreviates. A new option can make an
    /// old abbreviation ambiguous.
    pub(super) fn long(&self, name: &str) -> Vec<&'static Spec> {
        let found_in = |release: Release| {
            options::matching(name, |option| releases::with_option(option.name).contains(&release))
        };
        let clear = || releases::TRIED.into_iter().map(found_in).find(|found| found.len() == 1);
        self.release.map(found_in).or_else(clear).unwrap_or_else(|| options::long(name))
    }
}

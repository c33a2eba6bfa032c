//! Explains options and values that belong to a plugin, to `srun` or to another release of Slurm.

use std::ops::Range;

use purser_domain::why::Cause::BadDirective;
use purser_domain::why::Severity;
use purser_slurm::script::options::{self, Takes};
use purser_slurm::script::releases::{self, Release};
use purser_slurm::script::{Setting, Word, plugins, spelling};

use super::{MOST_CLUES, Source};
use crate::clue::Clue;
use crate::format::code;

/// Notes the options that only a plugin could add, if the cluster's plugins are unknown.
pub(super) fn plugin_notes(source: &Source) -> Vec<Clue> {
    let script = source.script;
    let unconfirmed = script.plugin_options.iter().filter(|word| {
        script.sbatch.plugin_options.is_none() && plugins::takes_value(&word.name()[2..]).is_none()
    });
    let note = |word: &Word| {
        let message = format!(
            "{} is not one of Slurm's own options, so it needs a plugin.",
            code(word.name())
        );
        let fix = "See that `sbatch --help` lists it on this cluster.";
        Clue::new(BadDirective, "plugin-option", message, fix)
            .severity(Severity::Advice)
            .on_line(word.place.line)
    };
    unconfirmed.take(MOST_CLUES).map(note).collect()
}

/// An option that this `sbatch` refuses, though it is spelt right.
pub(super) fn option(word: &Word, source: &Source) -> Option<Clue> {
    let name = word.name().strip_prefix("--")?;
    let clue = if spelling::is_of_srun(name) {
        let message =
            format!("{} is an option of srun, which sbatch does not have.", code(word.name()));
        Clue::new(BadDirective, "srun-option", message, "Move it to the line that calls `srun`.")
    } else {
        let [option] = options::long(name)[..] else { return None };
        other_release(&format!("--{}", option.name), releases::with_option(option.name), source)?
    };
    Some(clue.on_line(word.place.line))
}

/// A value that this `sbatch` refuses, though it has the right form.
pub(super) fn value(setting: &Setting, source: &Source) -> Option<Clue> {
    let Setting { option, value, place } = setting;
    let (Takes::Value(form) | Takes::OptionalValue(form)) = option.takes else { return None };
    let releases = form.accepts(value).then(|| releases::with_value(option.name, value))?;
    let clue = other_release(&format!("--{}={value}", option.name), releases, source)?;
    Some(clue.on_line(place.line))
}

fn other_release(what: &str, releases: Range<Release>, source: &Source) -> Option<Clue> {
    let release = source.script.sbatch.release.filter(|release| !releases.contains(release))?;
    let age = if release < releases.start { "a newer" } else { "an older" };
    let message = format!("{} needs {age} Slurm than this cluster's {release}.", code(what));
    let fix = "Do without it here. `man sbatch` on the cluster shows what its release takes.";
    Some(Clue::new(BadDirective, "other-release", message, fix))
}

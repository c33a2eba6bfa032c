//! Tells a slip in an option's name from an option that a plugin may add.

use super::options::{self, Takes};
use super::plugins;

/// Longer names are nobody's slip of the finger, and would be slow to compare.
const MAX_COMPARED_BYTES: usize = 40;
/// A name this short is often one letter away from an unrelated one, as `gpfs` is from `gpus`.
const SHORT_NAME_BYTES: usize = 5;

/// Options that Slurm has removed, and those that people bring from elsewhere.
const RENAMED: [(&str, &str); 24] = [
    ("workdir", "chdir"),
    ("work-dir", "chdir"),
    ("cwd", "chdir"),
    ("share", "oversubscribe"),
    ("walltime", "time"),
    ("wall-time", "time"),
    ("timelimit", "time"),
    ("time-limit", "time"),
    ("runtime", "time"),
    ("queue", "partition"),
    ("project", "account"),
    ("memory", "mem"),
    ("mem-per-node", "mem"),
    ("mem-per-core", "mem-per-cpu"),
    ("name", "job-name"),
    ("cores", "cpus-per-task"),
    ("ncpus", "cpus-per-task"),
    ("cpus", "cpus-per-task"),
    ("nnodes", "nodes"),
    ("email", "mail-user"),
    ("stdout", "output"),
    ("stderr", "error"),
    ("gpu", "gpus"),
    ("ngpus", "gpus"),
];

/// Options of `srun` that people put among the directives. No plugin can have their names.
const OF_SRUN: [&str; 16] = [
    "accel-bind",
    "bcast",
    "cpu-bind",
    "epilog",
    "exact",
    "immediate",
    "kill-on-bad-exit",
    "label",
    "mpi",
    "multi-prog",
    "overlap",
    "prolog",
    "pty",
    "task-epilog",
    "task-prolog",
    "unbuffered",
];

fn plain(name: &str) -> String {
    name.trim_start_matches('-').to_lowercase().replace('_', "-")
}

pub fn is_of_srun(name: &str) -> bool {
    OF_SRUN.contains(&&*plain(name))
}

/// The option of Slurm that a name, with or without its dashes, is most likely meant as.
pub fn option_meant(name: &str) -> Option<&'static str> {
    if is_of_srun(name) || plugins::takes_value(name.trim_start_matches('-')).is_some() {
        return None;
    }
    let name = plain(name);
    let renamed = RENAMED.iter().find(|pair| pair.0 == name).map(|pair| pair.1);
    renamed.or_else(|| closest(&name, options::all().map(|option| option.name)))
}

/// Whether a long option that Slurm does not have is evidently no plugin's either.
pub(super) fn is_mistake(name: &str, value: Option<&str>) -> bool {
    let Some(meant) = option_meant(name) else {
        return is_of_srun(name) || !plugins::is_name(name);
    };
    let fits = |takes| match (takes, value) {
        (Takes::Value(form) | Takes::OptionalValue(form), Some(value)) => form.accepts(value),
        (Takes::Value(_), None) | (Takes::Nothing, Some(_)) => false,
        _ => true,
    };
    name.len() > SHORT_NAME_BYTES || options::long(meant).iter().any(|option| fits(option.takes))
}

/// The name that `typed` is most likely a slip for.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if typed.len() > MAX_COMPARED_BYTES {
        return None;
    }
    let typed = typed.to_lowercase();
    let near = known.into_iter().filter(|name| name.len().abs_diff(typed.len()) <= 2);
    let distances = near.map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name));
    distances
        .filter(|(distance, _)| *distance <= (typed.len() / 4).clamp(1, 2))
        .min()
        .map(|nearest| nearest.1)
}

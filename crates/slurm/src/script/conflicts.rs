//! Finds options that `sbatch` does not take together.

use super::releases::Release;
use super::values::{self, number};
use super::{Gres, Problem, Sbatch, Setting};

/// The release assumed for an unknown cluster. Conflicts of later releases are not reported.
const ASSUMED: Release = Release(24, 11);

/// From release `since` on, `these` options conflict with `those` if `when` holds for their values.
struct Rule {
    these: &'static [&'static str],
    those: &'static [&'static str],
    since: Release,
    when: fn(&str, &str) -> bool,
}

const fn never(these: &'static [&'static str], those: &'static [&'static str]) -> Rule {
    Rule { these, those, since: Release::ALWAYS.start, when: |_, _| true }
}

impl Rule {
    const fn since(self, year: u8, month: u8) -> Self {
        Self { since: Release(year, month), ..self }
    }

    const fn when(self, when: fn(&str, &str) -> bool) -> Self {
        Self { when, ..self }
    }
}

static RULES: &[Rule] = &[
    never(&["core-spec"], &["thread-spec"]),
    never(&["bb"], &["bbf"]),
    never(&["mem"], &["mem-per-cpu", "mem-per-gpu"]),
    never(&["mem-per-cpu"], &["mem-per-gpu"]),
    never(&["cpus-per-task"], &["cpus-per-gpu"]),
    never(
        &["ntasks-per-gpu", "ntasks-per-tres"],
        &["ntasks-per-node", "tasks-per-node", "gpus-per-task", "gpus-per-socket", "tres-per-task"],
    ),
    never(&["exclusive"], &["oversubscribe"]).since(23, 2),
    never(&["tres-per-task"], &["cpus-per-task", "cpus-per-gpu"])
        .when(|list, _| Gres::per_task(list, "cpu").is_some())
        .since(24, 11),
    never(&["tres-per-task"], &["gpus-per-task"])
        .when(|list, _| Gres::per_task(list, "gpu").is_some())
        .since(24, 11),
    never(&["distribution"], &["nodes"])
        .when(|order, _| order.to_ascii_lowercase().starts_with("arbitrary"))
        .since(24, 11),
    never(&["ntasks-per-core"], &["threads-per-core"])
        .when(|tasks, threads| number(tasks) > number(threads))
        .since(24, 11),
    never(&["gres"], &["gpus-per-node"])
        .when(|list, _| list.split(',').filter_map(Gres::parse).any(|gres| gres.name == "gpu"))
        .since(26, 5),
    never(&["segment"], &["nodes"]).when(leaves_nodes_over).since(26, 5),
];

fn leaves_nodes_over(segment: &str, nodes: &str) -> bool {
    let sizes = number(segment).zip(values::nodes(nodes));
    sizes.is_some_and(|(segment, (least, _))| {
        least > segment && least.checked_rem(segment) > Some(0)
    })
}

pub fn conflicts(settings: &[Setting], sbatch: &Sbatch) -> impl Iterator<Item = Problem> {
    let release = sbatch.release.unwrap_or(ASSUMED);
    let last =
        |names: &[&str]| settings.iter().rposition(|setting| names.contains(&setting.option.name));
    RULES.iter().filter(move |rule| rule.since <= release).filter_map(move |rule| {
        let (one, other) = (last(rule.these)?, last(rule.those)?);
        let [first, second] = [one.min(other), one.max(other)].map(|at| &settings[at]);
        (rule.when)(&settings[one].value, &settings[other].value)
            .then(|| Problem::Conflict(first.clone(), second.clone()))
    })
}

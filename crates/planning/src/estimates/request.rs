//! Converts a planner question into `sbatch` options.

use std::collections::BTreeMap;

use purser_domain::estimate::Question;
use purser_domain::price::MAX_TIME_LIMIT_MINUTES;
use purser_domain::why::{MAX_TEXT_BYTES, TOO_MUCH_TEXT};
use purser_platform::checks::Checks;
use purser_platform::{Error, Result};
use purser_slurm::script::{Problem, Script};

const MOST_OPTION_BYTES: usize = 64 * 1024;

/// `sbatch`'s options by their long names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Options {
    pub values: BTreeMap<&'static str, String>,
    /// The memory of the whole job, which no option can express exactly.
    pub memory_mib: Option<i64>,
}

impl Options {
    pub fn of(question: &Question) -> Result<Self> {
        check(question)?;
        let mut script = Script::default();
        let texts = [("script", &question.script), ("arguments", &question.arguments)];
        for (field, text) in
            texts.into_iter().filter_map(|(field, text)| Some((field, text.as_ref()?)))
        {
            let parsed = match field {
                "script" => Script::parse(&text.replace("\r\n", "\n")),
                _ => Script::parse_arguments(text).0,
            };
            if let Some(remedy) = parsed.problems.iter().find_map(remedy) {
                return Err(Error::invalid(field, remedy));
            }
            Checks::default()
                .that(
                    parsed.components.len() <= 1,
                    field,
                    "Plan one component of a heterogeneous job at a time",
                )
                .finish()?;
            script = script.submitted_with(parsed);
        }
        // Only names, paths and comments have such characters, and they do not affect the start.
        let is_plain = |value: &str| {
            !value.contains(|c: char| c.is_whitespace() || c.is_control() || "\"'\\#".contains(c))
        };
        let values = script
            .settings()
            .filter(|setting| is_plain(&setting.value))
            .map(|setting| (setting.option.name, setting.value.clone()));
        let mut options = Self {
            values: values.collect(),
            memory_mib: question.memory_mib.filter(|memory| *memory > 0),
        };
        // The length is limited because every alternative parses the options again.
        let length: usize = options.values.values().map(String::len).sum();
        let too_long =
            format!("Shorten the options: together they may have {} KiB", MOST_OPTION_BYTES / 1024);
        Checks::default().that(length <= MOST_OPTION_BYTES, "script", too_long).finish()?;
        let number =
            |value: Option<i64>| value.filter(|count| *count > 0).map(|count| count.to_string());
        let request = script.request();
        let nodes = question.nodes.or(request.nodes).unwrap_or(1);
        let tasks =
            request.tasks.unwrap_or(nodes.saturating_mul(request.tasks_per_node.unwrap_or(1)));
        let cpus =
            question.cpus.unwrap_or(tasks.saturating_mul(request.cpus_per_task.unwrap_or(1)));
        let per_cpu = options.memory_mib.map(|memory| (memory / cpus.max(1)).max(1));
        let fields: [(_, _, &[&str]); 10] = [
            ("account", question.account.clone(), &[]),
            ("partition", question.partition.clone(), &[]),
            ("qos", question.qos.clone(), &[]),
            ("reservation", question.reservation.clone(), &[]),
            ("dependency", question.dependency.clone(), &[]),
            ("nodes", number(question.nodes), &[]),
            ("ntasks", number(question.cpus), &["cpus-per-task", "ntasks-per-node"]),
            ("gpus", number(question.gpus), &["gres", "gpus-per-node", "gpus-per-task"]),
            ("mem-per-cpu", number(per_cpu), &["mem", "mem-per-gpu"]),
            ("time", question.time_limit_minutes.map(purser_domain::duration::slurm_limit), &[]),
        ];
        for (name, value, replaced) in fields {
            let Some(value) = value else { continue };
            Checks::default()
                .that(is_plain(&value), name, format!("Give the {name} without quotes or #"))
                .finish()?;
            options.values.retain(|option, _| !replaced.contains(option));
            options.values.insert(name, value);
        }
        Ok(options)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    pub fn with(&self, name: &'static str, value: impl ToString) -> Self {
        let mut options = self.clone();
        options.values.insert(name, value.to_string());
        options
    }

    /// Asks for `tasks` parallel tasks, each with its cores and GPUs on one node.
    pub fn for_tasks(&self, tasks: i64, cpus: i64, gpus: i64) -> Self {
        let mut options = self.with("ntasks", tasks).with("cpus-per-task", cpus);
        options.memory_mib = self.memory_mib.map(|memory| memory.saturating_mul(tasks));
        options.values.remove("gpus");
        options.values.extend((gpus > 0).then(|| ("gpus-per-task", gpus.to_string())));
        options
    }

    /// A batch script with these options.
    pub fn script(&self) -> String {
        format!("#!/bin/bash\n{}\ntrue\n", self.directives(&Self::default()).join("\n"))
    }

    /// Returns the `#SBATCH` lines for the options that differ from those of `other`.
    pub fn directives(&self, other: &Self) -> Vec<String> {
        let changed = self.values.iter().filter(|(name, value)| other.get(name) != Some(value));
        changed
            .map(|(name, value)| {
                format!("#SBATCH --{name}{}{value}", if value.is_empty() { "" } else { "=" })
            })
            .collect()
    }
}

fn check(question: &Question) -> Result<()> {
    let mut checks = Checks::default();
    for (field, name) in [
        ("account", &question.account),
        ("partition", &question.partition),
        ("qos", &question.qos),
        ("reservation", &question.reservation),
        ("dependency", &question.dependency),
    ] {
        name.iter().for_each(|name| _ = checks.name(field, name));
    }
    for (field, value, range) in [
        ("nodes", question.nodes, 1..=1_000_000),
        ("cpus", question.cpus, 1..=100_000_000),
        ("gpus", question.gpus, 0..=1_000_000),
        ("memory_mib", question.memory_mib, 0..=1 << 40),
        ("time_limit_minutes", question.time_limit_minutes, 1..=MAX_TIME_LIMIT_MINUTES),
        ("runtime_minutes", question.runtime_minutes, 1..=MAX_TIME_LIMIT_MINUTES),
    ] {
        value.into_iter().for_each(|value| _ = checks.within(field, value, range.clone()));
    }
    for (field, time) in [("begin", question.begin), ("deadline", question.deadline)] {
        time.into_iter().for_each(|time| _ = checks.time(field, time));
    }
    for (field, text) in [("script", &question.script), ("arguments", &question.arguments)] {
        checks.that(
            text.as_ref().is_none_or(|text| text.len() <= MAX_TEXT_BYTES),
            field,
            TOO_MUCH_TEXT,
        );
    }
    let is_spread_thin =
        question.nodes.zip(question.cpus).is_some_and(|(nodes, cpus)| cpus < nodes);
    checks.that(!is_spread_thin, "cpus", "Give at least one core for each node").finish()
}

/// Says how to fix a problem. `None` if it is harmless here, so that a few pasted lines will do.
fn remedy(problem: &Problem) -> Option<String> {
    Some(match problem {
        Problem::Empty | Problem::NoShebang | Problem::DosLineEnds | Problem::NulCharacter => {
            return None;
        }
        Problem::UnmatchedQuote(_) => "Close the quote that is left open".to_owned(),
        Problem::UnknownOption(word) | Problem::StrayWord(word, _) => {
            format!("Correct or remove {:.60}, which is no option of sbatch", word.text)
        }
        Problem::AmbiguousOption(word, meant) => {
            format!("Write {:.60} in full: --{}", word.text, meant.join(" or --"))
        }
        Problem::MissingValue(option, _) => format!("Give --{} a value", option.name),
        Problem::UnwantedValue(given) | Problem::BadValue(given) => {
            format!("Correct --{}: it does not take {:.60}", given.option.name, given.value)
        }
        Problem::Conflict(one, other) => {
            format!("Give either --{} or --{}", one.option.name, other.option.name)
        }
    })
}

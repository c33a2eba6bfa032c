//! From a question to what Slurm would give the job, by way of `sbatch`'s own options.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use purser_domain::estimate::{PlannedJob, Question};
use purser_domain::price::{MAX_BILLING, MAX_TIME_LIMIT_MINUTES, Size};
use purser_domain::run::Details;
use purser_domain::snapshot::QueuedJob;
use purser_domain::why::{MAX_TEXT_BYTES, Severity, TOO_MUCH_TEXT};
use purser_domain::{Minutes, Rate};
use purser_estimate::live::Start;
use purser_explain::Knowledge;
use purser_slurm::script::{Problem, Script};

use super::forecasts::Known;
use super::moment;
use crate::checks::{Checks, is_name};
use crate::clusters::partitions::Partition;
use crate::ledger::tariff::Tariff;
use crate::{Error, Result};

/// `sbatch`'s options by their long names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Options {
    pub values: BTreeMap<&'static str, String>,
    /// Of the whole job, which no option can say exactly.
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
        // Only names, paths and comments have such characters, and they bear on no start.
        let is_plain = |value: &str| {
            !value.contains(|c: char| c.is_whitespace() || c.is_control() || "\"'\\#".contains(c))
        };
        let values = script
            .settings()
            .filter(|it| is_plain(&it.value))
            .map(|it| (it.option.name, it.value.clone()));
        let mut options =
            Self { values: values.collect(), memory_mib: question.memory_mib.filter(|it| *it > 0) };
        let number = |value: Option<i64>| value.filter(|it| *it > 0).map(|it| it.to_string());
        let per_cpu = options.memory_mib.map(|it| (it / question.cpus.unwrap_or(1)).max(1));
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
            options.values.retain(|it, _| !replaced.contains(it));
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

    /// The lines for those that `other` does not have alike.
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
            text.as_ref().is_none_or(|it| it.len() <= MAX_TEXT_BYTES),
            field,
            TOO_MUCH_TEXT,
        );
    }
    checks.finish()
}

/// `None` for what does not change the request, so that a few pasted lines will do.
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
        Problem::UnwantedValue(it) | Problem::BadValue(it) => {
            format!("Correct --{}: it does not take {:.60}", it.option.name, it.value)
        }
        Problem::Conflict(one, other) => {
            format!("Give either --{} or --{}", one.option.name, other.option.name)
        }
    })
}

/// One cluster as one person would meet it.
pub(super) struct Venue {
    pub known: Arc<Known>,
    pub rules: purser_explain::cluster::Cluster,
    pub tariff: Tariff,
}

#[derive(Clone)]
pub(super) struct Placed {
    pub options: Options,
    pub job: PlannedJob,
    pub queued: QueuedJob,
    pub partition: Partition,
    pub rate: Rate,
    pub cost: Minutes,
    /// Why Slurm would refuse it or never start it, and what to do.
    pub refusal: Vec<String>,
}

impl Venue {
    /// The time that an option gives, if it is there.
    pub fn moment(&self, options: &Options, name: &str) -> Result<Option<DateTime<Utc>>> {
        let zone = self
            .known
            .cluster
            .timezone
            .as_ref()
            .and_then(|it| it.parse().ok())
            .unwrap_or(chrono_tz::UTC);
        let wrong =
            || Error::invalid(name, format!("Give --{name} in a form such as {}", moment::FORMS));
        options
            .get(name)
            .map(|text| moment::parse(text, self.rules.now, zone).ok_or_else(wrong))
            .transpose()
    }

    pub fn place(&self, options: Options, begin: Option<DateTime<Utc>>) -> Result<Placed> {
        let text =
            format!("#!/bin/bash\n{}\ntrue\n", options.directives(&Options::default()).join("\n"));
        let request = Script::parse(&text).request();
        let found = self.rules.place(&request);
        let partition = found
            .as_ref()
            .and_then(|job| self.known.partitions.iter().find(|it| it.name == job.partition.name));
        let (Some(found), Some(partition)) = (&found, partition) else {
            let names = self
                .known
                .partitions
                .iter()
                .filter(|it| !it.retired && is_name(&it.name))
                .map(|it| &*it.name);
            let names = names.collect::<Vec<_>>().join(", ");
            return Err(Error::invalid(
                "partition",
                format!("Give a partition of {}: {names}", self.known.cluster.name),
            ));
        };
        let (shape, missing) =
            (found.shape, "Give a time limit: this partition has none of its own");
        let minutes = shape
            .minutes
            .filter(|it| *it <= MAX_TIME_LIMIT_MINUTES)
            .ok_or_else(|| Error::invalid("time_limit_minutes", missing))?;
        let size = Size {
            cpus: shape.cpus,
            memory_mib: options.memory_mib.unwrap_or(shape.memory_mib),
            gpus: shape.gpus,
        };
        let job = PlannedJob {
            cluster: self.known.cluster.name.clone(),
            partition: partition.name.clone(),
            account: found.account.clone(),
            qos: found.qos.clone(),
            nodes: shape.nodes,
            cpus: size.cpus,
            gpus: size.gpus,
            memory_mib: size.memory_mib,
            billing: partition.weights.unwrap_or_default().billing(size).min(MAX_BILLING),
            time_limit_minutes: minutes,
        };
        let text_of = |name| options.get(name).map(str::to_owned);
        let queued = QueuedJob {
            user: self.rules.user.clone(),
            account: job.account.clone().unwrap_or_default(),
            partition: job.partition.clone(),
            qos: job.qos.clone(),
            reservation: text_of("reservation"),
            nodes: job.nodes,
            cpus: job.cpus,
            gpus: job.gpus,
            memory_mib: job.memory_mib,
            time_limit_minutes: Some(minutes),
            submitted_at: self.rules.now,
            priority: options.get("hold").map(|_| 0),
            dependency: text_of("dependency"),
            eligible_at: begin,
            ..QueuedJob::default()
        };
        let details = Details {
            qos: job.qos.clone(),
            reservation: text_of("reservation"),
            ..Details::default()
        };
        let rate = self.tariff.rate(partition.id, &details, self.rules.now);
        let checked =
            purser_explain::check(&text, Knowledge { cluster: Some(&self.rules), site_rules: &[] });
        let mut findings =
            checked.into_iter().flat_map(|it| it.findings).filter(|_| partition.hardware.is_some());
        let error = findings.find(|it| it.severity == Severity::Error);
        let refusal = error
            .into_iter()
            .flat_map(|it| [it.message, it.fix])
            .map(|it| it.replace('`', ""))
            .collect();
        Ok(Placed {
            cost: rate.hold(job.billing, minutes),
            partition: partition.clone(),
            options,
            job,
            queued,
            rate,
            refusal,
        })
    }

    pub fn start(&self, job: &QueuedJob) -> Start {
        match self.known.queue_taken_at {
            Some(_) => self.known.forecast.of_new(job),
            None => Start::Unknown,
        }
    }
}

//! What a job asks for, before the cluster's defaults.

use std::collections::BTreeMap;

use purser_domain::tres;

use super::Setting;
use super::values::{self, Array, TimeLimit, number};

/// Requested memory, in MiB. `PerNode(0)` means all of each node's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    PerNode(i64),
    PerCpu(i64),
    PerGpu(i64),
}

/// A generic resource, or a licence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gres {
    pub name: String,
    pub kind: Option<String>,
    pub count: i64,
}

impl Gres {
    /// `gpu`, `gpu:2`, `gpu:a100` or `gres/gpu:a100:2`. `None` if it has another form.
    pub fn parse(text: &str) -> Option<Self> {
        let text =
            ["gres:", "gres/"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
        let count = |text: &str| tres::count(&text.to_ascii_uppercase());
        let (name, kind, count) = match text.splitn(4, ':').collect::<Vec<_>>()[..] {
            [name] => (name, None, 1),
            [name, last] => {
                count(last).map_or((name, Some(last), 1), |amount| (name, None, amount))
            }
            [name, kind, last] => (name, Some(kind), count(last)?),
            _ => return None,
        };
        let is_name = |text: &str| !text.is_empty() && !text.contains(['=', ' ']);
        (is_name(name) && number(name).is_none() && kind.is_none_or(is_name)).then(|| Self {
            name: name.to_owned(),
            kind: kind.map(str::to_owned),
            count,
        })
    }

    /// The value of `--gpus` and its kin: `2` or `a100:2`.
    pub fn parse_gpus(text: &str) -> Option<Self> {
        Self::parse(&format!("gpu:{}", text.split(',').next()?))
    }

    /// The entry for `cpu` or `gpu` in a list of `--tres-per-task`.
    pub(super) fn per_task(list: &str, name: &str) -> Option<Self> {
        let mut all = list.split(',').filter_map(|entry| Self::parse(&entry.replace('=', ":")));
        all.find(|gres| gres.name.eq_ignore_ascii_case(name))
    }
}

/// The settings of one job, parsed. A value that cannot be read is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub account: Option<String>,
    /// The job runs in whichever can start it first.
    pub partitions: Vec<String>,
    pub qos: Option<String>,
    pub time: Option<TimeLimit>,
    /// The fewest nodes that will do.
    pub nodes: Option<i64>,
    pub tasks: Option<i64>,
    pub tasks_per_node: Option<i64>,
    pub cpus_per_task: Option<i64>,
    pub cpus_per_gpu: Option<i64>,
    pub memory: Option<Memory>,
    /// The generic resources for each node, GPUs included.
    pub gres: Vec<Gres>,
    pub gpus: Option<Gres>,
    pub gpus_per_task: Option<Gres>,
    pub is_exclusive: bool,
    pub array: Option<Array>,
    pub licenses: Vec<Gres>,
    /// Any one of its licences will do.
    pub needs_one_license: bool,
    /// The last setting of each option, by its long name.
    pub settings: BTreeMap<&'static str, Setting>,
}

impl Request {
    pub fn from_settings(all: &[Setting]) -> Self {
        let settings: BTreeMap<_, _> =
            all.iter().map(|setting| (setting.option.name, setting)).collect();
        let text = |name: &str| settings.get(name).map(|setting| setting.value.as_str());
        let count = |name: &str| text(name).and_then(number);
        let size = |name: &str| text(name).and_then(values::mebibytes);
        let list = |name: &str| {
            text(name).unwrap_or_default().split(',').filter(|entry| !entry.is_empty())
        };
        let gpus = |name: &str| text(name).and_then(Gres::parse_gpus).filter(|gres| gres.count > 0);
        let gres = list("gres").filter(|entry| *entry != "none").filter_map(Gres::parse);
        let per_task = |name: &str| Gres::per_task(text("tres-per-task")?, name);
        Self {
            account: text("account").filter(|name| !name.is_empty()).map(str::to_owned),
            partitions: list("partition").map(str::to_owned).collect(),
            qos: text("qos").filter(|name| !name.is_empty()).map(str::to_owned),
            time: text("time").and_then(values::time_limit),
            nodes: text("nodes").and_then(values::nodes).map(|range| range.0),
            tasks: count("ntasks"),
            tasks_per_node: count("ntasks-per-node").or(count("tasks-per-node")),
            cpus_per_task: count("cpus-per-task").or(per_task("cpu").map(|gres| gres.count)),
            cpus_per_gpu: count("cpus-per-gpu"),
            memory: (size("mem").map(Memory::PerNode))
                .or(size("mem-per-cpu").map(Memory::PerCpu))
                .or(size("mem-per-gpu").map(Memory::PerGpu)),
            gres: gres.filter(|gres| gres.count > 0).chain(gpus("gpus-per-node")).collect(),
            gpus: gpus("gpus"),
            gpus_per_task: gpus("gpus-per-task").or(per_task("gpu")),
            is_exclusive: text("exclusive").is_some_and(|mode| {
                ["", "exclusive", "allocation"].contains(&&*mode.to_ascii_lowercase())
            }),
            array: text("array").and_then(values::array),
            licenses: list("licenses")
                .flat_map(|entry| entry.split('|'))
                .filter_map(Gres::parse)
                .collect(),
            needs_one_license: text("licenses").is_some_and(|names| names.contains('|')),
            settings: settings.iter().map(|(name, setting)| (*name, (*setting).clone())).collect(),
        }
    }

    /// The value of any option, by its long name.
    pub fn text(&self, option: &str) -> Option<&str> {
        self.settings.get(option).map(|setting| setting.value.as_str())
    }

    /// Its generic resources, in whichever way they are counted.
    pub fn all_gres(&self) -> impl Iterator<Item = &Gres> {
        self.gres.iter().chain(&self.gpus).chain(&self.gpus_per_task)
    }

    pub fn asks_for_gpus(&self) -> bool {
        self.all_gres().any(|gres| ["gpu", "shard", "mps"].contains(&&*gres.name))
            || self.text("gpus-per-socket").is_some()
    }

    /// `None` without a limit, or without `--time`.
    pub fn minutes(&self) -> Option<i64> {
        match self.time? {
            TimeLimit::Minutes(minutes) => Some(minutes),
            TimeLimit::Unlimited => None,
        }
    }
}

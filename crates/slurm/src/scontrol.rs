//! Reads `scontrol show config`, and `scontrol --oneliner show` of nodes, partitions and
//! reservations. It must run with `SLURM_TIME_FORMAT=%s`.

use std::collections::HashMap;

use purser_domain::snapshot::{Node, PartitionState, Properties, Reservation};
use purser_domain::tres::{self, Tres, whole_number};
use purser_domain::weights::{BillingRule, Weights};

use crate::listing::{self, Unreadable, epoch, free_text};

/// Settings whose names have one of these can hold a password or a key.
const SECRET_SETTINGS: [&str; 9] = [
    "Pass",
    "PrivateKey",
    "Secret",
    "Token",
    "AuthInfo",
    "AuthAltParameters",
    "StorageParameters",
    "JobCompLoc",
    "JobCompParams",
];

/// A node with one of these in its state takes no new job.
const UNAVAILABLE: [&str; 8] =
    ["DOWN", "DRAIN", "ERROR", "FAIL", "FUTURE", "INVAL", "NOT_RESPONDING", "UNKNOWN"];

/// The controller's settings, without secrets and without the plugins' sections that follow.
pub fn settings(text: &str) -> Result<Properties, Unreadable> {
    let own_section = text.lines().take_while(|line| !line.is_empty());
    let mut settings = listing::properties(own_section.filter_map(|line| line.split_once('=')));
    settings.retain(|name, _| !SECRET_SETTINGS.iter().any(|secret| name.contains(secret)));
    match settings.contains_key("ClusterName") {
        true => Ok(settings),
        false => Err(Unreadable::new("scontrol show config", text)),
    }
}

pub fn nodes(text: &str) -> Result<Vec<Node>, Unreadable> {
    records(text, "NodeName", |name, node| {
        let get = |key| node.get(key).map_or("", String::as_str);
        let list = |key| get(key).split(',').filter_map(listing::word).collect();
        let state = node.get("State")?;
        // The reason ends in who gave it, and when.
        let reason = get("Reason").rsplit_once(" [").map_or(get("Reason"), |(words, _)| words);
        Some(Node {
            name,
            partitions: list("Partitions"),
            state: state.clone(),
            is_up: !state.ends_with('*') && !UNAVAILABLE.iter().any(|flag| state.contains(flag)),
            cpus: whole_number(get("CPUEfctv")).or(whole_number(get("CPUTot")))?,
            cpus_in_use: whole_number(get("CPUAlloc"))?,
            gpus: Tres::parse(get("CfgTRES"))?.gpus.max(tres::gpus_in_gres(get("Gres"))),
            gpus_in_use: Tres::parse(get("AllocTRES"))?.gpus,
            memory_mib: whole_number(get("RealMemory"))?,
            memory_mib_in_use: whole_number(get("AllocMem"))?,
            features: list("AvailableFeatures"),
            reason: free_text(reason),
            gres: tres::generic_resources(get("Gres")),
            tmp_disk_mib: whole_number(get("TmpDisk")),
            threads_per_core: whole_number(get("ThreadsPerCore")),
            sockets: whole_number(get("Sockets")),
        })
    })
}

/// Reads the partitions. `settings` tell how their billing weights combine.
pub fn partitions(text: &str, settings: &Properties) -> Result<Vec<PartitionState>, Unreadable> {
    let rule =
        BillingRule::of_priority_flags(settings.get("PriorityFlags").map_or("", |flags| flags));
    records(text, "PartitionName", |name, properties| {
        let minutes = |key| listing::minutes(properties.get(key)?);
        let weights = match properties.get("TRESBillingWeights") {
            Some(list) => Some(Weights::parse(list, rule).ok()?),
            None => None,
        };
        let state = PartitionState {
            name,
            is_default: properties.get("Default").is_some_and(|flag| flag == "YES"),
            max_time_minutes: minutes("MaxTime"),
            default_time_minutes: minutes("DefaultTime"),
            properties,
            ..PartitionState::default()
        };
        Some(state.with_weights(weights))
    })
}

pub fn reservations(text: &str) -> Result<Vec<Reservation>, Unreadable> {
    records(text, "ReservationName", |name, properties| {
        Some(Reservation {
            name,
            starts_at: epoch(properties.get("StartTime")?)?,
            ends_at: epoch(properties.get("EndTime")?)?,
            node_count: properties
                .get("NodeCnt")
                .and_then(|count| whole_number(count))
                .unwrap_or(0),
            properties,
        })
    })
}

/// The users' names by their ids, from `scontrol --oneliner show assoc_mgr flags=users`.
pub fn user_names(text: &str) -> HashMap<String, String> {
    let user = |line: &str| {
        let (name, rest) = line.strip_prefix("UserName=")?.split_once('(')?;
        Some((rest.split_once(')')?.0.to_owned(), name.to_owned()))
    };
    text.lines().filter_map(user).collect()
}

/// Reads each line that starts with `name_key=`. Others are notices, or continue a comment.
fn records<T>(
    text: &str,
    name_key: &str,
    read: impl Fn(String, Properties) -> Option<T>,
) -> Result<Vec<T>, Unreadable> {
    let record = |line| {
        let mut properties = listing::properties(pairs(line).into_iter());
        let record = properties.remove(name_key).and_then(|name| read(name, properties));
        record.ok_or_else(|| Unreadable::new("scontrol", line))
    };
    let opening = format!("{name_key}=");
    text.lines().filter(|line| line.starts_with(&opening)).map(record).collect()
}

/// A value can hold spaces, so it runs up to the next word that looks like `Name=`.
fn pairs(line: &str) -> Vec<(&str, &str)> {
    let starts_pair = |at: &usize| {
        let rest = &line[*at..];
        let after_name =
            rest.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
        rest.starts_with(|letter: char| letter.is_ascii_uppercase()) && after_name.starts_with('=')
    };
    let words = line.match_indices(' ').map(|(at, _)| at + 1);
    let bounds: Vec<usize> =
        [0].into_iter().chain(words.filter(starts_pair)).chain([line.len()]).collect();
    bounds.windows(2).filter_map(|pair| line[pair[0]..pair[1]].split_once('=')).collect()
}

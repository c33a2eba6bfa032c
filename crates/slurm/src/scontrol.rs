//! Reads `scontrol show config`, and `scontrol --oneliner show` of nodes, partitions and
//! reservations. It must run with `SLURM_TIME_FORMAT=%s`.

use purser_domain::price::Weights;
use purser_domain::snapshot::{Node, PartitionState, Properties, Reservation};

use crate::listing::{self, Unreadable, epoch, free_text};
use crate::tres::{self, Tres, whole_number};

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
            is_up: !state.ends_with('*') && !UNAVAILABLE.iter().any(|it| state.contains(it)),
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
        })
    })
}

/// `settings` tell how the weights combine.
pub fn partitions(text: &str, settings: &Properties) -> Result<Vec<PartitionState>, Unreadable> {
    let max_tres = settings.get("PriorityFlags").is_some_and(|flags| flags.contains("MAX_TRES"));
    records(text, "PartitionName", |name, properties| {
        let minutes = |key| listing::minutes(properties.get(key)?);
        let weights = match properties.get("TRESBillingWeights") {
            Some(list) => Some(weights(list, max_tres)?),
            None => None,
        };
        Some(PartitionState {
            name,
            is_default: properties.get("Default").is_some_and(|it| it == "YES"),
            max_time_minutes: minutes("MaxTime"),
            default_time_minutes: minutes("DefaultTime"),
            weights,
            properties,
        })
    })
}

pub fn reservations(text: &str) -> Result<Vec<Reservation>, Unreadable> {
    records(text, "ReservationName", |name, properties| {
        Some(Reservation {
            name,
            starts_at: epoch(properties.get("StartTime")?)?,
            ends_at: epoch(properties.get("EndTime")?)?,
            node_count: properties.get("NodeCnt").and_then(|it| whole_number(it)).unwrap_or(0),
            properties,
        })
    })
}

/// Other lines say that there is nothing to list, or go on with somebody's comment.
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
        let after_name = rest.trim_start_matches(|it: char| it.is_alphanumeric() || it == '_');
        rest.starts_with(|it: char| it.is_ascii_uppercase()) && after_name.starts_with('=')
    };
    let words = line.match_indices(' ').map(|(at, _)| at + 1);
    let bounds: Vec<usize> =
        [0].into_iter().chain(words.filter(starts_pair)).chain([line.len()]).collect();
    bounds.windows(2).filter_map(|pair| line[pair[0]..pair[1]].split_once('=')).collect()
}

/// `CPU=1.0,Mem=0.25G,GRES/gpu=2`. Of GPU types with weights of their own, the cheapest counts.
fn weights(list: &str, max_tres: bool) -> Option<Weights> {
    let mut weights = Weights { cpu: 0, memory_gib: 0, gpu: 0, max_tres };
    let mut typed_gpus = Vec::new();
    for entry in list.to_ascii_lowercase().split(',') {
        let (name, weight) = entry.trim().split_once('=')?;
        let unit = ['k', 'm', 'g', 't', 'p'].iter().position(|unit| weight.ends_with(*unit));
        let number: f64 = weight[..weight.len() - usize::from(unit.is_some())].parse().ok()?;
        let thousandths = |times: f64| (number * times * 1000.0).round() as i64;
        match name {
            "cpu" => weights.cpu = thousandths(1.0),
            // A bare weight is for each MiB.
            "mem" => weights.memory_gib = thousandths(1024_f64.powi(2 - unit.unwrap_or(1) as i32)),
            "gres/gpu" => weights.gpu = thousandths(1.0),
            _ if name.starts_with("gres/gpu:") => typed_gpus.push(thousandths(1.0)),
            _ => {}
        }
    }
    if weights.gpu == 0 {
        weights.gpu = typed_gpus.into_iter().min().unwrap_or(0);
    }
    Some(weights)
}

//! Validates an experiment's question, and applies its changes to the cluster and settings.

use chrono::{DateTime, Utc};
use purser_domain::amount::counted;
use purser_domain::lab::{Closure, Question};
use purser_domain::price::MAX_TIME_LIMIT_MINUTES;
use purser_platform::checks::Checks;
use purser_platform::{Error, Result};
use purser_sim::machine::{Cluster, Reservation};
use purser_sim::settings::Seconds;
use purser_sim::site::Site;
use purser_sim::{Names, Settings};

use super::workload::Workload;

const MOST_DAYS: i64 = 366;
const MOST_CHANGES: usize = 100;
const MOST_NEW_NODES: i64 = 100_000;
/// A shorter longest limit would cut each long job into thousands.
const SHORTEST_MAX_TIME: Seconds = Seconds(600);

pub(super) fn check(
    question: &Question,
    now: DateTime<Utc>,
    calendar: purser_domain::Calendar,
) -> Result<()> {
    let Question { from, to, settings, nodes, maintenance, reservations, .. } = question;
    let mut checks = Checks::default();
    checks.name("cluster", &question.cluster);
    question.title.iter().for_each(|title| _ = checks.text("title", title));
    match (*from, *to) {
        (Some(from), Some(to)) => checks
            .time("from", calendar.midnight(from))
            .that(from <= calendar.day(now), "from", "Enter a first day that is not in the future")
            .that(from <= to, "to", "Enter a last day on or after the first")
            .that(
                (to - from).num_days() < MOST_DAYS,
                "to",
                format!("Choose at most {MOST_DAYS} days"),
            ),
        (None, Some(_)) => checks.that(false, "from", "Enter the first day too"),
        (Some(_), None) => checks.that(false, "to", "Enter the last day too"),
        (None, None) => &mut checks,
    };
    let lists = [
        ("settings", settings.len()),
        ("nodes", nodes.len()),
        ("maintenance", maintenance.len()),
        ("reservations", reservations.len()),
    ];
    for (field, count) in lists {
        checks.that(count <= MOST_CHANGES, field, format!("Give at most {MOST_CHANGES} of these"));
    }
    settings.iter().for_each(|line| _ = checks.text("settings", line));
    let added = nodes.iter().map(|entry| entry.change.max(0)).fold(0, i64::saturating_add);
    checks.that(
        added <= MOST_NEW_NODES,
        "nodes",
        format!("Add at most {}", counted(MOST_NEW_NODES, "node")),
    );
    for (field, closures) in [("maintenance", maintenance), ("reservations", reservations)] {
        for closure in closures {
            checks.time(field, closure.starts_at).time(field, closure.ends_at);
            checks.that(
                closure.starts_at < closure.ends_at,
                field,
                "Enter an end that is later than the start",
            );
            let is_relevant = match from.zip(*to) {
                Some((from, to)) => {
                    closure.ends_at > calendar.midnight(from)
                        && calendar.day(closure.starts_at) <= to
                }
                None => closure.ends_at > now,
            };
            let remedy = if from.is_some() {
                "Enter times within the period"
            } else {
                "Enter times in the future"
            };
            checks.that(is_relevant, field, remedy);
        }
    }
    if let Some(minutes) = question.max_time_minutes {
        checks.within(
            "max_time_minutes",
            minutes,
            SHORTEST_MAX_TIME.0 / 60..=MAX_TIME_LIMIT_MINUTES,
        );
    }
    checks.within("limit_percent", question.limit_percent.unwrap_or(100), 100..=10_000).finish()
}

pub(super) fn apply(question: &Question, site: &Site) -> Result<(Cluster, Settings)> {
    let mut cluster = site.cluster.clone();
    for entry in &question.nodes {
        let partition = partition(&cluster, &entry.partition, "nodes")?;
        let (count, up) = (entry.change.unsigned_abs(), cluster.up_in(partition).len());
        match entry.change {
            0.. => cluster.grow(partition, count as u32),
            _ if count <= up as u64 => cluster.shrink(partition, count as u32),
            _ => return Err(too_few(&entry.partition, up, "nodes")),
        }
    }
    if cluster.up().next().is_none() {
        return Err(Error::invalid("nodes", "Leave the cluster at least one node"));
    }
    for (field, closures) in
        [("maintenance", &question.maintenance), ("reservations", &question.reservations)]
    {
        for closure in closures {
            cluster.reservations.push(reservation(&cluster, closure, field)?);
        }
    }
    Ok((cluster, settings(question, &site.settings)?))
}

fn partition(cluster: &Cluster, name: &str, field: &str) -> Result<u32> {
    cluster.partition(name).ok_or_else(|| {
        let names: Vec<&str> =
            cluster.partitions.iter().map(|partition| partition.name.as_str()).collect();
        Error::invalid(field, format!("Choose one of the partitions {}", names.join(", ")))
    })
}

fn too_few(owner: &str, up: usize, field: &str) -> Error {
    Error::invalid(
        field,
        format!(
            "{owner} has {} up. Take at least one of them, and no more than there are",
            counted(up as i64, "node")
        ),
    )
}

/// Builds a reservation on the last nodes, avoiding those already reserved at that time.
pub(super) fn reservation(
    cluster: &Cluster,
    closure: &Closure,
    field: &str,
) -> Result<Reservation> {
    let (start, end) = (closure.starts_at.timestamp(), closure.ends_at.timestamp());
    let mut nodes = match &closure.partition {
        Some(name) => cluster.up_in(partition(cluster, name, field)?),
        None => (0..)
            .zip(&cluster.nodes)
            .filter(|(_, node)| !node.is_down)
            .map(|(index, _)| index)
            .collect(),
    };
    if let Some(count) = closure.nodes {
        if !(1..=nodes.len() as i64).contains(&count) {
            return Err(too_few(
                closure.partition.as_deref().unwrap_or("The cluster"),
                nodes.len(),
                field,
            ));
        }
        let mut is_taken = vec![false; cluster.nodes.len()];
        let others =
            cluster.reservations.iter().filter(|other| other.start < end && start < other.end);
        others.flat_map(|other| &other.nodes).for_each(|&node| is_taken[node as usize] = true);
        nodes.reverse();
        nodes.sort_by_key(|&node| is_taken[node as usize]);
        nodes.truncate(count as usize);
    }
    Ok(Reservation { name: String::new(), start, end, nodes })
}

fn settings(question: &Question, today: &Settings) -> Result<Settings> {
    let mut settings = match &question.policy {
        Some(name) => {
            Settings::named(name).map_err(|error| Error::invalid("policy", error))?.at(today)
        }
        None => today.clone(),
    };
    for line in &question.settings {
        settings = settings
            .with(line)
            .map_err(|error| Error::invalid("settings", format!("{line}: {error}")))?;
    }
    if let Some(minutes) = question.max_time_minutes {
        settings.max_time = Seconds(60 * minutes);
    }
    if settings.max_time.bound().is_some() && settings.max_time < SHORTEST_MAX_TIME {
        return Err(Error::invalid(
            "settings",
            format!("Give max_time as {SHORTEST_MAX_TIME} or more"),
        ));
    }
    Ok(settings)
}

/// Warns of settings with no effect, or a mistyped name would pass for a harmless change.
pub(super) fn warnings(
    question: &Question,
    settings: &Settings,
    names: &Names,
    workload: &Workload,
) -> Vec<String> {
    let warning = |line: &String| {
        let path: Vec<&str> = line
            .split('=')
            .next()?
            .split('.')
            .map(|part| part.trim().trim_matches(['"', '\'']))
            .collect();
        let mut requests = workload
            .jobs
            .iter()
            .map(|subject| &subject.request)
            .chain(workload.running.iter().map(|running| &running.0));
        let has_owner = match path[..] {
            ["qos", name, ..] => requests.any(|request| names.qos.name(request.qos) == name),
            ["accounts", _, "users", name, ..] => {
                requests.any(|request| names.users.name(request.user) == name)
            }
            ["accounts", name, ..] => {
                requests.any(|request| names.accounts.name(request.account) == name)
            }
            _ => true,
        };
        let why = match path[..] {
            _ if !has_owner => "names a QOS, account or user that none of these jobs has",
            ["qos", _, "priority"] if settings.priority.qos == 0 => {
                "counts for nothing while the weight priority.qos is 0"
            }
            ["fair_share", ..] | ["accounts", .., "shares"]
                if settings.priority.fair_share == 0 =>
            {
                "counts for nothing while the weight priority.fair_share is 0"
            }
            _ => return None,
        };
        Some(format!("{line} {why}."))
    };
    question.settings.iter().filter_map(warning).collect()
}

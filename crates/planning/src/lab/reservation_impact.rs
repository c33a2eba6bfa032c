//! Measures how a reservation delays other jobs, by simulating them with and without it.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::{DateTime, Duration, NaiveDate, Utc};
use purser_domain::lab::Closure;
use purser_domain::{ClusterId, text_enum};
use purser_platform::{Error, Portal, Result, work_priority};
use purser_sim::machine::Cluster;
use purser_sim::site::Site;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bench::DEEPEST_BACKFILL;
use super::trial::{Conditions, Progress, StopsWhenDropped, Trial};
use super::workload::Workload;
use super::{change, setup};

const WEEKS_COMPARED: usize = 3;
const WEEKS_TRIED: i64 = 8;
/// Of a repeating reservation, only the blocks that start within this time are simulated.
const SIMULATED: Duration = Duration::days(14);
/// The days before a block in which nodes drain, and those after in which the backlog clears.
const MARGIN: Duration = Duration::days(3);
/// For a later start, future jobs matter more than today's queue, so history is used.
const HORIZON: Duration = Duration::days(2);
/// A shorter delay is only the scheduler's own jitter.
const NOTICEABLE_SECONDS: i64 = 300;
const PROJECTS_NAMED: usize = 5;
/// The simulation is given up after this long, since a manager's page may be waiting for it.
const TIME_LIMIT: std::time::Duration = std::time::Duration::from_secs(30);

pub struct Closing {
    pub partition: String,
    /// The reserving project. Delays to its own jobs do not count.
    pub project: String,
    pub nodes: i64,
    pub blocks: Vec<Range<DateTime<Utc>>>,
}

text_enum! {
    pub enum ImpactBasis {
        /// The jobs that run and wait now.
        Queue = "queue",
        /// The same hours of recent weeks, since it lies beyond today's queue.
        History = "history",
        /// The portal has neither.
        None = "none",
        /// There are too many jobs to simulate in half a minute.
        TooLarge = "too_large",
    }
}

purser_domain::text_schema!(ImpactBasis);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Impact {
    pub basis: ImpactBasis,
    pub simulated_at: DateTime<Utc>,
    /// How many blocks were simulated, counting from the first.
    pub blocks_simulated: usize,
    /// One for the queue, or one for each week, the latest first.
    pub effects: Vec<Effect>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    /// The day on which the first block was placed.
    pub day: NaiveDate,
    /// The work that does not happen before the blocks, while the nodes drain.
    pub idle_node_seconds: i64,
    /// Those of other projects that were simulated.
    pub jobs: i64,
    #[serde(flatten)]
    pub delay: Delay,
    /// The most delayed.
    pub projects: BTreeMap<String, Delay>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Delay {
    /// By more than five minutes.
    pub delayed_jobs: i64,
    /// In all, less what some jobs gain.
    pub added_wait_seconds: i64,
    pub longest_delay_seconds: i64,
}

impl Delay {
    fn add(&mut self, seconds: i64) {
        self.delayed_jobs += i64::from(seconds > NOTICEABLE_SECONDS);
        self.added_wait_seconds += seconds;
        self.longest_delay_seconds = self.longest_delay_seconds.max(seconds);
    }
}

/// Turns the errors that mean "too little data to simulate" into `None`.
fn if_possible<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::Conflict { .. } | Error::Invalid(_)) => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub(crate) async fn impact(
    portal: &Portal,
    cluster: ClusterId,
    closing: Closing,
) -> Result<Impact> {
    let given_up = Impact {
        basis: ImpactBasis::TooLarge,
        simulated_at: portal.now(),
        blocks_simulated: 0,
        effects: Vec::new(),
    };
    tokio::time::timeout(TIME_LIMIT, simulate(portal, cluster, closing))
        .await
        .unwrap_or(Ok(given_up))
}

async fn simulate(portal: &Portal, cluster: ClusterId, mut closing: Closing) -> Result<Impact> {
    let (now, start) = (portal.now(), closing.blocks[0].start);
    closing.blocks.retain(|block| block.start < start + SIMULATED);
    let end = closing.blocks.iter().map(|block| block.end).max().unwrap_or(start);
    let mut impact = Impact {
        basis: ImpactBasis::Queue,
        simulated_at: now,
        blocks_simulated: closing.blocks.len(),
        effects: Vec::new(),
    };
    let closing = std::sync::Arc::new(closing);
    let progress = StopsWhenDropped::default();
    let run = async |site, workload, earlier| {
        let (closing, progress) = (closing.clone(), progress.0.clone());
        let work = move || effect(site, workload, &closing, earlier, &progress);
        work_priority::in_background("reservation", work).await
    };

    if let Some(mut site) =
        if_possible(setup::site(portal, cluster, false).await)?.filter(|_| start < now + HORIZON)
        && let Some(workload) = if_possible(Workload::of_queue(portal, cluster, &mut site).await)?
        && let Some((effect, true)) = run(site, workload, Duration::zero()).await?
    {
        return Ok(Impact { effects: vec![effect], ..impact });
    }
    let Some(mut past) = if_possible(setup::site(portal, cluster, true).await)? else {
        return Ok(Impact { basis: ImpactBasis::None, ..impact });
    };
    past.cluster.reservations.clear();
    let nearest = (end + MARGIN - now).num_weeks() + 1;
    for earlier in (nearest..nearest + WEEKS_TRIED).map(Duration::weeks) {
        let calendar = portal.calendar().await?;
        let days = (calendar.day(start - MARGIN - earlier), calendar.day(end + MARGIN - earlier));
        let mut site = past.clone();
        if let Some(workload) =
            if_possible(Workload::of_history(portal, cluster, &mut site, days).await)?
        {
            impact.effects.extend(run(site, workload, earlier).await?.map(|outcome| outcome.0));
        }
        if impact.effects.len() == WEEKS_COMPARED {
            break;
        }
    }
    Ok(Impact {
        basis: if impact.effects.is_empty() { ImpactBasis::None } else { ImpactBasis::History },
        ..impact
    })
}

/// Simulates one workload. Also tells whether jobs would still wait at the first block's start.
fn effect(
    mut site: Site,
    mut workload: Workload,
    closing: &Closing,
    earlier: Duration,
    progress: &Progress,
) -> Option<(Effect, bool)> {
    workload.sort();
    if !(1..=DEEPEST_BACKFILL).contains(&site.settings.backfill.depth) {
        site.settings.backfill.depth = DEEPEST_BACKFILL;
    }
    let up = site.cluster.up_in(site.cluster.partition(&closing.partition)?).len() as i64;
    let (mut reserved, mut spans) = (site.cluster.clone(), Vec::new());
    for block in &closing.blocks {
        let (starts_at, ends_at) = (block.start - earlier, block.end - earlier);
        let (partition, nodes) = (Some(closing.partition.clone()), Some(closing.nodes.min(up)));
        let closure = Closure { partition, nodes, starts_at, ends_at };
        reserved.reservations.push(change::reservation(&reserved, &closure, "nodes").ok()?);
        spans.push(starts_at.timestamp()..ends_at.timestamp());
    }
    let trial = |cluster| {
        let conditions = Conditions {
            cluster,
            settings: &site.settings,
            names: &site.names,
            limit_percent: None,
        };
        Trial::simulated(&workload, &conditions, progress)
    };
    let (before, after) = (trial(&site.cluster)?, trial(&reserved)?);

    let (mut jobs, mut delay, mut by_project) =
        (0, Delay::default(), BTreeMap::<&str, Delay>::new());
    for (index, job) in
        workload.jobs.iter().enumerate().filter(|entry| entry.1.waits_from.is_some())
    {
        let project = site.names.accounts.name(job.request.account);
        if let Some((without, with)) = before.waited_until(index).zip(after.waited_until(index))
            && project != closing.project
        {
            jobs += 1;
            delay.add(with - without);
            by_project.entry(project).or_default().add(with - without);
        }
    }
    let mut projects: Vec<_> = by_project
        .into_iter()
        .filter(|entry| entry.1.delayed_jobs > 0 && entry.1.added_wait_seconds > 0)
        .collect();
    projects.sort_by_key(|entry| -entry.1.added_wait_seconds);
    let gaps =
        [workload.period.start].into_iter().chain(spans.iter().map(|span| span.end)).zip(&spans);
    let idle = gaps.map(|(from, block)| {
        drained(&workload, &site.cluster, [&before, &after], from..block.start)
    });
    let effect = Effect {
        day: (closing.blocks[0].start - earlier).date_naive(),
        idle_node_seconds: idle.sum::<f64>() as i64,
        jobs,
        delay: Delay { added_wait_seconds: delay.added_wait_seconds.max(0), ..delay },
        projects: projects
            .into_iter()
            .take(PROJECTS_NAMED)
            .map(|(name, delay)| (name.to_owned(), delay))
            .collect(),
    };
    Some((effect, before.stints.iter().any(|stint| stint.start >= spans[0].start)))
}

/// The most node-seconds by which the work falls short in any stretch that ends with `gap`. Over
/// the whole gap, the backlog of the block before would hide it.
fn drained(
    workload: &Workload,
    cluster: &Cluster,
    [before, after]: [&Trial; 2],
    gap: Range<i64>,
) -> f64 {
    let mut changes: Vec<(i64, f64)> = Vec::new();
    for (trial, sign) in [(before, 1.0), (after, -1.0)] {
        for stint in
            trial.stints.iter().filter(|stint| stint.start < gap.end && stint.end > gap.start)
        {
            let request = &workload.jobs[stint.index].request;
            let partition = cluster.partitions.get(request.partition as usize);
            let Some(node) = partition
                .and_then(|partition| partition.nodes.last())
                .map(|index| cluster.nodes[*index as usize])
            else {
                continue;
            };
            let share =
                |used: u32, all: u32| if all == 0 { 0.0 } else { f64::from(used) / f64::from(all) };
            let nodes = sign
                * share(request.job.processors, node.cores).max(share(request.gpus, node.gpus));
            changes.extend([(stint.end.min(gap.end), nodes), (stint.start.max(gap.start), -nodes)]);
        }
    }
    changes.sort_by_key(|change| -change.0);
    let (mut at, mut missing, mut lost, mut most) = (gap.end, 0.0, 0.0, 0.0_f64);
    for (time, change) in changes {
        lost += missing * (at - time) as f64;
        (at, missing, most) = (time, missing + change, most.max(lost));
    }
    most
}

//! Suggests changes that make a job end sooner or hold less credit. Each is simulated under the
//! same scenarios as the original request, and offered only if it wins there too.

use purser_domain::duration::{describe, slurm_limit};
use purser_domain::estimate::Alternative;
use purser_estimate::Range;
use purser_estimate::live::{Prospect, Start};

use super::cluster_context::{ClusterContext, Placed};
use super::request::Options;
use super::timing::spread;

const MOST_OF_A_KIND: usize = 12;
/// A smaller gain is within the model's error.
const LEAST_GAIN_SECONDS: i64 = 300;
const LEAST_GAIN_SHARE: i64 = 10;

struct Idea<'a> {
    context: &'a ClusterContext,
    change: String,
    options: Options,
    /// What its run time is multiplied by.
    slowdown: f64,
}

/// `contexts` starts with the asked job's cluster. `prospect` is `None` if the job cannot run.
pub(super) fn of(
    contexts: &[ClusterContext],
    asked: &Placed,
    prospect: Option<&Prospect>,
) -> Vec<(Alternative, Placed)> {
    let mut found: Vec<_> = ideas(contexts, asked, prospect)
        .into_iter()
        .filter_map(|idea| weigh(idea, asked, prospect))
        .collect();
    found.sort_by_key(|(alternative, _)| {
        (alternative.end.p50.timestamp() / LEAST_GAIN_SECONDS, alternative.cost)
    });
    found
}

fn ideas<'a>(
    contexts: &'a [ClusterContext],
    asked: &Placed,
    prospect: Option<&Prospect>,
) -> Vec<Idea<'a>> {
    let (here, minutes) = (&contexts[0], asked.job.time_limit_minutes);
    let options = &asked.options.with("time", slurm_limit(minutes));
    let idea = |context, change, options| Idea { context, change, options, slowdown: 1.0 };
    let mut ideas = Vec::new();

    // What nine in ten of their recent runs needed, and a fifth more.
    let longest = prospect
        .filter(|prospect| prospect.knows_user)
        .map(|prospect| prospect.runtimes[prospect.runtimes.len() * 9 / 10]);
    if let Some((longest, enough)) = longest
        .map(|seconds| (seconds, (seconds / 50 / 5 + 1) * 5))
        .filter(|pair| pair.1 * 10 <= minutes * 9)
    {
        let (limit, needed) = (describe(enough * 60), describe((longest + 59) / 60 * 60));
        let change = match prospect.is_some_and(|prospect| prospect.runtimes.len() == 1) {
            true => format!("A limit of {limit}, which leaves a margin over its {needed}"),
            false => {
                format!("A limit of {limit}: 9 in 10 such jobs of yours need {needed} or less")
            }
        };
        ideas.push(idea(here, change, options.with("time", slurm_limit(enough))));
    }
    let most = asked.partition.hardware.and_then(|hardware| hardware.max_time_minutes);
    if let Some(most) = most.filter(|most| *most < minutes) {
        let change = format!(
            "A limit of {}, the longest here, if the work can be split",
            describe(most * 60)
        );
        ideas.push(idea(here, change, options.with("time", slurm_limit(most))));
    }
    for context in contexts {
        let (cluster, is_here) =
            (&context.known.cluster.name, context.known.cluster.name == asked.job.cluster);
        let alike = context.known.partitions.iter().filter(|partition| {
            !partition.retired && partition.resource == asked.partition.resource
        });
        for partition in
            alike.filter(|partition| partition.id != asked.partition.id).take(MOST_OF_A_KIND)
        {
            let options = options.with("partition", &partition.name);
            if is_here {
                ideas.push(idea(context, format!("The partition {}", partition.name), options));
            } else if ["dependency", "reservation"]
                .iter()
                .all(|option| options.get(option).is_none())
            {
                ideas.push(idea(
                    context,
                    format!("The partition {} of {cluster}", partition.name),
                    options.with("clusters", cluster),
                ));
            }
        }
    }
    let others = here
        .known
        .facts()
        .qos
        .iter()
        .flatten()
        .filter(|qos| Some(&qos.name) != asked.job.qos.as_ref());
    for qos in others.take(MOST_OF_A_KIND) {
        let risk = if here.known.is_preemptible(qos) {
            ", whose jobs may be stopped for others"
        } else {
            ""
        };
        ideas.push(idea(
            here,
            format!("The QOS {}{risk}", qos.name),
            options.with("qos", &qos.name),
        ));
    }
    for (times, over, change) in
        [(1, 2, "Half the size for twice as long"), (2, 1, "Twice the size for half as long")]
    {
        let Some(options) = reshaped(options, times, over).filter(|_| asked.job.cpus > 1) else {
            continue;
        };
        let options = options.with("time", slurm_limit((minutes * over + times - 1) / times));
        let change = format!("{change}, if the program scales evenly");
        ideas.push(Idea { slowdown: over as f64 / times as f64, ..idea(here, change, options) });
    }
    ideas
}

/// Scales the job's size by `times / over`. `None` unless it has a size that divides evenly.
fn reshaped(options: &Options, times: i64, over: i64) -> Option<Options> {
    let mut changed = Options {
        memory_mib: options.memory_mib.map(|memory| memory * times / over),
        ..options.clone()
    };
    for name in ["nodes", "ntasks", "gpus"] {
        let Some(count) = options.get(name) else { continue };
        let count =
            count.parse::<i64>().ok()?.checked_mul(times).filter(|scaled| scaled % over == 0)?;
        changed = changed.with(name, count / over);
    }
    (changed.values != options.values).then_some(changed)
}

fn weigh(idea: Idea, asked: &Placed, before: Option<&Prospect>) -> Option<(Alternative, Placed)> {
    let placed = idea
        .context
        .place(idea.options, asked.queued.eligible_at)
        .ok()
        .filter(|placed| placed.refusal.is_empty())?;
    let Start::Likely(mut after) = idea.context.start(&placed.queued) else { return None };
    let mut sooner_seconds = 0;
    if let Some(before) = before {
        after.runtimes = before
            .runtimes
            .iter()
            .map(|runtime| (*runtime as f64 * idea.slowdown) as i64)
            .collect();
        if placed.partition.id == asked.partition.id
            && placed.job.qos == asked.job.qos
            && idea.slowdown == 1.0
        {
            // The same job with a shorter limit fits wherever it did before.
            after.wait = after.wait.min(before.wait);
        }
        let end = |prospect: &Prospect| Range::of(prospect.ends()).p50;
        sooner_seconds = end(before) - end(&after);
        let median = |prospect: &Prospect| prospect.runtimes[prospect.runtimes.len() / 2];
        let pairs = before.simulated.iter().zip(&after.simulated);
        let gains: Vec<i64> =
            pairs.map(|(old, new)| old + median(before) - new - median(&after)).collect();
        // The simulation puts a new job last whatever its QOS, so there it can only tie.
        let wins = gains
            .iter()
            .filter(|gain| **gain > 0 || (**gain == 0 && outranks(idea.context, &placed, asked)))
            .count();
        let noise = LEAST_GAIN_SECONDS.max(before.wait.p50 / LEAST_GAIN_SHARE);
        let is_sooner = 2 * wins > gains.len() && sooner_seconds >= noise;
        let is_cheaper = placed.rate().resource == asked.rate().resource
            && placed.most_cost() < asked.most_cost()
            && sooner_seconds > -noise
            && gains.iter().all(|gain| *gain >= 0);
        if !is_sooner {
            sooner_seconds = is_cheaper.then_some(0)?;
        }
    }
    let alternative = Alternative {
        change: idea.change,
        job: placed.job.clone(),
        resource: placed.rate().resource,
        cost: placed.most_cost(),
        wait_seconds: spread(after.wait),
        end: idea.context.known.end(&after),
        sooner_seconds,
        directives: placed
            .options
            .directives(&asked.options.with("time", slurm_limit(asked.job.time_limit_minutes))),
    };
    Some((alternative, placed))
}

fn outranks(context: &ClusterContext, one: &Placed, other: &Placed) -> bool {
    let priority = |job: &Placed| {
        let qos = context
            .known
            .facts()
            .qos
            .iter()
            .flatten()
            .find(|qos| Some(&qos.name) == job.job.qos.as_ref());
        qos.and_then(|qos| qos.properties.get("Priority")?.parse::<u64>().ok()).unwrap_or(0)
    };
    priority(one) > priority(other)
}

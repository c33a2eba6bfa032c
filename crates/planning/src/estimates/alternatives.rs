//! Suggests changes that make a job end sooner or hold less credit. Each is simulated under the
//! same scenarios as the original request, and offered only if it wins there too.

use std::cell::OnceCell;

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
/// A smaller gain in a rehearsal may be only the luck of the scheduler's timers.
const CYCLE_SECONDS: i64 = 60;

/// The job as it was asked for.
struct Original<'a> {
    context: &'a ClusterContext,
    placed: &'a Placed,
    prospect: Option<&'a Prospect>,
    rehearsed: OnceCell<Option<Vec<i64>>>,
}

impl Original<'_> {
    fn rehearsed(&self) -> Option<&Vec<i64>> {
        let rehearse = || self.context.known.forecast.rehearse(&self.placed.queued, self.prospect?);
        self.rehearsed.get_or_init(rehearse).as_ref()
    }
}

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
    let original =
        Original { context: &contexts[0], placed: asked, prospect, rehearsed: OnceCell::new() };
    let ideas = ideas(contexts, asked, prospect).into_iter();
    let mut found: Vec<_> = ideas.filter_map(|idea| weigh(idea, &original)).collect();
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

    let own = prospect.filter(|prospect| prospect.knows_user);
    if let Some((longest, enough)) =
        own.map(|prospect| safe_limit(&prospect.runtimes)).filter(|pair| pair.1 * 10 <= minutes * 9)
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
        let open = alike.filter(|partition| {
            partition.id != asked.partition.id && context.may_take(&partition.name, asked)
        });
        for partition in open.take(MOST_OF_A_KIND) {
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

/// The seconds that nine in ten of these runs needed, and a limit with a margin over that, in
/// minutes. A single run is one whose length the user gave.
fn safe_limit(shortest_first: &[i64]) -> (i64, i64) {
    let needed = shortest_first[shortest_first.len() * 9 / 10];
    // The next run is often longer than the longest of a few.
    let margin = if (2..10).contains(&shortest_first.len()) { needed / 2 } else { needed / 5 };
    (needed, ((needed + margin) / 300 + 1) * 5)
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

fn weigh(idea: Idea, original: &Original) -> Option<(Alternative, Placed)> {
    let asked = original.placed;
    let placed = idea
        .context
        .place(idea.options, asked.queued.eligible_at)
        .ok()
        .filter(|placed| placed.refusal.is_empty())?;
    let Start::Likely(mut after) = idea.context.start(&placed.queued) else { return None };
    let mut sooner_seconds = 0;
    if let Some(before) = original.prospect {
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
        let noise = LEAST_GAIN_SECONDS.max(before.wait.p50 / LEAST_GAIN_SHARE);
        let is_sooner = sooner_seconds >= noise && {
            let rehearsed = original.rehearsed().and_then(|old| {
                Some((old, idea.context.known.forecast.rehearse(&placed.queued, &after)?))
            });
            let (old, new, least_gain) = match &rehearsed {
                Some((old, new)) => (*old, new, CYCLE_SECONDS),
                // These scenarios put a new job last whatever its QOS, so there it can only tie.
                None => {
                    let may_tie = outranks(idea.context, &placed, asked);
                    (&before.simulated, &after.simulated, i64::from(!may_tie))
                }
            };
            let limit = placed.job.time_limit_minutes * 60;
            nearly_always_gains(
                least_gain,
                [(old, &before.runtimes), (new, &after.runtimes)],
                limit,
            )
        };
        let median = |prospect: &Prospect| prospect.runtimes[prospect.runtimes.len() / 2];
        let mut pairs = before.simulated.iter().zip(&after.simulated);
        let is_cheaper = placed.rate().resource == asked.rate().resource
            && placed.most_cost() < asked.most_cost()
            && sooner_seconds > -noise
            && pairs.all(|(old, new)| old + median(before) >= new + median(&after));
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

/// Whether the second request ends at least this much sooner nine times in ten. Each has a wait for
/// each scenario, and a length for each of the job's possible runs. A run past `limit` is a loss.
fn nearly_always_gains(least: i64, [old, new]: [(&[i64], &[i64]); 2], limit: i64) -> bool {
    let (waits, runs) = (old.0.iter().zip(new.0), old.1.iter().zip(new.1));
    let wins = waits.clone().map(|(old_wait, new_wait)| {
        let finished = runs.clone().filter(|run| *run.1 <= limit);
        finished.filter(|(old, new)| old_wait + *old - new_wait - *new >= least).count()
    });
    10 * wins.sum::<usize>() >= 9 * waits.len() * runs.len()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_must_win_nine_times_in_ten() {
        let wins_in = |scenarios: usize| {
            let new = [vec![0; scenarios], vec![600; 10 - scenarios]].concat();
            nearly_always_gains(60, [(&[600; 10], &[900]), (&new, &[900])], 900)
        };
        assert_eq!([6, 8, 9].map(wins_in), [false, false, true]);
    }

    #[test]
    fn a_limit_from_few_runs_has_a_wider_margin() {
        let minutes = [1, 3, 30].map(|runs| safe_limit(&vec![3600; runs]).1);
        assert_eq!(minutes, [75, 95, 75]);
    }

    #[test]
    fn a_long_run_can_undo_an_earlier_start() {
        let (runs, doubled) = ([100, 100, 100, 900], [200, 200, 200, 1800]);
        assert!(!nearly_always_gains(60, [(&[600], &runs), (&[0], &doubled)], 3600));
        assert!(nearly_always_gains(60, [(&[600], &runs), (&[0], &runs)], 900));
        assert!(!nearly_always_gains(60, [(&[600], &runs), (&[0], &runs)], 899), "it times out");
    }
}

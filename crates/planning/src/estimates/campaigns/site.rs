//! One partition's part in a campaign: its limits, its prices, and each strategy's jobs there.

use std::collections::HashMap;
use std::ops::Range;

use purser_domain::Minutes;
use purser_domain::amount::{counted, grouped};
use purser_domain::campaign::{Campaign, Strategy};
use purser_domain::duration::{describe, slurm_limit};
use purser_domain::snapshot::Named;
use purser_estimate::campaign::{LAUNCH_SECONDS, Outcome, Plan, Rules, Shape, Stint, Tasks};
use purser_platform::{Error, Result};

use super::fit;
use crate::estimates::cluster_context::{ClusterContext, Placed};
use crate::estimates::funding::Purse;
use crate::estimates::request::Options;

/// A packed job's time limit, as a multiple of the longest task. Workers idle for less than one.
const ROUNDS: i64 = 8;
/// The smallest such multiple, used where shorter jobs would keep more of the partition busy.
const FEWEST_ROUNDS: i64 = 3;
const LEAST_PACK_SECONDS: i64 = 2 * 3600;

pub(super) struct Site {
    pub context: ClusterContext,
    pub task: Placed,
    pub rules: Rules,
    pub tasks: Tasks,
    /// The number of this site's first task.
    pub first: u64,
    /// How many tasks the whole partition can run at once.
    pub room: i64,
    /// The cores that `room` tasks take, if they leave part of each node unused.
    usable_cores: Option<u64>,
    pub pack: Shape,
    /// One packed job. Its billing need not be the sum of its tasks' billing.
    packed: Placed,
    pub purse: Option<Purse>,
    /// The same task in a QOS that others preempt, and in one of higher priority.
    pub preemptible: Option<Placed>,
    pub boosted: Option<Placed>,
}

impl Site {
    pub fn new(context: ClusterContext, options: &Options, campaign: &Campaign) -> Result<Self> {
        let known = &context.known;
        let task =
            context.place(options.for_tasks(1, campaign.cpus, campaign.gpus.unwrap_or(0)), None)?;
        fit::check(known.facts().nodes(), &task.partition.name, campaign)?;
        let share = known.queue_taken_at.and(known.forecast.share_of(&task.queued));
        let (Some((size, cores)), Some(hardware)) = (share, task.partition.hardware) else {
            let unknown = format!(
                "Choose another partition: the portal does not know the size or the queue of {}",
                task.partition.name
            );
            return Err(Error::invalid("partition", unknown));
        };
        let (size, mut rules) =
            (i64::from(size), Rules::of(&known.forecast.snapshot, &task.queued));
        let each_node = (hardware.cores_per_node / size).max(1);
        let room = (i64::from(cores) / size).min(hardware.nodes * each_node);
        let usable_cores = (hardware.cores_per_node % size != 0).then_some((room * size) as u64);
        // A minimum job size may refuse a single task, since packed jobs can still meet it.
        if room == 0 || (!task.refusal.is_empty() && rules.least_nodes == 1) {
            let too_large = "Make a task smaller: the partition cannot hold one".to_owned();
            return Err(Error::invalid(
                "cpus",
                Some(task.refusal.join(" ")).filter(|text| !text.is_empty()).unwrap_or(too_large),
            ));
        }
        let workers_on = |nodes: i64| (nodes * each_node).clamp(1, room);
        let most_nodes =
            rules.most_nodes.map_or(hardware.nodes, |most| hardware.nodes.min(most as i64));
        let nodes = campaign
            .pack_nodes
            .unwrap_or(hardware.nodes / 8)
            .min(most_nodes)
            .max(rules.least_nodes as i64);
        // The script asks for all its workers, and pays for those that find no task.
        let needed = campaign.tasks.max(
            workers_on(rules.least_nodes.min(1 << 20) as i64) * i64::from(rules.least_nodes > 1),
        );
        let workers = workers_on(nodes)
            .min(rules.cores.map_or(room, |cores| cores as i64 / size))
            .min(needed)
            .max(1);
        let pack_of = |workers| {
            context.place(task.options.for_tasks(workers, task.job.cpus, task.job.gpus), None)
        };
        let smaller =
            std::iter::successors(Some(workers), |count| (*count > 1).then(|| count * 3 / 4));
        let accepted = smaller
            .filter_map(|count| Some((count, pack_of(count).ok()?)))
            .find(|pack| pack.1.refusal.is_empty());
        let (workers, packed) =
            accepted.map_or_else(|| pack_of(workers).map(|pack| (workers, pack)), Ok)?;
        rules.least_workers = workers_on(rules.least_nodes.min(1 << 20) as i64).min(workers) as u32;

        let all = || known.facts().qos.iter().flatten();
        let allowed = |qos: &Named| {
            context
                .place(task.options.with("qos", &qos.name), None)
                .ok()
                .filter(|placed| placed.refusal == task.refusal)
        };
        let priority = |qos: &Named| {
            qos.properties.get("Priority").and_then(|text| text.parse::<u64>().ok()).unwrap_or(0)
        };
        let own = all().find(|qos| Some(&qos.name) == task.job.qos.as_ref()).map_or(0, priority);
        let preemptible = all()
            .filter(|qos| known.is_preemptible(qos))
            .filter_map(allowed)
            .min_by(|a, b| a.rate().factor().total_cmp(&b.rate().factor()));
        let boosted = all()
            .filter(|qos| priority(qos) > own && !qos.properties.contains_key("MaxWall"))
            .filter_map(allowed)
            .min_by(|a, b| a.rate().factor().total_cmp(&b.rate().factor()));
        let pack = Shape { workers: workers as u32, limit: 0, refills: true };
        Ok(Self {
            context,
            task,
            rules,
            tasks: Tasks::new(0, 1.0, 0.0),
            first: 0,
            room,
            usable_cores,
            pack,
            packed,
            purse: None,
            preemptible,
            boosted,
        })
    }

    pub fn assign(
        &mut self,
        numbers: Range<i64>,
        slowdown: f64,
        campaign: &Campaign,
    ) -> Result<()> {
        let count = numbers.end - numbers.start;
        self.first = numbers.start as u64;
        let (mean, spread) = (
            campaign.task_seconds as f64 * slowdown,
            campaign.spread_percent.unwrap_or(25) as f64 / 100.0,
        );
        self.tasks = Tasks::new(count as u64, mean, spread);
        let allows = |seconds: &i64| {
            let placed =
                self.context.place(self.task.options.with("time", slurm_limit(seconds / 60)), None);
            placed.is_ok_and(|placed| placed.refusal == self.task.refusal)
                && self
                    .task
                    .partition
                    .hardware
                    .and_then(|hardware| hardware.max_time_minutes)
                    .is_none_or(|most| *seconds <= most * 60)
        };
        let least = self.single().limit;
        let (longest, workers) = (self.tasks.longest, u64::from(self.pack.workers));
        let enough_for =
            |busy: u64| least + (count as f64 * mean / busy.max(workers) as f64) as i64;
        let limits = [
            self.rules.running.map(|jobs| jobs.saturating_mul(workers)),
            self.rules.cores.map(|cores| cores / self.task.job.cpus as u64),
        ];
        let at_once = limits.into_iter().flatten().fold(self.room as u64, u64::min);
        let spread_out = enough_for(at_once).max(FEWEST_ROUNDS * longest).min(enough_for(workers));
        let wanted = (ROUNDS * longest).max(LEAST_PACK_SECONDS).min(spread_out) / 60 * 60;
        let shorter = std::iter::successors(Some(wanted), |limit| Some(limit * 3 / 4 / 60 * 60))
            .take_while(|limit| *limit > least);
        let too_long = || {
            format!(
                "Shorten the tasks: the longest need {}, more than {} allows",
                describe(least),
                self.task.partition.name
            )
        };
        self.pack.limit = shorter
            .chain([least])
            .find(allows)
            .ok_or_else(|| Error::invalid("task_seconds", too_long()))?;
        Ok(())
    }

    /// The numbers of this site's first and last tasks.
    pub fn numbers(&self) -> (u64, u64) {
        (self.first, (self.first + self.tasks.count).saturating_sub(1))
    }

    pub fn single(&self) -> Shape {
        Shape {
            workers: 1,
            limit: (self.tasks.longest + LAUNCH_SECONDS + 59) / 60 * 60,
            refills: false,
        }
    }

    /// Whether too many other people have preemptible work here, each as much as a packed job.
    fn is_crowded(&self, campaign: &Campaign) -> bool {
        let Some(Placed { queued: own, .. }) = &self.preemptible else { return false };
        let mut cores: HashMap<&str, i64> = HashMap::new();
        for job in self.context.known.forecast.queue() {
            if job.qos == own.qos && job.first_partition() == own.partition && job.user != own.user
            {
                let sum = cores.entry(&job.user).or_default();
                *sum = sum.saturating_add(job.cpus);
            }
        }
        let large = cores.values().filter(|sum| **sum >= i64::from(self.pack.workers) * own.cpus);
        large.count() as i64 >= campaign.jumbo_most_campaigns.unwrap_or(3)
    }

    pub fn plan(&self, strategy: Strategy, campaign: &Campaign) -> Plan {
        let plain = Plan {
            shape: self.pack,
            throttle: u64::MAX,
            jumbo_above: u64::MAX,
            jumbo_most_tasks: u64::MAX,
            boost_at: u64::MAX,
        };
        let own_part = |tasks: i64| tasks as u64 * self.tasks.count / campaign.tasks as u64;
        match strategy {
            Strategy::Separate => Plan { shape: self.single(), ..plain },
            Strategy::Array => {
                let most = self.rules.array_size.saturating_sub(1);
                let throttle =
                    campaign.throttle.map_or(u64::MAX, |asked| (asked as u64).min(most).max(1));
                Plan { shape: self.single(), throttle, ..plain }
            }
            Strategy::Packed => plain,
            Strategy::Jumbo => Plan { jumbo_above: 0, ..plain },
            Strategy::Adaptive => Plan {
                jumbo_above: own_part(campaign.jumbo_above.unwrap_or(campaign.tasks / 5)),
                jumbo_most_tasks: match self.is_crowded(campaign) {
                    true => 0,
                    false => campaign.jumbo_most_tasks.map_or(u64::MAX, own_part),
                },
                boost_at: self.boosted.as_ref().map_or(u64::MAX, |_| {
                    self.tasks.count * campaign.boost_at_percent.unwrap_or(90) as u64 / 100
                }),
                ..plain
            },
        }
    }

    pub fn run(&self, strategy: Strategy, campaign: &Campaign, scenario: u64) -> Outcome {
        let (forecast, plan) = (&self.context.known.forecast, self.plan(strategy, campaign));
        let rules = Rules {
            cores: self.rules.cores.into_iter().chain(self.usable_cores).min(),
            ..self.rules
        };
        forecast.run_campaign(&self.task.queued, &self.tasks, plan, &rules, scenario)
    }

    pub fn rules_out(&self, strategy: Strategy) -> Option<String> {
        let (name, least) = (&self.task.partition.name, self.rules.least_nodes as i64);
        match strategy {
            Strategy::Separate | Strategy::Array
                if self.task.job.nodes < least || !self.task.refusal.is_empty() =>
            {
                Some(format!("{name} takes no job of under {}.", counted(least, "node")))
            }
            Strategy::Array if self.rules.array_size < 2 => {
                Some("The cluster allows no arrays.".to_owned())
            }
            Strategy::Packed | Strategy::Jumbo | Strategy::Adaptive
                if !self.packed.refusal.is_empty() =>
            {
                Some(self.packed.refusal.join(" "))
            }
            Strategy::Jumbo | Strategy::Adaptive if self.preemptible.is_none() => {
                Some(format!("You have no preemptible QOS on {name}."))
            }
            _ => None,
        }
    }

    /// What the ledger would charge for one job.
    fn price(&self, Stint { kind, workers, seconds }: Stint) -> Minutes {
        let placed =
            [None, self.preemptible.as_ref(), self.boosted.as_ref()][kind].unwrap_or(&self.task);
        let (job, of) =
            if workers == 1 { (&self.task, 1) } else { (&self.packed, self.pack.workers) };
        let rate = if workers > 1 && kind == 0 { job.rate() } else { placed.rate() };
        let units = rate.units([(&job.price.likely.allotment, rate.charged_seconds(seconds))]);
        units
            .map_or(Minutes::ZERO, |units| rate.amount(units.times(workers.into()).over(of.into())))
    }

    /// Prices an outcome. If no job ran in the simulated time, it prices one job for each task.
    pub fn cost(&self, outcome: &Outcome) -> Minutes {
        let unsimulated =
            || i128::from(self.hold(Strategy::Separate).0) * i128::from(self.tasks.count);
        let total = outcome.total(|stint| self.price(stint).0).unwrap_or_else(unsimulated);
        Minutes(total.min(Minutes::MAX.0.into()) as i64)
    }

    /// What one job of a plan holds when it starts.
    pub fn hold(&self, strategy: Strategy) -> Minutes {
        let (kind, shape) = match strategy {
            Strategy::Separate | Strategy::Array => (0, self.single()),
            Strategy::Packed | Strategy::Adaptive => (0, self.pack),
            Strategy::Jumbo => (1, self.pack),
        };
        self.price(Stint { kind, workers: shape.workers, seconds: shape.limit })
    }

    pub fn notes(&self, campaign: &Campaign, is_one_of_several: bool) -> Vec<String> {
        let (Rules { submitted, running, ageing, cores, .. }, name) =
            (self.rules, &self.task.partition.name);
        let limits = [
            (Some(submitted), "jobs in the queue"),
            (running, "running"),
            (ageing, "gaining priority"),
            (cores, "cores"),
        ];
        let limits: Vec<String> = limits
            .iter()
            .filter_map(|(most, what)| Some(format!("{} {what}", grouped((*most)? as i64))))
            .collect();
        let share = is_one_of_several.then(|| {
            format!(
                "{name} of {} gets {}, by its score, its size and its queue.",
                self.task.job.cluster,
                counted(self.tasks.count as i64, "task")
            )
        });
        let packs = format!(
            "A packed job there runs {} at a time for up to {}.",
            counted(self.pack.workers.into(), "task"),
            describe(self.pack.limit)
        );
        let limits = format!("On {name} you may have at most {}. {packs}", limits.join(", "));
        let standing = self.rules.standing.map(|standing| {
            format!(
                "Your standing in the fair share there is {:.2}, against {:.2} for the others, and falls as the campaign runs.",
                standing.own, standing.others
            )
        });
        let closed = self.context.known.forecast.closures_of(&self.task.queued);
        let closed = (closed > 0).then(|| {
            format!(
                "The plans work around {} on {name}.",
                counted(closed as i64, "maintenance or reservation window")
            )
        });
        let crowded = self.is_crowded(campaign).then(|| {
            format!("Other campaigns fill the gaps of {name} already, so the adaptive plan uses only ordinary jobs.")
        });
        let details =
            [Some(limits), standing, closed, crowded].into_iter().filter(|_| self.tasks.count > 0);
        [share].into_iter().chain(details).flatten().collect()
    }
}

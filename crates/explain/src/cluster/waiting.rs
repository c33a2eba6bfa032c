//! Explains why a queued job has not started.

use std::cmp::Reverse;

use purser_domain::amount::{counted, grouped};
use purser_domain::calendar::moment;
use purser_domain::snapshot::{Node, QueuedJob};
use purser_domain::why::Cause;
use purser_slurm::script::Request;
use purser_slurm::script::values::TimeLimit;

use super::{Cluster, Job, access, hardware, limits, timing};
use crate::catalogue::limits::{Limit, Measure, Scope};
use crate::catalogue::reasons;
use crate::clue::Clue;
use crate::format::{code, list, time};

impl Cluster {
    pub(crate) fn waiting(&self, queued: &QueuedJob) -> Clue {
        let reason = queued.reason.as_deref().unwrap_or("None");
        let general = reasons::clue(reason).unwrap_or_else(|| {
            let message = "Slurm gives a reason that Purser does not know.";
            Clue::new(
                Cause::WaitingTurn,
                "unknown-reason",
                message,
                "Ask the help desk if the job does not start.",
            )
        });
        let request = Request {
            account: Some(queued.account.clone()),
            partitions: queued.partition.split(',').map(str::to_owned).collect(),
            qos: queued.qos.clone(),
            time: queued.time_limit_minutes.map(TimeLimit::Minutes),
            nodes: Some(queued.nodes),
            ..Request::default()
        };
        let job = self.partitions_of(&request).next().map(|partition| {
            let job = self.job(&request, &queued.user, partition);
            Job { shape: limits::shape_of(queued), ..job }
        });
        let mut clue = match job.as_ref().and_then(|job| self.exact_cause(job, &general, reason)) {
            Some(clue) if general.finding.never_starts => clue.never_starts(),
            Some(clue) => clue,
            None => general,
        };
        let facts = self.circumstances(queued, job.as_ref(), &clue);
        clue.finding.fix = clue.finding.fix.replace("JOB", &queued.job.to_string());
        clue.shown_by(&format!("Reason={reason}")).facts(facts)
    }

    /// Finds the particular limit or outage behind Slurm's general reason.
    fn exact_cause(&self, job: &Job, general: &Clue, reason: &str) -> Option<Clue> {
        if let Some(limit) = Limit::named(reason) {
            let is_named = |other: Limit| {
                other == limit
                    || (!other.is_of_qos
                        && other.scope == Scope::PerUser
                        && Limit { scope: Scope::Group, ..other } == limit)
            };
            let mut caps = limits::caps(self, job);
            caps.retain(|cap| is_named(cap.limit));
            return caps
                .iter()
                .find(|cap| cap.is_broken_alone(job))
                .or(caps.first())
                .map(|cap| cap.clue(self, job));
        }
        match general.finding.cause {
            Cause::Maintenance => timing::maintenance(self, job),
            Cause::NodesUnavailable => {
                timing::out_of_service(self, job).or_else(|| timing::maintenance(self, job))
            }
            _ if general.finding.never_starts => {
                self.lasting_obstacle(job).filter(|clue| clue.accounts_for(general))
            }
            _ => None,
        }
    }

    fn lasting_obstacle(&self, job: &Job) -> Option<Clue> {
        let refusal =
            access::refusal(self, job).filter(|clue| clue.finding.cause != Cause::NodesUnavailable);
        refusal.or_else(|| hardware::over_partition_limit(self, job)).or_else(|| {
            let caps = limits::caps(self, job);
            let broken = caps
                .iter()
                .find(|cap| cap.limit.measure != Measure::QueuedJobs && cap.is_broken_alone(job));
            broken.map(|cap| cap.clue(self, job))
        })
    }

    fn circumstances(&self, queued: &QueuedJob, job: Option<&Job>, clue: &Clue) -> Vec<String> {
        let mut facts = Vec::new();
        match &*clue.finding.rule {
            "priority" | "resources" | "being-prepared" => {
                facts.push(self.place_in_queue(queued));
                facts.extend(job.and_then(|job| self.load(job)));
                facts.extend(self.fair_share(queued));
                let next = job.and_then(|job| timing::maintenance(self, job));
                facts.extend(
                    next.into_iter().flat_map(|clue| {
                        [clue.finding.message].into_iter().chain(clue.finding.facts)
                    }),
                );
            }
            "dependency" | "dependency-failed" => facts.extend(self.awaited(queued)),
            "begin-time" => facts.extend(
                queued
                    .eligible_at
                    .map(|start| format!("It may start from {}.", moment(start, self.zone))),
            ),
            "licenses" => facts.extend(
                self.setting("Licenses").map(|list| format!("The cluster has {}.", code(list))),
            ),
            "reservation" => {
                let own = self
                    .snapshot
                    .reservations
                    .iter()
                    .flatten()
                    .find(|known| queued.reservations().any(|name| name == known.name));
                facts.extend(own.map(|own| {
                    format!(
                        "{} lasts from {} to {}.",
                        code(&own.name),
                        moment(own.starts_at, self.zone),
                        moment(own.ends_at, self.zone)
                    )
                }));
            }
            "nodes-unavailable" | "nodes-down-or-taken" => {
                let down: Vec<&Node> = job
                    .iter()
                    .flat_map(|job| self.nodes_of(job.partition))
                    .filter(|node| !node.is_up)
                    .collect();
                facts.extend((!down.is_empty()).then(|| timing::describe_down(&down)));
            }
            _ => {}
        }
        // Only a remark, because an administrator can exempt one job from a limit.
        let further = job.filter(|_| !clue.finding.never_starts && !queued.partition.contains(','));
        let further = further.and_then(|job| self.lasting_obstacle(job));
        facts.extend(further.map(|clue| {
            format!(
                "After that it will meet another obstacle. {} {}",
                clue.finding.message, clue.finding.fix
            )
        }));
        facts.push(format!(
            "It has waited {}.",
            time((self.now - queued.submitted_at).num_minutes().max(0))
        ));
        facts
    }

    /// Describes the job's place among the waiting jobs that are ready to start.
    fn place_in_queue(&self, queued: &QueuedJob) -> String {
        let partition = queued.first_partition();
        let competes = |other: &&QueuedJob| {
            let is_ready = other
                .reason
                .as_deref()
                .is_none_or(|reason| ["Priority", "Resources", "None"].contains(&reason));
            other.started_at.is_none()
                && is_ready
                && other.partition.split(',').any(|name| name == partition)
        };
        let rank = |other: &QueuedJob| (Reverse(other.priority), other.submitted_at, other.job);
        let waiting: Vec<&QueuedJob> = self.queue().iter().filter(competes).collect();
        let ahead = waiting.iter().filter(|other| rank(other) < rank(queued)).count() as i64;
        let place = format!(
            "It is number {} of {} in line for {}",
            grouped(ahead + 1),
            grouped(waiting.len().max(1) as i64),
            code(partition)
        );
        match (queued.priority, waiting.iter().filter_map(|other| other.priority).max()) {
            (Some(own), Some(first)) if ahead > 0 => format!(
                "{place}. Its priority is {}, and the first job's {}.",
                grouped(own),
                grouped(first)
            ),
            _ => format!("{place}."),
        }
    }

    fn load(&self, job: &Job) -> Option<String> {
        let counts_gpus = job.shape.gpus > 0;
        let (noun, needed) =
            if counts_gpus { ("GPU", job.shape.gpus) } else { ("CPU", job.shape.cpus) };
        let parts = |node: &Node| {
            if counts_gpus { (node.gpus, node.gpus_in_use) } else { (node.cpus, node.cpus_in_use) }
        };
        let nodes = self.nodes_of(job.partition).filter(|node| node.is_up).map(parts);
        let (all, used) = nodes.fold((0_i64, 0_i64), |sum, part| {
            (sum.0.saturating_add(part.0), sum.1.saturating_add(part.1))
        });
        let free = all.saturating_sub(used);
        let kept = match free >= needed {
            true => ", but they are kept for the jobs ahead, or lack memory beside them",
            false => "",
        };
        let [needed, all_of_them] = [counted(needed, noun), grouped(all)];
        (all > 0).then(|| {
            format!(
                "It needs {needed}. Of the partition's {all_of_them}, {} are free{kept}.",
                grouped(free)
            )
        })
    }

    fn fair_share(&self, queued: &QueuedJob) -> Option<String> {
        let weight = |name: &str| {
            self.setting(name)
                .and_then(|text| text.parse::<i64>().ok())
                .filter(|points| *points > 0)
        };
        let points = weight("PriorityWeightFairShare")?;
        let shares =
            self.snapshot.shares.iter().flatten().filter(|share| share.account == queued.account);
        let share = { shares }
            .find(|share| share.user.as_ref() == Some(&queued.user))?
            .fair_share?
            .clamp(0.0, 1.0);
        let meaning = match share {
            ..0.35 => {
                "has lately used more than their share of the machine, which lowers the priority \
                 until that usage fades"
            }
            ..0.65 => "has lately used about their share of the machine",
            _ => "has lately used less than their share of the machine, which raises the priority",
        };
        let earned = grouped((share * points as f64) as i64);
        let ageing =
            if weight("PriorityWeightAge").is_some() { " Waiting adds points too." } else { "" };
        let who = format!("In {}, {}", code(&queued.account), queued.user);
        Some(format!(
            "{who} {meaning}: a fair share of {share:.2} gives {earned} of {} possible \
             points.{ageing}",
            grouped(points)
        ))
    }

    fn awaited(&self, queued: &QueuedJob) -> Option<String> {
        let dependency = queued.dependency.as_deref()?;
        let states = timing::dependencies(dependency).filter_map(|id| {
            let other = self
                .queue()
                .iter()
                .find(|other| other.job == id && self.visible_jobs.contains(&id))?;
            Some(match (other.started_at, &other.reason) {
                (Some(since), _) => {
                    format!("job {id} has been running since {}", moment(since, self.zone))
                }
                (None, reason) => {
                    format!("job {id} waits too, for {}", code(reason.as_deref().unwrap_or("None")))
                }
            })
        });
        let states = Some(states.collect::<Vec<_>>()).filter(|states| !states.is_empty());
        Some(format!(
            "It depends on {}{}.",
            code(dependency),
            states.map(|states| format!(": {}", list(states))).unwrap_or_default()
        ))
    }
}

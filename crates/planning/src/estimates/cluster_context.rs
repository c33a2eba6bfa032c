//! Applies a cluster's rules and prices to one user's job request.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use purser_domain::estimate::PlannedJob;
use purser_domain::price::{MAX_TIME_LIMIT_MINUTES, PriceBounds, PriceRange};
use purser_domain::scheduler::Cluster;
use purser_domain::snapshot::{QueuedJob, Snapshot};
use purser_domain::why::Severity;
use purser_domain::{Minutes, Rate};
use purser_estimate::live::Start;
use purser_explain::Knowledge;
use purser_ledger::clusters;
use purser_ledger::clusters::partitions::Partition;
use purser_ledger::ledger::tariff::Tariff;
use purser_platform::checks::is_name;
use purser_platform::{Actor, Error, Portal, Power, Result};
use purser_slurm::script::{Request, Script};

use super::forecasts::{self, Known};
use super::moment;
use super::request::Options;
use crate::pricing::SizedJob;

/// Returns the named cluster (or the only one), and then all other clusters in service.
pub(super) async fn clusters(
    portal: &Portal,
    actor: &Actor,
    name: Option<&str>,
) -> Result<(Cluster, Vec<Cluster>)> {
    let mut others = clusters::list(portal, actor).await?;
    others.retain(|cluster| !cluster.retired);
    let named = others.iter().find(|cluster| {
        name.map_or(others.len() == 1, |name| cluster.name.eq_ignore_ascii_case(name))
    });
    let Some(first) = named.cloned() else {
        let names = others.iter().map(|cluster| &*cluster.name).collect::<Vec<_>>().join(", ");
        return Err(match others.is_empty() {
            true => Error::NotFound("cluster"),
            false => Error::invalid(
                "cluster",
                format!("Name one of these clusters, as with -M: {names}"),
            ),
        });
    };
    others.retain(|other| other.id != first.id);
    Ok((first, others))
}

/// A cluster's state, rules and prices, as they apply to one user.
pub(super) struct ClusterContext {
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
    pub price: PriceBounds,
    /// The cost of the job, or of all its tasks if it is an array.
    pub cost: Minutes,
    pub range: Option<PriceRange>,
    /// Why Slurm would refuse it or never start it, and what to do.
    pub refusal: Vec<String>,
    /// Whether it wants something that idle nodes of its partition may lack.
    pub is_choosy: bool,
}

impl Placed {
    pub fn rate(&self) -> &Rate {
        &self.price.likely.rate
    }

    pub fn arithmetic(&self) -> Option<String> {
        self.price.most.arithmetic(self.job.time_limit_minutes * 60)
    }

    pub fn most_cost(&self) -> Minutes {
        self.range.map_or(self.cost, |range| range.most_cost)
    }
}

impl ClusterContext {
    pub async fn of(
        portal: &Portal,
        actor: &Actor,
        cluster: &Cluster,
        account: Option<&str>,
    ) -> Result<Self> {
        let known = forecasts::of(portal, cluster).await?;
        let mut snapshot = without_others(known.facts(), &actor.name);
        let mut own =
            snapshot.associations().iter().filter(|association| association.user.is_some());
        if actor.can(Power::ReadAllProjects)
            && !own.any(|association| {
                account.is_none_or(|name| association.account.eq_ignore_ascii_case(name))
            })
        {
            // Staff plan for others, so their own lack of an account is no answer.
            snapshot.associations = None;
            snapshot
                .settings
                .iter_mut()
                .for_each(|settings| _ = settings.remove("AccountingStorageEnforce"));
        }
        let (now, user) = (portal.now(), actor.name.clone());
        let rules = purser_explain::cluster::Cluster {
            snapshot,
            now,
            user,
            zone: actor.zone_of_sentences(),
            ..Default::default()
        };
        let tariff = Tariff::read_unlocked(&mut *portal.db.acquire().await?, cluster.id).await?;
        Ok(Self { known, rules, tariff })
    }

    /// Parses a time option such as `--begin`, if it was given.
    pub fn moment(&self, options: &Options, name: &str) -> Result<Option<DateTime<Utc>>> {
        let zone = purser_platform::local_time::zone_or_utc(
            self.known.cluster.timezone.as_deref().or(Some(self.tariff.rules.calendar.0.name())),
        );
        let wrong =
            || Error::invalid(name, format!("Give --{name} in a form such as {}", moment::FORMS));
        options
            .get(name)
            .map(|text| moment::parse(text, self.rules.now, zone).ok_or_else(wrong))
            .transpose()
    }

    pub fn place(&self, options: Options, begin: Option<DateTime<Utc>>) -> Result<Placed> {
        let text = options.script();
        let request = Script::parse(&text).request();
        let found = self.rules.place(&request);
        let partition = found.as_ref().and_then(|job| {
            self.known.partitions.iter().find(|partition| partition.name == job.partition.name)
        });
        let (Some(found), Some(partition)) = (&found, partition) else {
            let names = self
                .known
                .partitions
                .iter()
                .filter(|partition| !partition.retired && is_name(&partition.name))
                .map(|partition| &*partition.name);
            let names = names.collect::<Vec<_>>().join(", ");
            return Err(Error::invalid(
                "partition",
                format!("Give a partition of {}: {names}", self.known.cluster.name),
            ));
        };
        let (shape, missing) =
            (found.shape, "Give a time limit: without one, a job has no cost or end to estimate");
        let minutes = shape
            .minutes
            .filter(|minutes| *minutes <= MAX_TIME_LIMIT_MINUTES)
            .ok_or_else(|| Error::invalid("time_limit_minutes", missing))?;
        let sized =
            SizedJob::of(&self.rules, &self.tariff, (found, partition.id), options.memory_mib);
        let price = sized.price(&self.tariff, found.qos.as_deref(), minutes);
        let job = PlannedJob {
            cluster: self.known.cluster.name.clone(),
            partition: partition.name.clone(),
            account: found.account.clone(),
            qos: found.qos.clone(),
            nodes: shape.nodes,
            cpus: shape.cpus,
            gpus: shape.gpus,
            memory_mib: options.memory_mib.unwrap_or(shape.memory_mib),
            billing: price.likely.allotment.billing,
            time_limit_minutes: minutes,
            tasks: request.array.map_or(1, |array| array.tasks),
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
        let checked =
            purser_explain::check(&text, Knowledge { cluster: Some(&self.rules), site_rules: &[] });
        let mut findings = checked
            .into_iter()
            .flat_map(|explanation| explanation.findings)
            .filter(|_| partition.hardware.is_some());
        let error = findings.find(|finding| finding.severity == Severity::Error);
        let refusal = error
            .into_iter()
            .flat_map(|finding| [finding.message, finding.fix])
            .map(|sentence| sentence.replace('`', ""))
            .collect();
        let (cost, range) = price.of_all(job.tasks, minutes);
        Ok(Placed {
            cost,
            range,
            partition: partition.clone(),
            is_choosy: self.is_choosy(&request, &partition.name),
            options,
            job,
            queued,
            price,
            refusal,
        })
    }

    /// Whether a partition may take the job. It is far quicker than `place`, which explains refusals.
    pub fn may_take(&self, partition: &str, asked: &Placed) -> bool {
        // A list is placed in the first of its partitions that can take it.
        let list = format!("{partition},{}", asked.job.partition);
        let request = Script::parse(&asked.options.with("partition", list).script()).request();
        self.rules.place(&request).is_some_and(|job| job.partition.name == partition)
    }

    fn is_choosy(&self, request: &Request, partition: &str) -> bool {
        let nodes = self.known.facts().nodes().iter();
        let mut nodes = nodes.filter(|node| node.partitions.iter().any(|name| name == partition));
        let (first, has) = (nodes.next(), |option| request.text(option).is_some());
        let wants_a_kind = has("constraint")
            || request.all_gres().any(|gres| gres.kind.is_some() || gres.name != "gpu");
        ["nodelist", "exclude", "licenses", "contiguous", "switches"].into_iter().any(has)
            || wants_a_kind
                && first.is_some_and(|one| {
                    nodes.any(|node| (&node.features, &node.gres) != (&one.features, &one.gres))
                })
    }

    pub fn start(&self, job: &QueuedJob) -> Start {
        match self.known.queue_taken_at {
            Some(_) => self.known.forecast.of_new(job),
            None => Start::Unknown,
        }
    }
}

/// Copies a snapshot without its queue or other users' associations, which make up most of it.
fn without_others(facts: &Snapshot, user: &str) -> Snapshot {
    let is_own = |name: &Option<String>| name.as_ref().is_none_or(|name| name == user);
    let (associations, shares) = (facts.associations.as_ref(), facts.shares.as_ref());
    Snapshot {
        associations: associations.map(|all| {
            all.iter().filter(|association| is_own(&association.user)).cloned().collect()
        }),
        shares: shares.map(|all| all.iter().filter(|share| is_own(&share.user)).cloned().collect()),
        taken_at: facts.taken_at,
        queue: None,
        nodes: facts.nodes.clone(),
        partitions: facts.partitions.clone(),
        qos: facts.qos.clone(),
        reservations: facts.reservations.clone(),
        settings: facts.settings.clone(),
    }
}

//! Checks for settings that would make Slurm and the portal bill wrongly, or differently.

use chrono::{TimeDelta, Utc};
use purser_domain::scheduler::Balances;
use purser_domain::snapshot::{Association, Named, Node, PartitionState, Properties};
use purser_domain::weights::Size;
use purser_domain::{Factor, Resource};
use purser_slurm::sacct::poll::Record;
use purser_slurm::squeue::Entry;

use super::{Level, Report, examples};
use crate::slurm::Slurm;

/// Without `balances`, nothing is compared with the portal.
pub fn check(
    report: &mut Report,
    slurm: &Slurm,
    settings: &Properties,
    balances: Option<&Balances>,
) {
    let nodes = report.need("Nodes", slurm.nodes());
    if let Some((partitions, nodes)) =
        report.need("Partitions", slurm.partitions(settings)).zip(nodes)
    {
        check_weights(report, &partitions, &nodes, settings, balances);
        balances.inspect(|balances| check_confirmed(report, &partitions, balances));
    }
    let queue = report.need("Queue", slurm.queue());
    let runs = slurm.database_limits().and_then(|limits| {
        let now = Utc::now();
        slurm.ended_between_without_steps(now - limits.longest_query.min(TimeDelta::days(1)), now)
    });
    let runs = report.need("Accounting (is slurmdbd running?)", runs);
    if let Some((queue, runs)) = queue.zip(runs) {
        check_zero_billing(report, &queue.rows, &runs.rows, balances);
    }
    let qos = report.need("QOS", slurm.qos());
    let associations = report.need("Associations", slurm.associations(&settings["ClusterName"]));
    if let Some((qos, associations)) = qos.zip(associations) {
        balances.inspect(|balances| check_factors(report, &qos, balances));
        check_leftover_budgets(report, &qos, &associations);
    }
}

/// Whether Slurm's billing has no part in what the partition's jobs cost.
fn ignores_billing(partition: &str, balances: Option<&Balances>) -> bool {
    let terms = balances.and_then(|balances| balances.partitions.get(partition));
    terms.is_some_and(|terms| terms.factor == Factor::FREE || terms.ignores_billing)
}

fn check_weights(
    report: &mut Report,
    partitions: &[PartitionState],
    nodes: &[Node],
    settings: &Properties,
    balances: Option<&Balances>,
) {
    let has_gpus = |name| nodes.iter().any(|node| node.gpus > 0 && node.partitions.contains(name));
    // A partition that spans GPU nodes may be meant to spend CPU time.
    let spends_gpus = |name| match balances.and_then(|balances| balances.partitions.get(name)) {
        Some(terms) if terms.confirmed => terms.unit.unwrap_or(terms.resource) == Resource::Gpu,
        _ => has_gpus(name),
    };
    let charged =
        || partitions.iter().filter(|partition| !ignores_billing(&partition.name, balances));
    let unweighted = charged().filter(|partition| {
        spends_gpus(&partition.name)
            && partition
                .billing_weights()
                .is_none_or(|weights| !weights.counts_gpus() && weights.of("node") == 0.0)
    });
    report.check(
        Level::Problem,
        "Every GPU partition bills its GPUs",
        examples(unweighted.map(|partition| &partition.name)).map(|names| {
            format!(
                "Cores or nothing, instead of GPUs, would be charged as GPU time in {names}. \
                 Set TRESBillingWeights=GRES/gpu=1.0 there"
            )
        }),
    );

    let tracked = settings.get("AccountingStorageTRES").map_or("", String::as_str);
    let is_untracked = nodes.iter().any(|node| node.gpus > 0) && !tracked.contains("gres/gpu");
    report.check(
        Level::Problem,
        "Slurm accounts for any GPUs",
        is_untracked.then_some("Slurm does not count GPUs. Add gres/gpu to AccountingStorageTRES"),
    );

    let can_be_free = charged().filter(|partition| {
        let is_exclusive = [("OverSubscribe", "EXCLUSIVE"), ("Exclusive", "NODE")]
            .iter()
            .any(|(name, value)| partition.properties.get(*name).is_some_and(|set| set == value));
        let own =
            nodes.iter().filter(|node| is_exclusive && node.partitions.contains(&partition.name));
        let (cpus, gpus) = own.map(|node| (node.cpus, node.gpus)).min().unwrap_or((1, 0));
        let smallest = Size { cpus, gpus, nodes: 1, memory_mib: 0 };
        partition.billing_weights().is_some_and(|weights| weights.billing(smallest) == 0)
    });
    report.check(
        Level::Warning,
        "The smallest job of every partition bills at least 1",
        examples(can_be_free.map(|partition| &partition.name)).map(|names| {
            format!(
                "A small job, or one without GPUs, can bill zero in {names}. Require a GPU there \
                 (MinTRES=gres/gpu=1 on the partition's QOS), or give CPU a weight of 1 or more"
            )
        }),
    );
}

fn check_confirmed(report: &mut Report, partitions: &[PartitionState], balances: &Balances) {
    let is_confirmed =
        |name: &String| balances.partitions.get(name).is_some_and(|terms| terms.confirmed);
    let unconfirmed =
        partitions.iter().map(|partition| &partition.name).filter(|name| !is_confirmed(name));
    report.check(
        Level::Problem,
        "The portal knows what every partition spends",
        examples(unconfirmed).map(|names| {
            format!(
                "Nothing is booked or refused in {names}. Once the agent has run, confirm the \
                 resource in the portal, or with `purser cluster confirm`"
            )
        }),
    );
}

/// Finds jobs that bill zero. Ended ones are only a warning, since nothing can be done about them.
fn check_zero_billing(
    report: &mut Report,
    queue: &[Entry],
    runs: &[Record],
    balances: Option<&Balances>,
) {
    let started = queue.iter().map(|entry| &entry.job).filter(|job| job.started_at.is_some());
    let running = started.filter(|job| job.billing == 0).map(|job| (job.job, &job.partition));
    let ended = runs.iter().map(|record| &record.run).filter(|run| run.billing == Some(0));
    let ended = ended.map(|run| (run.job, &run.partition));
    for (level, which, jobs) in [
        (Level::Problem, "running jobs", running.collect::<Vec<_>>()),
        (Level::Warning, "jobs of the last day", ended.collect()),
    ] {
        let jobs = jobs.into_iter().filter(|(_, partition)| !ignores_billing(partition, balances));
        report.check(
            level,
            format!("No {which} bill zero"),
            examples(jobs.map(|(job, partition)| format!("{job} in {partition}"))).map(|jobs| {
                format!(
                    "Some {which} bill zero: {jobs}. Check TRESBillingWeights and MinTRES there"
                )
            }),
        );
    }
}

fn check_factors(report: &mut Report, qos: &[Named], balances: &Balances) {
    let difference = |qos: &Named| {
        let in_slurm: f64 = qos.properties.get("UsageFactor")?.parse().ok()?;
        let in_slurm = Factor((in_slurm * 1000.0).round() as i32);
        let in_portal = balances.qos_factors.get(&qos.name).copied().unwrap_or(Factor::ONE);
        (in_slurm != in_portal).then(|| format!("{} ({in_slurm}, not {in_portal})", qos.name))
    };
    report.check(
        Level::Problem,
        "Every QOS has the same UsageFactor as its factor in the portal",
        examples(qos.iter().filter_map(difference)).map(|list| {
            format!(
                "Slurm's UsageFactor is unlike the portal's factor for the QOS {list}. Only the \
                 portal's is charged: set it under Charge factors (the API takes thousandths, so 2 \
                 is 2000), or change Slurm's with sacctmgr"
            )
        }),
    );
}

fn check_leftover_budgets(report: &mut Report, qos: &[Named], associations: &[Association]) {
    let of_accounts = associations.iter().map(|association| match &association.user {
        Some(user) => (format!("user {user} in {}", association.account), &association.properties),
        None => (format!("account {}", association.account), &association.properties),
    });
    let of_qos = qos.iter().map(|qos| (format!("QOS {}", qos.name), &qos.properties));
    let all = (of_accounts.chain(of_qos)).filter_map(|(whose, properties)| {
        Some(format!("{whose} ({})", properties.get("GrpTRESMins")?))
    });
    report.check(
        Level::Problem,
        "Slurm keeps no GrpTRESMins budgets of its own",
        examples(all).map(|list| {
            format!(
                "GrpTRESMins is left on {list}, and can stop jobs that have credit. As you \
                 enforce, clear each resource named there: sacctmgr modify … set GrpTRESMins=NAME=-1"
            )
        }),
    );
}

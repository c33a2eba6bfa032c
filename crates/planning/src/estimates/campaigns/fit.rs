//! A task is one process, so it must fit one node.

use purser_domain::amount::grouped;
use purser_domain::campaign::Campaign;
use purser_domain::snapshot::Node;
use purser_platform::Result;
use purser_platform::checks::Checks;

pub(super) fn check(nodes: &[Node], partition: &str, campaign: &Campaign) -> Result<()> {
    let own = nodes.iter().filter(|it| it.partitions.iter().any(|name| name == partition));
    let most = |part: fn(&Node) -> i64| own.clone().map(part).max();
    let mut checks = Checks::default();
    for (field, asked, most, what) in [
        ("cpus", Some(campaign.cpus), most(|it| it.cpus), "cores"),
        ("gpus", campaign.gpus, most(|it| it.gpus), "GPUs"),
        // Where the size of the memory is not known, it is stored as 0 or 1.
        (
            "memory_mib",
            campaign.memory_mib,
            most(|it| it.memory_mib).filter(|it| *it > 1),
            "MiB of memory",
        ),
    ] {
        let Some((asked, most)) = asked.zip(most) else { continue };
        let remedy = format!(
            "A task must fit one node, and those of {partition} have {} {what}. Make it smaller, or choose another partition",
            grouped(most)
        );
        checks.that(asked <= most, field, remedy);
    }
    checks.finish()
}

//! Checks that a task fits on one node, as it must, being one process.

use purser_domain::amount::grouped;
use purser_domain::campaign::Campaign;
use purser_domain::snapshot::Node;
use purser_platform::Result;
use purser_platform::checks::Checks;

pub(super) fn check(nodes: &[Node], partition: &str, campaign: &Campaign) -> Result<()> {
    let own = nodes.iter().filter(|node| node.partitions.iter().any(|name| name == partition));
    let most = |part: fn(&Node) -> i64| own.clone().map(part).max();
    let mut checks = Checks::default();
    for (field, asked, most, what) in [
        ("cpus", Some(campaign.cpus), most(|node| node.cpus), "cores"),
        ("gpus", campaign.gpus, most(|node| node.gpus), "GPUs"),
        // Where the size of the memory is not known, it is stored as 0 or 1.
        (
            "memory_mib",
            campaign.memory_mib,
            most(|node| node.memory_mib).filter(|memory| *memory > 1),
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

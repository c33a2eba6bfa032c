//! A centre's own rules, in the ledger.

mod applying;
mod model;
mod schedules;

use purser_domain::tres::AllocTres;
use purser_domain::{AllocationId, Resource};
use purser_ledger::ledger::allocate::NewAllocation;
use purser_ledger::ledger::report::RunReport;
use purser_testing::*;

const NODE_HOURS: &str = "[units.nh]\nlabel = 'node-hours'\nparts = 3600\n[[rate]]\nunit = 'nh'\nper_hour = { node = 1 }\n";

fn nh() -> Resource {
    "nh".parse().unwrap()
}

async fn allocate_node_hours(centre: &Centre, hours: i64) -> AllocationId {
    centre
        .try_allocate(NewAllocation { resource: nh(), ..year("astro", hours * 3600) })
        .await
        .unwrap()
}

fn on_nodes(nodes: i64, mut report: RunReport) -> RunReport {
    let tres = AllocTres::parse(&format!("cpu={},node={nodes}", 64 * nodes));
    report.facts.hold_tres = tres.clone().filter(|_| report.facts.hold.is_some());
    report.facts.segments.iter_mut().for_each(|segment| segment.tres = tres.clone());
    report
}

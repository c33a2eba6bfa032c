//! Charts how long the same job would wait at other sizes and time limits.

use purser_domain::estimate::{WaitChart, WaitsOfSize};
use purser_domain::snapshot::QueuedJob;
use purser_estimate::live::Start;

use super::cluster_context::{ClusterContext, Placed};

/// Five values around the asked one, each twice the one before, moved to lie from 1 to `most`.
fn around(asked: i64, most: i64) -> Vec<i64> {
    let mut values: Vec<i64> =
        (0..9).map(|step| ((asked << step) / 16).clamp(1, most.max(1))).collect();
    values.dedup();
    let middle = values.iter().position(|value| *value >= asked).unwrap_or(values.len());
    let first = middle.saturating_sub(2).min(values.len().saturating_sub(5));
    values.into_iter().skip(first).take(5).collect()
}

/// Removes the model's noise: a longer limit never starts sooner. The wait at `asked` is kept.
fn even_out(waits: &mut [Option<i64>], asked: usize) {
    for index in asked + 1..waits.len() {
        waits[index] = waits[index].map(|wait| wait.max(waits[index - 1].unwrap_or(0)));
    }
    for index in (1..waits.len().min(asked + 1)).rev() {
        waits[index - 1] = waits[index - 1].map(|wait| wait.min(waits[index].unwrap_or(wait)));
    }
}

pub(super) fn of(context: &ClusterContext, placed: &Placed) -> WaitChart {
    let (job, Some(hardware)) = (&placed.queued, placed.partition.hardware) else {
        return WaitChart::default();
    };
    let limits =
        around(placed.job.time_limit_minutes, hardware.max_time_minutes.unwrap_or(i64::MAX));
    let (asked, most) = match job.gpus {
        0 => (job.cpus, hardware.nodes * hardware.cores_per_node),
        _ => (job.gpus, hardware.nodes * hardware.gpus_per_node),
    };
    let row = |size: i64| {
        let scaled =
            |part: i64| (i128::from(part) * i128::from(size) / i128::from(asked.max(1))) as i64;
        let (cpus, gpus, memory_mib) =
            (scaled(job.cpus).max(1), scaled(job.gpus), scaled(job.memory_mib));
        let parts = [
            (cpus, hardware.cores_per_node),
            (gpus, hardware.gpus_per_node),
            (memory_mib, hardware.memory_gib_per_node * 1024),
        ];
        let needed =
            parts.into_iter().filter_map(|(part, each)| (part + each - 1).checked_div(each)).max();
        let nodes = if size == asked { job.nodes } else { needed.unwrap_or(1) };
        let wait = |&minutes: &i64| match context.start(&QueuedJob {
            nodes,
            cpus,
            gpus,
            memory_mib,
            time_limit_minutes: Some(minutes),
            ..job.clone()
        }) {
            Start::Likely(prospect) => Some(prospect.wait.p50),
            _ => None,
        };
        let mut wait_seconds: Vec<_> = limits.iter().map(wait).collect();
        even_out(
            &mut wait_seconds,
            limits.partition_point(|limit| *limit < placed.job.time_limit_minutes),
        );
        WaitsOfSize { cpus, gpus, memory_mib, wait_seconds }
    };
    let sizes: Vec<WaitsOfSize> = around(asked, most).into_iter().map(row).collect();
    match sizes.iter().any(|size| size.wait_seconds.iter().any(Option::is_some)) {
        true => WaitChart { time_limits_minutes: limits, sizes },
        false => WaitChart::default(),
    }
}

//! Reads the CPU time and memory of processes from Linux's `/proc`.

use std::fs;
use std::time::Duration;

/// The unit of the times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

/// The CPU time of the process and of its children, living or dead.
pub fn cpu_time(process: u32) -> Duration {
    let read =
        |name: &str| fs::read_to_string(format!("/proc/{process}/{name}")).unwrap_or_default();
    let status = read("stat");
    let times = status.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(4);
    let own: u32 = times.filter_map(|field| field.parse::<u32>().ok()).sum();
    let children = read(&format!("task/{process}/children"));
    let children = children.split(' ').filter_map(|id| id.parse().ok());
    TICK * own + children.map(cpu_time).sum::<Duration>()
}

/// The process's peak resident memory, or `None` once it has ended.
pub fn peak_mib(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
}

/// Makes the peak start again from what is resident now.
pub fn forget_peak(process: u32) -> std::io::Result<()> {
    fs::write(format!("/proc/{process}/clear_refs"), "5")
}

use crate::{CannotRun, Event, Job, Policy, Simulator};

/// The start time of each job, in the order of `jobs`. They queue by submit time and then id.
pub fn replay(jobs: &[Job], processors: u32, policy: Policy) -> Result<Vec<i64>, CannotRun> {
    jobs.iter().try_for_each(|job| job.check_fits(processors))?;
    let mut order: Vec<usize> = (0..jobs.len()).collect();
    order.sort_by_key(|&index| jobs[index].queue_order());

    let mut starts = vec![0; jobs.len()];
    let mut simulator = Simulator::new(processors, policy, i64::MIN);
    let mut run_until = |simulator: &mut Simulator, until| {
        while let Some(event) = simulator.next_event(until) {
            if let Event::Started { job, at } = event {
                starts[order[job.id as usize]] = at;
            }
        }
    };
    for (rank, &index) in order.iter().enumerate() {
        // Feeding jobs just before they are due keeps a second copy of the trace out of memory.
        run_until(&mut simulator, jobs[index].submit.saturating_sub(1));
        // Ranks stand in for ids, which real traces repeat.
        simulator.submit(Job { id: rank as u64, ..jobs[index] })?;
    }
    run_until(&mut simulator, i64::MAX);
    Ok(starts)
}

mod examples;
mod naive;
mod properties;
mod stepping;

use purser_sim::{Event, Job, Simulator};

/// Jobs numbered from 1, each given as (submit, processors, limit, runtime).
fn jobs(specs: &[(i64, u32, i64, i64)]) -> Vec<Job> {
    let numbered = specs.iter().zip(1..);
    numbered
        .map(|(&(submit, processors, limit, runtime), id)| Job {
            id,
            submit,
            processors,
            limit,
            runtime,
        })
        .collect()
}

fn events(simulator: &mut Simulator, until: i64) -> Vec<Event> {
    std::iter::from_fn(|| simulator.next_event(until)).collect()
}

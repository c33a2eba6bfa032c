//! The free processors and the waits in one simulated scenario of a queue.

use purser_sim::Event;

use crate::Queue;
use crate::simulation::Simulation;

/// Stands for a start that no simulation reaches.
pub const NEVER: i64 = 365 * 86_400;

#[derive(Clone, Debug)]
pub struct Profile {
    /// The free processors from each moment on, in seconds from now.
    steps: Vec<(i64, i64)>,
    /// Of each waiting job.
    pub waits: Vec<i64>,
}

impl Profile {
    pub fn simulate(queue: &Queue, runtimes: impl Fn(usize) -> Option<i64>) -> Self {
        let mut simulation = Simulation::new(queue, &queue.closed, runtimes);
        let (running, waiting) = (queue.running.len(), queue.waiting.len());
        let mut profile = Self { steps: vec![(0, simulation.free)], waits: vec![NEVER; waiting] };
        while let Some(event) = simulation.next_event(NEVER) {
            let (Event::Started { at, .. } | Event::Ended { at, .. }) = event;
            if let Event::Started { job, .. } = event
                && let Some(wait) = profile.waits.get_mut(job.id as usize - running)
            {
                *wait = at;
            }
            profile.steps.pop_if(|last| last.0 == at);
            profile.steps.push((at, simulation.free));
        }
        profile
    }

    /// The first moment, from `earliest` on, at which `size` processors stay free for `seconds`.
    pub fn opening(&self, size: u32, seconds: i64, earliest: i64) -> i64 {
        let mut open = None;
        let first = self.steps.partition_point(|step| step.0 <= earliest).saturating_sub(1);
        for &(time, free) in &self.steps[first..] {
            match open {
                Some(since) if time - since >= seconds => break,
                _ if free < size.into() => open = None,
                _ => open = open.or(Some(time.max(earliest))),
            }
        }
        open.unwrap_or(NEVER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_opening_is_the_first_second_from_which_the_room_lasts() {
        let steps = Vec::from_iter((0..40).map(|step| (step * 3 + step % 2, step * step % 7)));
        let free_at = |time: i64| steps.iter().rfind(|step| step.0 <= time).unwrap().1;
        let profile = Profile { steps: steps.clone(), waits: Vec::new() };
        for size in 0..=5 {
            for (seconds, earliest) in (1..25).flat_map(|all| [0, 8, 50, 130].map(|at| (all, at))) {
                let lasts = |at: &i64| (*at..at + seconds).all(|at| free_at(at) >= size.into());
                let expected = (earliest..200).find(lasts).unwrap_or(NEVER);
                assert_eq!(profile.opening(size, seconds, earliest), expected);
            }
        }
    }
}

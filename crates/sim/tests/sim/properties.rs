//! Random traces, with times so close together that ties are the rule.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use purser_sim::{Event, Job, Policy, Simulator, replay};

use crate::{events, jobs, naive, policy, seeded};

const PROCESSORS: u32 = 8;

fn traces(shortest: i64) -> impl Strategy<Value = Vec<Job>> {
    let job = (0..40i64, 1..=PROCESSORS, shortest..12, shortest..12);
    vec(job, 0..50).prop_map(|specs| jobs(&specs)).prop_shuffle()
}

fn loaded(trace: &[Job], policy: Policy) -> Simulator {
    let mut simulator = Simulator::new(PROCESSORS, policy, -1);
    trace.iter().for_each(|&job| simulator.submit(job).unwrap());
    simulator
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn replay_follows_the_plain_rules(trace in traces(1), policy in select(&Policy::ALL[..2])) {
        let expected = naive::starts(&trace, PROCESSORS, policy);
        prop_assert_eq!(replay(&trace, PROCESSORS, policy), Ok(expected));
    }

    #[test]
    fn the_general_passes_follow_them_too(trace in traces(1), plain in select(&Policy::ALL[..2])) {
        // A limit that nobody reaches keeps the indexed queue out of it.
        let general = policy(plain.as_str(), &["per_user.jobs=1000"]);
        let expected = naive::starts(&trace, PROCESSORS, plain);
        prop_assert_eq!(replay(&trace, PROCESSORS, general), Ok(expected));
    }

    #[test]
    fn no_job_starts_early_or_without_room(trace in traces(0), policy in select(Policy::ALL)) {
        let history = events(&mut loaded(&trace, policy), i64::MAX);
        prop_assert_eq!(history.len(), 2 * trace.len());
        let mut busy = 0;
        for event in history {
            match event {
                Event::Started { job, at } => {
                    busy += job.processors;
                    prop_assert!(at >= job.submit && busy <= PROCESSORS);
                }
                Event::Ended { job, started, at } => {
                    busy -= job.processors;
                    prop_assert_eq!(at - started, job.runtime.min(job.limit));
                }
            }
        }
    }

    #[test]
    fn stepping_in_slices_equals_replay(
        trace in traces(0),
        policy in select(Policy::ALL),
        pauses in vec(0..200i64, 0..30),
    ) {
        let mut simulator = loaded(&trace, policy);
        let mut starts = vec![-1; trace.len()];
        for until in pauses.into_iter().chain([i64::MAX]) {
            for event in events(&mut simulator, until) {
                if let Event::Started { job, at } = event {
                    prop_assert!(at <= until);
                    starts[trace.iter().position(|&other| other == job).unwrap()] = at;
                }
            }
        }
        prop_assert_eq!(replay(&trace, PROCESSORS, policy), Ok(starts));
    }
}

//! Finds a run that one file lists twice with different payers or prices, in constant memory.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use purser_domain::JobState;
use purser_ledger::ledger::report::RunReport;

/// The table's size. A run is remembered until one whose id is this much higher takes its place.
const PLACES: usize = 1 << 19;

/// For each place, the hashes of a run's key, of its payer, and of its last billing or else 0.
#[derive(Default)]
pub(super) struct Repeats(Vec<[u64; 3]>);

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl Repeats {
    pub fn check(&mut self, cluster: &str, report: &RunReport) -> Result<(), String> {
        if self.0.is_empty() {
            self.0 = vec![[0; 3]; PLACES];
        }
        let key = hash((cluster, report.job, report.started_at));
        let payer = hash((report.account.to_lowercase(), report.user.to_lowercase()));
        let is_last = |state| ![JobState::Resizing, JobState::Requeued].contains(&state);
        let ending = report.facts.segments.first();
        let ending = ending.filter(|end| is_last(end.state) && end.computed_from.is_none());
        let billing = ending.map_or(0, |end| hash(end.billing));

        let earlier = &mut self.0[report.job as usize % PLACES];
        let difference = match *earlier {
            [other_key, ..] if other_key != key => None,
            [_, other_payer, _] if other_payer != payer => Some("Account or User"),
            [.., other] if other != billing && other != 0 && billing != 0 => Some("billing"),
            _ => None,
        };
        if let Some(column) = difference {
            return Err(format!(
                "An earlier line has this run with another {column}, and only that line counts. \
                Delete the wrong one, or export again."
            ));
        }
        *earlier = [key, payer, billing];
        Ok(())
    }
}

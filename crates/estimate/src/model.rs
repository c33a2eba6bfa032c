//! A centre's trained model, which the portal stores and estimates with.

use serde::{Deserialize, Serialize};

use crate::calibration::Calibration;
use crate::distribution::Distribution;
use crate::features::Features;
use crate::{Memory, Network, Outlook, Range, Subject};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub(crate) networks: [Network; 2],
    /// For new jobs, and for what is left of the wait of those in the queue.
    pub(crate) calibrations: [Calibration; 2],
    /// How many of the centre's jobs it has learned from.
    pub learned_from: usize,
    /// On the newest quarter of those, each estimated before it was learned from.
    pub trial: Option<Trial>,
}

/// How a model did on jobs that it had not seen. Times are seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub jobs: i64,
    pub started_in_time: i64,
    pub mean_wait: i64,
    pub mean_error: i64,
}

impl Trial {
    /// Scores estimates, each paired with the wait that followed.
    pub fn of(tried: &[(Range, i64)]) -> Option<Self> {
        let jobs = tried.len() as i64;
        Some(Self {
            jobs,
            started_in_time: tried.iter().filter(|(range, wait)| *wait <= range.p90).count() as i64,
            mean_wait: tried.iter().map(|pair| pair.1).sum::<i64>().checked_div(jobs)?,
            mean_error: tried.iter().map(|(range, wait)| (wait - range.p50).abs()).sum::<i64>()
                / jobs,
        })
    }
}

impl Model {
    /// A stored model of another version reads other features, and must be trained again.
    pub const VERSION: i32 = 2;

    /// Estimates the wait from now on.
    pub fn estimate(&self, outlook: &Outlook, memory: &Memory, subject: Subject) -> Range {
        let features = Features::of(outlook, memory, subject);
        let said = Distribution::either(self.networks.each_ref().map(|one| one.predict(&features)));
        self.calibrations[usize::from(matches!(subject, Subject::Waiting(_)))].range(&said)
    }
}

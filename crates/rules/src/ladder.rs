//! Ladders: what happens to a project's jobs as its award is used up.

use purser_domain::Fraction;
use purser_domain::ladder::{Admitted, Rung};

use crate::Scope;

#[derive(Clone, Debug, PartialEq)]
pub struct Ladder {
    pub name: String,
    pub scope: Scope,
    /// In order of `at`.
    pub steps: Vec<Step>,
    pub surcharges: Vec<Surcharge>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The share of the award that is used when it is reached.
    pub at: Fraction,
    pub jobs: Option<Admitted>,
    pub qos: Option<String>,
    /// QOS that are closed until this step.
    pub open: Vec<String>,
    pub close: Vec<String>,
}

/// A factor for one QOS, from the moment when its jobs have used a share of the award.
#[derive(Clone, Debug, PartialEq)]
pub struct Surcharge {
    pub qos: String,
    pub at: Fraction,
    pub factor: Fraction,
}

impl Step {
    pub fn stops_paid_jobs(&self) -> bool {
        self.jobs.is_some_and(|jobs| jobs != Admitted::All)
    }
}

impl Ladder {
    /// The share of the award at which jobs that cost anything stop. That is all of it, unless a
    /// step says otherwise. `None` if they never stop.
    pub fn stop(&self) -> Option<Fraction> {
        let runs_on =
            |step: &Step| step.at >= Fraction::ONE && (step.jobs.is_some() || step.qos.is_some());
        let stop = self.steps.iter().find(|step| step.stops_paid_jobs()).map(|step| step.at);
        stop.or((!self.steps.iter().any(runs_on)).then_some(Fraction::ONE))
    }

    pub fn rung(&self, is_reached: impl Fn(Fraction) -> bool) -> Rung {
        let mut rung = Rung::default();
        for step in &self.steps {
            if is_reached(step.at) {
                rung.jobs = step.jobs.unwrap_or(rung.jobs);
                rung.qos = step.qos.clone().or(rung.qos);
                rung.open_qos.retain(|qos| !step.close.contains(qos));
                rung.open_qos.extend(step.open.iter().cloned());
                rung.closed_qos.extend(step.close.iter().cloned());
            } else {
                rung.closed_qos.extend(step.open.iter().cloned());
            }
        }
        if rung.jobs == Admitted::All && self.stop().is_some_and(is_reached) {
            rung.jobs = Admitted::OnlyFree;
        }
        rung
    }
}

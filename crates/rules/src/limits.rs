//! What an allocation's schedule and ladder let it spend at one moment.

use chrono::{DateTime, Utc};
use purser_domain::ladder::Rung;
use purser_domain::{Fraction, Minutes};

use crate::schedule::ceiling_on;
use crate::{Award, Rules};

#[derive(Clone, Copy, Debug, Default)]
pub struct Figures {
    /// After any lapses.
    pub credit: Minutes,
    pub lapsed: Minutes,
    pub overdraft: Minutes,
    pub held: Minutes,
    pub debit: Minutes,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    /// The part of the credit that the schedule has released.
    pub released: Minutes,
    /// The most that a job may hold. `Minutes::MAX` if the ladder never stops jobs.
    pub available: Minutes,
    pub rung: Rung,
    /// The debit at which each of the ladder's steps is reached.
    pub thresholds: Vec<Minutes>,
}

impl Rules {
    pub fn limits(&self, award: &Award, figures: Figures, at: DateTime<Utc>) -> Limits {
        let Figures { credit, lapsed, overdraft, held, debit } = figures;
        let (schedule, day) = (self.schedule_for(award), self.calendar.day(at));
        let released = schedule.map_or(credit, |schedule| {
            let ceiling = ceiling_on(&schedule.checkpoints(&award.period, self.calendar), day);
            ceiling.of(credit + lapsed) - lapsed
        });
        let Some(ladder) = self.ladder_for(award) else {
            let available = released + overdraft - held - debit;
            return Limits { released, available, rung: Rung::default(), thresholds: Vec::new() };
        };
        // With windows, 130% is the released credit and three tenths of one window.
        let window = schedule.and_then(|schedule| {
            schedule.window(credit + lapsed, &award.period, (day, self.calendar))
        });
        let whole = window.unwrap_or(released);
        let threshold = |share: Fraction| released + overdraft + share.of(whole) - whole;
        Limits {
            released,
            available: ladder.stop().map_or(Minutes::MAX, |stop| threshold(stop) - held - debit),
            rung: ladder.rung(|share| debit >= threshold(share)),
            thresholds: ladder.steps.iter().map(|step| threshold(step.at)).collect(),
        }
    }
}

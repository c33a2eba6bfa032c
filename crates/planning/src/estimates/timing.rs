//! Turns a start estimate into times and sentences. Other people's jobs are only ever counted.

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use purser_domain::amount::{counted, grouped};
use purser_domain::estimate::{Spread, Timing, Verdict, roughly};
use purser_estimate::Range;
use purser_estimate::live::{Ahead, Bound, Closure, Prospect, Start};
use purser_sim::Obstacle;

use super::forecasts::Known;

pub(super) fn spread(Range { p10, p50, p90 }: Range) -> Spread<i64> {
    Spread { p10, p50, p90 }
}

impl Known {
    pub fn after(&self, seconds: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(self.forecast.now + seconds, 0).unwrap_or_default()
    }

    pub fn end(&self, prospect: &Prospect) -> Spread<DateTime<Utc>> {
        spread(Range::of(prospect.ends())).map(|seconds| self.after(seconds))
    }

    pub fn timing(&self, start: &Start, zone: Tz) -> Timing {
        let without = |verdict, reason: &str| Timing {
            verdict,
            reasons: vec![reason.to_owned()],
            ..Timing::default()
        };
        let prospect = match start {
            Start::Likely(prospect) => prospect,
            Start::Never(obstacle) => return without(Verdict::Never, never(obstacle)),
            Start::Blocked => {
                let reason = "It is held, depends on a job that is, or needs nodes that are out of service. Only a person can change that.";
                return without(Verdict::Unknown, reason);
            }
            Start::Unknown if self.queue_taken_at.is_none() => {
                return without(
                    Verdict::Unknown,
                    "The portal has not yet been sent this cluster's queue.",
                );
            }
            Start::Unknown => {
                return without(
                    Verdict::Unknown,
                    "A manager has not yet entered the size of this partition.",
                );
            }
        };
        let verdict = match prospect.bounds.is_empty() {
            true if prospect.fits_gap && !self.basis().is_stale => Verdict::AtOnce,
            true => Verdict::MayWait,
            false => Verdict::MustWait,
        };
        let gap = prospect.fits_gap.then(|| {
            "It fits on idle nodes, and would end before any waiting job needs them.".to_owned()
        });
        let bounds = prospect.bounds.iter().map(|bound| self.bound(bound, prospect.ahead, zone));
        let looming = prospect.looming.as_deref().map(|(closure, last_start)| {
            let (by, state, until) = (self.moment(*last_start, zone), self.state(closure), self.moment(closure.end, zone));
            format!("Unless it starts by {by}, it must wait until {until}, as its nodes will be {state}.")
        });
        let reasons = gap.into_iter().chain(bounds).chain(looming).chain(load(prospect.ahead));
        Timing {
            verdict,
            wait_seconds: Some(spread(prospect.wait)),
            start: Some(spread(prospect.wait).map(|wait| self.after(wait))),
            end: Some(self.end(prospect)),
            reasons: reasons.collect(),
        }
    }

    fn moment(&self, seconds: i64, zone: Tz) -> String {
        purser_domain::calendar::moment(self.after(seconds), zone)
    }

    /// Says why nodes are closed, without the reservation's name, which may tell whose it is.
    fn state(&self, closure: &Closure) -> &'static str {
        let own = self
            .facts()
            .reservations
            .iter()
            .flatten()
            .find(|reservation| reservation.name == closure.name);
        let flags = own.and_then(|reservation| reservation.properties.get("Flags"));
        if flags.is_some_and(|flags| flags.contains("MAINT")) {
            "down for maintenance"
        } else {
            "reserved"
        }
    }

    fn bound(&self, bound: &Bound, ahead: Ahead, zone: Tz) -> String {
        match bound {
            Bound::Begin(wait) => format!("It may not begin before {}.", self.moment(*wait, zone)),
            Bound::Dependency => "It waits for a job that it depends on.".to_owned(),
            Bound::Closure(closure) if closure.start <= 0 => format!("Nodes that it needs are {} until {}.", self.state(closure), self.moment(closure.end, zone)),
            Bound::Closure(closure) => format!(
                "Nodes that it needs are {} from {} to {}, and its time limit would run into that.",
                self.state(closure),
                self.moment(closure.start, zone),
                self.moment(closure.end, zone)
            ),
            Bound::Room if ahead.needed > ahead.free => "It needs more than is free now.".to_owned(),
            Bound::Room => "What is free is on nodes that do not suit it, or a limit on what runs at once holds it back.".to_owned(),
        }
    }
}

fn load(
    Ahead { running, waiting, counts_gpus, free, total, seconds_of_work, .. }: Ahead,
) -> [String; 2] {
    let unit = if counts_gpus { "GPU" } else { "core" };
    let in_use = format!(
        "Free now: {} of {}, with {} running.",
        grouped(free),
        counted(total, unit),
        counted(running as i64, "job")
    );
    let ahead = match waiting {
        0 => "No job waits ahead of it.".to_owned(),
        _ if seconds_of_work < 60 => {
            format!("Ahead of it: {}, with little work.", counted(waiting as i64, "waiting job"))
        }
        _ => format!(
            "Ahead of it: {}, with work for all these {unit}s for {}.",
            counted(waiting as i64, "waiting job"),
            roughly(seconds_of_work)
        ),
    };
    [in_use, ahead]
}

fn never(obstacle: &Obstacle) -> &'static str {
    match obstacle {
        Obstacle::Processors { .. } | Obstacle::Nodes => {
            "The partition's nodes that are in service cannot hold it. Make the job smaller."
        }
        Obstacle::Nowhere => "The cluster has no such partition or reservation.",
        Obstacle::TimeLimit { .. } => {
            "Its partition or QOS does not allow so long a time limit. Shorten it."
        }
        Obstacle::Limit => {
            "By itself it is over a limit of its user, account or QOS. Make the job smaller or shorter."
        }
    }
}

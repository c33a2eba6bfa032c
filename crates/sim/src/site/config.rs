//! Translates the settings of Slurm's controller into the simulator's.

use purser_domain::snapshot::{Properties, Snapshot};

use super::Site;
use super::values::{is_off, time};
use crate::settings::{Qos, Seconds, Settings};

const SCHEDULING_PREFIXES: [&str; 9] = [
    "completewait",
    "fairshare",
    "overtimelimit",
    "preempt",
    "priority",
    "resvoverrun",
    "scheduler",
    "selecttype",
    "topology",
];

pub(super) fn bears_on_scheduling(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SCHEDULING_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Copies `settings` with one change, named as in `slurm.conf` or its `SchedulerParameters`.
pub(crate) fn with_setting(settings: &Settings, name: &str, value: &str) -> Option<Settings> {
    let name = name.to_ascii_lowercase();
    let mut site = Site { settings: settings.clone(), ..Site::of(&Snapshot::default()) };
    if (name.starts_with("priority") && name != "prioritytype") || name == "schedulerparameters" {
        site.follow(&name, value, &mut Qos::default())?;
    } else {
        site.parameter(&name, Some(value.parse().ok()?))?;
    }
    site.ignored.is_empty().then_some(site.settings)
}

/// `None` if the value cannot be read.
fn set<T>(setting: &mut T, value: Option<T>) -> Option<()> {
    value.map(|value| *setting = value)
}

impl Site {
    /// Applies the configuration, and returns the preemption defaults for a QOS that sets none.
    pub(super) fn read_config(&mut self, config: &Properties) -> Qos {
        let mut preempted = Qos::default();
        self.settings.main.submit_delay = Seconds(3);
        self.settings.main.stops_at_unreserved = false;
        for (name, value) in config {
            let is_followed = self.follow(&name.to_ascii_lowercase(), value, &mut preempted);
            if is_followed.is_none() && bears_on_scheduling(name) && !is_off(value) {
                self.ignored.insert(format!("{name}={value}"));
            }
        }
        let is_basic = |(name, value): (&String, &String)| {
            name.eq_ignore_ascii_case("PriorityType") && value.ends_with("basic")
        };
        if config.iter().any(is_basic) {
            let priority = &mut self.settings.priority;
            (priority.age, priority.size, priority.qos, priority.partition, priority.fair_share) =
                (0, 0, 0, 0, 0);
        }
        preempted
    }

    /// Applies one setting. Returns `None` if the simulator does not follow it.
    fn follow(&mut self, name: &str, value: &str, preempted: &mut Qos) -> Option<()> {
        let (priority, lower) = (&mut self.settings.priority, value.to_ascii_lowercase());
        let number = value.parse().ok();
        match name {
            "priorityweightage" => set(&mut priority.age, number),
            "priorityweightjobsize" => set(&mut priority.size, number),
            "priorityweightqos" => set(&mut priority.qos, number),
            "priorityweightpartition" => set(&mut priority.partition, number),
            "priorityweightfairshare" => set(&mut priority.fair_share, number),
            "prioritymaxage" => set(&mut priority.max_age, time(value)),
            "prioritycalcperiod" => set(&mut priority.period, time(value)),
            "priorityfavorsmall" => set(&mut priority.favor_small, Some(lower == "yes")),
            "prioritydecayhalflife" => set(&mut self.settings.fair_share.half_life, time(value)),
            "epilog" | "epilog[0]" => set(&mut self.settings.main.delays_ends, Some(is_off(value))),
            "schedulertype" => {
                set(&mut self.settings.backfill.enabled, Some(lower.ends_with("backfill")))
            }
            "selecttype" => set(&mut self.gives_whole_nodes, Some(lower.ends_with("linear"))),
            "accountingstorageenforce" => {
                let enforces = ["limits", "safe", "all"].iter().any(|flag| lower.contains(flag));
                set(&mut self.enforces_limits, Some(enforces))
            }
            "preempttype" => {
                set(&mut self.has_preemption, (lower == "preempt/qos").then_some(true))
            }
            "preemptexempttime" => set(&mut preempted.preempt_after, time(value)),
            "preemptmode" => {
                let is_known = ["cancel", "requeue"].contains(&lower.as_str());
                set(&mut preempted.cancel_when_preempted, is_known.then_some(lower == "cancel"))
            }
            "prioritytype" => {
                (lower.ends_with("basic") || lower.ends_with("multifactor")).then_some(())
            }
            "fairsharedampeningfactor" => (number == Some(1)).then_some(()),
            // It counts only with gang scheduling, which is listed by itself.
            "schedulertimeslice" => Some(()),
            "selecttypeparameters" => {
                self.counts_memory = lower.contains("memory");
                self.follow_each("SelectTypeParameters", value, |_, flag, _| {
                    (flag.starts_with("cr_core") || flag.starts_with("cr_cpu")).then_some(())
                })
            }
            "priorityflags" => {
                self.follow_each("PriorityFlags", value, |site, flag, _| match flag {
                    "no_fair_tree" => set(&mut site.settings.fair_share.tree, Some(false)),
                    _ => None,
                })
            }
            "schedulerparameters" => {
                self.follow_each("SchedulerParameters", value, Self::parameter)
            }
            _ => None,
        }
    }

    fn follow_each(
        &mut self,
        name: &str,
        list: &str,
        follow: fn(&mut Self, &str, Option<u32>) -> Option<()>,
    ) -> Option<()> {
        for item in list.split(',').map(str::trim).filter(|entry| !is_off(entry)) {
            let (key, value) = item.split_once('=').unwrap_or((item, ""));
            if follow(self, &key.to_ascii_lowercase(), value.parse().ok()).is_none() {
                self.ignored.insert(format!("{name}={item}"));
            }
        }
        Some(())
    }

    fn parameter(&mut self, name: &str, number: Option<u32>) -> Option<()> {
        let (main, backfill) = (&mut self.settings.main, &mut self.settings.backfill);
        let seconds = |unit: i64| {
            number.map(|count| Seconds(i64::from(count) * unit).min(Seconds::days(3650)))
        };
        match name {
            "default_queue_depth" => set(&mut main.depth, number),
            "sched_interval" => set(&mut main.interval, seconds(1)),
            "batch_sched_delay" => set(&mut main.submit_delay, seconds(1)),
            // Slurm's way of turning backfill off is −1.
            "bf_interval" if number.is_none() => set(&mut backfill.enabled, Some(false)),
            "bf_interval" => set(&mut backfill.interval, seconds(1)),
            "bf_resolution" => set(&mut backfill.resolution, seconds(1)),
            "bf_window" => set(&mut backfill.window, seconds(60)),
            "bf_max_job_test" => set(&mut backfill.depth, number),
            "bf_max_job_user" => set(&mut backfill.depth_per_user, number),
            "bf_max_job_assoc" => set(&mut backfill.depth_per_association, number),
            "bf_max_job_part" => set(&mut backfill.depth_per_partition, number),
            "bf_min_prio_reserve" => {
                set(&mut backfill.reserve_above, number.map(|lowest| lowest.saturating_sub(1)))
            }
            // A simulated pass is never interrupted.
            "bf_continue" => Some(()),
            _ => None,
        }
    }
}

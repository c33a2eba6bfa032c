//! Reads the priorities, shares and limits of QOS and associations.

use std::collections::BTreeMap;

use purser_domain::snapshot::{Association, Named, Properties};

use super::Site;
use super::values::{self, is_off, time};
use crate::settings::{Limits, Member, Qos};

/// The shares of accounts below others become parts of this.
const WHOLE: f64 = 1e6;
/// Deeper accounts can only be a loop.
const MAX_DEPTH: usize = 32;

const OTHER_LIMITS: [&str; 8] = [
    "GrpTRESMins",
    "GrpTRESRunMins",
    "GrpWall",
    "GraceTime",
    "MaxTRESMins",
    "MaxTRESPerNode",
    "MinTRES",
    "UsageThres",
];

fn number<T: std::str::FromStr>(properties: &Properties, name: &str) -> Option<T> {
    properties.get(name)?.parse().ok()
}

impl Site {
    /// Reads limits from the column `tres`, for resources, and the columns `jobs`, for job counts.
    fn limits(
        &mut self,
        owner: &str,
        properties: &Properties,
        tres: &str,
        jobs: &[&str],
    ) -> Limits {
        if !self.enforces_limits {
            return Limits::default();
        }
        let mut others = Vec::new();
        let limits = values::limits(properties.get(tres).map_or("", String::as_str), &mut others);
        self.ignored.extend(others.iter().map(|name| format!("{tres} on {name}, of {owner}")));
        Limits { jobs: jobs.iter().filter_map(|name| number(properties, name)).min(), ..limits }
    }

    fn ignore(&mut self, owner: &str, properties: &Properties, names: &[&str]) {
        let given =
            names.iter().filter(|name| properties.get(**name).is_some_and(|text| !is_off(text)));
        self.ignored.extend(given.map(|name| format!("{name} of {owner}")));
    }

    pub(super) fn read_qos(&mut self, Named { name, properties }: &Named, usual: Option<&Qos>) {
        const OWNER: &str = "a QOS";
        let text = |name: &str| properties.get(name).map(String::as_str);
        let usual = usual.cloned().unwrap_or_default();
        let preempts = text("Preempt").filter(|_| self.has_preemption).into_iter();
        let qos = Qos {
            priority: number(properties, "Priority").unwrap_or(0),
            max_time: text("MaxWall")
                .filter(|_| self.enforces_limits)
                .and_then(time)
                .unwrap_or_default(),
            preempts: preempts.flat_map(|list| list.split(',')).map(str::to_owned).collect(),
            cancel_when_preempted: match text("PreemptMode") {
                None | Some("cluster") => usual.cancel_when_preempted,
                Some(mode) => mode == "cancel",
            },
            preempt_after: text("PreemptExemptTime").and_then(time).unwrap_or(usual.preempt_after),
            total: self.limits(OWNER, properties, "GrpTRES", &["GrpJobs"]),
            per_job: self.limits(OWNER, properties, "MaxTRES", &[]),
            per_user: self.limits(OWNER, properties, "MaxTRESPU", &["MaxJobsPU"]),
            per_account: self.limits(OWNER, properties, "MaxTRESPA", &["MaxJobsPA"]),
            ..Qos::default()
        };
        self.ignore(OWNER, properties, &OTHER_LIMITS);
        if number(properties, "UsageFactor").is_some_and(|factor: f64| factor != 1.0) {
            self.ignore(OWNER, properties, &["UsageFactor"]);
        }
        self.settings.qos.insert(name.clone(), qos);
    }

    pub(super) fn read_associations(&mut self, associations: &[Association]) {
        const OWNER: &str = "an association";
        for Association { account, user, properties, .. } in associations {
            // On an account, MaxJobs is only what its users inherit.
            let jobs = if user.is_some() { &["GrpJobs", "MaxJobs"][..] } else { &["GrpJobs"] };
            let total = self.limits(OWNER, properties, "GrpTRES", jobs);
            let shares = number(properties, "Share");
            let own = self.settings.accounts.entry(account.clone()).or_default();
            match user {
                Some(user) => drop(own.users.insert(user.clone(), Member { shares, total })),
                None => (own.shares, own.total) = (shares, total),
            }
            self.ignore(OWNER, properties, &OTHER_LIMITS);
            self.ignore(OWNER, properties, &["MaxTRES", "MaxWall"]);
        }
        self.flatten_shares(associations);
    }

    /// Fair share here has one level of accounts. Each gets the part of the machine that the levels
    /// above it leave it.
    fn flatten_shares(&mut self, associations: &[Association]) {
        let accounts = associations.iter().filter(|association| association.user.is_none());
        let parents: BTreeMap<&str, &str> = accounts
            .filter_map(|row| Some((row.account.as_str(), row.parent.as_deref()?)))
            .collect();
        if parents.values().all(|&parent| parent == "root") {
            return;
        }
        self.ignored.insert("The usage and limits of an account over those below it".to_owned());
        let accounts = self.settings.accounts.clone();
        let shares = |name: &str| {
            f64::from(accounts.get(name).and_then(|account| account.shares).unwrap_or(1))
        };
        let mut below: BTreeMap<&str, f64> = BTreeMap::new();
        for (&account, &parent) in &parents {
            *below.entry(parent).or_default() += shares(account);
        }
        for (name, account) in &mut self.settings.accounts {
            let line =
                std::iter::successors(Some(name.as_str()), |child| parents.get(child).copied());
            let parts = line
                .take(MAX_DEPTH)
                .filter_map(|level| Some(shares(level) / below[parents.get(level)?].max(1.0)));
            let is_only_a_parent =
                name == "root" || (account.users.is_empty() && below.contains_key(&**name));
            account.shares =
                Some(if is_only_a_parent { 0 } else { (WHOLE * parts.product::<f64>()) as u32 });
        }
    }
}

//! A centre's own rules, and what follows from them. No I/O and no clock.
//! `docs/reference/rules.md` describes the file for its authors.

pub mod fees;
pub mod ladder;
pub mod limits;
pub mod page_factors;
mod read;
pub mod schedule;
pub mod storage;
pub mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chrono::{DateTime, Utc};
use purser_domain::price::RateRow;
use purser_domain::{Calendar, Fraction, Minutes, Resource, Units};

use self::ladder::Ladder;
pub use self::read::{MAX_BYTES, Problem};
use self::schedule::Schedule;
use self::storage::StorageRow;

/// The default is a centre without a rules file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub calendar: Calendar,
    /// Whether the file names the zone, which may then be assumed for exports.
    pub has_zone: bool,
    /// No project needs an allocation, and no job is refused.
    pub is_without_balances: bool,
    /// Projects are asked for their field of science, grants and publications.
    pub collects_outputs: bool,
    /// Under these accounts, a job's wckey names its project.
    pub wckey_accounts: Vec<String>,
    /// Those of earlier rules. They are not in the file: whoever stores the rules adds them.
    pub earlier_wckey_accounts: Vec<String>,
    pub units: Units,
    /// What one of each of the centre's units is worth under a category's cap in credits.
    pub credits: BTreeMap<Resource, Fraction>,
    pub rates: Vec<RateRow>,
    pub storage_rates: Vec<StorageRow>,
    pub prices: Vec<Price>,
    pub fees: Vec<fees::Fee>,
    pub free_tiers: Vec<fees::FreeTier>,
    pub schedules: Vec<Schedule>,
    pub ladders: Vec<Ladder>,
    pub fair_share: Option<FairShare>,
}

/// What a unit costs in money.
#[derive(Clone, Debug, PartialEq)]
pub struct Price {
    pub unit: Resource,
    pub currency: String,
    pub per_unit: Fraction,
    pub since: Option<DateTime<Utc>>,
}

/// Sets each account's share in Slurm from the size of its awards.
#[derive(Clone, Debug, PartialEq)]
pub struct FairShare {
    /// How much of each unit, awarded for a year, earns one share.
    pub one_share: BTreeMap<Resource, Fraction>,
    pub minimum: i64,
}

/// The largest share that Slurm stores. The next number stands for the parent's share.
const MAX_SHARES: i64 = i32::MAX as i64 - 1;

/// An allocation, as far as the rules look at it.
#[derive(Clone, Debug)]
pub struct Award<'a> {
    pub account: &'a str,
    pub category: &'a str,
    pub unit: Resource,
    pub period: Range<DateTime<Utc>>,
}

/// The allocations that a schedule or a ladder is for. A condition that is empty always holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    pub category: Vec<String>,
    pub account: Vec<String>,
    pub unit: Vec<Resource>,
    /// Compared with the allocation's start.
    pub since: Option<DateTime<Utc>>,
}

impl Scope {
    fn has(&self, award: &Award) -> bool {
        let admits =
            |names: &[String], name| names.is_empty() || names.iter().any(|one| one == name);
        award.unit != Resource::Storage
            && admits(&self.category, award.category)
            && admits(&self.account, award.account)
            && (self.unit.is_empty() || self.unit.contains(&award.unit))
            && self.since.is_none_or(|since| since <= award.period.start)
    }
}

impl Rules {
    /// Of several that match, the last counts.
    pub fn schedule_for(&self, award: &Award) -> Option<&Schedule> {
        self.schedules.iter().rfind(|schedule| schedule.scope.has(award))
    }

    pub fn ladder_for(&self, award: &Award) -> Option<&Ladder> {
        self.ladders.iter().rfind(|ladder| ladder.scope.has(award))
    }

    /// The accounts whose names bear on how a job is booked.
    pub fn accounts_with_rates(&self) -> BTreeSet<&str> {
        self.rates
            .iter()
            .flat_map(|row| &row.account)
            .chain(&self.wckey_accounts)
            .map(String::as_str)
            .collect()
    }

    /// The project that a wckey names. Slurm marks a user's default one with a star.
    pub fn project_of_wckey(&self, account: &str, wckey: Option<&str>) -> Option<String> {
        let is_shared = self.wckey_accounts.iter().any(|name| name.eq_ignore_ascii_case(account));
        let name = wckey?.trim().trim_start_matches('*');
        (is_shared && !name.is_empty()).then(|| name.to_lowercase())
    }

    /// Whether both say the same wherever they name this account.
    pub fn agree_on(&self, other: &Self, account: &str) -> bool {
        let [one, other] = [self, other].map(|rules| {
            let names = |accounts: &[String]| accounts.iter().any(|name| name == account);
            (
                Vec::from_iter(rules.rates.iter().filter(|row| names(&row.account))),
                Vec::from_iter(rules.schedules.iter().filter(|one| names(&one.scope.account))),
                Vec::from_iter(rules.ladders.iter().filter(|one| names(&one.scope.account))),
            )
        });
        one == other
    }

    fn rows_for(&self, cluster: &str, partition: &str) -> impl Iterator<Item = &RateRow> {
        self.rates.iter().filter(move |row| row.is_for(cluster, partition))
    }

    fn rows_for_every_job(
        &self,
        cluster: &str,
        partition: &str,
        at: DateTime<Utc>,
    ) -> impl Iterator<Item = &RateRow> {
        self.rows_for(cluster, partition)
            .filter(move |row| row.is_for_every_job() && row.is_in_force(at))
    }

    /// The unit that the rules name for a partition's ordinary jobs.
    pub fn usual_unit(
        &self,
        cluster: &str,
        partition: &str,
        at: DateTime<Utc>,
    ) -> Option<Resource> {
        self.rows_for_every_job(cluster, partition, at).filter_map(|row| row.unit).last()
    }

    /// Whether the rules name a partition's unit and weights, so that nobody has to confirm it.
    pub fn confirms(&self, cluster: &str, partition: &str, at: DateTime<Utc>) -> bool {
        self.usual_unit(cluster, partition, at).is_some()
            && self.rows_for_every_job(cluster, partition, at).any(|row| row.per_hour.is_some())
    }

    /// Whether any job of a partition, whose own resource is `own`, can be charged in `unit`.
    pub fn can_spend(
        &self,
        cluster: &str,
        (partition, own): (&str, Resource),
        unit: Resource,
    ) -> bool {
        let replaces = |row: &RateRow| {
            row.unit.is_some() && row.is_for_every_job() && row.since.or(row.until).is_none()
        };
        self.rows_for(cluster, partition).any(|row| row.unit == Some(unit))
            || (own == unit && !self.rows_for(cluster, partition).any(replaces))
    }

    /// The units in which jobs or storage can be charged, but for the built-in one of storage.
    pub fn charged_units(&self) -> Vec<Resource> {
        let is_for_all = |row: &RateRow| {
            row.is_for_every_job()
                && row.cluster.is_none()
                && row.partition.is_empty()
                && row.since.or(row.until).is_none()
        };
        let is_replaced = self.rates.iter().any(|row| row.unit.is_some() && is_for_all(row));
        let own = self.units.0.keys().copied().filter(|unit| matches!(unit, Resource::Own(_)));
        let built_in = [Resource::Cpu, Resource::Gpu]
            .into_iter()
            .filter(|unit| !is_replaced || self.rates.iter().any(|row| row.unit == Some(*unit)));
        own.chain(built_in).collect()
    }

    /// The unit that is meant where none is named: the centre's only one, or else CPU time.
    pub fn default_unit(&self) -> Resource {
        if let [only] = self.charged_units()[..] { only } else { Resource::Cpu }
    }

    /// The earliest start of a run that the two may book differently.
    pub fn first_difference(&self, other: &Self) -> Option<DateTime<Utc>> {
        let has_other_parts = (self.units.0.keys().chain(other.units.0.keys()))
            .filter(|unit| self.units.has(**unit) && other.units.has(**unit))
            .any(|unit| self.units.parts(*unit) != other.units.parts(*unit));
        if has_other_parts
            || (self.calendar, self.is_without_balances)
                != (other.calendar, other.is_without_balances)
        {
            return Some(DateTime::UNIX_EPOCH);
        }
        let in_force = |rules: &Self, at| {
            let rows = rules.rates.iter().filter(|row| row.is_in_force(at));
            Vec::from_iter(rows.map(|row| RateRow { since: None, until: None, ..row.clone() }))
        };
        let dates =
            self.rates.iter().chain(&other.rates).flat_map(|row| [row.since, row.until]).flatten();
        let dates = BTreeSet::from_iter(dates.chain([DateTime::UNIX_EPOCH]));
        dates.into_iter().find(|at| in_force(self, *at) != in_force(other, *at))
    }

    pub fn price_at(&self, unit: Resource, at: DateTime<Utc>) -> Option<&Price> {
        let known =
            self.prices.iter().filter(|price| price.unit == unit && price.since <= Some(at));
        known.max_by_key(|price| price.since)
    }

    /// The share that these current awards earn, if the rules set shares.
    pub fn shares<'a>(
        &self,
        awards: impl IntoIterator<Item = (Award<'a>, Minutes)>,
    ) -> Option<i64> {
        let rule = self.fair_share.as_ref()?;
        let earned = awards.into_iter().filter_map(|(award, amount)| {
            let years = schedule::months_in(&award.period, self.calendar).to_f64() / 12.0;
            let units = amount.0 as f64 / self.units.parts(award.unit) as f64;
            Some(units / years / rule.one_share.get(&award.unit)?.to_f64())
        });
        Some((earned.sum::<f64>().round() as i64).clamp(rule.minimum, MAX_SHARES))
    }

    /// Whether the agent has anything to do for these rules.
    pub fn sets_priorities(&self) -> bool {
        let mut steps = self.ladders.iter().flat_map(|ladder| &ladder.steps);
        self.fair_share.is_some() || steps.any(|step| step.qos.is_some() || !step.open.is_empty())
    }
}

//! The one function that prices a run, in exact fractions that are rounded up once.

use serde::{Deserialize, Serialize};

use super::rows::{Combine, PerHour, Round};
use super::{Factors, MAX_TIME_LIMIT_MINUTES};
use crate::fraction::Exact;
use crate::tres::AllocTres;
use crate::units::USUAL_PARTS;
use crate::weights::{BillingRule, OtherTres, Size, Weights};
use crate::{Fraction, Minutes, Resource};

/// What is known of the resources that a job has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Allotment {
    pub billing: i64,
    pub tres: AllocTres,
    /// Whether the job has nothing but `tres`. Otherwise what is not listed is unknown.
    pub is_whole: bool,
}

impl Allotment {
    pub fn new(billing: i64, tres: Option<AllocTres>) -> Self {
        Self { billing, is_whole: tres.is_some(), tres: tres.unwrap_or_default() }
    }

    pub fn of_size(billing: i64, size: Size, others: &OtherTres) -> Self {
        let own = [
            ("cpu", size.cpus),
            ("mem", size.memory_mib),
            ("node", size.nodes),
            ("gres/gpu", size.gpus),
        ];
        let others = others.iter().map(|(name, count)| (name.as_str(), count.round() as i64));
        Self::new(billing, Some(AllocTres::of(own.into_iter().chain(others))))
    }

    /// The amount of one TRES, if it is known. Memory is in MiB.
    pub fn amount(&self, name: &str) -> Option<i64> {
        if name == "billing" {
            return Some(self.billing);
        }
        let has_no_gpu = || name.starts_with("gres/gpu:") && self.tres.get("gres/gpu") == Some(0);
        self.tres.get(name).or_else(|| (self.is_whole || has_no_gpu()).then_some(0))
    }
}

/// The terms on which one job is charged: all rows that match it, combined.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub resource: Resource,
    /// The resource, if a row names it. Otherwise it is the partition's.
    pub named_unit: Option<Resource>,
    pub parts: i64,
    /// `None` is Slurm's own `billing`.
    pub per_hour: Option<PerHour>,
    pub combine: Combine,
    pub round: Round,
    pub minimum_minutes: i64,
    /// Those of the rules file.
    pub factors: Vec<Fraction>,
    /// Those set under Partitions. Inside a paid reservation they are 0.
    pub page: Factors,
    /// A row depends on the job's nodes, which are not known.
    pub lacks_nodes: bool,
}

impl Rate {
    /// The rate of a centre without rules.
    pub const fn billing(resource: Resource, page: Factors) -> Self {
        Self {
            resource,
            named_unit: None,
            parts: USUAL_PARTS,
            per_hour: None,
            combine: Combine::Sum,
            round: Round::Never,
            minimum_minutes: 0,
            factors: Vec::new(),
            page,
            lacks_nodes: false,
        }
    }

    /// Whether the rules file has no part in it.
    pub fn is_plain(&self) -> bool {
        *self == Self::billing(self.resource, self.page)
    }

    /// Whether it says all that confirming a partition would: the unit and the weights.
    pub fn is_complete(&self) -> bool {
        self.named_unit.is_some() && self.per_hour.is_some()
    }

    /// Its own weights in Slurm's form, for comparing sizes. They are scaled up, as Slurm's are cut to
    /// a whole number.
    pub fn own_weights(&self) -> Option<Weights> {
        let entry = |(tres, weight): (&str, Fraction)| {
            format!(
                "{tres}={:.6}{}",
                weight.to_f64() * 1000.0,
                if tres == "mem" { "G" } else { "" }
            )
        };
        let rule =
            if self.combine == Combine::Max { BillingRule::MaxTres } else { BillingRule::Sum };
        Weights::parse(&Vec::from_iter(self.weights().map(entry)).join(","), rule)
            .ok()
            .filter(|_| !self.weighs_billing())
    }

    pub fn weighs_billing(&self) -> bool {
        self.weights().any(|(tres, _)| tres == "billing")
    }

    pub fn all_factors(&self) -> impl Iterator<Item = Fraction> {
        let of_pages = [self.page.partition, self.page.qos]
            .into_iter()
            .filter(|factor| *factor != super::Factor::ONE);
        self.factors.iter().copied().chain(of_pages.map(Fraction::from))
    }

    /// The product of its factors, for comparing rates.
    pub fn factor(&self) -> f64 {
        self.all_factors().map(Fraction::to_f64).product()
    }

    pub fn is_free(&self) -> bool {
        self.all_factors().any(|factor| factor == Fraction::ZERO)
    }

    /// Each weighed resource with its weight.
    pub(super) fn weights(&self) -> impl Iterator<Item = (&str, Fraction)> {
        let own = self.per_hour.iter().flatten().map(|(name, weight)| (name.as_str(), *weight));
        let all = own.chain(self.per_hour.is_none().then_some(("billing", Fraction::ONE)));
        all.filter(|(_, weight)| *weight != Fraction::ZERO)
    }

    pub(super) fn weighed(name: &str, amount: i64, weight: Fraction) -> Exact {
        let product = Exact::whole(amount).scaled(weight);
        if name == "mem" { product.over(1024) } else { product }
    }

    /// The weighed resources together, before the factors. `None` if an amount is not known.
    pub(super) fn combined(&self, job: &Allotment) -> Option<Exact> {
        let mut combined: Option<Exact> = None;
        for (name, weight) in self.weights() {
            let part = Self::weighed(name, job.amount(name)?, weight);
            combined = Some(match (combined, self.combine) {
                (None, _) => part,
                (Some(others), Combine::Sum) => others.plus(part),
                (Some(others), Combine::Max) => others.max(part),
            });
        }
        let combined = combined.unwrap_or(Exact::whole(0));
        Some(match self.round {
            Round::Never => combined,
            Round::Up => Exact::whole(combined.ceil()),
            Round::Down => Exact::whole(combined.floor()),
        })
    }

    /// What so many seconds at each size cost, in units. `None` if the rate needs a fact that is
    /// not known.
    pub fn units<'a>(
        &self,
        parts: impl IntoIterator<Item = (&'a Allotment, i64)>,
    ) -> Option<Exact> {
        let mut sum: Option<Exact> = None;
        for (job, seconds) in parts.into_iter().filter(|part| part.1 > 0 && !self.is_free()) {
            let part = self.combined(job).filter(|_| !self.lacks_nodes)?.times(seconds);
            sum = Some(match sum {
                Some(earlier) => earlier.plus(part),
                None => part,
            });
        }
        Some(self.all_factors().fold(sum.unwrap_or(Exact::whole(0)).over(3600), Exact::scaled))
    }

    /// Rounds a price in units up to the ledger's integers.
    pub fn amount(&self, units: Exact) -> Minutes {
        if units.is_zero() { Minutes::ZERO } else { Minutes(units.times(self.parts).ceil()) }
    }

    /// The time for which a run of this length is charged.
    pub fn charged_seconds(&self, seconds: i64) -> i64 {
        seconds.max(self.minimum_minutes * 60)
    }
}

/// A job of one size, with its rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PricedJob {
    pub rate: Rate,
    pub allotment: Allotment,
}

impl PricedJob {
    pub fn is_known(&self) -> bool {
        self.rate.units([(&self.allotment, 1)]).is_some()
    }

    /// What a run of this length costs; nothing if that cannot be known.
    pub fn cost(&self, seconds: i64) -> Minutes {
        let units = self.rate.units([(&self.allotment, self.rate.charged_seconds(seconds))]);
        units.map_or(Minutes::ZERO, |units| self.rate.amount(units))
    }

    /// What it costs if it runs to its limit.
    pub fn hold(&self, time_limit_minutes: i64) -> Minutes {
        self.cost(time_limit_minutes.saturating_mul(60))
    }

    /// The longest time limit that `available` pays for, or `None` if not even one minute.
    pub fn longest_limit(&self, available: Minutes) -> Option<i64> {
        let minute = self.rate.units([(&self.allotment, 60)])?.times(self.rate.parts);
        if minute.is_zero() {
            return Some(MAX_TIME_LIMIT_MINUTES);
        }
        let per_part = Exact { numerator: minute.denominator, denominator: minute.numerator };
        let minutes = per_part.times(available.0).floor().min(MAX_TIME_LIMIT_MINUTES);
        (minutes >= self.rate.minimum_minutes.max(1)).then_some(minutes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Factor;

    fn plain(billing: i64, [partition, qos]: [i32; 2]) -> PricedJob {
        let page = Factors { partition: Factor(partition), qos: Factor(qos) };
        PricedJob {
            rate: Rate::billing(Resource::Cpu, page),
            allotment: Allotment::new(billing, None),
        }
    }

    #[test]
    fn a_charge_is_rounded_up_to_a_minute() {
        assert_eq!([0, 1, 60, 61].map(|seconds| plain(1, [1000; 2]).cost(seconds).0), [0, 1, 1, 2]);
    }

    #[test]
    fn the_product_of_two_factors_is_exact() {
        assert_eq!(plain(1000, [333, 1500]).hold(1000), Minutes(499_500));
    }

    #[test]
    fn the_longest_limit_fits_and_one_more_minute_does_not() {
        let mut job = plain(6, [1500, 700]);
        let limit = job.longest_limit(Minutes(290)).unwrap();
        assert!(job.hold(limit) <= Minutes(290) && job.hold(limit + 1) > Minutes(290));
        assert_eq!([6, -100].map(|available| job.longest_limit(Minutes(available))), [None; 2]);
        job.rate.minimum_minutes = limit + 1;
        assert_eq!(job.longest_limit(Minutes(290)), None);
    }
}

//! Puts the rules into sentences for researchers.

use std::fmt::Display;

use chrono::NaiveDate;
use purser_domain::amount::{counted, grouped};
use purser_domain::calendar::date;
use purser_domain::duration::describe;
use purser_domain::ladder::Admitted;
use purser_domain::price::arithmetic::noun;
use purser_domain::price::{Combine, PerHour, RateRow, Round};
use purser_domain::weights::Weights;
use purser_domain::{Fraction, Rate, Resource};

use crate::ladder::{Ladder, Step};
use crate::schedule::{By, CutOf, Schedule, Terms, Unused};
use crate::storage::{Basis, StorageRate};
use crate::{Rules, Scope};

/// `a, b or c`
fn listed(items: &[String], last: &str) -> String {
    match items {
        [others @ .., final_one] if !others.is_empty() => {
            format!("{} {last} {final_one}", others.join(", "))
        }
        _ => items.concat(),
    }
}

fn for_each(tres: &str, weight: impl Display) -> String {
    match tres {
        "mem" => format!("{weight} for each GiB of memory"),
        _ => format!("{weight} for each {}", noun(tres)),
    }
}

/// How Slurm arrives at a job's billing figure.
pub fn billing_in_words(weights: &Weights) -> String {
    let (rivals, added): (Vec<_>, Vec<_>) =
        weights.listed().partition(|part| weights.rule().takes_dearest_of(part.0));
    let [rivals, added] = [rivals, added].map(|parts| {
        Vec::from_iter(parts.into_iter().map(|(tres, weight)| for_each(tres, weight)))
    });
    let dearest = match rivals.len() {
        0 | 1 => rivals,
        _ => vec![format!("the largest of {}", listed(&rivals, "and"))],
    };
    match [dearest, added].concat().join(", plus ") {
        parts if parts.is_empty() => "That size is always 0.".to_owned(),
        parts => format!("That size is {parts}, rounded down."),
    }
}

fn weights(per_hour: &PerHour, combine: Option<Combine>) -> String {
    let each =
        per_hour.iter().filter(|entry| *entry.1 != Fraction::ZERO).map(|(tres, weight)| match tres
            .as_str()
        {
            "billing" if *weight == Fraction::ONE => "the size that Slurm counts".to_owned(),
            "billing" => format!("{weight} × the size that Slurm counts"),
            _ => for_each(tres, weight),
        });
    match (Vec::from_iter(each), combine) {
        (each, _) if each.is_empty() => "nothing".to_owned(),
        (each, Some(Combine::Max)) if each.len() > 1 => {
            format!("the largest of {}", listed(&each, "and"))
        }
        (each, Some(Combine::Sum)) => each.join(", plus "),
        (each, _) => listed(&each, "and"),
    }
}

fn times(factors: impl Iterator<Item = Fraction>) -> String {
    factors
        .filter(|factor| *factor != Fraction::ONE)
        .map(|factor| format!(", times {factor}"))
        .collect()
}

fn rounded(round: Round) -> String {
    if round == Round::Never {
        String::new()
    } else {
        format!(", rounded {round} to a whole number")
    }
}

fn minimum(minutes: i64) -> String {
    format!("charged for at least {}", describe(minutes * 60))
}

impl Rules {
    /// `CPU hours`, `node-hours`
    pub fn unit_name(&self, unit: Resource) -> String {
        self.units.of(unit).name(unit)
    }

    /// What an hour costs at this rate, without its unit.
    pub fn rate_in_words(&self, rate: &Rate) -> String {
        if rate.is_free() {
            return "Free.".to_owned();
        }
        let billing = PerHour::from([("billing".to_owned(), Fraction::ONE)]);
        let size = weights(rate.per_hour.as_ref().unwrap_or(&billing), Some(rate.combine));
        let least = if rate.minimum_minutes > 0 {
            format!(" A job is {}.", minimum(rate.minimum_minutes))
        } else {
            String::new()
        };
        format!("An hour costs {size}{}{}.{least}", rounded(rate.round), times(rate.all_factors()))
    }

    /// The jobs that a row is for, such as `Jobs in large with 256 nodes or more`.
    pub fn conditions_in_words(&self, row: &RateRow) -> String {
        let names = |opening: &str, names: &[String]| {
            (!names.is_empty()).then(|| format!("{opening} {}", listed(names, "or")))
        };
        let parts = [
            Some(if row.reserved == Some(true) { "Reserved nodes" } else { "Jobs" }.to_owned()),
            names("of", &row.account),
            names("in", &row.partition),
            row.cluster.as_ref().map(|cluster| format!("on {cluster}")),
            names("under the QOS", &row.qos),
            row.from_nodes.map(|nodes| format!("with {} or more", counted(nodes, "node"))),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(" ")
    }

    /// What a row changes, such as `half price`.
    pub fn effect_in_words(&self, row: &RateRow) -> String {
        let factor = |factor: Fraction| match factor {
            _ if factor == Fraction::ZERO => "free".to_owned(),
            _ if factor == Fraction::new(1, 2) => "half price".to_owned(),
            _ => format!("{factor} times the price"),
        };
        let parts = [
            row.unit.map(|unit| format!("charged in {}", self.unit_name(unit))),
            row.per_hour
                .as_ref()
                .map(|per_hour| format!("an hour costs {}", weights(per_hour, row.combine))),
            row.combine.filter(|_| row.per_hour.is_none()).map(|combine| match combine {
                Combine::Max => "only the dearest resource counts".to_owned(),
                Combine::Sum => "all resources are added up".to_owned(),
            }),
            row.round.map(|round| match round {
                Round::Never => "not rounded".to_owned(),
                _ => format!("the price of an hour is rounded {round}"),
            }),
            row.factor.map(factor),
            row.minimum_minutes.map(|minutes| {
                if minutes == 0 { "no minimum time".to_owned() } else { minimum(minutes) }
            }),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join("; ")
    }

    pub fn storage_in_words(&self, rate: &StorageRate) -> String {
        let what = if rate.basis == Basis::Quota { "of quota" } else { "in use" };
        let free = rate
            .free
            .map(|(amount, size)| format!(" A project's first {amount} {size} cost nothing."));
        let (unit, factors) = (self.unit_name(rate.unit), times(rate.factors.iter().copied()));
        format!(
            "Charged in {unit}: an hour costs {} for each {} {what}{factors}.{}",
            rate.per_hour,
            rate.size,
            free.unwrap_or_default()
        )
    }

    /// `For allocations in the category startup.`
    pub fn scope_in_words(&self, scope: &Scope) -> String {
        let names = |opening: &str, names: &[String]| {
            (!names.is_empty()).then(|| format!(" {opening} {}", listed(names, "or")))
        };
        let units = Vec::from_iter(scope.unit.iter().map(|unit| self.unit_name(*unit)));
        let since = scope
            .since
            .map(|since| format!(" that start on {} or later", date(self.calendar.day(since))));
        let parts = [
            names("of", &units),
            names("in the category", &scope.category),
            names("of the project", &scope.account),
            since,
        ];
        match String::from_iter(parts.into_iter().flatten()) {
            conditions if conditions.is_empty() => "For all allocations.".to_owned(),
            conditions => format!("For allocations{conditions}."),
        }
    }

    pub fn fair_share_in_words(&self) -> Option<String> {
        let rule = self.fair_share.as_ref()?;
        let amounts = Vec::from_iter(
            rule.one_share
                .iter()
                .map(|(unit, amount)| format!("{amount} {}", self.unit_name(*unit))),
        );
        Some(format!(
            "A project gets one share for each {} a year that it is awarded, and at least {}. Its jobs wait longer once it has used more than its share.",
            listed(&amounts, "or"),
            grouped(rule.minimum)
        ))
    }
}

impl Schedule {
    pub fn in_words(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        if let Some(windows) = self.windows {
            let window = if windows.months == 1 { "month" } else { "quarter" };
            sentences
                .push(format!("The award is released evenly, one calendar {window} at a time."));
            sentences.push(match windows.unused {
                Unused::Lapses => format!("What a {window} leaves unused lapses."),
                Unused::CarriesOnce => format!(
                    "What a {window} leaves unused can be spent in the next, and then lapses."
                ),
                Unused::Stays => format!("What a {window} leaves unused can be spent later."),
            });
            if windows.borrow > 0 {
                sentences.push(format!(
                    "A project may borrow {} ahead.",
                    counted(windows.borrow as i64, window)
                ));
            }
        }
        sentences.extend(self.checkpoints.iter().map(|(by, terms)| checkpoint(*by, terms)));
        sentences.extend(self.prorate.then(|| {
            "An award for less than a year is granted a twelfth for each of its months.".to_owned()
        }));
        sentences
    }
}

fn checkpoint(by: By, terms: &Terms) -> String {
    let by = match by {
        By::Date(day) => date(day),
        By::EachYear { month, day } => NaiveDate::from_ymd_opt(2000, month, day)
            .unwrap_or_default()
            .format("%-d %B")
            .to_string(),
        By::MonthsAfterStart(months) => format!("the end of month {months}"),
    };
    let lapsing = match terms.cut_of {
        CutOf::Shortfall if terms.cut == Fraction::ONE => "the shortfall".to_owned(),
        CutOf::Shortfall => format!("{} of the shortfall", terms.cut.percent()),
        CutOf::Remainder => format!("{} of what is left", terms.cut.percent()),
        CutOf::Award => format!("{} of the award, counting earlier cuts,", terms.cut.percent()),
    };
    let parts = [
        (terms.ceiling < Fraction::ONE).then(|| {
            format!("By {by}, at most {} of the award may be spent.", terms.ceiling.percent())
        }),
        (terms.floor > Fraction::ZERO).then(|| {
            format!("If less than {} is used by {by}, {lapsing} lapses.", terms.floor.percent())
        }),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(" ")
}

impl Step {
    /// `jobs run under the QOS low`
    pub fn in_words(&self) -> String {
        let parts = [
            self.jobs.filter(|jobs| *jobs != Admitted::All || self.qos.is_none()).map(|jobs| {
                match jobs {
                    Admitted::All => "jobs go on running".to_owned(),
                    Admitted::OnlyFree => "only jobs that cost nothing run".to_owned(),
                    Admitted::Nothing => "all jobs are refused".to_owned(),
                }
            }),
            self.qos.as_ref().map(|qos| format!("jobs run under the QOS {qos}")),
            (!self.open.is_empty())
                .then(|| format!("the QOS {} can be used", listed(&self.open, "and"))),
            (!self.close.is_empty())
                .then(|| format!("the QOS {} can no longer be used", listed(&self.close, "and"))),
        ];
        listed(&Vec::from_iter(parts.into_iter().flatten()), "and")
    }
}

impl Ladder {
    pub fn in_words(&self) -> Vec<String> {
        let mut sentences = Vec::from_iter(
            self.steps
                .iter()
                .map(|step| format!("Once {} is used, {}.", step.at.percent(), step.in_words())),
        );
        sentences.extend(self.surcharges.iter().map(|surcharge| {
            let (qos, share) = (&surcharge.qos, surcharge.at.percent());
            format!("Once jobs under the QOS {qos} have used {share} of the award, later ones cost {} times as much.", surcharge.factor)
        }));
        sentences.push(match self.stop() {
            Some(stop) => format!(
                "A job whose full time would take the project past {} is refused.",
                stop.percent()
            ),
            None => "No job is refused for lack of credit before the allocation ends.".to_owned(),
        });
        sentences
    }
}

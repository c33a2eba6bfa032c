//! Spells out a price in the centre's own terms.

use super::rows::{Combine, Round};
use super::{PricedJob, Rate};
use crate::Fraction;
use crate::amount::{counted, grouped};
use crate::duration::describe;
use crate::fraction::Exact;

/// The word for one of a TRES: `core`, `GiB`, `a100 GPU`.
pub fn noun(tres: &str) -> String {
    match (tres, tres.strip_prefix("gres/gpu:")) {
        (_, Some(kind)) => format!("{kind} GPU"),
        ("cpu", _) => "core".to_owned(),
        ("mem", _) => "GiB".to_owned(),
        ("gres/gpu", _) => "GPU".to_owned(),
        (other, _) => other.to_owned(),
    }
}

fn term(tres: &str, amount: i64, weight: Fraction) -> String {
    let amount = match tres {
        "billing" => format!("size {}", grouped(amount)),
        "mem" => format!("{} GiB", Exact::whole(amount).over(1024)),
        "cpu" | "node" => counted(amount, &noun(tres)),
        _ if tres.starts_with("gres/gpu") => counted(amount, &noun(tres)),
        _ => format!("{} {tres}", grouped(amount)),
    };
    if weight == Fraction::ONE { amount } else { format!("{amount} × {weight}") }
}

impl PricedJob {
    /// `3 nodes × 2 h (the minimum) × 0.5`. `None` if the rules file has no part in the price.
    pub fn arithmetic(&self, seconds: i64) -> Option<String> {
        let charged = self.rate.charged_seconds(seconds);
        let remark = if charged > seconds { " (the minimum)" } else { "" };
        self.product(&format!("{}{remark}", describe(charged)))
    }

    /// Like `arithmetic`, for a time that is already worded.
    pub fn product(&self, time: &str) -> Option<String> {
        let Self { rate, allotment } = self;
        if rate.is_plain() {
            return None;
        }
        let known = rate
            .weights()
            .filter_map(|(tres, weight)| Some((tres, allotment.amount(tres)?, weight)));
        let mut terms = Vec::from_iter(known.filter(|(_, amount, _)| *amount > 0));
        let is_largest = rate.combine == Combine::Max && terms.len() > 1;
        if is_largest {
            let size = |&(tres, amount, weight): &(&str, i64, Fraction)| {
                Rate::weighed(tres, amount, weight).to_f64()
            };
            terms.sort_by(|a, b| size(b).total_cmp(&size(a)));
        }
        let terms = Vec::from_iter(
            terms.into_iter().map(|(tres, amount, weight)| term(tres, amount, weight)),
        );
        let size = match (&terms[..], rate.combined(allotment), rate.round) {
            (_, None, _) => "an unknown size".to_owned(),
            ([], ..) => "nothing that is charged for".to_owned(),
            ([only], _, Round::Never) => only.clone(),
            (_, Some(combined), round) => {
                let parts = match (is_largest, &terms[..]) {
                    (true, [largest, others @ ..]) => {
                        format!("{largest}, which is at least {}", others.join(" and "))
                    }
                    _ => terms.join(" + "),
                };
                let rounded = if round == Round::Never {
                    String::new()
                } else {
                    format!(", rounded {round}")
                };
                format!("{combined} ({parts}{rounded})")
            }
        };
        let factors = String::from_iter(rate.all_factors().map(|factor| format!(" × {factor}")));
        Some(format!("{size} × {time}{factors}"))
    }
}

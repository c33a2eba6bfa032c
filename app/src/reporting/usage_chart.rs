//! The largest groups of a usage report and "others", stacked by month.

use purser_domain::Minutes;
use purser_service::reporting::usage::{Grouping, Measure, UsageGroup, UsageReport};

use crate::chart::{COLOURS, Chart, Series, Slot, Style, colour_of_rank};
use crate::web::centre;

/// The measure's name as it is written before "hours".
pub fn measure(measure: Measure) -> String {
    match measure {
        Measure::Charge(unit) => centre::label(unit),
        Measure::Usual | Measure::Cores => "core".to_owned(),
        Measure::Normalized => "normalized core".to_owned(),
        Measure::Gpus => "GPU".to_owned(),
    }
}

pub fn name_of(by: Grouping, group: &UsageGroup) -> String {
    match (by, &group.name) {
        (Grouping::Month, _) => {
            group.months.iter().map(|usage| usage.month.format("%B %Y").to_string()).collect()
        }
        (_, Some(name)) => name.clone(),
        (Grouping::User, None) => "Other members".to_owned(),
        (Grouping::Organisation, None) => "In no organisation".to_owned(),
        (Grouping::Category, None) => "No allocation".to_owned(),
        (_, None) => "None recorded".to_owned(),
    }
}

pub fn colour(by: Grouping, rank: usize) -> &'static str {
    colour_of_rank(if by == Grouping::Month { 0 } else { rank })
}

pub fn chart(report: &UsageReport, csv: String) -> Chart {
    let UsageReport { by, groups, coverage, .. } = report;
    let slots = Slot::months(coverage.period);
    let series = |name: String, rank: usize, groups: &[UsageGroup]| {
        let mut sums = vec![Minutes::ZERO; slots.len()];
        for usage in groups.iter().flat_map(|group| &group.months) {
            sums[slots.partition_point(|slot| slot.to < usage.month)] += usage.amount;
        }
        Series {
            name,
            colour: colour(*by, rank),
            style: Style::Bars,
            values: sums.into_iter().map(Some).collect(),
        }
    };
    let (rest_name, named) =
        if *by == Grouping::Month { ("All", 0) } else { ("Others", COLOURS.len()) };
    let (named, rest) = groups.split_at(named.min(groups.len()));
    let own = named
        .chunks(1)
        .enumerate()
        .map(|(rank, group)| series(name_of(*by, &group[0]), rank, group));
    let rest = (!rest.is_empty()).then(|| series(rest_name.to_owned(), named.len(), rest));
    let series = own.chain(rest).collect();
    let measure = format!("Per month, in {}", measure(report.measure));
    Chart {
        title: "Usage in each month".to_owned(),
        measure,
        period: coverage.period,
        slots,
        series,
        csv,
    }
}

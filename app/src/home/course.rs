//! An allocation's course as a small chart: what was left, and where the recent rate leads.

use chrono::{Months, NaiveDate};
use leptos::prelude::*;
use purser_domain::Minutes;
use purser_domain::forecast::Forecast;
use purser_service::queries::allocations::Allocation;

use crate::web::rendering;

/// What today's credit less the debit came to at the start of these days. It ends on the present
/// figure, so an opening sum and storage, which have no daily sums, are in it.
fn unspent(
    allocation: &Allocation,
    debits: &[(NaiveDate, Minutes)],
    today: NaiveDate,
) -> Vec<(NaiveDate, Minutes)> {
    let (first, budget) = (allocation.period().from, allocation.budget());
    let known_from =
        allocation.cutover_at.map_or(first, |at| allocation.rules.calendar.day(at).max(first));
    let mut points = vec![(today, budget - allocation.debit)];
    let is_by_month = allocation.period().days() > purser_service::queries::course::LONGEST_BY_DAY;
    for &(day, debit) in debits.iter().rev() {
        let (later, left) = points[points.len() - 1];
        let next =
            if is_by_month { day.checked_add_months(Months::new(1)) } else { day.succ_opt() };
        points.push((next.map_or(later, |next| next.min(later)), left));
        points.push((day.max(known_from).min(today), left + debit));
    }
    points.push((first, budget));
    points
}

/// It has no axes, because the words beside it give its figures.
pub fn view(allocation: &Allocation, debits: &[(NaiveDate, Minutes)]) -> AnyView {
    let (period, today) = (allocation.period(), rendering().today());
    let place = |(day, left): (NaiveDate, Minutes)| {
        let across = (day - period.from).num_days() as f64 / (period.days() - 1).max(1) as f64;
        let height = left.0 as f64 / allocation.budget().0.max(1) as f64;
        format!(
            "{:.1},{:.1} ",
            100.0 * across.clamp(0.0, 1.0),
            40.0 * (1.0 - height.clamp(0.0, 1.0))
        )
    };
    let past = unspent(allocation, debits, today);
    let end = match allocation.forecast {
        Forecast::RunsOut { on } => (on, Minutes::ZERO),
        Forecast::Lasts { left_over, .. } => (period.to, left_over),
        _ => (period.to, past[0].1),
    };
    let (ahead, line) =
        (place(past[0]) + &place(end), String::from_iter(past.into_iter().map(place)));
    let area = format!("{line}0,40 {}", place((today, Minutes::ZERO)));
    let tone =
        if matches!(allocation.forecast, Forecast::RunsOut { .. }) { "series-6" } else { "others" };
    let [from, to] = [period.from, period.to]
        .map(|day| day.format(if period.days() > 300 { "%b ’%y" } else { "%-d %b" }).to_string());
    view! {
        <div class="course-chart">
            <svg viewBox="0 0 100 40" preserveAspectRatio="none" role="img" aria-label="What is left over time, with the forecast dashed">
                <polygon class="series-1" points=area />
                <polyline class="series-1" points=line />
                <polyline class=format!("dashed {tone}") points=ahead />
            </svg>
            <p><span>{from}</span><span>{to}</span></p>
        </div>
    }
    .into_any()
}

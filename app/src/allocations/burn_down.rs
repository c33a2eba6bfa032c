//! The burn-down chart: an allocation's unspent credit by day, an even pace, and the forecast.

use std::collections::BTreeSet;

use axum::response::Response;
use chrono::NaiveDate;
use purser_domain::forecast::Forecast;
use purser_domain::{EntryKind, Minutes};
use purser_service::Result;
use purser_service::days::{Days, Period};
use purser_service::queries::allocations::Allocation;
use purser_service::queries::outlook::Outlook;
use purser_service::queries::statement;
use purser_service::queries::statement::{Line, Statement};

use crate::chart::{Chart, Series, Slot, Style};
use crate::web::csv::{self, Row};
use crate::web::{PageRequest, centre};

/// How many evenly spaced days are plotted, besides those on which the credit changed.
const POINTS: usize = 53;

/// Each figure is for the end of a day.
struct BurnDown<'a> {
    allocation: &'a Allocation,
    period: Period,
    /// The statement's lines, without the expiry and carry-over that would hide what was left.
    lines: Vec<&'a Line>,
    /// The last day with real figures. The forecast starts here.
    latest: NaiveDate,
}

impl<'a> BurnDown<'a> {
    fn new(allocation: &'a Allocation, statement: &'a Statement, today: NaiveDate) -> Self {
        let is_shown = |line: &&Line| {
            line.to < allocation.period().to
                || !matches!(line.kind, EntryKind::Expiry | EntryKind::CarryOut)
        };
        let lines = statement.lines.iter().filter(is_shown).collect();
        let latest = today.max(allocation.last_used_on.unwrap_or(today));
        Self { allocation, period: allocation.period(), lines, latest }
    }

    fn unspent(&self, day: NaiveDate) -> Option<Minutes> {
        let until = self.lines.partition_point(|line| line.to <= day);
        (day <= self.latest)
            .then(|| self.lines[..until].last().map_or(Minutes::ZERO, |line| line.balance))
    }

    fn even_pace(&self, day: NaiveDate) -> Option<Minutes> {
        Some(share(self.allocation.budget(), (self.period.to - day).num_days(), self.period.days()))
    }

    /// The last day of the forecast, and what is left then.
    fn forecast_end(&self) -> Option<(NaiveDate, Minutes)> {
        match self.allocation.forecast {
            Forecast::RunsOut { on } => Some((on, Minutes::ZERO)),
            Forecast::Lasts { left_over, .. } => Some((self.period.to, left_over)),
            _ => None,
        }
    }

    fn forecast(&self, day: NaiveDate) -> Option<Minutes> {
        let (last, left) =
            self.forecast_end().filter(|(last, _)| (self.latest..=*last).contains(&day))?;
        let to_spend = self.unspent(self.latest)? - left;
        Some(left + share(to_spend, (last - day).num_days(), (last - self.latest).num_days()))
    }

    fn days(&self) -> impl Iterator<Item = NaiveDate> + use<> {
        self.period.from.iter_days().take(self.period.days() as usize)
    }
}

fn share(amount: Minutes, part: i64, whole: i64) -> Minutes {
    Minutes((i128::from(amount.0) * i128::from(part) / i128::from(whole.max(1))) as i64)
}

/// Shows the `zoomed` days, as far as they lie in the allocation's period.
pub fn chart(
    zoomed: Days,
    allocation: &Allocation,
    statement: &Statement,
    outlook: &Outlook,
    today: NaiveDate,
) -> Chart {
    let burn_down = BurnDown::new(allocation, statement, today);
    let whole = burn_down.period;
    let from = zoomed.from.unwrap_or(whole.from).clamp(whole.from, whole.to);
    let period = Period { from, to: zoomed.to.unwrap_or(whole.to).clamp(from, whole.to) };
    let shown = from.iter_days().take(period.days() as usize);
    let mut days = BTreeSet::from_iter(shown.step_by((period.days() as usize).div_ceil(POINTS)));
    days.extend([burn_down.latest, period.to]);
    days.extend(burn_down.forecast_end().map(|(day, _)| day));
    // With the day before, a grant shows as a step and not as a slope.
    let steps = burn_down
        .lines
        .iter()
        .filter(|line| !matches!(line.kind, EntryKind::Charge | EntryKind::Refund));
    days.extend(steps.take(POINTS).flat_map(|line| [Some(line.to), line.to.pred_opt()]).flatten());
    days.extend(
        outlook
            .checkpoints
            .iter()
            .flat_map(|checkpoint| [Some(checkpoint.last_day), checkpoint.last_day.succ_opt()])
            .flatten(),
    );
    days.retain(|day| (period.from..=period.to).contains(day));

    let line = |name: &str, colour, style, value: &dyn Fn(NaiveDate) -> Option<Minutes>| Series {
        name: name.to_owned(),
        colour,
        style,
        values: days.iter().copied().map(value).collect(),
    };
    let mut series = vec![
        line("Unspent", "series-1", Style::Area, &|day| burn_down.unspent(day)),
        line("Forecast", "series-6", Style::Dashed, &|day| burn_down.forecast(day)),
        line("If spent evenly", "others", Style::Dashed, &|day| burn_down.even_pace(day)),
    ];
    // The ceiling on spending is a floor under what is unspent.
    let has_ceiling =
        outlook.checkpoints.iter().any(|checkpoint| checkpoint.kept_for_later > Minutes::ZERO);
    let kept = |day| {
        outlook
            .checkpoints
            .iter()
            .find(|checkpoint| checkpoint.last_day >= day)
            .map_or(Minutes::ZERO, |checkpoint| checkpoint.kept_for_later)
    };
    series.push(line("Ceiling: kept for later", "series-2", Style::Dashed, &|day| {
        has_ceiling.then(|| kept(day))
    }));
    let next = outlook.next_checkpoint().filter(|next| next.threatens());
    let goal = next.and_then(|next| {
        Some((next.last_day, burn_down.unspent(burn_down.latest)?, next.shortfall))
    });
    series.push(line("Pace for the next checkpoint", "series-3", Style::Dashed, &|day| {
        let (last, unspent, shortfall) =
            goal.filter(|goal| (burn_down.latest..=goal.0).contains(&day))?;
        Some(
            unspent - shortfall
                + share(shortfall, (last - day).num_days(), (last - burn_down.latest).num_days()),
        )
    }));
    series.retain(|series| series.values.iter().any(Option::is_some));
    Chart {
        title: "Credit that is unspent at the end of each day".to_owned(),
        measure: if allocation.denomination(purser_domain::Unit::Hours).is_named() {
            "Unspent".to_owned()
        } else {
            allocation.resource.label().to_owned()
        },
        period,
        slots: days.iter().map(|&day| Slot { from: day, to: day }).collect(),
        series,
        csv: format!("{}/burn-down.csv", super::address(allocation)),
    }
}

pub async fn csv(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let allocation = super::visited(&request).await?;
    let statement = statement::statement(portal, actor, &allocation, Days::default()).await?;
    let burn_down = BurnDown::new(&allocation, &statement, centre::day(portal.now()));
    let rows = burn_down.days().map(|day| {
        [burn_down.unspent(day), burn_down.forecast(day), burn_down.even_pace(day)]
            .into_iter()
            .fold(Row::new().value(day), |row, amount| row.optional(amount.map(|amount| amount.0)))
    });
    let name = format!("{}-{}-burn-down", allocation.project, allocation.resource);
    Ok(csv::file(
        &name,
        &csv::header_for(
            allocation.denomination(request.unit).is_named(),
            "day,unspent_minutes,forecast_minutes,even_pace_minutes",
        ),
        rows,
    ))
}

//! A chart with its legend, its read-out, and its numbers as a table and as CSV.

use chrono::NaiveDate;
use leptos::prelude::*;
use purser_domain::{Denomination, Minutes};
use purser_service::days::Period;

use super::axes::{DAYS_LABELLED_SINGLY, Scale, date_ticks};
use super::gauge::Gauge;
use super::{ChartCursor, Links, Reading, Readings, Slot, marks};
use crate::ui::format;
use crate::ui::table::Table;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Stacked on the bar series before it.
    Bars,
    Area,
    Dashed,
    /// A level across each slot, with a gap where there is no value.
    Steps,
}

pub struct Series {
    pub name: String,
    /// The class that gives it its colour.
    pub colour: &'static str,
    pub style: Style,
    /// One for each slot.
    pub values: Vec<Option<Minutes>>,
}

pub struct Chart {
    pub title: String,
    /// What the vertical axis measures, without the unit of time: "CPU".
    pub measure: String,
    pub period: Period,
    pub slots: Vec<Slot>,
    pub series: Vec<Series>,
    pub csv: String,
}

impl Chart {
    /// A day's horizontal position, from 0 at the period's start to 1 at its end.
    pub(super) fn across(&self, day: NaiveDate) -> f64 {
        (day - self.period.from).num_days() as f64 / self.period.days() as f64
    }

    pub(super) fn span(&self, slot: Slot) -> (f64, f64) {
        (self.across(slot.from), self.across(slot.to) + 1.0 / self.period.days() as f64)
    }

    fn fills_slots(&self) -> bool {
        self.series.iter().any(|series| matches!(series.style, Style::Bars | Style::Steps))
    }

    /// Places a label under the middle of its day, or of its month where each month is one bar.
    fn label_place(&self, day: NaiveDate) -> f64 {
        let by_month = self.fills_slots() && self.slots.len() == Slot::months(self.period).len();
        let month = self
            .slots
            .iter()
            .find(|slot| by_month && self.period.days() > DAYS_LABELLED_SINGLY && slot.from == day);
        let (start, end) = self.span(month.copied().unwrap_or(Slot { from: day, to: day }));
        (start + end) / 2.0
    }

    fn scale(&self, per_unit: f64) -> Scale {
        let stacked = (0..self.slots.len()).map(|index| {
            let bars = self.series.iter().filter(|series| series.style == Style::Bars);
            bars.filter_map(|series| series.values[index]).sum::<Minutes>()
        });
        let single = self.series.iter().flat_map(|series| series.values.iter().flatten().copied());
        Scale::around(stacked.chain(single).map(|amount| amount.0 as f64), per_unit)
    }

    pub fn view_in(self, unit: Denomination, links: Links) -> AnyView {
        self.draw(Gauge::Credit(unit), links)
    }

    /// Draws a chart of plain numbers: a value of `Minutes(n)` stands for n of `unit`.
    pub fn view_plain(self, unit: &'static str, links: Links) -> AnyView {
        self.draw(Gauge::Plain(unit), links)
    }

    fn draw(self, gauge: Gauge, links: Links) -> AnyView {
        let scale = self.scale(gauge.per_unit());
        let grid = scale.ticks().into_iter().map(|(height, label)| {
            let y = format!("{:.2}%", 100.0 * (1.0 - height));
            view! {
                <line x2="100%" y1=y.clone() y2=y.clone() />
                <text class="y" x="-8" y=y>{label}</text>
            }
        });
        let dates = date_ticks(self.period).into_iter().enumerate().map(|(index, (day, label))| {
            let x = format!("{:.2}%", 100.0 * self.label_place(day));
            let class = if index % 2 == 0 { "x" } else { "x wide-only" };
            view! {
                <line x1=x.clone() x2=x.clone() y1="100%" y2="102%" />
                <text class=class x=x y="100%" dy="19">{label}</text>
            }
        });
        let legend = self.series.iter().map(|series| {
            let class = format!(
                "key {} {}",
                series.colour,
                if series.style == Style::Dashed { "dashed" } else { "" }
            );
            view! { <li><span class=class></span>{series.name.clone()}</li> }
        });
        let linked = links.legend.iter().map(|entry| {
            let does = if entry.is_isolated { "Show everyone again" } else { "Show only this user" };
            view! {
                <li><a href=entry.address.clone() title=does aria-current=entry.is_isolated.then_some("true")>
                    <span class=format!("key {}", entry.colour)></span>{entry.name.clone()}
                </a></li>
            }
        });
        let is_linked =
            |series: &Series| links.legend.iter().any(|entry| entry.name == series.name);
        let legend =
            legend.zip(&self.series).filter(|entry| !is_linked(entry.1)).map(|entry| entry.0);
        let legend = (linked.collect_view(), legend.collect_view());
        let readings = self.slots.iter().enumerate().map(|(index, slot)| {
            let (start, end) = self.span(*slot);
            Reading {
                at: (1000.0 * if self.fills_slots() { (start + end) / 2.0 } else { end }).round()
                    as u16,
                days: format::days(slot.from, slot.to),
                span: (slot.from.to_string(), slot.to.to_string()),
                values: self
                    .series
                    .iter()
                    .map(|series| series.values[index].map(|amount| gauge.short(amount)))
                    .collect(),
            }
        });
        let keys: Vec<_> = self
            .series
            .iter()
            .map(|series| (series.name.clone(), series.colour.to_owned()))
            .collect();
        let layers = marks::layers(&self, &scale);
        let hint = links.hint().map(|text| view! { <p class="hint gestures">{text}</p> });
        let (title, slots) = (self.title.clone(), readings.collect());
        let props = Readings { title, keys, slots, zoom: links.zoom, open: links.jobs };

        view! {
            <figure class="chart">
                <figcaption>
                    <span>{gauge.axis_name(&self.measure)}</span>
                    <ul class="legend">{legend}</ul>
                </figcaption>
                <div class="plot">
                    <svg class="axes" aria-hidden="true">{grid.collect_view()}{dates.collect_view()}</svg>
                    <div class="marks" aria-hidden="true" inner_html=layers></div>
                    <ChartCursor props />
                </div>
                {hint}
                <details>
                    <summary>"Numbers"</summary>
                    {self.table(gauge)}
                </details>
                <a class="download" href=self.csv.clone() aria-label=format!("CSV: {}", self.title)>"CSV"</a>
            </figure>
        }
        .into_any()
    }

    fn table(&self, gauge: Gauge) -> AnyView {
        let rows: Vec<_> = self.slots.iter().enumerate().collect();
        let table = Table::new(&self.title, &rows)
            .text("Days", |(_, slot)| format::days(slot.from, slot.to));
        (self.series.iter())
            .fold(table, |table, series| {
                let heading = format!("{} ({})", series.name, gauge.symbol());
                table.number(&heading, |(index, _)| {
                    series.values[*index].map(|amount| gauge.figure(amount))
                })
            })
            .view("No days in this period.")
    }
}

//! A chart that looks and behaves like `Chart`, but has steps of minutes or hours, not days.

use std::fmt::Write;

use chrono::{DateTime, Duration, Utc};
use leptos::prelude::*;
use purser_domain::amount::grouped;
use purser_domain::duration::describe;
use purser_domain::lab::Course;

use crate::chart::{ChartCursor, Reading, Readings, Scale};
use crate::ui::format;
use crate::ui::table::Table;
use crate::web::zone;

const MOST_TICKS: i64 = 6;
const TICK_HOURS: [i64; 12] = [1, 2, 3, 6, 12, 24, 48, 72, 168, 336, 672, 1512];

pub struct Trace {
    pub name: &'static str,
    pub colour: &'static str,
    /// One for each step.
    pub values: Vec<f64>,
}

pub struct Plot<'a> {
    pub title: String,
    pub course: &'a Course,
    pub traces: Vec<Trace>,
    /// Areas on top of each other, instead of lines.
    pub is_stacked: bool,
    pub highest: f64,
    pub csv: String,
}

pub fn start_of(course: &Course, step: usize) -> DateTime<Utc> {
    course.starts_at + Duration::seconds(course.step_seconds * step as i64)
}

fn figure(value: f64) -> String {
    if value < 100.0 { format!("{value:.1}") } else { grouped(value.round() as i64) }
}

impl Plot<'_> {
    fn steps(&self) -> usize {
        self.course.before.len()
    }

    fn label(&self, step: usize) -> String {
        start_of(self.course, step)
            .with_timezone(&zone::current())
            .format("%-d %b, %H:%M")
            .to_string()
    }

    /// Returns each time tick's position, from 0 to 1, and its label.
    fn ticks(&self) -> Vec<(f64, String)> {
        // In seconds of the reader's own clock, so that ticks fall on their midnights.
        let local = self.course.starts_at.with_timezone(&zone::current()).naive_local();
        let (start, length) =
            (local.and_utc().timestamp(), self.course.step_seconds * self.steps() as i64);
        let gap = TICK_HOURS
            .into_iter()
            .map(|hours| 3600 * hours)
            .find(|gap| gap * MOST_TICKS >= length)
            .unwrap_or(length);
        let round = gap.min(86_400);
        let times = ((start + round - 1) / round * round..start + length).step_by(gap as usize);
        let tick = |time: i64| {
            let label = DateTime::from_timestamp(time, 0)?.format(if time % 86_400 == 0 {
                "%-d %b"
            } else {
                "%H:%M"
            });
            Some(((time - start) as f64 / length as f64, label.to_string()))
        };
        times.filter_map(tick).collect()
    }

    /// Draws the traces in an SVG box that is one unit wide for each step and 1000 high.
    fn marks(&self, scale: &Scale) -> AnyView {
        let y = |value: f64| (1000.0 * (1.0 - value / scale.high)).round();
        let mut tops = vec![0.0; self.steps()];
        let mut marks = Vec::new();
        for trace in &self.traces {
            let mut points = String::new();
            for (step, (top, value)) in tops.iter_mut().zip(&trace.values).enumerate() {
                *top += value;
                let _ = match self.is_stacked {
                    true => write!(points, "{step},{top} {},{top} ", step + 1, top = y(*top)),
                    false => write!(points, "{step}.5,{} ", y(*value)),
                };
            }
            // Each area reaches the ground, and those below it are drawn over it.
            match self.is_stacked {
                true => marks.insert(0, view! { <polygon class=trace.colour points=format!("0,1000 {points}{},1000", self.steps()) /> }.into_any()),
                false => marks.push(view! { <polyline class=trace.colour points=points /> }.into_any()),
            }
        }
        view! { <svg viewBox=format!("0 0 {} 1000", self.steps()) preserveAspectRatio="none">{marks}</svg> }.into_any()
    }

    pub fn view(self) -> AnyView {
        let scale = Scale::around([self.highest].into_iter(), 1.0);
        let grid = scale.ticks().into_iter().map(|(height, label)| {
            let y = format!("{:.2}%", 100.0 * (1.0 - height));
            view! { <line x2="100%" y1=y.clone() y2=y.clone() /><text class="y" x="-8" y=y>{label}</text> }
        });
        let times = self.ticks().into_iter().map(|(place, label)| {
            view! { <text class="x" x=format!("{:.2}%", 100.0 * place) y="100%" dy="19">{label}</text> }
        });
        let legend = self
            .traces
            .iter()
            .map(|trace| view! { <li><span class=format!("key {}", trace.colour)></span>{trace.name}</li> });
        let keys: Vec<_> = self
            .traces
            .iter()
            .map(|trace| (trace.name.to_owned(), trace.colour.to_owned()))
            .collect();
        let steps: Vec<usize> = (0..self.steps()).collect();
        let readings = steps.iter().map(|&step| Reading {
            at: ((1000 * step + 500) / steps.len()) as u16,
            days: format::zoned(&self.label(step)),
            span: Default::default(),
            values: self.traces.iter().map(|trace| Some(figure(trace.values[step]))).collect(),
        });
        let props = Readings {
            title: self.title.clone(),
            keys,
            slots: readings.collect(),
            ..Readings::default()
        };
        let table =
            Table::new(&self.title, &steps).text(&format::zoned("From"), |&step| self.label(step));
        let table = self.traces.iter().fold(table, |table, trace| {
            table.number(trace.name, |&step| figure(trace.values[step]))
        });
        view! {
            <figure class="chart course">
                <figcaption>
                    <span>{format!("{}: means of {}", self.title, describe(self.course.step_seconds))}</span>
                    <ul class="legend">{legend.collect_view()}</ul>
                </figcaption>
                <div class="plot">
                    <svg class="axes" aria-hidden="true">{grid.collect_view()}{times.collect_view()}</svg>
                    <div class="marks" aria-hidden="true">{self.marks(&scale)}</div>
                    <ChartCursor props />
                </div>
                <details><summary>"Numbers"</summary>{table.view("")}</details>
                <a class="download" href=self.csv.clone() aria-label=format!("CSV: {}", self.title)>"CSV"</a>
            </figure>
        }
        .into_any()
    }
}

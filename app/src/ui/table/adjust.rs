//! Lets the reader sort a table and hide its columns. The address holds both choices.

use leptos::prelude::*;

use super::{Column, Table};
use crate::web::{FILTER, rendering};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Ascending,
    Descending,
}

#[derive(Clone, Copy)]
pub(super) struct Sorting {
    key: &'static str,
    /// What the first click on the heading does.
    first: Direction,
    is_usual: bool,
}

impl<R> Table<'_, R> {
    /// Turns on what `hideable` and `sorted_by` have declared. The page needs `Filters` that are `for_table`.
    pub fn adjustable(mut self, is_adjustable: bool) -> Self {
        self.is_adjustable = is_adjustable;
        self
    }

    /// Lets `?hide=` leave the last column out.
    pub fn hideable(mut self, key: &'static str) -> Self {
        self.columns.last_mut().into_iter().for_each(|column| column.key = Some(key));
        self
    }

    /// Makes the last column's heading a link to `?sort=`.
    pub fn sorted_by(mut self, key: &'static str, first: Direction) -> Self {
        let sorting = Some(Sorting { key, first, is_usual: false });
        self.columns.last_mut().into_iter().for_each(|column| column.sorting = sorting);
        self
    }

    /// Marks the last column's sorting as the one that the table has unless another is asked for.
    pub fn usually(mut self, is_usual: bool) -> Self {
        let sorting = self.columns.last_mut().and_then(|column| column.sorting.as_mut());
        sorting.into_iter().for_each(|sorting| sorting.is_usual = is_usual);
        self
    }
}

impl Column {
    pub(super) fn is_hidden(&self) -> bool {
        rendering().values.iter().any(|(name, value)| name == "hide" && Some(&**value) == self.key)
    }

    /// The heading as a link, and the value of `aria-sort`.
    pub(super) fn sorting_heading(&self) -> Option<(AnyView, Option<&'static str>)> {
        let (Sorting { key, first, is_usual }, request) = (self.sorting?, rendering());
        let now = match (request.value("sort"), request.value("descending")) {
            (None, _) => is_usual.then_some(first),
            (Some(sort), Some("true")) => (sort == key).then_some(Direction::Descending),
            (Some(sort), _) => (sort == key).then_some(Direction::Ascending),
        };
        let descends =
            now.map_or(first == Direction::Descending, |now| now == Direction::Ascending);
        let is_asked = !(is_usual && descends == (first == Direction::Descending));
        let changes = [
            ("sort", is_asked.then(|| key.to_owned())),
            ("descending", (is_asked && descends).then(|| "true".to_owned())),
        ];
        let link = view! { <a href=request.link_with(request.uri.path(), &changes)>{self.heading.clone()}</a> };
        let order =
            now.map(|now| if now == Direction::Ascending { "ascending" } else { "descending" });
        Some((link.into_any(), order))
    }
}

/// The boxes belong to the page's filters, wherever the table stands.
pub(super) fn chooser(columns: &[Column]) -> AnyView {
    let boxes = columns.iter().filter_map(|column| {
        let (key, name) = (column.key?, column.heading.split(" (").next()?);
        let label = format!("Hide {}", name.to_lowercase());
        Some(view! { <label><input type="checkbox" form=FILTER name="hide" value=key checked=column.is_hidden() />{label}</label> })
    });
    view! { <details class="column-chooser wide-only"><summary>"Columns"</summary><div class="choices">{boxes.collect_view()}</div></details> }
        .into_any()
}

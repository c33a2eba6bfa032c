//! Tables with a caption, scoped headers and right-aligned numbers, built column by column.

mod adjust;

pub use adjust::Direction;
use leptos::prelude::*;
use purser_domain::{Denomination, Minutes};

use crate::web::rendering;

struct Column {
    heading: String,
    class: String,
    cells: std::vec::IntoIter<AnyView>,
    total: Option<String>,
    key: Option<&'static str>,
    sorting: Option<adjust::Sorting>,
}

pub struct Table<'a, R> {
    caption: String,
    rows: &'a [R],
    columns: Vec<Column>,
    is_adjustable: bool,
}

impl<'a, R> Table<'a, R> {
    /// Starts a table. The first column that is added holds the row headers.
    pub fn new(caption: impl ToString, rows: &'a [R]) -> Self {
        Self { caption: caption.to_string(), rows, columns: Vec::new(), is_adjustable: false }
    }

    pub fn text<V: IntoAny>(mut self, heading: &str, cell: impl Fn(&R) -> V) -> Self {
        let cells: Vec<AnyView> = self.rows.iter().map(|row| cell(row).into_any()).collect();
        let (heading, cells) = (heading.to_owned(), cells.into_iter());
        self.columns.push(Column {
            heading,
            class: String::new(),
            cells,
            total: None,
            key: None,
            sorting: None,
        });
        self
    }

    pub fn number<V: IntoAny>(self, heading: &str, cell: impl Fn(&R) -> V) -> Self {
        self.text(heading, cell).class("number")
    }

    /// Adds a column of amounts in one unit, which the heading names.
    pub fn amount<A: Into<Option<Minutes>>>(
        self,
        heading: &str,
        unit: Denomination,
        cell: impl Fn(&R) -> A,
    ) -> Self {
        let figure = |row: &R| cell(row).into().map(|amount| unit.figure(amount));
        self.number(&format!("{heading} ({})", unit.symbol()), figure)
    }

    /// Adds a column of amounts. If their units differ, each cell names its own.
    pub fn credit<A: Into<Option<Minutes>>>(
        self,
        heading: &str,
        cell: impl Fn(&R) -> (A, Denomination),
    ) -> Self {
        let first = self.rows.first().map(|row| cell(row).1);
        let shared = first
            .filter(|first| self.rows.iter().all(|row| cell(row).1.symbol() == first.symbol()));
        let heading =
            shared.map_or(heading.to_owned(), |unit| format!("{heading} ({})", unit.symbol()));
        self.number(&heading, |row| {
            let (amount, unit) = cell(row);
            amount.into().map(|amount| {
                if shared.is_some() { unit.figure(amount) } else { unit.short(amount) }
            })
        })
    }

    /// Leaves the last column out on a phone.
    pub fn wide_only(self) -> Self {
        self.class("wide-only")
    }

    pub fn class(mut self, class: &str) -> Self {
        if let Some(column) = self.columns.last_mut() {
            column.class = format!("{} {class}", column.class).trim_start().to_owned();
        }
        self
    }

    /// Sets the footer cell of the last column.
    pub fn total(mut self, total: impl ToString) -> Self {
        if let Some(column) = self.columns.last_mut() {
            column.total = Some(total.to_string());
        }
        self
    }

    pub fn only_if(self, is_shown: bool, add: impl FnOnce(Self) -> Self) -> Self {
        if is_shown { add(self) } else { self }
    }

    /// `empty` says why there are no rows, or how the first one comes about.
    pub fn view(mut self, empty: &str) -> AnyView {
        let chooser = self.is_adjustable.then(|| adjust::chooser(&self.columns));
        self.columns.retain(|column| !(self.is_adjustable && column.is_hidden()));
        self.columns
            .iter_mut()
            .for_each(|column| _ = column.sorting.take_if(|_| !self.is_adjustable));
        (chooser, render(self.caption, self.rows.len(), self.columns, empty)).into_any()
    }
}

fn render(caption: String, rows: usize, mut columns: Vec<Column>, empty: &str) -> AnyView {
    if rows == 0 {
        return view! { <p class="empty">{empty.to_owned()}</p> }.into_any();
    }
    let class = |column: &Column| Some(column.class.clone()).filter(|class| !class.is_empty());
    let cell = |index: usize, column: &Column, content: AnyView| match index {
        0 => view! { <th scope="row" class=class(column)>{content}</th> }.into_any(),
        _ => view! { <td class=class(column)>{content}</td> }.into_any(),
    };
    let head = columns.iter().map(|column| {
        let (heading, order) =
            column.sorting_heading().unwrap_or((column.heading.clone().into_any(), None));
        view! { <th scope="col" class=class(column) aria-sort=order>{heading}</th> }
    });
    let head = head.collect_view();
    let foot = columns.iter().any(|column| column.total.is_some()).then(|| {
        let cells = columns
            .iter()
            .enumerate()
            .map(|(index, column)| cell(index, column, column.total.clone().into_any()));
        view! { <tfoot><tr>{cells.collect_view()}</tr></tfoot> }
    });
    let body = (0..rows).map(|_| {
        let cells = columns.iter_mut().enumerate().filter_map(|(index, column)| {
            let content = column.cells.next()?;
            Some(cell(index, column, content))
        });
        view! { <tr>{cells.collect_view()}</tr> }
    });
    let label = format!("Table: {caption}");
    view! {
        <div class="table" role="group" aria-label=label tabindex="0">
            <table>
                <caption>{caption}</caption>
                <thead><tr>{head}</tr></thead>
                <tbody>{body.collect_view()}</tbody>
                {foot}
            </table>
        </div>
    }
    .into_any()
}

/// Links to the first and to the next page of a list.
pub fn pager(next: Option<String>) -> AnyView {
    let request = rendering();
    let link = |cursor, rel, label| {
        let to = request.link_with(request.uri.path(), &[("cursor", cursor)]);
        view! { <a class="button" rel=rel href=to>{label}</a> }
    };
    let first = request.value("cursor").map(|_| link(None, "first", "First page"));
    let next = next.map(|cursor| link(Some(cursor), "next", "Next page"));
    (first.is_some() || next.is_some())
        .then(|| view! { <nav class="actions pager" aria-label="Pages">{first}{next}</nav> })
        .into_any()
}

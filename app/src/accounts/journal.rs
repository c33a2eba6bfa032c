//! The audit log's page and CSV. The search filters are in the URL.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::{Denomination, Resource, Units};
use purser_service::journal::{self, Filter, JournalEntry, Source};
use purser_service::{Error, Result};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Filters, select_or};
use crate::ui::format;
use crate::ui::layout::{Heading, anchor, aside, button};
use crate::ui::table::{Table, pager};
use crate::web::csv::{Row, header_for};
use crate::web::{PageRequest, Section, centre, long_csv, rendering};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let filter: Filter = request.query()?;
    let found = journal::search(portal, actor, &filter, &request.paging()).await?;
    Ok(request.page("Audit log", Section::Journal, || {
        let is_filtered = filter != Filter::default();
        let sources = select_or("Everything", [(Source::Journal, "Decisions and changes"), (Source::Ledger, "Credit moved")]);
        let actions = view! {
            {is_filtered.then(|| button("/journal", "Clear the filters"))}
            {button(request.link_with("/journal.csv", &[]), "CSV")}
        };
        view! {
            <Heading title="Audit log"
                about="Decisions, credit moved, changes of roles and settings, and each request made as another user.">{actions}</Heading>
            <div class="card">
                <Filters submit="Search">
                    <Field name="q" label="Words" kind=Kind::Name />
                    <Field name="actor" label="Done by" kind=Kind::Name />
                    <Field name="source" label="Kind" kind=sources />
                    <Field name="from" label=format::centre_days("From") kind=Kind::Date />
                    <Field name="to" label=format::centre_days("Until") kind=Kind::Date />
                </Filters>
                {table(&found.items, if is_filtered { "Nothing matches this search." } else { "Nothing is recorded yet." })}
                {pager(found.next)}
            </div>
        }
    }))
}

pub fn table(entries: &[JournalEntry], empty: &str) -> AnyView {
    let request = rendering();
    let when =
        |entry: &JournalEntry| format::brief_moment(entry.happened_at, request.portal().now());
    let what = |entry: &JournalEntry| {
        let booked = entry.allocation.zip(entry.amount).map(|(allocation, amount)| {
            let sign = if amount.0 > 0 { "+" } else { "" };
            (
                " · ",
                anchor(
                    format!("/allocations/{allocation}/statement"),
                    format!(
                        "{sign}{}",
                        entry
                            .one_gib
                            .map_or(
                                centre::unit(entry.resource.unwrap_or(Resource::Cpu)),
                                Denomination::Gib
                            )
                            .short(amount)
                    ),
                ),
            )
        });
        view! { {entry.action.clone()}{booked}<small class="phone-only">{format::moment(entry.happened_at)}</small> }
    };
    Table::new("Audit log, newest first", entries)
        .text("Who", |entry| {
            (entry.actor.clone(), aside(entry.as_user.as_ref().map(|user| format!("as {user}"))))
        })
        .text(&format::zoned("When"), when)
        .wide_only()
        .text("What", what)
        .class("breaks action")
        .view(empty)
}

pub async fn csv(request: PageRequest) -> Result<Response> {
    let filter: Filter = request.query()?;
    let header = "happened_at,actor,as_user,source,id,action,allocation,amount_minutes,amount_hours,amount_gib";
    let header = header_for(!request.rules.units.0.is_empty(), header);
    let load = move |paging| {
        let (request, filter) = (request.clone(), filter.clone());
        async move {
            let (portal, actor) = request.parts()?;
            let page = journal::search(portal, actor, &filter, &paging).await?;
            Ok::<_, Error>((
                page.items.iter().map(|entry| row(entry, &request.rules.units)).collect(),
                page.next,
            ))
        }
    };
    long_csv("audit-log", &header, load).await
}

fn row(entry: &JournalEntry, units: &Units) -> Row {
    Row::new()
        .value(entry.happened_at.to_rfc3339())
        .text(&entry.actor)
        .text(entry.as_user.as_deref().unwrap_or_default())
        .value(entry.source)
        .value(entry.id)
        .text(&entry.action)
        .optional(entry.allocation)
        .optional(entry.amount.map(|amount| amount.0))
        .optional(
            entry
                .amount
                .map(|amount| units.of(entry.resource.unwrap_or(Resource::Cpu)).plain(amount)),
        )
        .optional(
            entry
                .one_gib
                .zip(entry.amount)
                .map(|(one, amount)| Denomination::Gib(one).plain(amount)),
        )
}

//! Canned replies, and the desk's address, hours and targets.

use axum::response::Response;
use chrono::{NaiveDate, NaiveTime};
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_domain::ticket::TicketPriority;
use purser_service::tickets::canned::{self, NewCannedReply};
use purser_service::tickets::hours::{DeskSettings, Targets};
use purser_service::tickets::settings as desk_settings;
use purser_service::{Power, Result};

use super::parts;
use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Field, Form, PostButton};
use crate::ui::layout::{Card, Heading, anchor, aside, facts};
use crate::ui::table::Table;
use crate::web::{Fields, PageRequest, Section};

const DAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const TARGETS: &str = "Working hours for urgent, high, normal and low, such as 1, 4, 8, 16";

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (settings, replies) =
        (desk_settings::get(portal, actor).await?, canned::list(portal, actor, None).await?);
    Ok(request.page("Help desk settings", Section::Tickets, || {
        let table = Table::new("Canned replies", &replies)
            .text("Reply", |reply| (anchor(format!("?edit={}#canned", reply.id), &reply.title), aside(Some(reply.body.clone()))))
            .class("wraps")
            .number("Action", |reply| view! { <PostButton action=format!("/desk/canned-replies/{}/delete", reply.id) label="Delete" class="quiet" /> })
            .view("None yet. They are offered below each reply.");
        let edited = replies.iter().find(|reply| request.value("edit") == Some(&reply.id.to_string()));
        let (title, body) = edited.map(|reply| (reply.title.clone(), reply.body.clone())).unwrap_or_default();
        let hours = if actor.can(Power::Administer) { form(settings) } else { summary(&settings) };
        view! {
            <Heading title="Settings" parent=parts::desk() />
            <div class="columns articles">
                <Card title="Canned replies">
                    {table}
                    <Form id="canned" action="/desk/canned-replies" submit="Save the reply">
                        <Field name="title" label="Title" hint="One with the same title is replaced" default=title />
                        <Field name="body" label="Text" kind=Kind::Lines hint="{name} stands for the requester, {me} for you and {ticket} for the number" default=body />
                    </Form>
                </Card>
                <Card title="Mail, hours and targets">{hours}</Card>
            </div>
        }
    }))
}

fn listed<T: ToString>(all: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(all.into_iter().map(|entry| entry.to_string())).join(", ")
}

fn summary(settings: &DeskSettings) -> AnyView {
    let targets = |targets: Targets| {
        listed(
            TicketPriority::ALL
                .iter()
                .map(|priority| format!("{priority} {}\u{a0}h", targets.hours(*priority))),
        )
    };
    let all = [
        ("Address", settings.address.clone().unwrap_or("None".to_owned())),
        (
            "Hours",
            format!(
                "{} to {}, {}",
                settings.opens.format("%H:%M"),
                settings.closes.format("%H:%M"),
                settings.timezone
            ),
        ),
        (
            "Days",
            listed((1..).zip(DAYS).filter(|day| settings.days.contains(&day.0)).map(|day| day.1)),
        ),
        ("To answer", targets(settings.response_hours)),
        ("To resolve", targets(settings.resolution_hours)),
        (
            "Resolved without a reply",
            settings
                .resolve_after_days
                .map_or("Never".to_owned(), |days| format!("After {}", counted(days, "day"))),
        ),
    ];
    let facts = facts(all.map(|(name, value)| (name, Some(value.into_any()))).into());
    view! { {facts}<p class="hint">"An admin can change these."</p> }.into_any()
}

fn form(settings: DeskSettings) -> AnyView {
    let targets = |targets: Targets| {
        listed(TicketPriority::ALL.iter().map(|priority| targets.hours(*priority)))
    };
    let (response, resolution, holidays) = (
        targets(settings.response_hours),
        targets(settings.resolution_hours),
        listed(&settings.holidays),
    );
    let options = Vec::from_iter(
        (1_u32..)
            .zip(DAYS)
            .map(|(day, name)| (day.to_string(), name.to_owned(), settings.days.contains(&day))),
    );
    let wait_days = listed(settings.resolve_after_days);
    let [opens, closes] =
        [settings.opens, settings.closes].map(|time| time.format("%H:%M").to_string());
    view! {
        <Form id="hours" action="/desk/settings" submit="Save the settings">
            <Field name="address" label="The desk's address" kind=Kind::Name default=settings.address.unwrap_or_default()
                hint="Mail to it, also with +anything before the @, has to reach purser desk receive" />
            <div class="row">
                <Field name="opens" label="Opens at" default=opens />
                <Field name="closes" label="Closes at" default=closes />
                <Field name="timezone" label="Time zone" kind=Kind::Name default=settings.timezone />
            </div>
            <Checkboxes name="days" legend="Working days" options />
            <Field name="holidays" label="Holidays" hint="Such as 2030-12-25, 2030-12-26" default=holidays />
            <Field name="response_hours" label="Target for an answer" hint=TARGETS default=response />
            <Field name="resolution_hours" label="Target for resolving" hint=TARGETS default=resolution />
            <Field name="resolve_after_days" label="Days to wait for the user" kind=Kind::Number default=wait_days
                hint="Then the ticket resolves itself, and a reply reopens it. Leave it empty for never" />
        </Form>
    }
    .into_any()
}

fn each<T: std::str::FromStr>(text: &str) -> Option<Vec<T>> {
    text.split([',', ' ']).filter(|word| !word.is_empty()).map(|word| word.parse().ok()).collect()
}

fn targets(fields: &mut Fields, name: &str) -> Targets {
    let read = |text: &str| {
        each::<i64>(text)
            .and_then(|hours| <[i64; 4]>::try_from(hours).ok())
            .ok_or("Enter four whole numbers, such as 1, 4, 8, 16")
    };
    let [urgent, high, normal, low] = fields.optional(name, read).unwrap_or_default();
    Targets { urgent, high, normal, low }
}

pub async fn save(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::Administer)?;
    let mut fields = request.fields();
    let settings = DeskSettings {
        address: fields.optional_text("address").map(str::to_owned),
        timezone: fields.text("timezone", "Enter a zone such as Europe/Oslo"),
        opens: fields.choice("opens", "Enter a time such as 09:00", NaiveTime::MIN),
        closes: fields.choice(
            "closes",
            "Enter a time such as 17:00, or 00:00 for midnight",
            NaiveTime::MIN,
        ),
        days: fields.all("days").iter().filter_map(|day| day.parse().ok()).collect(),
        holidays: fields
            .optional("holidays", |text| {
                each::<NaiveDate>(text).ok_or("Enter dates such as 2030-12-25")
            })
            .unwrap_or_default(),
        response_hours: targets(&mut fields, "response_hours"),
        resolution_hours: targets(&mut fields, "resolution_hours"),
        resolve_after_days: fields.optional_count("resolve_after_days"),
    };
    fields.finish()?;
    desk_settings::set(portal, actor, &settings).await?;
    request.done("/desk/settings", "The settings are saved.").await
}

pub async fn save_canned(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let typed = |name| parts::lines_in(&request.values, name).unwrap_or_default();
    canned::save(portal, actor, &NewCannedReply { title: typed("title"), body: typed("body") })
        .await?;
    request.done("/desk/settings", "The reply is saved.").await
}

pub async fn delete_canned(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    canned::delete(portal, actor, request.parameter()?).await?;
    request.done("/desk/settings", "The reply is deleted.").await
}

//! The preview beside the reservation form: the price, any obstacles, and the calendar.

use chrono::Duration;
use chrono_tz::Tz;
use leptos::prelude::*;
use purser_domain::Minutes;
use purser_domain::amount::counted;
use purser_domain::duration::describe;
use purser_service::local_time::Span;
use purser_service::reservations::capacity::{self, Calendar};
use purser_service::reservations::quote::{self, Quote};
use purser_service::reservations::rules;
use purser_service::reservations::schedule::{self, Slot};
use purser_service::{Error, Result, local_time};

use super::calendar;
use super::form::{self, TYPED_MOMENT, Values};
use crate::ui::layout::{Tone, anchor, notice};
use crate::web::{Fields, PageRequest, centre, link};

pub enum Answer {
    Quote(Box<Quote>, i64),
    /// What is still to be typed, and the calendar if there is enough for that.
    Incomplete(String, Option<Calendar>),
}

pub async fn beside(request: &PageRequest, values: &Values) -> Result<AnyView> {
    Ok(load(request, values).await?.view(request, values))
}

pub async fn load(request: &PageRequest, values: &Values) -> Result<Answer> {
    let (portal, actor) = request.parts()?;
    let quoted = async {
        let new = form::read(values, request.zone())?;
        let mut quote = quote::quote(portal, actor, &new).await?;
        // After a drag the calendar stays where it was, for as long as it shows the start.
        let start = new.starts_at.with_timezone(&request.zone()).date_naive();
        let shown_from = Fields::new(values).optional_date("shown_from");
        if let Some(from) = shown_from
            .filter(|from| (0..capacity::USUAL_DAYS).contains(&(start - *from).num_days()))
        {
            let (cluster, partition) =
                (Some(quote.calendar.cluster.clone()), new.partition.clone());
            let question =
                capacity::Question { cluster, partition, from: Some(from), ..Default::default() };
            quote.calendar = capacity::calendar(portal, actor, &question).await?;
        }
        Ok(Answer::Quote(quote.into(), new.nodes))
    };
    let error = match quoted.await {
        Err(error @ (Error::Unavailable | Error::Internal { .. })) => return Err(error),
        Err(error) => error.to_string(),
        answer => return answer,
    };
    let fields = Fields::new(values);
    let (cluster, partition) = fields
        .optional_text("partition")
        .and_then(|place| place.split_once(' '))
        .unwrap_or_default();
    let question = capacity::Question {
        cluster: Some(cluster.to_owned()),
        partition: partition.to_owned(),
        timezone: fields.optional_text("timezone").map(str::to_owned),
        ..Default::default()
    };
    Ok(Answer::Incomplete(error, capacity::calendar(portal, actor, &question).await.ok()))
}

impl Answer {
    pub fn view(&self, request: &PageRequest, values: &Values) -> AnyView {
        let now = request.portal().now();
        let typed_in =
            Fields::new(values).optional("timezone", schedule::zone).or(Some(request.zone()));
        let (quote, nodes) = match self {
            Self::Quote(quote, nodes) => (quote, *nodes),
            Self::Incomplete(remedy, days) => {
                let remedy = notice(Tone::Plain, format!("{}.", remedy.trim_end_matches('.')));
                return (
                    remedy,
                    days.as_ref().map(|days| calendar::view(days, &[], now, typed_in)),
                )
                    .into_any();
            }
        };
        let zone = quote.calendar.timezone.parse().unwrap_or(Tz::UTC);
        let is_short = quote.is_short_notice.then(|| {
            let (needed, from) = (rules::in_words(quote.rules.notice_hours), local_time::with_weekday(now + quote.rules.notice(), zone));
            notice(Tone::Warn, format!("This is less than {needed} of notice. Start on {from} or later, or say under “Short notice” why it cannot wait."))
        });
        let choices = quote.alternatives.iter().map(
            |slot| view! { <li>{anchor(with_slot(values, slot, zone), offer(slot, zone))}</li> },
        );
        let choices = (!quote.alternatives.is_empty())
            .then(|| view! { <div><h2>"The nearest that is free"</h2><ul class="choices-of-time">{choices.collect_view()}</ul></div> });
        (
            price(request, quote, nodes, zone),
            obstacles(quote, zone),
            choices,
            is_short,
            days(request, quote, typed_in),
            queue(quote),
        )
            .into_any()
    }
}

fn offer(slot: &Slot, zone: Tz) -> String {
    format!("{}, {}", counted(slot.nodes, "node"), local_time::span(&slot.span(), zone))
}

/// The address of the form with this slot filled in, and all else as it was typed.
fn with_slot(values: &Values, slot: &Slot, zone: Tz) -> String {
    let [start, end] = [slot.starts_at, slot.ends_at]
        .map(|time| time.with_timezone(&zone).format(TYPED_MOMENT).to_string());
    let nodes = slot.nodes.to_string();
    let changed = [("nodes", &*nodes), ("starts_at", &*start), ("ends_at", &*end)];
    let is_kept = |(name, value): &(&str, &str)| {
        !name.starts_with('_')
            && !value.is_empty()
            && changed.iter().all(|change| change.0 != *name)
    };
    let kept = values.iter().map(|(name, value)| (&**name, &**value)).filter(is_kept);
    link::to("/reservations/new", &kept.chain(changed).collect::<Vec<_>>())
}

fn price(request: &PageRequest, quote: &Quote, nodes: i64, zone: Tz) -> AnyView {
    let seconds: i64 =
        quote.blocks.iter().map(|block| (block.ends_at - block.starts_at).num_seconds()).sum();
    let blocks = match quote.blocks.len() {
        1 => String::new(),
        count => format!(" in {count} blocks"),
    };
    let size = format!("{} for {}{blocks}. ", counted(nodes, "node"), describe(seconds));
    let free_until = quote.blocks[0].starts_at - Duration::hours(quote.rules.free_cancel_hours);
    let cancelling =
        (quote.cost > Minutes::ZERO).then(|| match free_until > request.portal().now() {
            true => {
                format!("Cancelling is free until {}.", local_time::with_weekday(free_until, zone))
            }
            false => "Once approved, it starts too soon to be cancelled for free.".to_owned(),
        });
    view! {
        <div aria-live="polite">
            <p class="figure">{centre::unit(quote.resource).figure(quote.cost)}<span>{format!(" {}", centre::unit(quote.resource).name(quote.resource))}</span></p>
            <p>{size}{funds(quote)}</p>
            <p class="hint">{cancelling}</p>
        </div>
    }
    .into_any()
}

pub fn funds(quote: &Quote) -> AnyView {
    let covered =
        quote.funds.iter().filter(|funds| funds.available_after >= Minutes::ZERO).enumerate().map(
            |(index, funds)| {
                let [before, after] = [funds.available, funds.available_after]
                    .map(|amount| centre::unit(quote.resource).short(amount));
                let name = if index == 0 { "The allocation" } else { "The next one" };
                (
                    anchor(format!("/allocations/{}", funds.allocation), name),
                    format!(" has {before} available, and {after} afterwards. "),
                )
            },
        );
    covered.collect_view().into_any()
}

pub fn obstacles(quote: &Quote, zone: Tz) -> AnyView {
    let obstacles = quote
        .obstacles
        .iter()
        .map(|obstacle| notice(Tone::Bad, format!("{}.", obstacle.message)))
        .collect_view();
    let conflicts = calendar::taken(&quote.conflicts, zone);
    (!quote.obstacles.is_empty()).then(|| view! { <div>{obstacles}{conflicts}</div> }).into_any()
}

pub fn queue(quote: &Quote) -> Option<AnyView> {
    let wait = quote.queue_wait_seconds?;
    let wait = match wait.p90 {
        ..60 => "would start at once".to_owned(),
        seconds => {
            format!("would start within {}, nine times in ten", describe((seconds + 59) / 60 * 60))
        }
    };
    let text = format!(
        "The ordinary queue would probably be soon enough: submitted now, a job of this size {wait}. \
        Unless the work has to run at this very time, that needs no approval and costs only what it uses."
    );
    Some(notice(Tone::Busy, text))
}

pub fn days(request: &PageRequest, quote: &Quote, form: Option<Tz>) -> AnyView {
    let chosen: Vec<Span> =
        quote.blocks.iter().map(|block| block.starts_at..block.ends_at).collect();
    let down = (quote.nodes_out_of_service > 0).then(|| {
        let text = format!(
            "Out of service now, and counted as free: {}.",
            counted(quote.nodes_out_of_service, "node")
        );
        view! { <p class="hint">{text}</p> }
    });
    view! { <div>{calendar::view(&quote.calendar, &chosen, request.portal().now(), form)}{down}</div> }
        .into_any()
}

//! One reservation: where it stands, how to use it, and what it cost.

use axum::response::Response;
use chrono::Duration;
use leptos::prelude::*;
use purser_domain::Minutes;
use purser_domain::amount::{counted, grouped};
use purser_domain::reservation::{BlockStage, ReservationState};
use purser_service::reservations::impact;
use purser_service::reservations::quote::{self, Quote};
use purser_service::reservations::read::{self, Block, Event, Reservation};
use purser_service::{Power, Result, local_time};

use super::parts::{self, when};
use super::{actions, answer, decide};
use crate::ui::bar::bar;
use crate::ui::format;
use crate::ui::layout::{Card, Heading, Tone, anchor, aside, button, facts, notice};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, centre, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let reservation = super::visited(&request).await?;
    let history = read::history(portal, actor, &reservation).await?;
    let quote = quote::of_waiting(portal, actor, reservation.id).await?;
    let impact = match actor.can(Power::ReadAllProjects) {
        true => impact::get(portal, actor, reservation.id).await?,
        false => None,
    };
    let title = format!("{} for {}", parts::size(&reservation), reservation.project);
    Ok(request.page(&title, Section::Reservations, || {
        let is_dated = reservation.state <= ReservationState::Approved;
        let calendar = is_dated.then(|| button(format!("{}/calendar.ics", parts::address(&reservation)), "Add to a calendar"));
        let help = button(format!("/tickets/new?reservation={}", reservation.id), "Ask for help");
        let own = (actor.can(Power::Decide) && reservation.state == ReservationState::Requested && !reservation.is_decidable)
            .then(|| notice(Tone::Plain, "This is your own project, so another manager has to decide."));
        let (state, details) = (parts::state_badge(&reservation, portal.now()), details(&request, &reservation));
        let first = (actions::proposal(&request, &reservation, quote.as_ref()), how_to_use(&request, &reservation), how_it_was_used(&reservation));
        let left = (decide::cards(&request, &reservation, quote.as_ref()), actions::card(&request, &reservation));
        let right = (blocks(&reservation), impact.map(|impact| super::impact::card(&impact, &reservation)), quote.map(|quote| outlook(&request, &quote)), history_card(history));
        view! {
            <Heading title=title.clone() parent=anchor("/reservations", "Reservations")
                about=format!("Reservation {}, asked for by {}", reservation.id, reservation.requester)>{calendar}{help}</Heading>
            {own}{trouble(&reservation)}{maintenance(&reservation)}
            <div class="columns top">
                <div class="stack">{first}<Card title="The reservation" more=state>{details}</Card>{left}</div>
                <div class="stack">{right}</div>
            </div>
        }
    }))
}

fn trouble(reservation: &Reservation) -> Option<AnyView> {
    let block = reservation.troubled_blocks().next()?;
    let (granted, asked) =
        (block.granted_nodes.unwrap_or(0), counted(reservation.slot.nodes, "node"));
    let others = match reservation.troubled_blocks().count() - 1 {
        0 => String::new(),
        count => format!(", and too few for {} more", counted(count as i64, "block")),
    };
    let words = block
        .problem
        .as_ref()
        .map(|problem| format!(" Slurm says: “{problem}”."))
        .unwrap_or_default();
    let text = match granted < reservation.slot.nodes {
        true => format!(
            "Slurm has granted {granted} of {asked} for {}{others}.{words} The portal keeps trying. Only nodes that \
            are granted are charged, and cancelling is free meanwhile.",
            when(&block.span())
        ),
        false => format!(
            "Slurm has the nodes, but has refused the latest change.{words} The portal keeps trying."
        ),
    };
    Some(notice(if granted == 0 { Tone::Bad } else { Tone::Warn }, text))
}

fn maintenance(reservation: &Reservation) -> Option<AnyView> {
    let mut hit = reservation
        .blocks
        .iter()
        .filter(|block| block.stage == BlockStage::Booked && block.meets_maintenance);
    let first = when(&hit.next()?.span());
    let (others, which) = match hit.count() {
        0 => (String::new(), "the block"),
        count => (format!(", and of {} more", counted(count as i64, "block")), "each such block"),
    };
    let text = format!(
        "Maintenance takes some or all of {first}{others}. That time is not charged, and {which} can be cancelled for free. "
    );
    Some(notice(Tone::Warn, (text, anchor("/status", "See the maintenance"))))
}

fn details(request: &PageRequest, reservation: &Reservation) -> AnyView {
    let text = |text: String| Some(text.into_any());
    let amount = |amount: Minutes| {
        (amount > Minutes::ZERO)
            .then(|| centre::unit(reservation.resource).short(amount).into_any())
    };
    let theirs = reservation
        .timezone
        .parse()
        .ok()
        .map(|zone| local_time::span(&reservation.slot.span(), zone));
    let theirs = theirs
        .filter(|theirs| *theirs != when(&reservation.slot.span()))
        .map(|theirs| format!("As asked for: {theirs}"));
    let free_until = reservation
        .next_block(request.portal().now())
        .filter(|block| block.held > Minutes::ZERO)
        .map(|block| {
            let until = block.starts_at - Duration::hours(reservation.free_cancel_hours);
            if block.meets_maintenance {
                "Yes, while maintenance takes part of it".to_owned()
            } else if until > request.portal().now() {
                format!("Until {}", format::moment(until))
            } else if !block.is_intact(reservation.slot.nodes) {
                "Yes, while it is not granted whole".to_owned()
            } else {
                "No longer".to_owned()
            }
        });
    let paid_by = reservation.blocks.iter().find_map(|block| block.allocation);
    let facts = facts(vec![
        ("Project", Some(anchor(link::project(&reservation.project), &reservation.project))),
        (
            "Nodes",
            text(format!(
                "{} of {} on {}",
                grouped(reservation.slot.nodes),
                reservation.partition,
                reservation.cluster
            )),
        ),
        (
            "Who may use it",
            text(if reservation.users.is_empty() {
                "The whole project".to_owned()
            } else {
                reservation.users.join(", ")
            }),
        ),
        (
            "Price",
            text(centre::unit(reservation.resource).named(reservation.cost, reservation.resource)),
        ),
        ("Held", amount(reservation.held)),
        (
            "Charged",
            amount(reservation.debit)
                .or((reservation.state > ReservationState::Approved).then(|| "Nothing".into_any())),
        ),
        (
            "Paid from",
            paid_by.map(|id| {
                anchor(
                    format!("/allocations/{id}/statement"),
                    format!("{} {}", reservation.project, centre::label(reservation.resource)),
                )
            }),
        ),
        ("Free to cancel", free_until.map(IntoAny::into_any)),
    ]);
    view! {
        <p class="lead times">{when(&reservation.slot.span())}{aside(reservation.repeat.map(parts::repetition))}{aside(theirs)}</p>
        {facts}
        <p class="as-typed">{reservation.reason.clone()}</p>
    }
    .into_any()
}

fn how_to_use(request: &PageRequest, reservation: &Reservation) -> Option<AnyView> {
    let block = reservation.next_block(request.portal().now())?;
    let lines = format!(
        "#SBATCH --account={}\n#SBATCH --partition={}\n#SBATCH --reservation={}",
        reservation.project, reservation.partition, block.name
    );
    let slurm = match (block.granted_nodes, &block.node_list) {
        (None, _) => "Slurm has not confirmed it yet, which usually takes a minute. Until then it refuses this name.".to_owned(),
        (Some(1..), Some(nodes)) => format!("Slurm has it, on {nodes}. Jobs can be submitted ahead, and wait for its start."),
        _ => "Slurm does not have it.".to_owned(),
    };
    let price = if block.has_free_jobs {
        "Jobs inside are not charged again."
    } else {
        "Jobs inside pay as usual."
    };
    let several = (reservation.blocks.len() > 1).then(|| {
        format!(" This is for {}; each block has a name of its own.", when(&block.span()))
    });
    let hint = format!(
        "{price} One that still runs at the end is stopped.{}",
        several.unwrap_or_default()
    );
    Some(view! { <Card title="How to use it"><pre tabindex="0">{lines}</pre><p>{slurm}</p><p class="hint">{hint}</p></Card> }.into_any())
}

fn how_it_was_used(reservation: &Reservation) -> Option<AnyView> {
    let over: Vec<&Block> = reservation
        .blocks
        .iter()
        .filter(|block| block.node_seconds > 0 && block.stage == BlockStage::Ended)
        .collect();
    let got = Some(over.iter().map(|block| block.node_seconds).sum::<i64>())
        .filter(|seconds| *seconds > 0)?;
    let used: i64 = over.iter().map(|block| block.used_node_seconds.min(block.node_seconds)).sum();
    let jobs = counted(over.iter().map(|block| block.jobs).sum(), "job");
    let (unit, seconds) = if got < 3 * 3600 { ("minutes", 60.0) } else { ("hours", 3600.0) };
    let [part, whole] = [used, got].map(|time| time as f64 / seconds);
    let text = format!("{jobs} used {part:.1} of the {whole:.1} node-{unit} that Slurm granted.");
    let percent = format!("{}%", (200 * used + got) / (2 * got));
    let bar = bar(&[("spent", used), ("available", got - used)], got);
    Some(view! { <Card title="How much was used"><p class="figure">{percent}</p>{bar}<p>{text}</p></Card> }.into_any())
}

fn blocks(reservation: &Reservation) -> Option<AnyView> {
    let state = |block: &Block| match (block.stage, block.granted_nodes) {
        (BlockStage::Asked, _) => String::new(),
        (BlockStage::Booked, _) if block.meets_maintenance => "Meets maintenance".to_owned(),
        (BlockStage::Booked, None) => "Not confirmed yet".to_owned(),
        (BlockStage::Booked, Some(nodes)) => {
            format!("{} of {} granted", grouped(nodes), grouped(reservation.slot.nodes))
        }
        (BlockStage::Ended, _) => block
            .used_percent()
            .map_or("Not granted".to_owned(), |percent| format!("{percent}% used")),
        (BlockStage::Cancelled, _) => "Cancelled".to_owned(),
    };
    let table = Table::new("Blocks", reservation.blocks.get(..).filter(|blocks| blocks.len() > 1)?)
        .text("When", |block| {
            (
                when(&block.span()),
                aside(
                    (block.stage == BlockStage::Booked)
                        .then(|| format!("--reservation={}", block.name)),
                ),
            )
        })
        .class("wraps")
        .amount("Cost", centre::unit(reservation.resource), |block| {
            if block.stage <= BlockStage::Booked { block.cost } else { block.debit }
        })
        .only_if(reservation.blocks.iter().any(|block| block.stage != BlockStage::Asked), |table| {
            table.text("State", state).class("wraps")
        })
        .view("");
    Some(view! { <Card title="Its blocks">{table}</Card> }.into_any())
}

fn outlook(request: &PageRequest, quote: &Quote) -> AnyView {
    let (funds, obstacles) = (answer::funds(quote), answer::obstacles(quote, request.zone()));
    let (queue, days) = (answer::queue(quote), answer::days(request, quote, None));
    view! { <Card title="Nodes and credit">{obstacles}<p>{funds}</p>{queue}{days}</Card> }
        .into_any()
}

fn history_card(history: Vec<Event>) -> AnyView {
    let events = history.into_iter().map(|event| {
        let by = event.actor.map(|name| format!("{name}, ")).unwrap_or_default();
        view! {
            <li>
                {event.what.clone()}<small>{format!("{by}{}", format::moment(event.happened_at))}</small>
                {event.note.map(|note| view! { <p class="as-typed">{note}</p> })}
            </li>
        }
    });
    let events = events.collect_view();
    view! { <Card title="History"><ol class="history">{events}</ol></Card> }.into_any()
}

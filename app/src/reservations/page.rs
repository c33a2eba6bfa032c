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
use crate::web::{PageRequest, Section, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let it = super::visited(&request).await?;
    let history = read::history(portal, actor, &it).await?;
    let quote = quote::of_waiting(portal, actor, it.id).await?;
    let impact = match actor.can(Power::ReadAllProjects) {
        true => impact::get(portal, actor, it.id).await?,
        false => None,
    };
    let title = format!("{} for {}", parts::size(&it), it.project);
    Ok(request.page(&title, Section::Reservations, || {
        let is_dated = it.state <= ReservationState::Approved;
        let calendar = is_dated.then(|| button(format!("{}/calendar.ics", parts::address(&it)), "Add to a calendar"));
        let help = button(format!("/tickets/new?reservation={}", it.id), "Ask for help");
        let own = (actor.can(Power::Decide) && it.state == ReservationState::Requested && !it.is_decidable)
            .then(|| notice(Tone::Plain, "This is your own project, so another manager has to decide."));
        let (state, details) = (parts::state_badge(&it, portal.now()), details(&request, &it));
        let first = (actions::proposal(&request, &it, quote.as_ref()), how_to_use(&request, &it), how_it_was_used(&it));
        let left = (decide::cards(&request, &it, quote.as_ref()), actions::card(&request, &it));
        let right = (blocks(&it), impact.map(|impact| super::impact::card(&impact, &it)), quote.map(|quote| outlook(&request, &quote)), history_card(history));
        view! {
            <Heading title=title.clone() parent=anchor("/reservations", "Reservations")
                about=format!("Reservation {}, asked for by {}", it.id, it.requester)>{calendar}{help}</Heading>
            {own}{trouble(&it)}{maintenance(&it)}
            <div class="columns top">
                <div class="stack">{first}<Card title="The reservation" more=state>{details}</Card>{left}</div>
                <div class="stack">{right}</div>
            </div>
        }
    }))
}

fn trouble(it: &Reservation) -> Option<AnyView> {
    let block = it.troubled_blocks().next()?;
    let (granted, asked) = (block.granted_nodes.unwrap_or(0), counted(it.slot.nodes, "node"));
    let others = match it.troubled_blocks().count() - 1 {
        0 => String::new(),
        count => format!(", and too few for {} more", counted(count as i64, "block")),
    };
    let words =
        block.problem.as_ref().map(|it| format!(" Slurm says: “{it}”.")).unwrap_or_default();
    let text = match granted < it.slot.nodes {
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

fn maintenance(it: &Reservation) -> Option<AnyView> {
    let mut hit =
        it.blocks.iter().filter(|it| it.stage == BlockStage::Booked && it.meets_maintenance);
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

fn details(request: &PageRequest, it: &Reservation) -> AnyView {
    let text = |text: String| Some(text.into_any());
    let amount =
        |amount: Minutes| (amount > Minutes::ZERO).then(|| request.unit.short(amount).into_any());
    let theirs = it.timezone.parse().ok().map(|zone| local_time::span(&it.slot.span(), zone));
    let theirs = theirs
        .filter(|theirs| *theirs != when(&it.slot.span()))
        .map(|theirs| format!("As asked for: {theirs}"));
    let free_until =
        it.next_block(request.portal().now()).filter(|it| it.held > Minutes::ZERO).map(|block| {
            let until = block.starts_at - Duration::hours(it.free_cancel_hours);
            if block.meets_maintenance {
                "Yes, while maintenance takes part of it".to_owned()
            } else if until > request.portal().now() {
                format!("Until {}", format::moment(until))
            } else if !block.is_intact(it.slot.nodes) {
                "Yes, while it is not granted whole".to_owned()
            } else {
                "No longer".to_owned()
            }
        });
    let paid_by = it.blocks.iter().find_map(|it| it.allocation);
    let facts = facts(vec![
        ("Project", Some(anchor(link::project(&it.project), &it.project))),
        (
            "Nodes",
            text(format!("{} of {} on {}", grouped(it.slot.nodes), it.partition, it.cluster)),
        ),
        (
            "Who may use it",
            text(if it.users.is_empty() {
                "The whole project".to_owned()
            } else {
                it.users.join(", ")
            }),
        ),
        (
            "Price",
            text(format!(
                "{} {}",
                request.unit.figure(it.cost),
                it.resource.unit_name(request.unit)
            )),
        ),
        ("Held", amount(it.held)),
        (
            "Charged",
            amount(it.debit)
                .or((it.state > ReservationState::Approved).then(|| "Nothing".into_any())),
        ),
        (
            "Paid from",
            paid_by.map(|id| {
                anchor(
                    format!("/allocations/{id}/statement"),
                    format!("{} {}", it.project, it.resource.label()),
                )
            }),
        ),
        ("Free to cancel", free_until.map(IntoAny::into_any)),
    ]);
    view! {
        <p class="lead times">{when(&it.slot.span())}{aside(it.repeat.map(parts::repetition))}{aside(theirs)}</p>
        {facts}
        <p class="as-typed">{it.reason.clone()}</p>
    }
    .into_any()
}

fn how_to_use(request: &PageRequest, it: &Reservation) -> Option<AnyView> {
    let block = it.next_block(request.portal().now())?;
    let lines = format!(
        "#SBATCH --account={}\n#SBATCH --partition={}\n#SBATCH --reservation={}",
        it.project, it.partition, block.name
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
    let several = (it.blocks.len() > 1).then(|| {
        format!(" This is for {}; each block has a name of its own.", when(&block.span()))
    });
    let hint = format!(
        "{price} One that still runs at the end is stopped.{}",
        several.unwrap_or_default()
    );
    Some(view! { <Card title="How to use it"><pre tabindex="0">{lines}</pre><p>{slurm}</p><p class="hint">{hint}</p></Card> }.into_any())
}

fn how_it_was_used(it: &Reservation) -> Option<AnyView> {
    let over: Vec<&Block> = it
        .blocks
        .iter()
        .filter(|it| it.node_seconds > 0 && it.stage == BlockStage::Ended)
        .collect();
    let got = Some(over.iter().map(|it| it.node_seconds).sum::<i64>()).filter(|it| *it > 0)?;
    let used: i64 = over.iter().map(|it| it.used_node_seconds.min(it.node_seconds)).sum();
    let jobs = counted(over.iter().map(|it| it.jobs).sum(), "job");
    let (unit, seconds) = if got < 3 * 3600 { ("minutes", 60.0) } else { ("hours", 3600.0) };
    let [part, whole] = [used, got].map(|it| it as f64 / seconds);
    let text = format!("{jobs} used {part:.1} of the {whole:.1} node-{unit} that Slurm granted.");
    let percent = format!("{}%", (200 * used + got) / (2 * got));
    let bar = bar(&[("spent", used), ("available", got - used)], got);
    Some(view! { <Card title="How much was used"><p class="figure">{percent}</p>{bar}<p>{text}</p></Card> }.into_any())
}

fn blocks(it: &Reservation) -> Option<AnyView> {
    let state = |block: &Block| match (block.stage, block.granted_nodes) {
        (BlockStage::Asked, _) => String::new(),
        (BlockStage::Booked, _) if block.meets_maintenance => "Meets maintenance".to_owned(),
        (BlockStage::Booked, None) => "Not confirmed yet".to_owned(),
        (BlockStage::Booked, Some(nodes)) => {
            format!("{} of {} granted", grouped(nodes), grouped(it.slot.nodes))
        }
        (BlockStage::Ended, _) => {
            block.used_percent().map_or("Not granted".to_owned(), |it| format!("{it}% used"))
        }
        (BlockStage::Cancelled, _) => "Cancelled".to_owned(),
    };
    let table = Table::new("Blocks", it.blocks.get(..).filter(|it| it.len() > 1)?)
        .text("When", |it| {
            (
                when(&it.span()),
                aside(
                    (it.stage == BlockStage::Booked).then(|| format!("--reservation={}", it.name)),
                ),
            )
        })
        .class("wraps")
        .amount("Cost", |it| if it.stage <= BlockStage::Booked { it.cost } else { it.debit })
        .only_if(it.blocks.iter().any(|it| it.stage != BlockStage::Asked), |table| {
            table.text("State", state).class("wraps")
        })
        .view("");
    Some(view! { <Card title="Its blocks">{table}</Card> }.into_any())
}

fn outlook(request: &PageRequest, quote: &Quote) -> AnyView {
    let (funds, obstacles) =
        (answer::funds(request, quote), answer::obstacles(quote, request.zone()));
    let (queue, days) = (answer::queue(quote), answer::days(request, quote));
    view! { <Card title="Nodes and credit">{obstacles}<p>{funds}</p>{queue}{days}</Card> }
        .into_any()
}

fn history_card(history: Vec<Event>) -> AnyView {
    let events = history.into_iter().map(|it| {
        let by = it.actor.map(|name| format!("{name}, ")).unwrap_or_default();
        view! {
            <li>
                {it.what.clone()}<small>{format!("{by}{}", format::moment(it.happened_at))}</small>
                {it.note.map(|note| view! { <p class="as-typed">{note}</p> })}
            </li>
        }
    });
    let events = events.collect_view();
    view! { <Card title="History"><ol class="history">{events}</ol></Card> }.into_any()
}

//! An allocation at a glance: what is left, for how long, and whether it will last.

use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::forecast::{Forecast, RECENT_DAYS};
use purser_domain::ladder::Admitted;
use purser_domain::{Minutes, Resource};
use purser_service::Power;
use purser_service::queries::allocations::Allocation;
use purser_service::storage::one_gib;

use crate::ui::bar::{bar, percent};
use crate::ui::format;
use crate::ui::layout::{Tone, anchor, aside, badge, notice};
use crate::ui::table::Table;
use crate::web::{centre, rendering};

pub fn status(allocation: &Allocation) -> (Tone, &'static str) {
    match allocation.forecast {
        Forecast::NotStarted => (Tone::Plain, "Not started"),
        Forecast::Ended => (Tone::Plain, "Ended"),
        _ if allocation.rules.is_without_balances => (Tone::Plain, "Current"),
        _ if allocation.rung.jobs != Admitted::All => (Tone::Bad, "Spent"),
        _ if allocation.rung.qos.is_some() => (Tone::Warn, "Low priority"),
        Forecast::Exhausted if allocation.ladder.is_some() => (Tone::Warn, "Past its award"),
        Forecast::Exhausted if allocation.debit > allocation.credit => (Tone::Bad, "Overdrawn"),
        Forecast::Exhausted => (Tone::Bad, "Spent"),
        _ if allocation.left_under_own_cap.is_some_and(|left| left <= Minutes::ZERO) => {
            (Tone::Bad, "Cap reached")
        }
        Forecast::Idle | Forecast::Lasts { .. } if allocation.unbooked > Minutes::ZERO => {
            (Tone::Warn, "Not all charged yet")
        }
        Forecast::Idle => (Tone::Plain, "Idle"),
        Forecast::RunsOut { .. } => (Tone::Warn, "Runs out early"),
        Forecast::Lasts { reaches_ceiling_on: Some(_), .. } => (Tone::Warn, "Ahead of schedule"),
        Forecast::Lasts { lapses, .. } if lapses > Minutes::ZERO => (Tone::Warn, "Behind schedule"),
        Forecast::Lasts { .. } => (Tone::Good, "On track"),
    }
}

pub fn status_badge(allocation: &Allocation) -> AnyView {
    let (tone, word) = status(allocation);
    badge(tone, word)
}

pub fn outlook(allocation: &Allocation) -> String {
    let unit = allocation.denomination(rendering().unit);
    let period = allocation.period();
    match allocation.forecast {
        Forecast::NotStarted => format!("Starts on {}.", format::date(period.from)),
        Forecast::Ended => {
            let carried = match allocation.carried_out {
                Minutes::ZERO => String::new(),
                carried => format!(" and {} was carried over", unit.short(carried)),
            };
            format!("{} expired{carried}.", unit.short(allocation.expired))
        }
        _ if allocation.rules.is_without_balances => {
            "The award is a guide: no job is refused for going past it.".to_owned()
        }
        Forecast::Exhausted
            if allocation.ladder.is_some() && allocation.rung.jobs == Admitted::All =>
        {
            "The award is used up, but jobs still run. The project's lead can ask for more."
                .to_owned()
        }
        Forecast::Exhausted => "Nothing is left. The project's lead can ask for more.".to_owned(),
        Forecast::Idle | Forecast::Lasts { .. } if allocation.unbooked > Minutes::ZERO => {
            "There is no forecast until its usage is booked.".to_owned()
        }
        Forecast::Idle if allocation.debit == Minutes::ZERO => {
            "Nothing has been spent yet.".to_owned()
        }
        Forecast::Idle => format!("Nothing was spent in the last {RECENT_DAYS} days."),
        Forecast::RunsOut { on } if on >= period.to => {
            "At the recent rate it runs out on its last day.".to_owned()
        }
        Forecast::RunsOut { on } => {
            format!(
                "At the recent rate it runs out on {}, {} early.",
                format::date(on),
                counted((period.to - on).num_days(), "day")
            )
        }
        Forecast::Lasts { reaches_ceiling_on: Some(on), .. } => {
            format!(
                "At the recent rate it needs more than its schedule has released, from {} on.",
                format::date(on)
            )
        }
        Forecast::Lasts { lapses, .. } if lapses > Minutes::ZERO => {
            format!("At the recent rate it lasts, but {} lapse on the way.", unit.short(lapses))
        }
        Forecast::Lasts { left_over, .. } => {
            format!(
                "At the recent rate it lasts, with {} to spare.",
                unit.brief_with_symbol(left_over)
            )
        }
    }
}

fn own_cap(allocation: &Allocation) -> Option<AnyView> {
    let (unit, left) = (centre::unit(allocation.resource), allocation.left_under_own_cap?);
    let cap = unit.short(allocation.own_cap.filter(|_| allocation.forecast != Forecast::Ended)?);
    Some(match left > Minutes::ZERO {
        true => notice(Tone::Plain, format!("Your cap leaves you {} of {cap}.", unit.short(left))),
        false => notice(
            Tone::Bad,
            format!("You have reached your cap of {cap}. The project's lead can raise it."),
        ),
    })
}

fn unbooked(allocation: &Allocation) -> Option<AnyView> {
    let names = &allocation.unconfirmed_partitions;
    let text = format!(
        "Usage of {} waits to be booked, and is not in these figures. A manager has to confirm which resource is spent on the {} {}. ",
        centre::unit(allocation.resource).short(allocation.unbooked),
        if names.len() == 1 { "partition" } else { "partitions" },
        names.join(", ")
    );
    let remedy = rendering()
        .can(Power::ConfigurePartitions)
        .then(|| anchor("/partitions", "Confirm the partitions"));
    (!names.is_empty()).then(|| notice(Tone::Warn, (text, remedy)))
}

/// Today counts as a day left.
fn days_left(allocation: &Allocation) -> Option<i64> {
    let today = centre::day(rendering().portal().now());
    let is_current = !matches!(allocation.forecast, Forecast::NotStarted | Forecast::Ended);
    is_current.then(|| (allocation.period().to - today).num_days() + 1)
}

fn balance_bar(allocation: &Allocation) -> AnyView {
    let Allocation { debit, held, balance, .. } = *allocation;
    let whole = allocation.budget().max(debit + held);
    bar(
        &[
            ("spent", debit.0),
            ("held", held.0),
            ("available", (balance - allocation.kept_for_later).0),
        ],
        whole.0,
    )
}

/// Nobody can picture millions of GiB hours, so storage says what they would keep.
pub fn headline(allocation: &Allocation, is_brief: bool) -> (String, String) {
    let Allocation { resource, balance, .. } = *allocation;
    let request = rendering();
    if resource == Resource::Storage && balance > Minutes::ZERO && days_left(allocation).is_some() {
        let one = one_gib(
            allocation.starts_at..allocation.ends_at,
            request.portal().now(),
            centre::calendar(),
        );
        return (
            grouped(balance.0 / one.0),
            format!(" GiB of room until {}", format::date(allocation.period().to)),
        );
    }
    let unit = allocation.denomination(request.unit);
    let figure = |amount| if is_brief { unit.brief(amount) } else { unit.figure(amount) };
    match allocation.kept_for_later {
        _ if allocation.rules.is_without_balances => {
            (figure(allocation.debit), format!(" {} used", unit.name(resource)))
        }
        Minutes::ZERO => (figure(balance), format!(" {} available", unit.name(resource))),
        kept => (figure(balance - kept), format!(" {} available now", unit.name(resource))),
    }
}

/// What holds its jobs back or is missing from its figures, if anything is.
pub fn limits(allocation: &Allocation) -> AnyView {
    let lowered = allocation
        .rung
        .qos
        .as_ref()
        .filter(|_| days_left(allocation).is_some() && allocation.rung.jobs == Admitted::All);
    let lowered = lowered.map(|qos| {
        notice(
            Tone::Warn,
            format!("The rules put its jobs under the QOS {qos} until it gets more credit."),
        )
    });
    (lowered, unbooked(allocation), own_cap(allocation)).into_any()
}

/// Shows what is available, then the parts of the balance, then the time left and the forecast.
pub fn overview(allocation: &Allocation) -> AnyView {
    let unit = allocation.denomination(rendering().unit);
    let parts = [
        ("Spent", Some("spent"), allocation.debit),
        ("Held", Some("held"), allocation.held),
        ("Available", Some("available"), allocation.balance - allocation.kept_for_later),
        ("For later", None, allocation.kept_for_later),
        ("Lapsed", None, allocation.lapsed),
        ("Granted", None, allocation.budget() + allocation.lapsed),
    ];
    let parts = parts.into_iter().filter(|(name, _, amount)| {
        *amount != Minutes::ZERO || !["For later", "Lapsed"].contains(name)
    });
    let parts = parts.map(|(name, colour, amount)| {
        let key = colour.map(|colour| view! { <span class=format!("key {colour}")></span> });
        view! { <div><dt>{key}{name}</dt><dd>{unit.figure(amount)}</dd></div> }
    });
    let last_day = format::date(allocation.period().to);
    let time = match days_left(allocation) {
        Some(days) => format!("{} left, until {last_day}. ", counted(days, "day")),
        None if allocation.forecast == Forecast::Ended => format!("Ended on {last_day}. "),
        None => String::new(),
    };
    let in_force = allocation.overdrafts.iter().filter(|_| allocation.forecast != Forecast::Ended);
    let overdrafts = in_force.map(|overdraft| {
        format!(
            "{} until {}",
            unit.short(overdraft.amount),
            format::date(format::last_day(overdraft.until))
        )
    });
    let overdraft = (overdrafts.reduce(|all, next| format!("{all}, and by another {next}")))
        .map(|all| format!(" Jobs may overdraw it by {all}."));
    let withheld = (allocation.withheld > Minutes::ZERO).then(|| {
        format!(" Another {} follows a progress report.", unit.short(allocation.withheld))
    });
    let size = (allocation.resource == Resource::Storage)
        .then_some("The parts above are averages over the whole period, so storing less so far leaves more room now. ");
    let (figure, meaning) = headline(allocation, false);
    view! {
        <div class="overview">
            <p class="figure">{figure}<span>{meaning}</span></p>
            {balance_bar(allocation)}
            <dl class="parts">{parts.collect_view()}</dl>
            <p class="outlook"><strong>{time}</strong>{size}{outlook(allocation)}{overdraft}{withheld}</p>
            {limits(allocation)}
        </div>
    }
    .into_any()
}

fn about(allocation: &Allocation) -> Option<String> {
    let parts = [
        allocation.project_title.clone(),
        allocation.is_shared.then(|| "Shared by the projects under it".to_owned()),
        (!allocation.qos.is_empty()).then(|| format!("For the QOS {}", allocation.qos.join(", "))),
        (allocation.rank > 1).then(|| format!("Number {} in the order of use", allocation.rank)),
    ];
    parts.into_iter().flatten().reduce(|all, next| format!("{all} · {next}"))
}

pub fn card(allocation: &Allocation) -> AnyView {
    let title =
        (anchor(super::address(allocation), super::name(allocation)), aside(about(allocation)));
    let (status, overview) = (status_badge(allocation), overview(allocation));
    view! { <article class="card"><div class="card-head"><h2>{title}</h2>{status}</div>{overview}</article> }
        .into_any()
}

/// The columns that every list of allocations starts with.
pub fn table<'a>(caption: &str, allocations: &'a [Allocation]) -> Table<'a, Allocation> {
    Table::new(caption, allocations)
        .text("Allocation", |allocation| {
            (anchor(super::address(allocation), super::name(allocation)), aside(about(allocation)))
        })
        .class("wraps")
        .text("Used", |allocation| {
            let share = percent((allocation.debit + allocation.held).0, allocation.budget().0);
            view! { <span class="meter">{balance_bar(allocation)}<span>{share}</span></span> }
        })
        .credit("Available", |allocation| {
            (
                allocation.balance - allocation.kept_for_later,
                allocation.denomination(rendering().unit),
            )
        })
        .text("Last day", |allocation| format::date(allocation.period().to))
        .wide_only()
}

pub fn full_table(allocations: &[Allocation], empty: &str) -> AnyView {
    table("Allocations", allocations)
        .credit("Granted", |allocation| {
            (allocation.budget() + allocation.lapsed, allocation.denomination(rendering().unit))
        })
        .wide_only()
        .text("Last used", |allocation| {
            allocation.last_used_on.map_or("Never".to_owned(), format::date)
        })
        .class("widest-only")
        .text("Outlook", |allocation| match allocation.forecast {
            Forecast::RunsOut { on } if !allocation.rules.is_without_balances => {
                badge(Tone::Warn, format!("Runs out {}", format::date(on)))
            }
            _ => status_badge(allocation),
        })
        .wide_only()
        .view(empty)
}

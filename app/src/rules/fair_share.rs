//! Where a centre has no balances, a project's recent use and its standing in Slurm's fair share.

use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_service::queries::fair_share::{RECENT_DAYS, Share, Standing};

use crate::ui::layout::{Tone, anchor, badge};
use crate::ui::table::Table;
use crate::web::{centre, link};

fn verdict(share: &Share) -> AnyView {
    match share.recent_use > share.entitled {
        true => badge(Tone::Warn, "Over its share"),
        false => badge(Tone::Good, "Within its share"),
    }
}

fn percent(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}

fn used(standing: &Standing) -> String {
    let amounts =
        standing.used.iter().map(|(unit, amount)| centre::unit(*unit).named(*amount, *unit));
    amounts.reduce(|all, one| format!("{all} and {one}")).unwrap_or("Nothing".to_owned())
}

pub fn cards(standings: &[Standing]) -> AnyView {
    let card = |standing: &Standing| {
        let shares = standing.shares.iter().map(|share| {
            let effect = if share.recent_use > share.entitled { "wait longer than" } else { "go ahead of" };
            format!(
                " On {} it has {} of the shares and {} of the recent use, so its jobs {effect} those of projects that have used {} of theirs.",
                share.cluster, percent(share.entitled), percent(share.recent_use), if share.recent_use > share.entitled { "less" } else { "more" }
            )
        });
        let figures = standing.used.iter().map(|(resource, amount)| {
            let unit = centre::unit(*resource);
            view! { <p class="figure">{unit.brief(*amount)}<span>{format!(" {} used", unit.name(*resource))}</span></p> }
        });
        view! {
            <article class="card">
                <div class="card-head"><h2>{anchor(link::project(&standing.project), &standing.project)}</h2>{standing.shares.first().map(verdict)}</div>
                <div class="overview">
                    {figures.collect_view()}
                    <p class="outlook"><strong>{format!("{} in the last {RECENT_DAYS} days.", counted(standing.jobs, "job"))}</strong>{String::from_iter(shares)}</p>
                </div>
            </article>
        }
    };
    view! { <div class="cards">{standings.iter().map(card).collect_view()}</div> }.into_any()
}

pub fn table(standings: &[Standing]) -> AnyView {
    Table::new("Use and fair share", standings)
        .text("Project", |row| anchor(link::project(&row.project), &row.project))
        .number("Used", used)
        .class("wraps")
        .number("Jobs", |row| grouped(row.jobs))
        .wide_only()
        .number("Share", |row| row.shares.first().map(|share| percent(share.entitled)))
        .wide_only()
        .text("Standing", |row| row.shares.first().map(verdict))
        .view("No job has ended lately.")
}

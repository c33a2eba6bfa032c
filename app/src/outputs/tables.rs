//! The columns that every list of publications or of research grants begins with.

use leptos::prelude::*;
use purser_service::outputs::grants::ResearchGrant;
use purser_service::outputs::publications::Publication;
use purser_service::paths;

use crate::ui::format;
use crate::ui::layout::{anchor, aside};
use crate::ui::table::Table;

const AUTHORS_SHOWN: usize = 3;

pub fn publications(papers: &[Publication]) -> Table<'_, Publication> {
    let paper = |Publication { citation, .. }: &Publication| {
        let title = citation.title.clone().or(citation.doi.clone()).unwrap_or_default();
        let title = match &citation.doi {
            Some(doi) => anchor(format!("https://doi.org/{}", paths::encoded(doi)), title),
            None => title.into_any(),
        };
        let authors = citation.authors.as_ref().map(|all| {
            let names = Vec::from_iter(all.split("; "));
            names[..names.len().min(AUTHORS_SHOWN)].join("; ")
                + if names.len() > AUTHORS_SHOWN { " and others" } else { "" }
        });
        let source = [authors, citation.venue.clone()]
            .into_iter()
            .flatten()
            .reduce(|all, part| format!("{all} · {part}"));
        (title, source.map(|source| view! { <p class="hint">{source}</p> }))
    };
    Table::new("Publications", papers)
        .text("Publication", paper)
        .class("breaks grows")
        .number("Year", |paper| paper.citation.year)
}

pub fn grants(grants: &[ResearchGrant]) -> Table<'_, ResearchGrant> {
    Table::new("Research grants", grants)
        .text("Grant", |grant| (grant.funder.clone(), aside(Some(grant.number.clone()))))
        .class("breaks grows")
        .text("Period", |grant| format::days(grant.starts_on, grant.ends_on))
        .wide_only()
        .number("Amount", |grant| grant.amount.as_ref().map(ToString::to_string))
}

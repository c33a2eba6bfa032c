//! Finds tickets and articles through the help desk's searches, which keep internal notes hidden.

use purser_desk::articles::ArticleSearch;
use purser_desk::queue::TicketFilter;
use purser_desk::{articles, queue};
use purser_platform::paging::Paging;
use purser_platform::{Actor, Error, Portal, Result};

use super::{Hit, HitKind, MOST_OF_A_KIND, joined};

pub async fn tickets(portal: &Portal, actor: &Actor, text: &str) -> Result<Vec<Hit>> {
    let filter = TicketFilter { q: Some(text.to_owned()), ..TicketFilter::default() };
    let found = match queue::list(portal, actor, &filter, &Paging::first(MOST_OF_A_KIND)).await {
        Err(Error::Forbidden(_)) => return Ok(Vec::new()),
        found => found?.items,
    };
    let hits = found.into_iter().map(|ticket| Hit {
        kind: HitKind::Ticket,
        detail: joined([
            format!("#{}", ticket.id).as_str(),
            &ticket.requester,
            ticket.state.as_str(),
        ]),
        path: format!("/tickets/{}", ticket.id),
        is_exact: queue::number_in(text) == Some(ticket.id),
        title: ticket.subject,
    });
    let mut hits: Vec<_> = hits.collect();
    hits.sort_by_key(|hit| !hit.is_exact);
    Ok(hits)
}

pub async fn articles(portal: &Portal, actor: &Actor, text: &str) -> Result<Vec<Hit>> {
    let search = ArticleSearch { q: Some(text.to_owned()) };
    let found = articles::list(portal, actor, &search, &Paging::first(MOST_OF_A_KIND)).await?;
    let hits = found.items.into_iter().map(|article| Hit {
        kind: HitKind::Article,
        title: article.text.title,
        detail: String::new(),
        path: format!("/articles/{}", article.id),
        is_exact: false,
    });
    Ok(hits.collect())
}

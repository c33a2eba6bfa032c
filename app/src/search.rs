//! The results of the search box. A single exact hit redirects to its page.

use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_service::search::{self, Hit, HitKind, MOST_OF_A_KIND, NAMED_JOBS};
use purser_service::why::job::id_in;
use purser_service::{Power, Result};

use crate::ui::form::{Field, Filters, hidden};
use crate::ui::layout::{Card, Heading, anchor, aside};
use crate::web::{PageRequest, Section, link, rendering};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let text = request.value("q").unwrap_or_default().trim();
    let hits =
        if text.is_empty() { Vec::new() } else { search::search(portal, actor, text).await? };

    let exact: Vec<_> = hits.iter().filter(|hit| hit.is_exact).collect();
    if let ([hit], None) = (exact.as_slice(), request.value("all")) {
        if hits.len() == 1 {
            return Ok(Redirect::to(&hit.path).into_response());
        }
        let all = link::to("/search", &[("q", text), ("all", "true")]);
        let others = format!("See {}", counted(hits.len() as i64 - 1, "other result"));
        let notice = format!("This is the exact match for “{text}”.");
        return request.done_with_link(&hit.path, notice, (all, others)).await;
    }

    Ok(request.page("Search", Section::None, || {
        let groups = HitKind::ALL.iter().map(|kind| group(*kind, &hits, text)).collect_view();
        let guide = hits.is_empty().then(|| guide(text));
        view! {
            <div class="search">
                <Heading title="Search" />
                <Filters submit="Search">{hidden("all", true)}<Field name="q" label="Id, name or words" /></Filters>
                {groups}
                {guide}
            </div>
        }
    }))
}

fn group(kind: HitKind, hits: &[Hit], text: &str) -> Option<AnyView> {
    let items = hits.iter().filter(|hit| hit.kind == kind).map(|hit| {
        let detail = (!hit.detail.is_empty()).then(|| hit.detail.clone());
        view! { <li>{anchor(&hit.path, &hit.title)}{aside(detail)}</li> }
    });
    let items: Vec<_> = items.collect();
    let is_staff = rendering().can(Power::ReadAllProjects);
    let list = |path| link::to(path, &[("q", text)]);
    let (title, rest) = match kind {
        HitKind::Job => ("Jobs", id_in(text).map(|id| link::to("/jobs", &[("job", id)]))),
        HitKind::Project => ("Projects", Some(list("/projects"))),
        HitKind::Organisation => ("Organisations", Some("/organisations".to_owned())),
        HitKind::Person => ("People", is_staff.then(|| list("/people"))),
        HitKind::Ticket => ("Tickets", Some(link::to("/tickets", &[("view", "all"), ("q", text)]))),
        HitKind::Article => ("Articles", Some(list("/articles"))),
    };
    let rest = rest.filter(|_| items.len() as i64 == MOST_OF_A_KIND);
    let more = rest.map(|to| anchor(to, format!("More {}", title.to_lowercase()))).into_any();
    (!items.is_empty())
        .then(|| view! { <Card title more><ul class="hits">{items}</ul></Card> }.into_any())
}

fn guide(text: &str) -> AnyView {
    let title =
        if text.is_empty() { "What you can find" } else { "Nothing that you may see matches" };
    let lead_in = (!text.is_empty()).then(|| view! { <p>"You can find:"</p> });
    let is_message = text.split_whitespace().count() > 2;
    let why = is_message.then(|| {
        view! { <p>"If this is a message from Slurm, "{anchor(link::to("/why", &[("job", text)]), "have it explained")}"."</p> }
    });
    view! {
        <Card title>
            {why}
            {lead_in}
            <ul>
                <li>{format!("A job by its id, such as 1234 or 1234_7, and your last {} jobs by name", grouped(NAMED_JOBS))}</li>
                <li>"A project by its name, title, funder or grant number"</li>
                <li>"A person by their user name or full name"</li>
                <li>"A ticket by its number, such as #12, and tickets and articles by their words"</li>
            </ul>
        </Card>
    }
    .into_any()
}

//! The command palette: Ctrl-K goes to any job, project, person, ticket or page.

use leptos::ev::KeyboardEvent;
use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlDialogElement, HtmlInputElement};

use super::browser::{OneAtATime, find, listen};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub kind: String,
    pub title: String,
    pub detail: String,
    pub path: String,
}

/// Exact matches come first, then pages, then the other results of the search.
#[server(prefix = "/fn", endpoint = "places", input = Json)]
async fn places(text: String) -> Result<Vec<Place>, ServerFnError> {
    use purser_service::projects;

    use crate::web::link;

    let request = expect_context::<crate::web::PageRequest>();
    let ((portal, actor), text) = (request.parts()?, text.trim());
    let hits = match text {
        "" => Vec::new(),
        text => purser_service::search::search(portal, actor, text).await?,
    };
    let page = |title: &str, path: &str| Place {
        kind: "Page".to_owned(),
        title: title.to_owned(),
        detail: String::new(),
        path: path.to_owned(),
    };
    let lower = text.to_lowercase();
    let mut pages = Vec::from_iter(
        super::menu::pages(actor)
            .into_iter()
            .map(|(title, path)| (title.to_owned(), path.to_owned())),
    );
    for tab in ["Members", "Storage"]
        .into_iter()
        .filter(|tab| lower.len() > 1 && tab.to_lowercase().starts_with(&lower))
    {
        let own = projects::Filter { mine: true, ..Default::default() };
        for project in projects::list(portal, actor, &own, &Default::default()).await?.items {
            pages.push((
                format!("{tab} of {}", project.name),
                format!("{}/{}", link::project(&project.name), tab.to_lowercase()),
            ));
        }
    }
    pages.retain(|(title, _)| title.to_lowercase().contains(&lower));
    pages.sort_by_key(|(title, _)| !title.to_lowercase().starts_with(&lower));
    let pages = pages.into_iter().map(|(title, path)| (1, page(&title, &path)));
    let hits = hits.into_iter().map(|hit| {
        let kind = super::format::capitalized(hit.kind.as_str());
        (
            if hit.is_exact { 0 } else { 2 },
            Place { kind, title: hit.title, detail: hit.detail, path: hit.path },
        )
    });
    let help = (!text.is_empty()).then(|| {
        (3, page(&format!("Get help with “{text}”"), &link::to("/why", &[("job", text)])))
    });
    let mut all = Vec::from_iter(pages.chain(hits).chain(help));
    all.sort_by_key(|ranked| ranked.0);
    Ok(all.into_iter().map(|ranked| ranked.1).collect())
}

#[island]
pub fn Palette() -> impl IntoView {
    let (is_open, chosen) = (RwSignal::new(false), RwSignal::new(0_usize));
    // `None` if the portal did not answer.
    let found = RwSignal::new(Some(Vec::<Place>::new()));
    // Enter waits for the answer to all that was typed before it.
    let (is_current, is_entered) = (RwSignal::new(false), RwSignal::new(false));
    let dialog = || find::<HtmlDialogElement>("#palette");
    let go = move || {
        let place = found.get_untracked()?.into_iter().nth(chosen.get_untracked())?;
        dialog()?.close();
        super::live::go(place.path);
        Some(())
    };
    let asking = StoredValue::new_local(OneAtATime::default());
    let ask = move || {
        is_current.set(false);
        is_entered.set(false);
        asking.get_value().run(move || async move {
            let text = find::<HtmlInputElement>("#palette input").map(|input| input.value());
            found.set(places(text.unwrap_or_default()).await.ok());
            chosen.set(0);
            is_current.set(!asking.get_value().is_outdated());
            if is_current.get_untracked() && is_entered.get_untracked() {
                go();
            }
        });
    };
    Effect::new(move || {
        listen(&window(), "keydown", move |event| {
            let press = event.dyn_ref::<KeyboardEvent>()?;
            if !((press.ctrl_key() || press.meta_key()) && press.key() == "k") {
                return None;
            }
            event.prevent_default();
            if dialog()?.open() {
                dialog()?.close();
                return None;
            }
            find::<HtmlInputElement>("#palette input")?.set_value("");
            is_open.set(true);
            ask();
            dialog()?.show_modal().ok()
        });
    });
    let count = move || found.with(|found| found.as_ref().map_or(0, Vec::len));
    let press = move |event: KeyboardEvent| {
        let (count, at) = (untrack(count).max(1), chosen.get_untracked());
        match &*event.key() {
            "ArrowDown" => chosen.set((at + 1) % count),
            "ArrowUp" => chosen.set((at + count - 1) % count),
            "Enter" if is_current.get_untracked() => _ = go(),
            "Enter" => is_entered.set(true),
            _ => return,
        }
        event.prevent_default();
        let option = find::<Element>(&format!("#place-{}", chosen.get_untracked()));
        option.inspect(|option| option.scroll_into_view_with_bool(false));
    };
    let options = move || {
        let places = found.get().filter(|_| is_open.get()).unwrap_or_default();
        let option = |(index, place): (usize, Place)| {
            let choose = move |_| {
                chosen.set(index);
                go();
            };
            view! {
                <li id=format!("place-{index}") role="option" aria-selected=move || (chosen.get() == index).to_string() on:click=choose>
                    <span>{place.title}<small>{place.detail}</small></span><small>{place.kind}</small>
                </li>
            }
        };
        Vec::from_iter(places.into_iter().enumerate().map(option))
    };
    let hint = move || match found.with(Option::is_some) {
        true => "↑ and ↓ choose, Enter goes there, and Esc closes this.",
        false => "The portal did not answer. Type on to try again.",
    };
    view! {
        <dialog id="palette" aria-label="Command palette" on:close=move |_: web_sys::Event| is_open.set(false)
            on:click=move |event| if event.target() == event.current_target() { dialog().inspect(HtmlDialogElement::close); }>
            <input role="combobox" aria-label="Jump" placeholder="A job, project, person, ticket or page" maxlength="500"
                autocomplete="off" autocapitalize="none" aria-controls="places" aria-expanded="true"
                aria-activedescendant=move || (count() > 0).then(|| format!("place-{}", chosen.get()))
                on:input=move |_| ask() on:keydown=press />
            <ul id="places" role="listbox" aria-label="Matches" tabindex="-1">{options}</ul>
            <p class="hint">{hint}</p>
        </dialog>
    }
}

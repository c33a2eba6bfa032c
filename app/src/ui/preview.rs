//! Updates the preview beside a form as one types. The server renders it, which keeps the island
//! small and lets the form work without it.

use std::cell::Cell;
use std::rc::Rc;

use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use web_sys::{Element, HtmlFormElement};

use super::browser::merge::{Cause, merge};
use super::browser::{OneAtATime, after, around, find, listen, query_of};

const TYPING_PAUSE_MILLISECONDS: u32 = 300;

/// Renders the preview that has this id, for a form's values. The router provides it.
#[cfg(feature = "ssr")]
pub type Preview =
    for<'a> fn(
        &'a crate::web::PageRequest,
        &'a str,
        &'a [(String, String)],
    ) -> futures_util::future::BoxFuture<'a, purser_service::Result<AnyView>>;

/// `typed` is the form as a browser would send it.
#[server(prefix = "/fn", endpoint = "beside-form", input = Json)]
async fn beside(place: String, typed: String) -> Result<String, ServerFnError> {
    let request = expect_context::<crate::web::PageRequest>();
    let values: Vec<(String, String)> = serde_urlencoded::from_str(&typed)?;
    let view = expect_context::<Preview>()(&request, &place, &values).await;
    Ok(view
        .unwrap_or_else(|error| view! { <p class="empty">{error.to_string()}</p> }.into_any())
        .to_html())
}

/// Keeps the element with the id `place` current as `form` is typed into. A slow preview names the
/// `fields` that it depends on. It is then left out of the page, and asked for at once.
#[island]
pub fn FormPreview(form: String, place: String, fields: Option<Vec<String>>) -> impl IntoView {
    Effect::new(move || _ = watch(&form, place.clone(), fields.clone()));
    view! { <span hidden></span> }
}

fn watch(form: &str, id: String, fields: Option<Vec<String>>) -> Option<()> {
    let (form, place) =
        (find::<HtmlFormElement>(&format!("#{form}"))?, find::<Element>(&format!("#{id}"))?);
    let (asking, keystrokes) = (OneAtATime::default(), Rc::new(Cell::new(0_u32)));
    let shared = Rc::new((form.clone(), place.clone(), id, keystrokes.clone()));
    let ask = move || {
        let shared = shared.clone();
        async move {
            let (form, place, id, keystrokes) = &*shared;
            let keystroke = keystrokes.get();
            let silence =
                "<p class='empty'>The portal did not answer. Change a field to try again.</p>";
            let html = beside(id.clone(), query_of(form)?).await;
            // It would take back what a drag has marked since.
            (keystrokes.get() == keystroke).then_some(())?;
            merge(place, html.as_deref().unwrap_or(silence), Cause::Reader);
            place.set_attribute("aria-busy", "false").ok()
        }
    };
    if fields.is_some() {
        place.set_attribute("aria-busy", "true").ok()?;
        asking.run(ask.clone());
    }
    listen(&form, "input", move |event| {
        let name = around(&event, "[name]")?.get_attribute("name")?;
        fields.as_ref().is_none_or(|fields| fields.contains(&name)).then_some(())?;
        place.set_attribute("aria-busy", "true").ok()?;
        keystrokes.set(keystrokes.get() + 1);
        let (keystroke, keystrokes, asking, ask) =
            (keystrokes.get(), keystrokes.clone(), asking.clone(), ask.clone());
        // What a drag fills in is answered at once.
        after(if event.is_trusted() { TYPING_PAUSE_MILLISECONDS } else { 0 }, move || {
            if keystrokes.get() == keystroke {
                asking.run(ask);
            }
        });
        Some(())
    });
    Some(())
}

//! Updates the preview beside a form as one types. The server renders it, which keeps the island
//! small and lets the form work without it.

use std::time::Duration;

use leptos::ev;
use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use leptos::task::spawn_local;
use wasm_bindgen::JsCast;

const PAUSE: Duration = Duration::from_millis(400);

/// Renders the preview of the form of this id, for these values. The router provides it.
#[cfg(feature = "ssr")]
pub type Preview =
    for<'a> fn(
        &'a crate::web::PageRequest,
        &'a str,
        &'a [(String, String)],
    ) -> futures_util::future::BoxFuture<'a, purser_service::Result<AnyView>>;

/// `typed` is the form as a browser would send it.
#[server(prefix = "/fn", endpoint = "beside-form", input = Json)]
async fn beside(form: String, typed: String) -> Result<String, ServerFnError> {
    let request = expect_context::<crate::web::PageRequest>();
    let values: Vec<(String, String)> = serde_urlencoded::from_str(&typed)?;
    let view = expect_context::<Preview>()(&request, &form, &values).await;
    Ok(view
        .unwrap_or_else(|error| view! { <p class="empty">{error.to_string()}</p> }.into_any())
        .to_html())
}

fn typed(form: &str) -> Option<String> {
    query_of(&document().get_element_by_id(form)?.dyn_into().ok()?)
}

pub fn query_of(form: &web_sys::HtmlFormElement) -> Option<String> {
    let data = web_sys::FormData::new_with_form(form).ok()?;
    Some(web_sys::UrlSearchParams::new_with_str_sequence_sequence(&data).ok()?.to_string().into())
}

/// Keeps the preview in the element `place` current as `form` is typed into. Both are element ids.
#[island]
pub fn Live(form: String, place: String) -> impl IntoView {
    let latest = RwSignal::new(0_u32);
    let ids = StoredValue::new((form, place));
    let ask = move |turn: u32| {
        let (form, place) = ids.get_value();
        let Some(typed) = typed(&form).filter(|_| latest.get_untracked() == turn) else { return };
        spawn_local(async move {
            // If the portal does not answer, what it said before stays.
            if let Ok(html) = beside(form, typed).await
                && let Some(place) = document().get_element_by_id(&place)
                && latest.get_untracked() == turn
            {
                place.set_inner_html(&html);
            }
        });
    };
    Effect::new(move || {
        window_event_listener(ev::input, move |_| {
            let turn = latest.get_untracked() + 1;
            latest.set(turn);
            set_timeout(move || ask(turn), PAUSE);
        });
    });
    view! { <span hidden></span> }
}

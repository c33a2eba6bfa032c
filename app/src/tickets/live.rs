//! Renews the suggestions beside a new ticket as one types. The server renders them, which keeps
//! the island small.

use std::time::Duration;

use leptos::ev;
use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use leptos::task::spawn_local;
use wasm_bindgen::JsCast;

const PAUSE: Duration = Duration::from_millis(400);

/// `form` is the form as a browser would send it.
#[server(prefix = "/fn", endpoint = "ticket-suggestions", input = Json)]
async fn suggest(form: String) -> Result<String, ServerFnError> {
    let visit = expect_context::<crate::web::Visit>();
    let values: Vec<(String, String)> = serde_urlencoded::from_str(&form)?;
    let view = match super::ask::preview(&visit, &values).await {
        Ok(preview) => super::suggestions::view(&preview),
        Err(error) => view! { <p class="empty">{error.to_string()}</p> }.into_any(),
    };
    Ok(view.to_html())
}

fn typed() -> Option<String> {
    let form = document().get_element_by_id("ask")?.dyn_into().ok()?;
    let data = web_sys::FormData::new_with_form(&form).ok()?;
    Some(web_sys::UrlSearchParams::new_with_str_sequence_sequence(&data).ok()?.to_string().into())
}

#[island]
pub fn LiveSuggestions() -> impl IntoView {
    let latest = RwSignal::new(0_u32);
    let ask = move |turn: u32| {
        let Some(form) = typed().filter(|_| latest.get_untracked() == turn) else { return };
        spawn_local(async move {
            // If the portal does not answer, the earlier suggestions stay.
            if let Ok(html) = suggest(form).await
                && let Some(place) = document().get_element_by_id("suggestions")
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

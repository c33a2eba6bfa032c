//! Keeps a half-written reply or note while its writer refunds, sorts or looks something up.

use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlTextAreaElement};

const FORMS: [&str; 2] = ["reply", "note"];

/// The form's text area, the browser tab's session storage, and the draft's key in it.
fn place(owner: &str, form: &str) -> Option<(HtmlTextAreaElement, web_sys::Storage, String)> {
    let field = document().get_element_by_id(&[form, "-body"].concat())?.dyn_into().ok()?;
    Some((field, window().session_storage().ok()??, [owner, form].join(" ")))
}

fn restore(owner: &str, form: &str) -> Option<()> {
    let (field, storage, name) = place(owner, form)?;
    let draft = storage.get_item(&name).ok()??;
    if field.value().is_empty() && !draft.is_empty() {
        field.set_value(&draft);
        field.closest("details").ok()??.set_attribute("open", "").ok()?;
    }
    Some(())
}

fn keep(owner: &str, form: &str, is_sent: bool) -> Option<()> {
    let (field, storage, name) = place(owner, form)?;
    storage.set_item(&name, &if is_sent { String::new() } else { field.value() }).ok()
}

/// `owner` names the person and the ticket.
#[island]
pub fn KeptDrafts(owner: String) -> impl IntoView {
    let (owner, sent) = (StoredValue::new(owner), StoredValue::new(String::new()));
    Effect::new(move || {
        for form in FORMS {
            restore(&owner.get_value(), form);
        }
        window_event_listener(ev::submit, move |event| {
            sent.set_value(event_target::<Element>(&event).id());
        });
        window_event_listener_untyped("pagehide", move |_| {
            for form in FORMS {
                keep(&owner.get_value(), form, sent.get_value() == form);
            }
        });
    });
    view! { <span hidden></span> }
}

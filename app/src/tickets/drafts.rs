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
    let (owner, sent) = (StoredValue::new(owner), StoredValue::new_local(None::<ev::SubmitEvent>));
    Effect::new(move || {
        for form in FORMS {
            restore(&owner.get_value(), form);
        }
        window_event_listener(ev::submit, move |event| sent.set_value(Some(event)));
        window_event_listener_untyped("pagehide", move |_| {
            // A form that is sent in place is emptied once it has arrived.
            let left_with = sent.get_value().filter(|event| !event.default_prevented());
            let left_with = left_with.map(|event| event_target::<Element>(&event).id());
            for form in FORMS {
                keep(&owner.get_value(), form, left_with.as_deref() == Some(form));
            }
        });
    });
    view! { <span hidden></span> }
}

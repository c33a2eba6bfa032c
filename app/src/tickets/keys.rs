//! The consultant's keyboard shortcuts, and canned replies that keep what is typed.

use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, HtmlTextAreaElement};

const SWITCHED_OFF: &str = "desk-keys-off";
const ROWS: &str = ".tickets tbody .subject";

/// Each key, what it focuses or clicks, and its description.
pub const KEYS: [(&str, &str, &str); 11] = [
    ("j", "", "Next ticket"),
    ("k", "", "Previous ticket"),
    ("x", "tr:focus-within [type=checkbox]", "Select it"),
    ("/", "#filter-q", "Search"),
    ("c", "a[href='/tickets/new']", "New ticket"),
    ("u", ".parent a", "Up to the queue"),
    ("r", "#reply-body", "Reply"),
    ("n", "#note-body", "Internal note"),
    ("a", "button.take", "Assign to me"),
    ("t", "#triage-tags", "Tags"),
    ("?", ".shortcuts summary", "This list"),
];

fn find(selector: &str) -> Option<HtmlElement> {
    crate::ui::browser::find(selector)
}

fn storage() -> Option<web_sys::Storage> {
    window().local_storage().ok()?
}

fn are_on() -> bool {
    storage()
        .and_then(|storage| storage.get_item(SWITCHED_OFF).ok()?)
        .is_none_or(|setting| setting.is_empty())
}

fn step(by: i32) -> Option<()> {
    let rows = document().query_selector_all(ROWS).ok()?;
    let here = find(".tickets tr:focus-within .subject");
    let at = (0..rows.length())
        .find(|at| here.as_ref().is_some_and(|link| link.is_same_node(rows.item(*at).as_ref())));
    let next = at.map_or(0, |at| at.saturating_add_signed(by));
    rows.item(next)?.dyn_into::<HtmlElement>().ok()?.focus().ok()
}

fn press(event: &ev::KeyboardEvent) -> Option<()> {
    let typing = find("textarea:focus, select:focus, input:focus:not([type=checkbox])");
    if typing.is_some() || event.ctrl_key() || event.meta_key() || event.alt_key() || !are_on() {
        return None;
    }
    match KEYS.iter().find(|key| key.0 == event.key())? {
        ("j", ..) => step(1)?,
        ("k", ..) => step(-1)?,
        (_, selector, _) => {
            let target = find(selector)?;
            if target.matches("textarea, [type=text]").ok()? {
                target.closest("details").ok()?.map(|details| details.set_attribute("open", ""));
                target.focus().ok()?;
            } else {
                target.click();
            }
        }
    }
    event.prevent_default();
    Some(())
}

fn insert_canned(event: &ev::MouseEvent) -> Option<()> {
    let text = event.target()?.dyn_into::<Element>().ok()?.get_attribute("data-text")?;
    let field: HtmlTextAreaElement = find("#reply-body")?.dyn_into().ok()?;
    let typed = field.value();
    field.set_value(&if typed.is_empty() { text } else { [typed, text].join("\n\n") });
    event.prevent_default();
    field.focus().ok()
}

/// Listens for the shortcuts. Its checkbox turns them off, as they get in the way of speech input.
#[island]
pub fn DeskKeys() -> impl IntoView {
    let is_on = RwSignal::new(true);
    Effect::new(move || {
        is_on.set(are_on());
        window_event_listener(ev::keydown, |event| _ = press(&event));
        window_event_listener(ev::click, |event| _ = insert_canned(&event));
    });
    let switch = move |_| {
        _ = storage()
            .map(|storage| storage.set_item(SWITCHED_OFF, if are_on() { "off" } else { "" }))
    };
    view! { <label><input type="checkbox" prop:checked=is_on on:change=switch />"Use these keys"</label> }
}

//! What islands share in the browser.

#![cfg_attr(not(feature = "ssr"), allow(dead_code, reason = "each bundle uses only a part"))]

pub mod merge;
pub mod typing;

use std::cell::Cell;
use std::rc::Rc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::de::DeserializeOwned;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::{Element, Event, EventTarget, HtmlElement, HtmlFormElement, HtmlInputElement};

pub fn find<T: JsCast>(selector: &str) -> Option<T> {
    document().query_selector(selector).ok()??.dyn_into().ok()
}

pub fn all(within: &Element, selector: &str) -> Vec<Element> {
    let Ok(found) = within.query_selector_all(selector) else { return Vec::new() };
    (0..found.length()).filter_map(|index| found.item(index)?.dyn_into().ok()).collect()
}

/// The element of this kind in which an event happened.
pub fn around(event: &Event, selector: &str) -> Option<Element> {
    event.target()?.dyn_into::<Element>().ok()?.closest(selector).ok()?
}

/// Listens for as long as the page is open. The handler returns `None` to stop early.
pub fn listen(target: &EventTarget, name: &str, handle: impl Fn(Event) -> Option<()> + 'static) {
    let handle: Box<dyn Fn(Event)> = Box::new(move |event| _ = handle(event));
    let handle = Closure::wrap(handle).into_js_value();
    _ = target.add_event_listener_with_callback(name, handle.unchecked_ref());
}

pub fn after(milliseconds: u32, work: impl FnOnce() + 'static) {
    let work: Box<dyn FnOnce()> = Box::new(work);
    set_timeout(work, std::time::Duration::from_millis(milliseconds.into()));
}

/// The time in milliseconds.
pub fn now() -> i64 {
    web_sys::js_sys::Date::now() as i64
}

/// A form as a browser would send it.
pub fn query_of(form: &HtmlFormElement) -> Option<String> {
    let data = web_sys::FormData::new_with_form(form).ok()?;
    Some(web_sys::UrlSearchParams::new_with_str_sequence_sequence(&data).ok()?.to_string().into())
}

/// Whether a click is one that opens a link in the same tab.
pub fn is_plain_click(event: &Event) -> bool {
    let click: &web_sys::MouseEvent = event.unchecked_ref();
    let has_key = click.ctrl_key() || click.meta_key() || click.shift_key() || click.alt_key();
    !has_key && !event.default_prevented()
}

/// Fills a field as if it had been typed.
pub fn type_into(selector: &str, value: &str) -> Option<()> {
    let field: HtmlInputElement = find::<Element>(selector)?.unchecked_into();
    field.set_value(value);
    let bubbling = web_sys::EventInit::new();
    bubbling.set_bubbles(true);
    field.dispatch_event(&Event::new_with_event_init_dict("input", &bubbling).ok()?).ok().map(drop)
}

pub fn focus_quietly(element: &Element) {
    let options = web_sys::FocusOptions::new();
    options.set_prevent_scroll(true);
    _ = element.unchecked_ref::<HtmlElement>().focus_with_options(&options);
}

/// Gives the island around `inside` its new `props` whenever its page changes in place. Waking it
/// anew would lose its focus, and Leptos never frees an island.
pub fn follow_props<T: DeserializeOwned>(inside: &Element, update: impl Fn(T) + 'static) {
    #[derive(serde::Deserialize)]
    struct Props<T> {
        props: T,
    }
    let Ok(Some(island)) = inside.closest("leptos-island") else { return };
    listen(&island.clone(), merge::NEW_PROPS, move |_| {
        let new: Props<T> = serde_json::from_str(&island.get_attribute("data-props")?).ok()?;
        update(new.props);
        Some(())
    });
}

/// Asks the server one question at a time. Of those that come up meanwhile only the last is asked,
/// so answers keep pace with a drag and never overtake each other.
#[derive(Clone, Default)]
pub struct OneAtATime(Rc<(Cell<bool>, Cell<bool>)>);

impl OneAtATime {
    pub fn is_outdated(&self) -> bool {
        self.0.1.get()
    }

    pub fn run<F: Future>(&self, ask: impl Fn() -> F + 'static) {
        let state = self.0.clone();
        state.1.set(true);
        if !state.0.replace(true) {
            spawn_local(async move {
                let (is_running, is_wanted) = &*state;
                while is_wanted.replace(false) {
                    ask().await;
                }
                is_running.set(false);
            });
        }
    }
}

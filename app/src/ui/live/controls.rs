//! Takes over a page's links, filters and forms.

use std::cell::{Cell, RefCell};

use leptos::prelude::window;
use leptos::task::spawn_local;
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    Element, Event, FormData, Headers, HtmlAnchorElement, HtmlElement, HtmlFormElement,
    HtmlInputElement, RequestInit, Response, SubmitEvent, UrlSearchParams,
};

use super::IN_PLACE;
use super::page::{History, here, is_on_this_page, page, reset_filters, set_busy, show, toast};
use crate::ui::browser::typing::RETURNED;
use crate::ui::browser::{after, around, find, focus_quietly, is_plain_click, listen, query_of};

const TYPING_PAUSE_MILLISECONDS: u32 = 120;
/// Half a month or half a day is a date too.
const DATE_PAUSE_MILLISECONDS: u32 = 600;

thread_local! {
    static KEYSTROKES: Cell<u32> = const { Cell::new(0) };
    /// The field that made the newest step of the history, and that step's address.
    static TYPED: RefCell<(String, String)> = RefCell::default();
}

pub fn take_over() {
    listen(&window(), "click", follow_link);
    listen(&window(), "input", filter_as_typed);
    listen(&window(), "submit", submit);
    listen(&window(), "popstate", |_| {
        KEYSTROKES.set(KEYSTROKES.get() + 1);
        let has_moved =
            page().behaviour.borrow().links_in_place && here() != *page().address.borrow();
        has_moved.then(|| {
            show(window().location().href().unwrap_or_default(), History::Replace, reset_filters)
        })
    });
}

fn follow_link(event: Event) -> Option<()> {
    let link: HtmlAnchorElement =
        around(&event, "main a[href]:not([data-text])")?.dyn_into().ok()?;
    let address = link.pathname() + &link.search();
    let is_view = link.host() == window().location().host().ok()?
        && is_on_this_page(&address)
        && !link.get_attribute("href")?.starts_with('#');
    if !(is_view && is_plain_click(&event) && page().behaviour.borrow().links_in_place) {
        return None;
    }
    event.prevent_default();
    KEYSTROKES.set(KEYSTROKES.get() + 1);
    // The next page is read from its top.
    let paged = link.closest(".pager").ok()?.and_then(|pager| pager.parent_element());
    let history = if address == here() { History::Replace } else { History::Add };
    show(address, history, move || {
        reset_filters();
        if let Some(card) = paged {
            card.scroll_into_view();
            card.query_selector(".table").ok().flatten().inspect(focus_quietly);
        }
    });
    Some(())
}

fn filter_as_typed(event: Event) -> Option<()> {
    // A drop-down list has the same properties.
    let field: HtmlInputElement = around(&event, "main :is(input, select)")?.unchecked_into();
    let form = field.form().filter(|form| form.class_list().contains("filters"))?;
    let (kind, keystroke) = (field.type_(), KEYSTROKES.get() + 1);
    KEYSTROKES.set(keystroke);
    // A year is typed digit by digit, and 0002 is not meant.
    if !page().behaviour.borrow().links_in_place
        || (kind == "date" && field.value().starts_with('0'))
    {
        return None;
    }
    let pause = match &*kind {
        "text" => TYPING_PAUSE_MILLISECONDS,
        "date" => DATE_PAUSE_MILLISECONDS,
        _ => 0,
    };
    after(pause, move || {
        if KEYSTROKES.get() == keystroke {
            filter(&form, (pause > 0).then(|| field.name()));
        }
    });
    Some(())
}

/// All that is typed into one field is one step of the history.
fn filter(form: &HtmlFormElement, field: Option<String>) -> Option<()> {
    let query = query_of(form)?;
    let query = Vec::from_iter(query.split('&').filter(|pair| !pair.ends_with('='))).join("&");
    let path = window().location().pathname().ok()?;
    let address = if query.is_empty() { path } else { format!("{path}?{query}") };
    let goes_on = TYPED.with_borrow(|last| field.as_ref() == Some(&last.0) && last.1 == here());
    let history = if goes_on || address == here() { History::Replace } else { History::Add };
    let is_typing = field.is_some();
    show(address, history, move || _ = (!is_typing).then(focus_the_problem));
    TYPED.set((field.unwrap_or_default(), here()));
    Some(())
}

fn submit(event: Event) -> Option<()> {
    let form: HtmlFormElement = around(&event, "main form")?.unchecked_into();
    let (behaviour, removed) = (page().behaviour.borrow().clone(), form.closest(".banner").ok()?);
    if behaviour.links_in_place && form.matches(".filters").ok()? {
        event.prevent_default();
        KEYSTROKES.set(KEYSTROKES.get() + 1);
        return filter(&form, None);
    } else if !(form.has_attribute("method") && (behaviour.forms_in_place || removed.is_some())) {
        return None;
    }
    event.prevent_default();
    if form.has_attribute("data-sending") {
        return None;
    }
    let (button, typed) = (event.unchecked_ref::<SubmitEvent>().submitter(), query_of(&form));
    form.set_attribute("data-sending", "").ok()?;
    set_busy(true);
    spawn_local(async move {
        let outcome = send(&form, button).await;
        set_busy(false);
        _ = form.remove_attribute("data-sending");
        match (outcome, removed) {
            (Ok(_), Some(banner)) => {
                banner.remove();
                find::<Element>("main").inspect(focus_quietly);
            }
            (Ok(next), None) => {
                // If it is sent back, the server has what was typed.
                if query_of(&form) == typed {
                    form.reset();
                    _ = form.remove_attribute(RETURNED);
                }
                match is_on_this_page(&next) {
                    true => show(next, History::Replace, move || _ = after_sending(&form)),
                    false => _ = window().location().assign(&next),
                }
            }
            (Err(cause), _) => {
                let silence =
                    "The portal did not answer. What you typed is still here, so send it again.";
                toast(cause.as_string().as_deref().unwrap_or(silence));
            }
        }
    });
    Some(())
}

/// Focuses the errors or the review of a form that was sent back.
fn focus_the_problem() -> Option<()> {
    find::<HtmlElement>("main [autofocus]")?.focus().ok()
}

/// A form that is done folds in again. If its button has gone, the focus stays nearby.
fn after_sending(form: &HtmlFormElement) -> Option<()> {
    if focus_the_problem().is_some() {
        return None;
    }
    let Some(details) = form.closest("details").ok()? else {
        let is_adrift = find::<Element>("main :focus").is_none();
        return form
            .query_selector(".table")
            .ok()?
            .as_ref()
            .filter(|_| is_adrift)
            .map(focus_quietly);
    };
    details.remove_attribute("open").ok()?;
    details.first_element_child().as_ref().map(focus_quietly)
}

/// Returns the address that the form leads to. An error that is a string is the server's own.
async fn send(form: &HtmlFormElement, button: Option<HtmlElement>) -> Result<String, JsValue> {
    let data = FormData::new_with_form(form)?;
    if let Some(button) = button
        && let Some(name) = button.get_attribute("name")
    {
        data.append_with_str(&name, &button.get_attribute("value").unwrap_or_default())?;
    }
    let (request, headers) = (RequestInit::new(), Headers::new()?);
    headers.set(IN_PLACE, "1")?;
    request.set_method("POST");
    request.set_headers(&headers);
    request.set_body(&match form.has_attribute("enctype") {
        true => data.into(),
        false => UrlSearchParams::new_with_str_sequence_sequence(&data)?.into(),
    });
    // Not `form.action()`, which a button of that name hides.
    let action = form.get_attribute("action").unwrap_or_default();
    let reply: Response =
        JsFuture::from(window().fetch_with_str_and_init(&action, &request)).await?.unchecked_into();
    match (reply.headers().get("location")?, reply.headers().get("content-type")?) {
        (Some(next), _) => Ok(next),
        (None, Some(kind)) if kind.starts_with("text/plain") => {
            Err(JsFuture::from(reply.text()?).await?)
        }
        _ => Err(JsValue::NULL),
    }
}

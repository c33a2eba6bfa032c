//! The state of the open page, and the two ways in which it changes: the reader goes somewhere on
//! it, or an event refreshes it.

use std::cell::{Cell, RefCell};

use leptos::prelude::{document, window};
use leptos::task::spawn_local;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Element, HtmlFormElement};

use super::{Behaviour, Rendered, render};
use crate::ui::browser::merge::{Cause, merge};
use crate::ui::browser::{after, all, find, focus_quietly, now};

/// After a refresh the page rests this long, or longer if the server was slow.
const LEAST_REST_MILLISECONDS: i64 = 1000;
const TOAST_MILLISECONDS: u32 = 10_000;

#[derive(Default)]
pub struct Page {
    pub behaviour: RefCell<Behaviour>,
    /// The path and query that are shown.
    pub address: RefCell<String>,
    pub shown_at: Cell<i64>,
    pub is_paused: Cell<bool>,
    pub is_lost: Cell<bool>,
    pub is_signed_out: Cell<bool>,
    /// The last refresh failed, even if the stream has come back since.
    pub has_failed: Cell<bool>,
    /// Counts what the reader has asked for. An answer to anything but the last is dropped.
    pub turn: Cell<u32>,
    pub is_busy: Cell<bool>,
    is_outdated: Cell<bool>,
    is_resting: Cell<bool>,
}

pub fn page() -> &'static Page {
    thread_local!(static PAGE: &'static Page = Box::leak(Box::default()));
    PAGE.with(|page| *page)
}

#[derive(Clone, Copy, PartialEq)]
pub enum History {
    Add,
    Replace,
}

pub fn here() -> String {
    let location = window().location();
    location.pathname().unwrap_or_default() + &location.search().unwrap_or_default()
}

pub fn is_on_this_page(address: &str) -> bool {
    address.split(['?', '#']).next() == window().location().pathname().ok().as_deref()
}

/// Goes to an address, without a reload if it is another view of this page.
pub fn go(address: String) {
    if page().behaviour.borrow().links_in_place && is_on_this_page(&address) {
        show(address, History::Add, reset_filters);
    } else {
        _ = window().location().assign(&address);
    }
}

/// Puts the filters back to what the server said, after anything but typing in them.
pub fn reset_filters() {
    let forms = find("main").map(|main| all(&main, "form.filters")).unwrap_or_default();
    forms.iter().for_each(|form| form.unchecked_ref::<HtmlFormElement>().reset());
}

pub fn set_busy(is_busy: bool) -> u32 {
    let page = page();
    page.is_busy.set(is_busy);
    page.turn.set(page.turn.get() + 1);
    find::<Element>("main").map(|main| main.set_attribute("aria-busy", &is_busy.to_string()));
    page.turn.get()
}

pub fn show(address: String, history: History, then: impl FnOnce() + 'static) {
    let (turn, then): (_, Box<dyn FnOnce()>) = (set_busy(true), Box::new(then));
    _ = window().history().and_then(|list| match history {
        History::Add => list.push_state_with_url(&JsValue::NULL, "", Some(&address)),
        History::Replace => list.replace_state_with_url(&JsValue::NULL, "", Some(&address)),
    });
    page().address.replace(here());
    spawn_local(async move {
        let answer = render(here(), false).await;
        if page().turn.get() != turn {
            return;
        }
        set_busy(false);
        match answer {
            Ok(Some(rendered)) => {
                adopt(rendered, Cause::Reader);
                then();
                point_out_the_outcome();
                refresh_if_outdated();
            }
            Ok(None) => _ = window().location().reload(),
            Err(_) => {
                toast(
                    "The portal did not answer, so this is still the earlier view. Try again, or reload the page.",
                );
            }
        }
    });
}

fn adopt(rendered: Rendered, cause: Cause) -> Option<()> {
    let (page, main) = (page(), find::<Element>("main")?);
    if rendered.behaviour.reader != page.behaviour.borrow().reader {
        // Somebody else has signed in, in another tab.
        return window().location().reload().ok();
    }
    let focused = document().active_element()?;
    let place = focused.closest(".card").ok()?;
    merge(&main, &rendered.main, cause);
    if !focused.is_connected() {
        let place = place.filter(|place| place.is_connected()).unwrap_or(main);
        _ = place.set_attribute("tabindex", "-1");
        focus_quietly(&place);
    }
    document().set_title(&rendered.title);
    show_unread(rendered.unread_notices);
    page.shown_at.set(now());
    page.has_failed.set(false);
    let before = page.behaviour.replace(rendered.behaviour);
    if before.follows != page.behaviour.borrow().follows {
        super::stream::connect();
    }
    super::island::tell_the_age()
}

pub fn show_unread(count: i64) -> Option<()> {
    for badge in all(&find(".masthead")?, ".unread") {
        badge.set_text_content(Some(&count.to_string()));
        _ = badge.toggle_attribute_with_force("hidden", count == 0);
    }
    Some(())
}

/// The top of the page may be out of sight, so what a form did is shown over it.
fn point_out_the_outcome() -> Option<()> {
    find::<Element>("#toast")?.set_inner_html("");
    let outcome: Element = find("main > [role=status]")?;
    find::<Element>("#toast")?.append_child(&outcome).ok()?;
    after(TOAST_MILLISECONDS, move || outcome.remove());
    Some(())
}

/// Says what went wrong, until the reader next succeeds.
pub fn toast(text: &str) -> Option<()> {
    let place: Element = find("#toast")?;
    place.set_inner_html("<p class='notice bad'></p>");
    place.first_child()?.set_text_content(Some(text));
    Some(())
}

pub fn refresh() {
    page().is_outdated.set(true);
    refresh_if_outdated();
}

pub fn refresh_if_outdated() {
    let page = page();
    let waits = page.is_busy.get() || page.is_resting.get() || page.is_paused.get();
    // An event may have come while a form was sent, and a refresh would take its errors away.
    let is_live = !page.behaviour.borrow().follows.is_empty();
    if waits || !is_live || document().hidden() || !page.is_outdated.replace(false) {
        return;
    }
    page.is_resting.set(true);
    spawn_local(async move {
        let (turn, began, address) = (page.turn.get(), now(), page.address.borrow().clone());
        match render(address, true).await {
            _ if page.turn.get() != turn => {}
            Ok(Some(rendered)) => _ = adopt(rendered, Cause::Event),
            Ok(None) => {
                page.behaviour.borrow_mut().follows.clear();
                super::island::tell_the_age();
                toast(
                    "What this page shows has moved, as a ticket does in a merge. Reload the page to follow it.",
                );
            }
            Err(_) => {
                page.has_failed.set(true);
                super::stream::lose();
                page.is_outdated.set(true);
            }
        }
        let rest = (5 * (now() - began)).clamp(LEAST_REST_MILLISECONDS, 30_000);
        after(rest as u32, move || {
            page.is_resting.set(false);
            if !page.is_lost.get() {
                refresh_if_outdated();
            }
        });
    });
}

//! Chooses a reservation's start and end on the calendar, by a drag or by the arrow keys.

use std::cell::Cell;

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, Event, KeyboardEvent, PointerEvent};

use crate::ui::browser::{all, around, find, listen, type_into};

const SLOTS: &str = "td[data-from]";
const SLOTS_IN_A_DAY: isize = 8;

thread_local! {
    /// The slots at which the selection began and now ends, and whether a pointer still moves it.
    static SELECTION: Cell<Option<(usize, usize, bool)>> = const { Cell::new(None) };
}

fn slots() -> Vec<Element> {
    find("#answer").map(|answer| all(&answer, SLOTS)).unwrap_or_default()
}

fn under(event: &Event) -> Option<usize> {
    let pointer: &PointerEvent = event.unchecked_ref();
    let element =
        document().element_from_point(pointer.client_x() as f32, pointer.client_y() as f32)?;
    let slot = element.closest(SLOTS).ok()??;
    slots().iter().position(|other| *other == slot)
}

/// Marks the slots at once. The form gets them when the pointer lets go, so that no answer moves
/// the calendar under it.
fn select(anchor: usize, end: usize, is_dragging: bool) -> Option<()> {
    SELECTION.set(Some((anchor, end, is_dragging)));
    let (slots, chosen) = (slots(), anchor.min(end)..=anchor.max(end));
    for (index, slot) in slots.iter().enumerate() {
        _ = slot.class_list().toggle_with_force("chosen", chosen.contains(&index));
    }
    if !is_dragging {
        let (first, last) = (slots.get(*chosen.start())?, slots.get(*chosen.end())?);
        let shown_from = first.closest("table").ok()??.get_attribute("data-first-day")?;
        type_into("[name=shown_from]", &shown_from)?;
        type_into("#reserve-starts_at", &first.get_attribute("data-from")?)?;
        type_into("#reserve-ends_at", &last.get_attribute("data-to")?)?;
    }
    Some(())
}

fn press(event: Event) -> Option<()> {
    around(&event, ".calendar table")?;
    let key: &KeyboardEvent = event.unchecked_ref();
    let step = match &*key.key() {
        "ArrowLeft" => -1,
        "ArrowRight" => 1,
        "ArrowUp" => -SLOTS_IN_A_DAY,
        "ArrowDown" => SLOTS_IN_A_DAY,
        _ => return None,
    };
    event.prevent_default();
    let (slots, is_chosen) = (slots(), |slot: &Element| slot.class_list().contains("chosen"));
    let marked = slots.iter().position(is_chosen).zip(slots.iter().rposition(is_chosen));
    let (anchor, end) = match (marked.unwrap_or_default(), SELECTION.get()) {
        // It was drawn backwards.
        (marked, Some((anchor, end, _))) if marked == (end, anchor) => (anchor, end),
        (marked, _) => marked,
    };
    let moved = |index: usize| index.checked_add_signed(step).filter(|index| *index < slots.len());
    select(if key.shift_key() { anchor } else { moved(anchor)? }, moved(end)?, false)
}

#[island]
pub fn CalendarDrag() -> impl IntoView {
    Effect::new(|| {
        let dragged = || SELECTION.get().filter(|selection| selection.2);
        listen(&window(), "pointerdown", |event| {
            let slot =
                under(&event).filter(|_| event.unchecked_ref::<PointerEvent>().button() == 0)?;
            SELECTION.set(Some((slot, slot, true)));
            // A finger may be about to scroll.
            (event.unchecked_ref::<PointerEvent>().pointer_type() != "touch")
                .then(|| select(slot, slot, true))?
        });
        listen(&window(), "pointermove", move |event| select(dragged()?.0, under(&event)?, true));
        listen(&window(), "pointerup", move |_| select(dragged()?.0, dragged()?.1, false));
        listen(&window(), "pointercancel", |_| SELECTION.take().map(drop));
        listen(&window(), "keydown", press);
    });
    view! { <span hidden></span> }
}

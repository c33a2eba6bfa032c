//! What somebody has typed into a form, which a change of its page must leave alone.

use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlInputElement, HtmlOptionElement, UrlSearchParams};

use super::all;
use super::merge::Cause;

/// Marks a form that the server sent back. Its defaults are then what somebody typed.
pub const RETURNED: &str = "data-returned";

pub struct Typing {
    /// The names of the fields that differ from their defaults.
    changed: Vec<String>,
    is_returned: bool,
}

fn is_changed(control: &Element) -> bool {
    // A text area has these properties too.
    let input: &HtmlInputElement = control.unchecked_ref();
    match &*input.type_() {
        "checkbox" | "radio" => input.checked() != input.default_checked(),
        "select-one" => all(control, "option").iter().any(|option| {
            let option: &HtmlOptionElement = option.unchecked_ref();
            option.selected() != option.default_selected()
                && (option.default_selected() || option.index() > 0)
        }),
        _ => input.value() != input.default_value(),
    }
}

impl Typing {
    /// `None` for a form that is as the server made it, and for filters, which the address holds.
    pub fn in_form(form: &Element) -> Option<Self> {
        form.get_attribute("method")?;
        let controls = all(form, "input:not([form]), textarea, select");
        let changed = controls.iter().filter(|control| is_changed(control));
        let changed = Vec::from_iter(changed.filter_map(|control| control.get_attribute("name")));
        let is_returned = form.has_attribute(RETURNED);
        (is_returned || !changed.is_empty()).then_some(Self { changed, is_returned })
    }

    /// Whether a control may take its new state. The hidden ones stay as the form was begun, so
    /// that the server can still tell its writer what has changed since.
    pub fn lets_change(&self, old: &Element, new: &Element, cause: Cause) -> Option<bool> {
        Some(match &*old.get_attribute("name")? {
            _ if old.has_attribute("form") => true,
            "_return_to" | "seen" => cause == Cause::Reader,
            _ if self.is_returned => false,
            "_shown" => {
                let digests = |field: &Element| {
                    UrlSearchParams::new_with_str(&field.get_attribute("value")?).ok()
                };
                let (before, now) = (digests(old)?, digests(new)?);
                for name in &self.changed {
                    before.get(name).inspect(|digest| now.set(name, digest));
                }
                new.set_attribute("value", &String::from(now.to_string())).is_ok()
            }
            name => {
                !(old.matches("[type=hidden]").ok()? || self.changed.iter().any(|one| one == name))
            }
        })
    }
}

//! Gives people back what they wrote in a form that its page no longer has, as when someone else
//! decided the request first.

use leptos::prelude::*;

use super::form::hidden;
use super::layout::Card;
use crate::web::{FILTER, FORM, Returned};

pub fn unsaved_text(returned: &Returned, page: &str) -> Option<AnyView> {
    if ["", FILTER].contains(&returned.form.as_str())
        || page.contains(&hidden(FORM, &returned.form).to_html())
    {
        return None;
    }
    // A single word is an id, a choice or an amount, and means nothing without its field.
    let texts: Vec<_> = (returned.values.iter())
        .filter(|(name, text)| !name.starts_with('_') && text.split_whitespace().nth(1).is_some())
        .map(|(_, text)| view! { <p class="as-typed">{text.clone()}</p> })
        .collect();
    (!texts.is_empty())
        .then(|| view! { <Card title="What you wrote was not saved">{texts}</Card> }.into_any())
}

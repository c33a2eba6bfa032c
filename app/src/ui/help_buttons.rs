//! Buttons that lead to a new ticket.

use leptos::prelude::*;
use purser_domain::ticket::MAX_BODY_CHARS;
use purser_service::Power;

use super::form::PostButton;
use super::layout::button;
use crate::web::{link, rendering};

/// Opens the form with the end of a pasted text, as much as a ticket takes.
pub fn ask_about(field: &'static str, text: &str) -> AnyView {
    let start = text.char_indices().rev().nth(MAX_BODY_CHARS - 1).map_or(0, |it| it.0);
    view! { <PostButton action="/tickets/new" label="Ask for help" value=(field, text[start..].to_owned()) /> }.into_any()
}

/// Opens the form about a run or a refusal. A consultant asks on behalf of the job's user.
pub fn ask_about_job((field, id): (&str, i64), user: &str) -> AnyView {
    let is_for_user = rendering().actor().is_ok_and(|it| it.can(Power::Advise) && it.name != user);
    let id = id.to_string();
    let query = [(field, &*id)].into_iter().chain(is_for_user.then_some(("requester", user)));
    button(link::to("/tickets/new", &Vec::from_iter(query)), "Ask for help")
}

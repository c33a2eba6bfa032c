//! Buttons that lead to a new ticket.

use leptos::prelude::*;
use purser_domain::ticket::MAX_BODY_CHARS;
use purser_service::Power;

use super::form::PostButton;
use super::layout::button;
use crate::web::{link, rendering};

/// A button that opens the ticket form with as much of the end of `text` as a ticket takes.
pub fn ask_about(field: &'static str, text: &str) -> AnyView {
    let start = text.char_indices().rev().nth(MAX_BODY_CHARS - 1).map_or(0, |found| found.0);
    view! { <PostButton action="/tickets/new" label="Ask for help" value=(field, text[start..].to_owned()) /> }.into_any()
}

/// A button that opens the ticket form for a run or refusal. Staff ask on behalf of the job's user.
pub fn ask_about_job((field, id): (&str, i64), user: &str) -> AnyView {
    let is_for_user =
        rendering().actor().is_ok_and(|actor| actor.can(Power::Advise) && actor.name != user);
    let id = id.to_string();
    let query = [(field, &*id)].into_iter().chain(is_for_user.then_some(("requester", user)));
    button(link::to("/tickets/new", &Vec::from_iter(query)), "Ask for help")
}

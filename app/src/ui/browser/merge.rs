//! Makes a part of the page match new HTML by changing only what differs, so that focus, scroll,
//! opened details and what is being typed stay as they are.

use leptos::prelude::document;
use wasm_bindgen::JsCast;
use web_sys::{Element, Event, HtmlTemplateElement, Node};

use super::focus_quietly;
use super::typing::{RETURNED, Typing};

pub const NEW_PROPS: &str = "new-props";

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// The reader asked for it, and so knows what the page now says.
    Reader,
    /// Something changed elsewhere.
    Event,
}

pub fn merge(place: &Element, html: &str, cause: Cause) -> Option<()> {
    let template: HtmlTemplateElement =
        document().create_element("template").ok()?.unchecked_into();
    template.set_inner_html(html);
    let focused = document().active_element();
    children(place, &template.content(), cause, None);
    // Moving a row takes the focus from it.
    if let Some(focused) = focused.filter(|focused| focused.is_connected()) {
        focus_quietly(&focused);
    }
    document().dispatch_event(&Event::new("merged").ok()?).ok().map(drop)
}

fn nodes_in(parent: &Node) -> Vec<Node> {
    std::iter::successors(parent.first_child(), Node::next_sibling).collect()
}

/// What makes two nodes the same one: a row is known by its link, and a card by its heading.
fn identity(node: &Node) -> String {
    let mut identity = node.node_name();
    let Some(element) = node.dyn_ref::<Element>() else { return identity };
    let inner = |selector| element.query_selector(selector).ok()?;
    let own = element.get_attribute("id").or_else(|| match &*identity {
        "TR" | "LI" | "ARTICLE" => {
            let link = inner("a")?.get_attribute("href")?;
            // A link that only changes this page's query says less than its words.
            if link.contains('?') { inner("a")?.text_content() } else { Some(link) }
        }
        "SECTION" => inner("h2")?.text_content(),
        "FORM" => element.get_attribute("action"),
        "LEPTOS-ISLAND" => element.get_attribute("data-component"),
        _ => ["name", "rel", "class"].into_iter().find_map(|name| element.get_attribute(name)),
    });
    identity.push_str(&own.unwrap_or_default());
    identity
}

fn children(old: &Node, new: &Node, cause: Cause, typing: Option<&Typing>) -> Option<()> {
    let mut unused = Vec::from_iter(nodes_in(old).into_iter().map(|node| (identity(&node), node)));
    let mut wanted = Vec::new();
    for node in nodes_in(new) {
        let name = identity(&node);
        wanted.push(match unused.iter().position(|other| other.0 == name) {
            Some(index) => {
                let kept = unused.remove(index).1;
                update(&kept, &node, cause, typing);
                kept
            }
            None => node,
        });
    }
    // What the last form did stays until the reader does something else, and so do the fields of a
    // form that is being filled in, such as its uploaded files.
    let stays = match (typing.is_some(), cause) {
        (true, _) => "fieldset, .field, input:not([form])",
        (false, Cause::Event) => "main > [role=status]",
        (false, Cause::Reader) => ":not(*)",
    };
    let (staying, gone): (Vec<Node>, _) =
        (unused.into_iter().map(|unused| unused.1)).partition(|node| {
            node.dyn_ref::<Element>().is_some_and(|node| node.matches(stays) == Ok(true))
        });
    for node in gone {
        old.remove_child(&node).ok()?;
    }
    let mut next = old.first_child();
    for node in wanted {
        next = std::iter::successors(next, Node::next_sibling).find(|node| !staying.contains(node));
        match node.is_same_node(next.as_ref()) {
            true => next = node.next_sibling(),
            false => drop(old.insert_before(&node, next.as_ref()).ok()?),
        }
    }
    Some(())
}

fn update(old: &Node, new: &Node, cause: Cause, typing: Option<&Typing>) -> Option<()> {
    if old.is_equal_node(Some(new)) {
        return None;
    }
    let (Some(old), Some(new)) = (old.dyn_ref::<Element>(), new.dyn_ref::<Element>()) else {
        old.set_node_value(new.node_value().as_deref());
        return None;
    };
    let mut begun = None;
    match &*old.tag_name() {
        _ if old.has_attribute("data-scripted") => return None,
        "LEPTOS-ISLAND" => {
            old.set_attribute("data-props", &new.get_attribute("data-props")?).ok()?;
            return old.dispatch_event(&Event::new(NEW_PROPS).ok()?).ok().map(drop);
        }
        "FORM" => begun = Typing::in_form(old),
        "INPUT" | "SELECT" | "TEXTAREA" => {
            typing
                .map_or(Some(true), |typing| typing.lets_change(old, new, cause))?
                .then_some(())?;
        }
        _ => {}
    }
    attributes(old, new, cause);
    children(old, new, cause, begun.as_ref().or(typing))
}

/// Details close only by hand, and open only for what the reader has asked.
fn attributes(old: &Element, new: &Element, cause: Cause) -> Option<()> {
    let of = |element: &Element| {
        let list = element.attributes();
        Vec::from_iter((0..list.length()).filter_map(|index| list.item(index)))
    };
    for gone in of(old).iter().map(web_sys::Attr::name) {
        if gone != "open" && gone != RETURNED && !new.has_attribute(&gone) {
            old.remove_attribute(&gone).ok()?;
        }
    }
    for (name, value) in of(new).iter().map(|attribute| (attribute.name(), attribute.value())) {
        if (name != "open" || cause == Cause::Reader)
            && old.get_attribute(&name).as_ref() != Some(&value)
        {
            old.set_attribute(&name, &value).ok()?;
        }
    }
    Some(())
}

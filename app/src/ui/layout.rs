//! Headings, cards and the small things between them.

use leptos::prelude::*;

/// The colour of a badge or notice. Its meaning is always said in words as well.
#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Good,
    Busy,
    Warn,
    Bad,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Good => "good",
            Self::Busy => "busy",
            Self::Warn => "warn",
            Self::Bad => "bad",
        }
    }
}

pub fn badge(tone: Tone, text: impl ToString) -> AnyView {
    view! { <span class=format!("badge {}", tone.class())>{text.to_string()}</span> }.into_any()
}

pub fn notice(tone: Tone, content: impl IntoAny) -> AnyView {
    view! { <p class=format!("notice {}", tone.class())>{content.into_any()}</p> }.into_any()
}

pub fn anchor(to: impl ToString, text: impl ToString) -> AnyView {
    view! { <a href=to.to_string()>{text.to_string()}</a> }.into_any()
}

pub fn button(to: impl ToString, text: &'static str) -> AnyView {
    view! { <a class="button" href=to.to_string()>{text}</a> }.into_any()
}

/// A highlighted link to the page's main action.
pub fn primary_button(to: impl ToString, text: &'static str) -> AnyView {
    view! { <a class="button primary" href=to.to_string()>{text}</a> }.into_any()
}

/// What a page about clusters says in a new portal.
pub fn no_cluster() -> AnyView {
    let text = "No cluster is known yet. It appears once the centre has connected it, or imported its jobs.";
    view! { <p class="card empty">{text}</p> }.into_any()
}

/// A second, quieter line under a name.
pub fn aside(text: Option<String>) -> AnyView {
    text.map(|text| view! { <small>{text}</small> }).into_any()
}

/// The page's title, with what it belongs to above it and its actions beside it.
#[component]
pub fn Heading(
    #[prop(into)] title: String,
    #[prop(optional)] parent: Option<AnyView>,
    #[prop(optional, into)] about: String,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    view! {
        <div class="heading">
            <div>
                {parent.map(|parent| view! { <p class="parent">{parent}</p> })}
                <h1>{title}</h1>
                {(!about.is_empty()).then(|| view! { <p class="about">{about}</p> })}
            </div>
            {children.map(|actions| view! { <div class="actions">{actions()}</div> })}
        </div>
    }
    .into_any()
}

#[component]
pub fn Card(
    #[prop(into)] title: String,
    #[prop(optional)] id: Option<&'static str>,
    /// A link or badge beside the title.
    #[prop(optional)]
    more: Option<AnyView>,
    children: Children,
) -> impl IntoView {
    view! {
        <section class="card" id=id>
            <div class="card-head"><h2>{title}</h2>{more}</div>
            {children()}
        </section>
    }
    .into_any()
}

/// Named facts. Those without a value are left out.
pub fn facts(facts: Vec<(&'static str, Option<AnyView>)>) -> AnyView {
    let rows = facts.into_iter().filter_map(|(name, value)| {
        value.map(|value| view! { <div><dt>{name}</dt><dd>{value}</dd></div> })
    });
    view! { <dl class="facts">{rows.collect_view()}</dl> }.into_any()
}

/// A row of tabs. Each link has an address, a label, and whether it is the current one.
pub fn switch(label: &'static str, links: Vec<(String, String, bool)>) -> AnyView {
    let links = links.into_iter().map(|(to, text, is_current)| {
        view! { <a href=to aria-current=is_current.then_some("true")>{text}</a> }
    });
    view! { <nav class="switch" aria-label=label>{links.collect_view()}</nav> }.into_any()
}

/// A secret that is shown this once.
pub fn shown_once(title: &'static str, about: String, secret: String, back: String) -> AnyView {
    view! {
        <div class="narrow card">
            <h1>{title}</h1>
            <p>{about}</p>
            <p><code class="secret">{secret}</code></p>
            <p class="actions">{button(back, "Done")}</p>
        </div>
    }
    .into_any()
}

//! The planner's form, which answers as one types. Until the wasm has loaded it is a plain form.

use leptos::html;
use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use purser_domain::FieldError;
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsValue;

use super::address::directives;
use crate::ui::browser::{OneAtATime, after, query_of, type_into};
use crate::ui::control::{Control, Kind};

/// The pause in typing after which the server is asked.
const PAUSE_MILLISECONDS: u32 = 200;

/// The answer as HTML from the server, so that the browser needs none of the code that words it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    /// The cost and the start in one line, to stand beside the sliders.
    pub brief: String,
    pub summary_html: String,
    pub details_html: String,
    pub errors: Vec<FieldError>,
    /// For the size and for the time limit.
    pub sliders: Vec<Slider>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Slider {
    /// The field that it fills.
    pub field: String,
    /// What each stop types there, and how it reads.
    pub stops: Vec<(String, String)>,
    pub at: usize,
    /// What the field holds, which may lie between two stops.
    pub said: String,
}

type Options = Vec<(String, String)>;

/// `query` is the form as a browser would send it.
#[server(prefix = "/fn", endpoint = "what-if", input = Json)]
async fn ask(query: String) -> Result<Answer, ServerFnError> {
    let request = expect_context::<crate::web::PageRequest>();
    let values: Options = serde_urlencoded::from_str(&query)?;
    super::page::answer(&request, &values).await.map_err(ServerFnError::new)
}

fn show_in_address(query: &str) -> Result<(), JsValue> {
    let values = web_sys::UrlSearchParams::new_with_str(query)?;
    values.set(
        "script",
        &values.get("script").and_then(|script| directives(&script)).unwrap_or_default(),
    );
    let address = format!("?{}", String::from(values.to_string()));
    window().history()?.replace_state_with_url(&JsValue::NULL, "", Some(&address))
}

fn slider(answer: RwSignal<Answer>, index: usize, label: &'static str) -> impl IntoView {
    let state =
        move || answer.with(|answer| answer.sliders.get(index).cloned().unwrap_or_default());
    let is_awake = RwSignal::new(false);
    Effect::new(move || is_awake.set(true));
    let slide = move |event| {
        let (Slider { field, stops, .. }, at) =
            (untrack(state), event_target_value(&event).parse().unwrap_or(0));
        let Some((typed, said)) = stops.into_iter().nth(at) else { return };
        answer.update(|answer| (answer.sliders[index].at, answer.sliders[index].said) = (at, said));
        type_into(&format!("#plan-{field}"), &typed);
    };
    let id = format!("slider-{index}");
    view! {
        <div class="field">
            <p><label for=id.clone()>{label}</label><b aria-hidden="true">{move || state().said}</b></p>
            <input type="range" id=id min="0" max=move || state().stops.len().saturating_sub(1)
                value=untrack(state).at prop:value=move || state().at.to_string()
                aria-valuetext=move || state().said disabled=move || !is_awake.get() on:input=slide />
        </div>
    }
}

#[island]
pub fn WhatIfForm(
    partitions: Options,
    projects: Options,
    values: Options,
    first_answer: Answer,
) -> impl IntoView {
    let answer = RwSignal::new(first_answer);
    let (asked, answered) = (RwSignal::new(0_u32), RwSignal::new(0_u32));
    let form = NodeRef::<html::Form>::new();

    let asking = StoredValue::new_local(OneAtATime::default());
    let send = move || async move {
        let (turn, query) = (asked.get_untracked(), query_of(&form.get_untracked()?)?);
        // The URL follows the form, so that an answer can be linked to.
        let _ = show_in_address(&query);
        let mut reply = ask(query).await.unwrap_or_else(|_| {
            let remedy = "<p>The portal did not answer. Reload the page to try again.</p>";
            Answer { summary_html: remedy.to_owned(), ..Answer::default() }
        });
        // During a drag the figures follow a step behind, and must not pull the slider back.
        if asked.get_untracked() != turn {
            reply.sliders = answer.with_untracked(|answer| answer.sliders.clone());
        }
        answer.set(reply);
        answered.set(turn);
        Some(())
    };
    let send_after = move |pause| {
        let turn = asked.get_untracked() + 1;
        asked.set(turn);
        after(pause, move || {
            if asked.get_untracked() == turn {
                asking.get_value().run(send);
            }
        });
    };
    let [summary, details] = [
        |answer: &Answer| answer.summary_html.clone(),
        |answer: &Answer| answer.details_html.clone(),
    ]
    .map(|part| Memo::new(move |_| answer.with(part)));

    let is_given = |name: &str| values.iter().any(|(key, value)| key == name && !value.is_empty());
    let shows_more = ["qos", "runtime_minutes", "deadline", "script"].into_iter().any(is_given);
    let is_busy = move || (asked.get() != answered.get()).to_string();
    let field = move |name: &'static str, label: &str, hint: Option<&str>, kind| {
        let value = values.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone());
        let error = Signal::derive(move || {
            answer.with(|answer| {
                Some(answer.errors.iter().find(|error| error.field == name)?.message.clone())
            })
        });
        let (id, label, hint) = (format!("plan-{name}"), label.to_owned(), hint.map(str::to_owned));
        view! { <Control id name label hint kind value=value.unwrap_or_default() error /> }
    };
    view! {
        <div class="columns plan">
            <form
                class="card form"
                method="post"
                action="/plan"
                node_ref=form
                on:input=move |event| send_after(if event.is_trusted() { PAUSE_MILLISECONDS } else { 0 })
                on:submit=move |event| {
                    event.prevent_default();
                    send_after(0);
                }
            >
                {field("partition", "Partition", None, Kind::Select(partitions))}
                <div class="row">
                    {field("nodes", "Nodes", None, Kind::Number)}
                    {field("cpus", "Cores", None, Kind::Number)}
                    {field("gpus", "GPUs", None, Kind::Number)}
                    {field("memory_gib", "Memory (GiB)", None, Kind::Number)}
                </div>
                <p class="about">"Of the whole job. Leave the cores empty to get whole nodes."</p>
                {field(
                    "time_limit_minutes",
                    "Time limit",
                    Some("Hours, such as 4 or 1.5, or as for sbatch: 1-12:00:00"),
                    Kind::Text,
                )}
                {field("project", "Project", None, Kind::Select(projects))}
                <details open=shows_more>
                    <summary>"Deadline, QOS or script"</summary>
                    {field("deadline", "Needed within", Some("Hours from now"), Kind::Text)}
                    {field("runtime_minutes", "Real run time", Some("Hours. If empty, it is judged from earlier jobs"), Kind::Text)}
                    {field("qos", "QOS", None, Kind::Name)}
                    {field("script", "A script, or its #SBATCH lines", Some("What it sets counts, in place of the fields above"), Kind::Lines)}
                </details>
                <button class="primary">"Work it out"</button>
            </form>
            <div class="plan-details">
                <div class="card sliders" hidden=move || answer.with(|answer| answer.sliders.is_empty())>
                    {slider(answer, 0, "Size")}{slider(answer, 1, "Time asked for")}
                    <p class="brief">{move || answer.with(|answer| answer.brief.clone())}</p>
                </div>
                <section
                    class="card answer"
                    aria-label="Answer"
                    aria-live="polite"
                    aria-busy=is_busy
                    inner_html=move || summary.get()
                ></section>
                <div class="plan-details" aria-busy=is_busy inner_html=move || details.get()></div>
            </div>
        </div>
    }
}

//! The planner's form, which answers as one types. Until the wasm has loaded it is a plain form.

use std::time::Duration;

use leptos::html;
use leptos::prelude::*;
use leptos::server_fn::codec::Json;
use leptos::task::spawn_local;
use purser_domain::FieldError;
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsValue;

use super::address::directives;
use crate::ui::control::{Control, Kind};
use crate::ui::live::query_of;

/// The pause in typing after which the server is asked.
const PAUSE: Duration = Duration::from_millis(200);

/// The answer as HTML from the server, so that the browser needs none of the code that words it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub summary_html: String,
    pub details_html: String,
    pub errors: Vec<FieldError>,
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

    let send = move |turn: u32| {
        let is_latest = move || asked.get_untracked() == turn;
        let query = form.get_untracked().and_then(|form| query_of(&form)).filter(|_| is_latest());
        let Some(query) = query else { return };
        // The URL follows the form, so that an answer can be linked to.
        let _ = show_in_address(&query);
        spawn_local(async move {
            let reply = ask(query).await.unwrap_or_else(|_| {
                let remedy = "<p>The portal did not answer. Reload the page to try again.</p>";
                Answer { summary_html: remedy.to_owned(), ..Answer::default() }
            });
            if is_latest() {
                answer.set(reply);
                answered.set(turn);
            }
        });
    };
    let send_after = move |pause| {
        let turn = asked.get_untracked() + 1;
        asked.set(turn);
        set_timeout(move || send(turn), pause);
    };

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
                on:input=move |_| send_after(PAUSE)
                on:submit=move |event| {
                    event.prevent_default();
                    send_after(Duration::ZERO);
                }
            >
                {field("partition", "Partition", None, Kind::Select(partitions))}
                <div class="row">
                    {field("nodes", "Nodes", None, Kind::Number)}
                    {field("cpus", "Cores", None, Kind::Number)}
                    {field("gpus", "GPUs", None, Kind::Number)}
                    {field("memory_gib", "Memory (GiB)", None, Kind::Number)}
                </div>
                <p class="about">"Of the whole job. Nodes without a number of cores are whole nodes."</p>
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
                <section
                    class="card answer"
                    aria-label="Answer"
                    aria-live="polite"
                    aria-busy=is_busy
                    inner_html=move || answer.with(|answer| answer.summary_html.clone())
                ></section>
                <div class="plan-details" aria-busy=is_busy inner_html=move || answer.with(|answer| answer.details_html.clone())></div>
            </div>
        </div>
    }
}

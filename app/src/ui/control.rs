//! One labelled input, the same in a plain form and in an island.

use leptos::prelude::*;

#[derive(Clone, Default)]
#[cfg_attr(not(feature = "ssr"), expect(dead_code, reason = "islands use only some kinds"))]
pub enum Kind {
    #[default]
    Text,
    /// Text that a phone should not capitalize or correct.
    Name,
    /// The name that signs in, for password managers.
    UserName,
    Email,
    /// Text of several lines.
    Lines,
    Number,
    /// A day and a time, without a zone.
    Moment,
    Date,
    /// With its `autocomplete` value.
    Password(&'static str),
    /// Each option's value and label.
    Select(Vec<(String, String)>),
}

#[component]
pub fn Control(
    id: String,
    name: &'static str,
    label: String,
    hint: Option<String>,
    kind: Kind,
    value: String,
    #[prop(into)] error: Signal<Option<String>>,
) -> impl IntoView {
    let (hint_id, error_id) = (format!("{id}-hint"), format!("{id}-error"));
    let described_by = match hint {
        Some(_) => format!("{hint_id} {error_id}"),
        None => error_id.clone(),
    };
    let is_invalid = move || error.with(Option::is_some).then_some("true");
    let input = match kind {
        Kind::Select(options) => {
            let options = options.into_iter().map(|(option, text)| {
                let selected = option == value;
                view! { <option value=option selected=selected>{text}</option> }
            });
            view! {
                <select id=id.clone() name=name aria-describedby=described_by aria-invalid=is_invalid>
                    {options.collect_view()}
                </select>
            }
            .into_any()
        }
        // The browser drops one leading line break.
        Kind::Lines => view! {
            <textarea id=id.clone() name=name rows="6" aria-describedby=described_by aria-invalid=is_invalid
                inner_html=format!("\n{}", escaped(&value))></textarea>
        }
        .into_any(),
        kind => {
            let (input_type, autocomplete) = match kind {
                Kind::Date => ("date", None),
                Kind::Moment => ("datetime-local", None),
                Kind::Email => ("email", Some("email")),
                Kind::Password(purpose) => ("password", Some(purpose)),
                Kind::UserName => ("text", Some("username")),
                _ => ("text", None),
            };
            view! {
                <input
                    id=id.clone()
                    name=name
                    type=input_type
                    value=value
                    autocomplete=autocomplete
                    inputmode=matches!(kind, Kind::Number).then_some("decimal")
                    autocapitalize=matches!(kind, Kind::Name | Kind::UserName).then_some("none")
                    aria-describedby=described_by
                    aria-invalid=is_invalid
                />
            }
            .into_any()
        }
    };
    view! {
        <div class="field">
            <label for=id>{label}</label>
            {input}
            <p class="error" id=error_id>{move || error.get()}</p>
            {hint.map(|hint| view! { <p class="hint" id=hint_id>{hint}</p> })}
        </div>
    }
    .into_any()
}

/// For the `inner_html` of an element that holds only text. Leptos does not escape the children of a
/// text area, and marks those of a title with a comment, which a browser shows there.
pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

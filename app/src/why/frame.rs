//! What the pages under Help share.

use leptos::prelude::*;
use purser_service::{Error, Result, clusters};

use crate::ui::control::{Control, Kind};
use crate::ui::form::select;
use crate::ui::layout::Heading;
use crate::web::PageRequest;

pub fn heading(title: &'static str, about: &'static str) -> AnyView {
    view! { <Heading title about />{crate::ui::help_tabs::tabs()} }.into_any()
}

/// A field's text with LF line ends. Browsers send CRLF, whatever was pasted.
pub fn typed(request: &PageRequest, name: &str) -> Option<String> {
    request.value(name).map(|text| text.replace("\r\n", "\n"))
}

/// A mistake in the question is shown beside it. The usual redirect would have to keep megabytes of
/// text in the session.
pub fn or_mistake<T>(outcome: Result<T>) -> Result<(Option<T>, Option<String>)> {
    match outcome {
        Ok(answer) => Ok((Some(answer), None)),
        Err(error @ (Error::Invalid(_) | Error::NotFound(_))) => {
            Ok((None, Some(error.to_string())))
        }
        Err(error) => Err(error),
    }
}

pub async fn cluster_names(request: &PageRequest) -> Result<Vec<String>> {
    let (portal, actor) = request.parts()?;
    Ok(clusters::list(portal, actor)
        .await?
        .into_iter()
        .filter(|cluster| !cluster.retired)
        .map(|cluster| cluster.name)
        .collect())
}

/// A drop-down list of clusters, or nothing if there is no choice.
pub fn cluster_field(names: Vec<String>, chosen: Option<String>) -> AnyView {
    let (kind, value) = (select(names.iter().map(|name| (name, name))), chosen.unwrap_or_default());
    let error: Option<String> = None;
    let field = || view! { <Control id="cluster".to_owned() name="cluster" label="Cluster".to_owned() hint=None kind value error /> };
    (names.len() > 1).then(field).into_any()
}

pub fn text_field(
    name: &'static str,
    label: &str,
    hint: &str,
    value: String,
    error: Option<String>,
) -> AnyView {
    view! { <Control id=name.to_owned() name label=label.to_owned() hint=Some(hint.to_owned()) kind=Kind::Lines value error /> }.into_any()
}

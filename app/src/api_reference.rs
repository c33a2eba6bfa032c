//! The OpenAPI document, as a page.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::Result;
use serde_json::Value;

use crate::ui::layout::{Card, Heading, aside, button};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section};

/// How far the fields of objects within objects are listed.
const DEPTH: usize = 2;

struct Field {
    name: String,
    kind: String,
    about: Option<String>,
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let document: &Value =
        &serde_json::from_str((request.site.openapi)()).map_err(purser_service::Error::internal)?;
    Ok(request.page("API reference", Section::None, || {
        let about = text(&document["info"]["description"]).replace('`', "");
        let topics = list(&document["tags"]).map(|tag| topic(document, text(&tag["name"]))).collect_view();
        view! {
            <Heading title="API reference" about>{button("/api/v1/openapi.json", "OpenAPI")}</Heading>
            <Card title="Calling it">
                <p>"Make a token on your account's page. With MUNGE, or after "<code>"sproject login"</code>", "<code>"sproject api"</code>" needs none."</p>
                <pre>"curl -H \"Authorization: Bearer $TOKEN\" https://PORTAL/api/v1/allocations?current=true"</pre>
                <p>"Admins, and auditors for reading, can add the header "<code>"Purser-Run-As: USER"</code>"."</p>
            </Card>
            {topics}
        }
    }))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn topic(document: &Value, name: &str) -> AnyView {
    let routes = members(&document["paths"]).flat_map(|(path, methods)| {
        let own = members(methods).filter(|(_, operation)| operation["tags"][0] == name);
        own.map(move |(method, operation)| {
            route(document, format!("{} {path}", method.to_uppercase()), operation)
        })
    });
    let routes = routes.collect_view();
    view! { <Card title=name>{routes}</Card> }.into_any()
}

fn route(document: &Value, call: String, operation: &Value) -> AnyView {
    let query = list(&operation["parameters"]).filter(|parameter| parameter["in"] == "query");
    let query = query
        .map(|parameter| {
            field(document, text(&parameter["name"]).to_owned(), &parameter["schema"], false)
        })
        .collect();
    let of = |message: &Value| {
        fields(document, &message["content"]["application/json"]["schema"], "", DEPTH)
    };
    let success =
        members(&operation["responses"]).filter(|(status, _)| status.starts_with('2')).last();
    let (status, reply) =
        success.map(|(status, reply)| (status.clone(), of(reply))).unwrap_or_default();
    let part = |heading: String, fields: Vec<Field>| {
        let table = Table::new(format!("{heading} of {call}"), &fields)
            .text("Field", |field| field.name.clone())
            .text("Holds", |field| (field.kind.clone(), aside(field.about.clone())))
            .class("grows")
            .view("No body.");
        view! { <h3>{heading}</h3>{table} }
    };
    let inputs = [("Query", query), ("Body", of(&operation["requestBody"]))].into_iter();
    let inputs = inputs
        .filter(|(_, fields)| !fields.is_empty())
        .map(|(name, fields)| part(name.to_owned(), fields));
    view! {
        <details class="route">
            <summary><code>{call.clone()}</code>{text(&operation["summary"]).to_owned()}</summary>
            {inputs.collect_view()}
            {part(format!("Reply {status}"), reply)}
        </details>
    }
    .into_any()
}

/// Follows `$ref`s, and the `anyOf` of a nullable value, to the schema itself.
fn resolve<'a>(document: &'a Value, schema: &'a Value) -> &'a Value {
    let referred = text(&schema["$ref"]).strip_prefix('#').and_then(|path| document.pointer(path));
    referred.or(schema["anyOf"].get(0)).map_or(schema, |inner| resolve(document, inner))
}

fn fields(document: &Value, schema: &Value, prefix: &str, depth: usize) -> Vec<Field> {
    let schema = resolve(document, schema);
    let mut all = Vec::new();
    for (name, property) in members(&schema["properties"]) {
        let is_required = list(&schema["required"]).any(|required| required == name);
        all.push(field(document, format!("{prefix}{name}"), property, !is_required));
        let inner = resolve(document, property);
        let (inner, mark) = inner.get("items").map_or((inner, ""), |items| (items, "[]"));
        if depth > 1 {
            all.extend(fields(document, inner, &format!("{prefix}{name}{mark}."), depth - 1));
        }
    }
    all
}

fn field(document: &Value, name: String, schema: &Value, is_optional: bool) -> Field {
    let resolved = resolve(document, schema);
    let words: Vec<&str> = list(&resolved["enum"]).map(text).collect();
    let kind = match (
        text(&resolved["format"]),
        resolved["type"].get(0).unwrap_or(&resolved["type"]).as_str(),
    ) {
        _ if !words.is_empty() => words.join(" | "),
        (format @ ("date" | "date-time"), _) => format.to_owned(),
        (_, kind) => kind.unwrap_or("object").to_owned(),
    };
    let about =
        schema["description"].as_str().map(|text| text.replace("`None`", "null").replace('`', ""));
    Field { name, kind: if is_optional { format!("{kind}, optional") } else { kind }, about }
}

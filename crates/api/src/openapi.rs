//! Generates the OpenAPI 3.1 document from the routes and their types.

use std::sync::LazyLock;

use axum::http::Method;
use purser_domain::scheduler::RUN_AS_HEADER;
use purser_service::paging::Paging;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use crate::route::Route;
use crate::{PREFIX, problem, routes};

const ABOUT: &str = "Amounts are whole SU-minutes, factors and weights are thousandths, and times \
    are RFC 3339. A list has `items`, and in `next` the cursor of its next page. An error is an \
    RFC 9457 problem with a stable `code`. What one may not see is a 404.";

/// Kept as text, which takes a tenth of the memory.
pub fn document_text() -> &'static str {
    static TEXT: LazyLock<String> = LazyLock::new(|| document().to_string());
    &TEXT
}

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let generator = &mut settings.into_generator();
    let (mut paths, mut tags) = (json!({}), Vec::new());
    for (tag, routes) in routes() {
        tags.push(json!({ "name": tag }));
        for route in routes {
            let method = route.method.as_str().to_lowercase();
            paths[format!("{PREFIX}{}", route.path)][method] = operation(generator, tag, &route);
        }
    }
    let problem = json!({ "application/problem+json": { "schema": generator.subschema_for::<problem::Body>() } });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Purser", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT },
        "tags": tags,
        "security": [{ "token": [] }, { "munge": [] }],
        "paths": paths,
        "components": {
            "schemas": generator.take_definitions(true),
            "responses": { "Problem": { "description": "An error", "content": problem } },
            "parameters": { "RunAs": {
                "name": RUN_AS_HEADER, "in": "header", "schema": { "type": "string" },
                "description": "The user to act as. For admins, and for auditors to read.",
            } },
            "securitySchemes": {
                "token": { "type": "http", "scheme": "bearer" },
                "munge": {
                    "type": "apiKey", "in": "header", "name": "Authorization",
                    "description": "`Munge CREDENTIAL`, whose payload is `purser METHOD PATH`.",
                },
            },
        },
    })
}

fn operation(generator: &mut SchemaGenerator, tag: &str, route: &Route) -> Value {
    let names = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<Value> = names
        .map(|name| {
            let kind = if name == "id" { "integer" } else { "string" };
            json!({ "name": name, "in": "path", "required": true, "schema": { "type": kind } })
        })
        .collect();
    let content = |schema: Schema| json!({ "application/json": { "schema": schema } });
    let words = route.path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let id = words.fold(route.method.as_str().to_lowercase(), |id, word| format!("{id}_{word}"));
    let mut operation = json!({ "operationId": id, "tags": [tag], "summary": route.summary });

    match route.input.map(|describe| describe(generator)) {
        Some(query) if route.method == Method::GET => parameters.extend(query_parameters(&query)),
        Some(query) if route.takes_a_file => {
            parameters.extend(query_parameters(&query));
            let file = json!({ "application/octet-stream": {} });
            operation["requestBody"] = json!({ "required": true, "content": file });
        }
        Some(body) => {
            operation["requestBody"] = json!({ "required": true, "content": content(body) })
        }
        None => {}
    }
    if route.is_paged {
        parameters.extend(query_parameters(&Paging::json_schema(generator)));
    }
    match route.is_for_anyone {
        true => operation["security"] = json!([]),
        false => parameters.push(json!({ "$ref": "#/components/parameters/RunAs" })),
    }
    operation["parameters"] = parameters.into();

    let mut success = json!({ "description": route.status.canonical_reason() });
    if let Some(media_type) = route.media_type {
        success["content"] = json!({ media_type: {} });
    } else if let Some(describe) = route.reply {
        success["content"] = content(describe(generator));
    }
    operation["responses"] = json!({ "4XX": { "$ref": "#/components/responses/Problem" }, "5XX": { "$ref": "#/components/responses/Problem" } });
    if route.is_repeatable {
        operation["responses"]["200"] =
            json!({ "description": "A repeat", "content": success["content"] });
    }
    operation["responses"][route.status.as_str()] = success;
    operation
}

fn query_parameters(query: &Schema) -> Vec<Value> {
    let properties = query.get("properties").and_then(Value::as_object).into_iter().flatten();
    let parameter = |(name, schema): (&String, &Value)| {
        let description = schema["description"].as_str().unwrap_or_default();
        let required = query.get("required").and_then(Value::as_array);
        let is_required = required.is_some_and(|names| names.iter().any(|other| other == name));
        json!({
            "name": name, "in": "query", "required": is_required, "description": description,
            "schema": schema,
        })
    };
    properties.map(parameter).collect()
}

//! Each route's valid request, with one field after another set to an extreme of its type.
//!
//! Only the first extreme of each type is sent, unless `ALL_EXTREMES` is set.

use serde_json::{Value, json};

use super::DOCUMENT;
use crate::client::Site;

/// The portal would connect to the address in it.
const LEFT_OUT: &str = "PUT /api/v1/sign-on/provider";
const DEPTH: usize = 4;

/// Describes each request that got a 5xx.
pub async fn crashes(site: &Site, route: &str, role: &str, path: &str, body: &str) -> Vec<String> {
    let (method, template) = route.split_once(' ').unwrap();
    let operation = &DOCUMENT["paths"][template][method.to_lowercase()];
    let mut requests = Vec::new();
    let parameters = operation["parameters"].as_array().into_iter().flatten();
    for parameter in parameters.filter(|parameter| parameter["in"] == "query") {
        let name = parameter["name"].as_str().unwrap();
        let joint = if path.contains('?') { '&' } else { '?' };
        for value in variants(&parameter["schema"], None, 1) {
            let text = value.as_str().map_or(value.to_string(), str::to_owned);
            let encoded: String = text.bytes().map(|byte| format!("%{byte:02X}")).collect();
            requests.push((format!("{path}{joint}{name}={encoded}"), body.to_owned()));
        }
    }
    let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
    let mut valid: Option<Value> = serde_json::from_str(body).ok();
    // Under the same key, each would be refused as a changed repeat.
    if let Some(Value::Object(fields)) = &mut valid {
        fields.remove("retry_key");
    }
    if route != LEFT_OUT {
        let bodies = variants(schema, valid.as_ref(), DEPTH).into_iter();
        requests.extend(bodies.map(|body| (path.to_owned(), body.to_string())));
    }

    let mut crashes = Vec::new();
    for (path, body) in requests {
        let status = site.call(role, method, &path, &body).await.status;
        crashes
            .extend((status >= 500).then(|| format!("{status}: {method} {path:.200} {body:.400}")));
    }
    crashes
}

/// Follows references and nullable choices, and returns the schema with its type.
fn resolved(schema: &Value) -> (&Value, &str) {
    let target = schema["$ref"].as_str().and_then(|target| DOCUMENT.pointer(&target[1..]));
    match target.or(schema["anyOf"].get(0)).or(schema["oneOf"].get(0)) {
        Some(inner) if schema["properties"].is_null() => resolved(inner),
        _ => (schema, schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or_default()),
    }
}

/// The smallest value that fits the schema.
fn plain(schema: &Value) -> Value {
    match resolved(schema) {
        (schema, "object") => {
            let names = schema["required"].as_array().into_iter().flatten().flat_map(Value::as_str);
            names.map(|name| (name, plain(&schema["properties"][name]))).collect()
        }
        (_, "array") => json!([]),
        (_, "boolean") => json!(false),
        (_, "integer" | "number") => json!(1),
        (schema, _) => match schema["format"].as_str() {
            Some("date-time") => json!("2030-01-31T00:00:00Z"),
            Some("date") => json!("2030-01-31"),
            _ => schema["enum"].get(0).cloned().unwrap_or(json!("a")),
        },
    }
}

/// Values that differ from `valid` in one place.
fn variants(schema: &Value, valid: Option<&Value>, depth: usize) -> Vec<Value> {
    let extremes = match resolved(schema) {
        _ if depth == 0 => return Vec::new(),
        (schema, "object") => {
            let valid = valid
                .filter(|example| example.is_object())
                .cloned()
                .unwrap_or_else(|| plain(schema));
            let mut all = Vec::new();
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                for value in variants(field, valid.get(name), depth - 1) {
                    let mut changed = valid.clone();
                    changed[name] = value;
                    all.push(changed);
                }
            }
            return all;
        }
        (schema, "array") => {
            let items = variants(&schema["items"], valid.and_then(|list| list.get(0)), depth);
            return items.into_iter().map(|element| json!([element])).collect();
        }
        (schema, "integer") if schema["format"] == "int32" => json!([i32::MAX, i32::MIN, 0, -1]),
        (schema, "integer") if schema["format"] == "uint32" => json!([u32::MAX, 0]),
        (_, "integer") => json!([i64::MAX, i64::MIN, u32::MAX, 1_i64 << 53, 0, -1]),
        (_, "number") => json!([1e308, -1e308, 1e-308, 0]),
        (schema, "string") if schema["enum"].is_null() => match schema["format"].as_str() {
            Some("date-time") => json!([
                "+262142-12-31T23:59:59Z",
                "-262143-01-01T00:00:00Z",
                "9999-12-31T23:59:60Z",
                "1970-01-01T00:00:00Z"
            ]),
            Some("date") => json!(["+262142-12-31", "-262143-01-01", "9999-12-31", "1970-01-01"]),
            // The first is too long for an index even when it is compressed.
            _ => {
                let varied =
                    (0..2000).flat_map(|index| char::from_u32(0x4e00 + index * index % 20_000));
                json!([String::from_iter(varied), "a\0b", "", "%_\\'\"\r\n:*&|!(", "İ".repeat(100)])
            }
        },
        _ => return Vec::new(),
    };
    let count = std::env::var_os("ALL_EXTREMES").map_or(1, |_| usize::MAX);
    extremes.as_array().unwrap().iter().take(count).cloned().collect()
}

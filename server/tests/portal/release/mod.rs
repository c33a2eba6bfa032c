//! What the release 229fd15 offered and stored still works.
//!
//! That release made the files beside this one: its API's description, the backup of a small
//! centre, and what its API answered about that centre.

use std::fs::{self, File};
use std::process::Command;

use flate2::read::GzDecoder;
use purser_service::accounts::tokens;
use purser_service::privacy::pseudonyms::pseudonymise;
use purser_service::{Actor, Clock, Portal, staff};
use serde_json::{Value, json};
use sqlx::PgPool;

use crate::client::{Site, url_of};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/portal/release");

fn unpacked(name: &str) -> Value {
    serde_json::from_reader(GzDecoder::new(File::open(format!("{HERE}/{name}")).unwrap())).unwrap()
}

async fn description(db: PgPool) -> Value {
    let site = Site::new(db).await;
    let document = site.call("stranger", "GET", "/api/v1/openapi.json", "").await.json();
    site.finish().await;
    document
}

#[sqlx::test(migrations = false)]
async fn the_openapi_document_is_its_snapshot(db: PgPool) {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/api/openapi.json");
    let present = serde_json::to_string_pretty(&description(db).await).unwrap() + "\n";
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(path, &present).unwrap();
    }
    let is_same = fs::read_to_string(path).unwrap() == present;
    assert!(
        is_same,
        "the API has changed. Run this test with UPDATE_SNAPSHOTS=1, and read the diff"
    );
}

/// Each route, parameter, field, type and word of a document, with its place.
fn offers(document: &Value) -> std::collections::BTreeSet<String> {
    fn walk(document: &Value, node: &Value, place: &str, depth: usize, found: &mut Vec<String>) {
        let mut below = |node, step: &str, depth| {
            walk(document, node, &format!("{place}{step}"), depth, found);
        };
        let Some(fields) = node.as_object().filter(|_| depth < 8) else { return };
        let mut own = vec![place.to_owned()];
        for (key, field) in fields {
            let each = || field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice);
            match key.as_str() {
                "$ref" => {
                    below(document.pointer(&field.as_str().unwrap()[1..]).unwrap(), "", depth + 1)
                }
                "allOf" | "anyOf" | "oneOf" | "prefixItems" => {
                    each().iter().for_each(|part| below(part, "", depth))
                }
                "parameters" => each()
                    .iter()
                    .for_each(|part| below(part, &format!(" ?{}", part["name"]), depth)),
                "type" | "enum" | "const" => {
                    own.extend(each().iter().map(|word| format!("{place} = {word}")))
                }
                "properties" => field
                    .as_object()
                    .unwrap()
                    .iter()
                    .for_each(|(name, part)| below(part, &format!(".{name}"), depth)),
                _ => below(field, &format!(" {key}"), depth),
            }
        }
        found.extend(own);
    }
    let mut found = Vec::new();
    walk(document, &document["paths"], "", 0, &mut found);
    // A parameter that takes any text also takes a number.
    let texts = found
        .iter()
        .filter(|line| line.contains(" ?"))
        .filter_map(|line| line.strip_suffix("\"string\""));
    let numbers = Vec::from_iter(texts.map(|start| format!("{start}\"integer\"")));
    found.into_iter().chain(numbers).collect()
}

#[sqlx::test(migrations = false)]
async fn nothing_that_the_released_api_had_is_gone(db: PgPool) {
    let (released, mut present) = (unpacked("openapi.json.gz"), description(db).await);
    let gone =
        |present: &Value| Vec::from_iter(offers(&released).difference(&offers(present)).cloned());
    assert_eq!(gone(&present), [""; 0]);

    for (name, schema) in released["components"]["schemas"].as_object().unwrap() {
        let required = |schema: &Value| schema["required"].as_array().cloned().unwrap_or_default();
        let is_sent =
            |route: &Value| route["requestBody"].to_string().contains(&format!("/{name}\""));
        if released["paths"]
            .as_object()
            .unwrap()
            .values()
            .flat_map(|path| path.as_object().unwrap().values())
            .any(is_sent)
        {
            let now = required(&present["components"]["schemas"][name]);
            assert!(
                now.iter().all(|field| required(schema).contains(field)),
                "{name} now needs {now:?}"
            );
        }
    }

    present["components"]["schemas"]["NewHold"]["properties"]
        .as_object_mut()
        .unwrap()
        .remove("billing");
    assert!(gone(&present).iter().any(|line| line.ends_with(".billing")), "the test sees no loss");
}

/// The present reply may have more fields.
fn assert_holds(present: &Value, released: &Value, place: &str) {
    match (present, released) {
        (Value::Object(present), Value::Object(released)) => {
            for (name, field) in released {
                assert_holds(&present[name], field, &format!("{place}.{name}"));
            }
        }
        (Value::Array(present), Value::Array(released)) if present.len() == released.len() => {
            present.iter().zip(released).for_each(|(new, old)| assert_holds(new, old, place));
        }
        _ => assert_eq!(present, released, "{place}"),
    }
}

#[sqlx::test(migrations = false)]
async fn a_released_backup_opens_whole_and_gives_the_same_answers(db: PgPool) {
    let folder = tempfile::tempdir().unwrap();
    let mut restore = Command::new(env!("CARGO_BIN_EXE_purser"));
    restore.args(["restore", &format!("{HERE}/centre.dump")]);
    let restored = restore
        .env("DATABASE_URL", url_of(&db).as_str())
        .env("XDG_DATA_HOME", folder.path())
        .output()
        .unwrap();
    assert!(restored.status.success(), "{restored:?}");

    let (released, system) = (unpacked("answers.json.gz"), &Actor::system());
    let then = released["now"].as_str().unwrap().parse().unwrap();
    let portal =
        Portal::connect((*db.connect_options()).clone(), Clock::new(move || then)).await.unwrap();
    let mut site = Site::around(portal);
    for user in ["admin", "manager", "helpdesk", "lead", "member"] {
        site.tokens.insert(
            user,
            tokens::create(&site.portal, system, user, "upgrade").await.unwrap().token,
        );
    }
    for answer in released["answers"].as_array().unwrap() {
        let [user, path] = ["user", "path"].map(|name| answer[name].as_str().unwrap());
        let mut reply = site.call(user, "GET", &format!("/api/v1{path}"), "").await.json();
        if let Some(items) = reply["items"].as_array_mut() {
            items.retain(|entry| !entry["action"].to_string().contains("“upgrade”"));
        }
        assert_holds(&reply, &answer["reply"], path);
    }

    // The audit log alone knows this person's earlier name and address.
    staff::retire(&site.portal, system, "lead", true).await.unwrap();
    site.call("admin", "PATCH", "/api/v1/users/lead", r#"{"full_name":"","email":""}"#).await;
    let confirmed = serde_json::from_value(json!({ "confirm": "lead" })).unwrap();
    pseudonymise(&site.portal, system, "lead", &confirmed).await.unwrap();
    let log = site.call("admin", "GET", "/api/v1/journal", "").await.body;
    assert!(
        log.contains("Test Manager") && !log.contains("Test Lead") && !log.contains("lead@"),
        "{log}"
    );
    site.finish().await;
}

//! Why a submission failed, a job waits or a job died.

use purser_domain::why::MAX_TEXT_BYTES;
use serde_json::{Value, json};
use sqlx::PgPool;

use crate::binary::purser;
use crate::client::Site;

const TIMEOUT: &str =
    "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2030-01-01T00:00:00 DUE TO TIME LIMIT ***";

fn findings(input: &[u8]) -> Value {
    serde_json::from_str::<Value>(&purser(&["explain", "--json"], input).out).unwrap()["findings"]
        .take()
}

#[test]
fn explain_needs_no_database_and_reads_what_windows_saves() {
    let first = &findings(TIMEOUT.as_bytes())[0];
    assert_eq!(first["cause"], "timeout");
    assert!(first["message"].is_string() && first["fix"].is_string());
    assert_eq!(findings(b""), json!([]));

    let utf16: Vec<u8> =
        format!("\u{feff}{TIMEOUT}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(findings(&utf16)[0]["cause"], "timeout");
    assert_eq!(findings(b"#!/bin/sh\n#SBATCH \x96c 8\n./run\n")[0]["cause"], "non-ascii-character");
}

#[test]
fn explain_refuses_too_much_and_keeps_control_characters_from_the_terminal() {
    let refused = purser(&["explain"], &vec![b'x'; MAX_TEXT_BYTES + 1]);
    assert!(refused.status == 1 && refused.err.contains("4 MiB"), "{}", refused.err);
    let told = purser(&["explain"], format!("\x07{TIMEOUT}").as_bytes()).out;
    assert!(told.contains("[timeout]") && !told.contains('\x07'), "{told}");
}

#[sqlx::test(migrations = false)]
async fn a_paste_stays_text_and_may_be_longer_than_other_forms(db: PgPool) {
    let site = Site::new(db).await;
    let cookie = site.sign_in("member").await;
    let log = format!("text={}</textarea><b>+Segmentation+fault", "+".repeat(100_000));
    let page = site.browse(&cookie, "POST", "/why", &log).await.body;
    assert!(page.contains("The program crashed") && !page.contains("<b>"));

    let too_much = json!({ "text": "x".repeat(MAX_TEXT_BYTES + 1) }).to_string();
    let refused = site.call("member", "POST", "/api/v1/explanations", &too_much).await;
    assert!(refused.status == 422 && refused.body.contains("4 MiB"), "{}", refused.body);
    assert_eq!(
        site.browse(&cookie, "POST", "/why", "text=7002").await.header("location"),
        "/why?job=7002"
    );
    site.finish().await;
}

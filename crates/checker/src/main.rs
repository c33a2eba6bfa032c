//! A bundle of its own, so that only the page with the editor loads it. `app/editor.js` calls it.

use wasm_bindgen::prelude::wasm_bindgen;

/// One for each finding: its line, its severity and its message, with tabs between.
#[wasm_bindgen]
pub fn marks(script: &str) -> Vec<String> {
    let findings = purser_explain::marks(script).unwrap_or_default().into_iter();
    findings
        .filter_map(|it| Some(format!("{}\t{}\t{}", it.line?, it.severity, it.message)))
        .collect()
}

fn main() {}

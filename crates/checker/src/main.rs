//! The script checker for `app/editor.js`, as its own WebAssembly bundle that only that page loads.

use wasm_bindgen::prelude::wasm_bindgen;

/// Gives a string for each finding: its line, its severity and its message, with tabs between.
#[wasm_bindgen]
pub fn marks(script: &str) -> Vec<String> {
    let findings = purser_explain::marks(script).unwrap_or_default().into_iter();
    findings
        .filter_map(|finding| {
            Some(format!("{}\t{}\t{}", finding.line?, finding.severity, finding.message))
        })
        .collect()
}

fn main() {}

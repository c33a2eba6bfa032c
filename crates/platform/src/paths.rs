//! Paths of pages, for the links in notices and on other pages.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub fn project(name: &str) -> String {
    format!("/projects/{}", encoded(name))
}

/// Percent-encodes a name, since Slurm allows characters that a URL does not.
pub fn encoded(name: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, ESCAPED).to_string()
}

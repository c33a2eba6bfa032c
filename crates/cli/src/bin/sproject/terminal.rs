//! Prints output, escaping other people's text so that it cannot control the terminal.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};

/// Writes to standard output. A pipe that is closed early, as by `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut output = io::stdout().lock();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("Cannot write the output"),
    }
}

pub fn complain(message: &str) {
    // There is nowhere left to report a failure of this.
    let _ = writeln!(io::stderr(), "sproject: {}", one_line(message));
}

pub fn one_line(text: &str) -> String {
    escape(text, &[])
}

/// Escapes control characters other than newlines and tabs. JSON keeps its meaning.
pub fn document(text: &str) -> String {
    let text = escape(&text.replace("\r\n", "\n"), &['\n', '\t']);
    if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" }
}

fn escape(text: &str, allowed: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (c.is_control() || reorders_text) && !allowed.contains(&c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_keeps_letters_and_loses_controls() {
        assert_eq!(one_line("Zoë\n\x1b[2J\u{202e}"), r"Zoë\u000a\u001b[2J\u202e");
    }

    #[test]
    fn escaped_json_means_the_same() {
        let name = "\u{9b}2J\u{7f}\n";
        let shown = document(&serde_json::to_string(name).unwrap());
        assert_eq!(shown, "\"\\u009b2J\\u007f\\n\"\n");
        assert_eq!(serde_json::from_str::<String>(&shown).unwrap(), name);
    }
}

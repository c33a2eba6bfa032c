//! What commands print. Text from files never reaches the terminal with its control characters.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

pub fn printable(text: &str) -> String {
    let escape = |c: char| match c {
        '\n' => c.to_string(),
        '\u{a0}' => " ".to_owned(),
        // These reorder the text around them.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => c.escape_default().to_string(),
        _ if c.is_control() => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

/// Prints a result on standard output. A closed pipe is no failure.
pub fn say(text: impl AsRef<str>) {
    let _ = writeln!(std::io::stdout(), "{}", printable(text.as_ref()));
}

/// Prints a remark on standard error.
pub fn remark(text: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", printable(text.as_ref()));
}

pub fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string(value)?)?)
}

pub fn report(error: anyhow::Error) -> ExitCode {
    let cause = error.downcast_ref::<std::io::Error>();
    if cause.is_none_or(|cause| cause.kind() != ErrorKind::BrokenPipe) {
        remark(format!("error: {error:#}"));
    }
    ExitCode::FAILURE
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_cannot_steer_the_terminal() {
        assert_eq!(super::printable("Zoë\x1b[2J\u{202e}"), r"Zoë\u{1b}[2J\u{202e}");
    }
}

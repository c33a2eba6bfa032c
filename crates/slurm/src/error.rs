//! The errors of the readers: a bad line, or a refused file.

use serde::{Serialize, Serializer};

use crate::lines::UNDECODABLE;

/// A line that was left out, or that needs a person's attention. The other lines are kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct BadLine {
    pub line: u64,
    pub message: String,
}

/// Why a file is refused, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct FileError {
    pub cause: Cause,
    pub message: String,
}

impl FileError {
    pub(crate) fn new(cause: Cause, problem: &str, export_command: &str) -> Self {
        Self { cause, message: format!("{problem} Export again with: {export_command}") }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    TruncatedColumns,
    ExportFailed,
    MissingColumns,
    NoHeader,
    /// JSON, or the output of another command.
    WrongFormat,
    /// `--format` does not describe the file.
    FormatMismatch,
    Empty,
    Unreadable,
}

impl Cause {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::TruncatedColumns => "truncated-columns",
            Self::ExportFailed => "export-failed",
            Self::MissingColumns => "missing-columns",
            Self::NoHeader => "no-header",
            Self::WrongFormat => "wrong-format",
            Self::FormatMismatch => "format-mismatch",
            Self::Empty => "empty",
            Self::Unreadable => "unreadable",
        }
    }
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// Text from a file, made short and safe for a terminal.
pub(crate) fn quote(text: &str) -> String {
    const MAX_CHARS: usize = 160;
    let mut quoted = String::from('"');
    for character in text.chars().take(MAX_CHARS) {
        match character {
            UNDECODABLE => quoted.push(char::REPLACEMENT_CHARACTER),
            '\'' => quoted.push(character),
            _ => quoted.extend(character.escape_debug()),
        }
    }
    if text.chars().nth(MAX_CHARS).is_some() {
        quoted.push('…');
    }
    quoted + "\""
}

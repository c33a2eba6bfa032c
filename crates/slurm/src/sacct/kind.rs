//! Describes each column's values. `sacct` escapes nothing, so their form locates the columns.

use purser_domain::tres::{self, Tres};

use super::{time, value};
use crate::lines::UNDECODABLE;

const MAX_WORD_BYTES: usize = 255;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    JobId,
    State,
    Time,
    Duration,
    /// A duration as a plain number.
    RawDuration,
    Count,
    /// Anything else that starts with a digit, such as `0:15` or `1.50Gn`.
    Measure,
    Tres,
    Word,
    /// Words, with commas.
    List,
    /// Free text that the job's owner chooses.
    Text,
    /// Free text from anyone else.
    Note,
    Nothing,
}

impl Kind {
    pub fn is_free_text(self) -> bool {
        matches!(self, Self::Text | Self::Note)
    }

    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Duration | Self::RawDuration | Self::Count | Self::Measure)
    }

    /// Whether well-formed values hold this delimiter.
    pub fn holds(self, delimiter: &str) -> bool {
        match delimiter {
            "," => matches!(self, Self::JobId | Self::Tres | Self::List),
            " " => matches!(self, Self::State | Self::List),
            _ => false,
        }
    }

    pub fn accepts(self, text: &str) -> bool {
        if text.is_empty() {
            return !matches!(self, Self::JobId | Self::State);
        }
        match self {
            Self::JobId => value::job_id(text).is_some(),
            Self::State => value::state(text).is_some(),
            Self::Time => time::parse(text).is_some(),
            Self::Duration => value::seconds(text).is_some() || value::is_placeholder(text),
            Self::RawDuration => tres::whole_number(text).is_some() || value::is_placeholder(text),
            Self::Count => tres::count(text).is_some(),
            Self::Measure => {
                let is_number =
                    text.starts_with(|letter: char| letter.is_ascii_digit() || letter == '-');
                (is_number && is_plain(text) && !text.contains(' ')) || value::is_placeholder(text)
            }
            Self::Tres => Tres::parse(text).is_some(),
            Self::Word => text.len() <= MAX_WORD_BYTES && is_plain(text),
            Self::List => is_plain(text) && !text.split([',']).any(str::is_empty),
            Self::Text | Self::Note => true,
            Self::Nothing => false,
        }
    }

    pub fn expectation(self) -> &'static str {
        match self {
            Self::JobId => "a job id",
            Self::State => "a job state",
            Self::Time => "a time such as 2025-03-01T08:00:00, or epoch seconds",
            Self::Duration => "a duration such as 1-02:03:04",
            Self::RawDuration | Self::Count => "a whole number from zero up",
            Self::Measure => "a number",
            Self::Tres => "a list such as billing=4,cpu=4",
            Self::Word | Self::List | Self::Text | Self::Note => "a name",
            Self::Nothing => "empty",
        }
    }
}

fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| (byte >= b' ' && byte != b'=') || byte == UNDECODABLE as u8)
}

/// Whether a piece of text is a value that rows have and prose rarely does.
pub fn is_telltale(piece: &str) -> bool {
    let piece = piece.trim_matches([' ', '"']);
    matches!(time::parse(piece), Some(Some(_)))
        || (piece.len() >= 8 && value::seconds(piece).is_some())
        || (value::is_spelled_out_state(piece) && !piece.starts_with(char::is_lowercase))
        || piece.starts_with("billing=")
        || piece.starts_with("cpu=")
}

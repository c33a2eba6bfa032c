//! Stored messages: notices, the audit log, and the history of tickets and reservations. A message
//! is stored as its kind and its values, and worded when it is shown.
//!
//! A kind's wording may change. Its name and the names of its values are a stored format.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use serde::{Deserialize, Deserializer, Serialize};
use sqlx::Postgres;
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArgumentBuffer, PgTypeInfo, PgValueRef};
use sqlx::types::Json;

use crate::local_time::{self, Span};

/// Each line defines a function that makes a message of that kind.
macro_rules! messages {
    ($($kind:ident($($value:ident),*) = $wording:literal;)+) => {
        use super::Message;

        pub(super) const WORDINGS: &[(&str, &str)] = &[$((stringify!($kind), $wording)),+];

        $(pub fn $kind($($value: impl Into<Message>),*) -> Message {
            // The compiler checks that a wording has each of its values, and no other.
            const _: fn() = || _ = format_args!($wording $(, $value = "")*);
            Message::new(stringify!($kind), vec![$((stringify!($value), $value.into())),*])
        })+
    };
}

pub mod acts;
pub mod bookings;
pub mod history;
pub mod news;

const KINDS: [&[(&str, &str)]; 4] =
    [acts::WORDINGS, bookings::WORDINGS, history::WORDINGS, news::WORDINGS];
static WORDINGS: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| KINDS.concat().into_iter().collect());
const EXCERPT_CHARS: usize = 300;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Message {
    /// A name, a figure or a user's own words. Older rows also hold whole sentences this way.
    Text(String),
    List(Vec<Message>),
    Worded {
        kind: String,
        #[serde(flatten)]
        values: BTreeMap<String, Message>,
    },
    /// A moment or a span. Without a time zone of its own, it is shown in the reader's.
    Time {
        at: DateTime<Utc>,
        until: Option<DateTime<Utc>>,
        timezone: Option<String>,
    },
    /// The beginning of another message, on one line.
    Excerpt {
        excerpt: Box<Message>,
    },
}

impl Message {
    fn new(kind: &str, values: Vec<(&str, Self)>) -> Self {
        let values = values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Self::Worded { kind: kind.to_owned(), values }
    }

    /// Makes a list that is shown with commas between its items.
    pub fn list(items: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// Makes a moment shown in a reservation's `zone`, or in the reader's zone if that is UTC.
    pub fn moment(at: DateTime<Utc>, zone: Tz) -> Self {
        Self::Time { at, until: None, timezone: own_zone(zone) }
    }

    pub fn span(span: &Span, zone: Tz) -> Self {
        Self::Time { at: span.start, until: Some(span.end), timezone: own_zone(zone) }
    }

    pub fn excerpt(mut self) -> Self {
        self.drop_what_no_excerpt_shows();
        Self::Excerpt { excerpt: Box::new(self) }
    }

    fn drop_what_no_excerpt_shows(&mut self) {
        match self {
            Self::Text(text) => *text = one_line(text).chars().take(EXCERPT_CHARS + 1).collect(),
            Self::Worded { values, .. } => {
                values.values_mut().for_each(Self::drop_what_no_excerpt_shows)
            }
            _ => {}
        }
    }

    pub fn words(&self, reader_zone: Tz) -> String {
        self.untrimmed(reader_zone).trim().to_owned()
    }

    fn untrimmed(&self, reader_zone: Tz) -> String {
        let words = |part: &Self| part.untrimmed(reader_zone);
        match self {
            Self::Text(text) => text.clone(),
            Self::List(items) => Vec::from_iter(items.iter().map(words)).join(", "),
            Self::Worded { kind, values } => {
                // A newer server may have stored a kind that this one does not know.
                let wording = WORDINGS.get(kind.as_str()).copied().unwrap_or(kind);
                let pieces =
                    wording.split(['{', '}']).enumerate().map(|(index, piece)| match index % 2 {
                        0 => piece.to_owned(),
                        _ => values.get(piece).map(words).unwrap_or_default(),
                    });
                pieces.collect()
            }
            Self::Time { at, until, timezone } => {
                let zone =
                    timezone.as_ref().and_then(|name| name.parse().ok()).unwrap_or(reader_zone);
                match until {
                    Some(until) => local_time::span(&(*at..*until), zone),
                    None => local_time::with_weekday(*at, zone),
                }
            }
            Self::Excerpt { excerpt } => {
                let mut line = one_line(&words(excerpt));
                if let Some((end, _)) = line.char_indices().nth(EXCERPT_CHARS) {
                    line.replace_range(end.., "…");
                }
                line
            }
        }
    }
}

fn own_zone(zone: Tz) -> Option<String> {
    (zone != Tz::UTC).then(|| zone.name().to_owned())
}

pub fn one_line(text: &str) -> String {
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

/// Each kind's wording without its values, for the SQL function `message_has_words`.
pub(crate) fn fixed_words() -> serde_json::Value {
    let fixed = |wording: &str| Vec::from_iter(wording.split(['{', '}']).step_by(2)).join(" ");
    WORDINGS.iter().map(|(kind, wording)| (*kind, fixed(wording))).collect()
}

pub(crate) fn read_in_utc<'de, D: Deserializer<'de>>(stored: D) -> Result<String, D::Error> {
    Message::deserialize(stored).map(String::from)
}

impl Default for Message {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl<T: Display> From<T> for Message {
    fn from(value: T) -> Self {
        Self::Text(value.to_string())
    }
}

/// Words the message with UTC as the reader's time zone.
impl From<Message> for String {
    fn from(message: Message) -> Self {
        message.words(Tz::UTC)
    }
}

impl sqlx::Type<Postgres> for Message {
    fn type_info() -> PgTypeInfo {
        Json::<Self>::type_info()
    }
}

impl sqlx::Encode<'_, Postgres> for Message {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        sqlx::Encode::<Postgres>::encode_by_ref(&Json(self), buffer)
    }
}

impl sqlx::Decode<'_, Postgres> for Message {
    fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
        <Json<Self> as sqlx::Decode<Postgres>>::decode(value).map(|json| json.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(message: &Message) -> Message {
        serde_json::from_value(serde_json::to_value(message).unwrap()).unwrap()
    }

    #[test]
    fn times_follow_the_reader_and_peoples_words_stay_as_they_are() {
        let start: DateTime<Utc> = "2030-03-01T23:00:00Z".parse().unwrap();
        let night = start..start + chrono::Duration::hours(2);
        let note = "{title} 1 Mar 2030, 23:00 UTC";
        let words = |zone| {
            stored(&news::maintenance_details("Power", Message::span(&night, zone), note))
                .words(Tz::Asia__Tokyo)
        };
        assert_eq!(words(Tz::UTC), format!("Power: Sat 2 Mar 2030, 08:00–10:00 JST.\n\n{note}"));
        assert!(words(Tz::Europe__Oslo).contains("00:00–02:00 CET"));
    }

    #[test]
    fn an_excerpt_keeps_only_what_it_shows() {
        let excerpt = stored(&history::wrote("ada", "word\n".repeat(1000)).excerpt());
        let words = excerpt.words(Tz::UTC);
        assert!(words.starts_with("ada wrote: word word") && words.ends_with('…'), "{words}");
        assert!(serde_json::to_string(&excerpt).unwrap().len() < 2 * EXCERPT_CHARS);
    }

    /// `kinds.txt` has a line for each kind that may have been stored, so lines are only added to it.
    #[test]
    fn every_kind_keeps_its_name_and_its_values() {
        let line = |(kind, wording): (&str, &str)| {
            let values =
                std::collections::BTreeSet::from_iter(wording.split(['{', '}']).skip(1).step_by(2));
            Vec::from_iter([kind].into_iter().chain(values)).join(" ")
        };
        let mut lines = Vec::from_iter(KINDS.concat().into_iter().map(line));
        lines.sort();
        assert_eq!(lines, Vec::from_iter(include_str!("kinds.txt").lines()));
        assert_eq!(lines.len(), WORDINGS.len(), "two kinds have one name");
    }
}

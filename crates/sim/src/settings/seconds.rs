//! A length of time in a policy file: `90`, `"90s"`, `"15m"`, `"4h"` or `"7d"`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const UNITS: [(char, i64); 4] = [('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];
const LONGEST: Seconds = Seconds::days(3650);
const EXPECTED: &str =
    "a length of time of at most 3650d, such as \"30s\", \"15m\", \"4h\" or \"7d\"";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seconds(pub i64);

impl Seconds {
    pub const fn days(days: i64) -> Self {
        Self(days * 86_400)
    }

    /// `None` for 0, which is no bound.
    pub fn bound(self) -> Option<i64> {
        (self.0 > 0).then_some(self.0)
    }
}

impl FromStr for Seconds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let with_unit =
            UNITS.iter().find_map(|&(unit, size)| Some((text.strip_suffix(unit)?, size)));
        let (count, size) = with_unit.unwrap_or((text, 1));
        let seconds = count.trim_end().parse::<u32>().map(|count| Self(i64::from(count) * size));
        seconds
            .ok()
            .filter(|length| *length <= LONGEST)
            .ok_or_else(|| format!("expected {EXPECTED}"))
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fitting = UNITS.into_iter().find(|(_, size)| self.0 != 0 && self.0 % size == 0);
        let (unit, size) = fitting.unwrap_or(('s', 1));
        write!(f, "{}{unit}", self.0 / size)
    }
}

impl Serialize for Seconds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Visitor)
    }
}

struct Visitor;

impl de::Visitor<'_> for Visitor {
    type Value = Seconds;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(EXPECTED)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Seconds, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, seconds: i64) -> Result<Seconds, E> {
        self.visit_str(&seconds.to_string())
    }
}

//! Names what an allocation is an amount of.

use std::fmt;
use std::str::FromStr;

use arrayvec::ArrayString;
use serde::{Deserialize, Serialize};

pub const MAX_NAME_BYTES: usize = 32;

/// Storage sorts last, since it must lie within the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Resource {
    Cpu,
    Gpu,
    /// A unit that the centre's rules define.
    Own(ArrayString<MAX_NAME_BYTES>),
    Storage,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("\"{0:.60}\" is not cpu, gpu, storage or the name of one of the centre's units")]
pub struct BadUnitName(String);

impl Resource {
    pub const BUILT_IN: [Self; 3] = [Self::Cpu, Self::Gpu, Self::Storage];

    pub fn as_str(&self) -> &str {
        match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::Own(name) => name,
            Self::Storage => "storage",
        }
    }

    /// Its name in a sentence, unless the centre has a word for it. `Units::label` knows those.
    pub fn label(&self) -> &str {
        match self {
            Self::Cpu => "CPU",
            Self::Gpu => "GPU",
            Self::Own(name) => name,
            Self::Storage => "Storage",
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Resource {
    type Err = BadUnitName;

    fn from_str(text: &str) -> Result<Self, BadUnitName> {
        if let Some(known) =
            Self::BUILT_IN.iter().find(|known| known.as_str().eq_ignore_ascii_case(text))
        {
            return Ok(*known);
        }
        let is_name = text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let name = ArrayString::from(&text.to_ascii_lowercase()).ok().filter(|_| is_name);
        name.map(Self::Own).ok_or_else(|| BadUnitName(text.to_owned()))
    }
}

impl TryFrom<String> for Resource {
    type Error = BadUnitName;

    fn try_from(text: String) -> Result<Self, BadUnitName> {
        text.parse()
    }
}

impl From<Resource> for String {
    fn from(resource: Resource) -> Self {
        resource.to_string()
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Resource {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Resource".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "type": "string",
            "description": "`cpu`, `gpu`, `storage`, or a unit of the centre's own from `GET /units`.",
            "anyOf": [{ "enum": ["cpu", "gpu", "storage"] }, { "pattern": "^[A-Za-z][A-Za-z0-9_-]{0,31}$" }],
        })
    }
}

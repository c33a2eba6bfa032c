//! What a usage report counts.

use std::fmt;
use std::str::FromStr;

use purser_domain::Resource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A unit that jobs are charged in, such as `cpu` or `gpu`; or `cores`, `normalized` or `gpus`,
/// which are the time of hardware, whatever it cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("anyOf" = [{ "enum": ["cpu", "gpu", "cores", "normalized", "gpus"] }, { "type": "string" }]))]
pub enum Measure {
    /// The charges in the centre's first unit.
    #[default]
    Usual,
    /// Net of refunds.
    Charge(Resource),
    Cores,
    /// Core time, times the partition's score per core / 10.
    Normalized,
    Gpus,
}

impl Measure {
    pub const OF_HARDWARE: [Self; 3] = [Self::Cores, Self::Normalized, Self::Gpus];

    pub fn as_str(&self) -> &str {
        match self {
            Self::Usual => "",
            Self::Charge(unit) => unit.as_str(),
            Self::Cores => "cores",
            Self::Normalized => "normalized",
            Self::Gpus => "gpus",
        }
    }

    pub fn is_charge(self) -> bool {
        !Self::OF_HARDWARE.contains(&self)
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Measure {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let hardware = Self::OF_HARDWARE
            .into_iter()
            .chain([Self::Usual])
            .find(|known| known.as_str().eq_ignore_ascii_case(text));
        let measure = hardware.or_else(|| text.parse().ok().map(Self::Charge));
        measure.ok_or_else(|| {
            format!(
                "\"{text:.60}\" is not cpu, gpu, cores, normalized, gpus or a unit of the centre"
            )
        })
    }
}

impl TryFrom<String> for Measure {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Measure> for String {
    fn from(measure: Measure) -> Self {
        measure.to_string()
    }
}

//! What an allocation's use has done to its jobs.

use serde::{Deserialize, Serialize};

text_enum! {
    /// Which jobs may start.
    #[derive(Default)]
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    pub enum Admitted {
        #[default]
        All = "run",
        OnlyFree = "only_free",
        Nothing = "refuse",
    }
}

/// Where an allocation stands on its ladder: the steps that it has reached, taken together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Rung {
    pub jobs: Admitted,
    /// The QOS to which waiting and new jobs are moved.
    pub qos: Option<String>,
    /// The QOS that a step has opened. Their jobs are not moved.
    pub open_qos: Vec<String>,
    /// Jobs under these are refused.
    pub closed_qos: Vec<String>,
}

impl Rung {
    pub fn is_closed(&self, qos: Option<&str>) -> bool {
        self.closed_qos.iter().any(|closed| Some(closed.as_str()) == qos)
    }

    /// The QOS under which a job that asked for `asked` must run instead, if any.
    pub fn lowers(&self, asked: &str) -> Option<&str> {
        self.qos
            .as_deref()
            .filter(|low| *low != asked && self.open_qos.iter().all(|open| open != asked))
    }
}

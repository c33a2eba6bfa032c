//! The messages about reservations and maintenance between the portal and a cluster's agent.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// Begins the name of each reservation that the portal makes in Slurm. The agent touches no other.
pub const NAME_PREFIX: &str = "purser-";

text_enum! {
    pub enum ReservationState {
        Requested = "requested",
        /// A manager has proposed another time.
        Proposed = "proposed",
        Approved = "approved",
        Ended = "ended",
        Declined = "declined",
        Withdrawn = "withdrawn",
        /// Its start came before a decision.
        Lapsed = "lapsed",
        Cancelled = "cancelled",
    }
}

impl ReservationState {
    pub fn is_undecided(self) -> bool {
        self <= Self::Proposed
    }
}

text_enum! {
    pub enum BlockStage {
        Asked = "asked",
        /// Its price is held.
        Booked = "booked",
        Ended = "ended",
        Cancelled = "cancelled",
    }
}

/// A reservation as Slurm should have it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "ReservationOrder"))]
pub struct Order {
    pub name: String,
    pub revision: i32,
    /// If not, it is to be removed.
    pub is_wanted: bool,
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    /// `null` for the whole cluster.
    pub partition: Option<String>,
    /// `null` for maintenance, which takes all nodes and is root's alone.
    pub holder: Option<Holder>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "ReservationHolder")
)]
pub struct Holder {
    pub account: String,
    /// Empty for all who have the account.
    pub users: Vec<String>,
    pub nodes: i64,
}

/// What Slurm has made of an order, as read back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "ReservationGrant"))]
pub struct Grant {
    pub name: String,
    /// Of the order.
    pub revision: i32,
    pub exists: bool,
    /// Once it has begun, only those that can run its jobs.
    pub nodes: i64,
    pub node_list: Option<String>,
    /// In Slurm's words.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Grants {
    pub grants: Vec<Grant>,
}

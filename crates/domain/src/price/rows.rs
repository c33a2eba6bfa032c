//! Rate rows, and how those that match a job combine into its rate.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Factor, Factors, Rate};
use crate::{Fraction, Resource, Units};

/// Weights by the name of a TRES. That of `mem` is for a GiB.
pub type PerHour = BTreeMap<String, Fraction>;

text_enum! {
    #[derive(Default)]
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    pub enum Combine {
        #[default]
        Sum = "sum",
        Max = "max",
    }
}

text_enum! {
    #[derive(Default)]
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    pub enum Round {
        #[default]
        Never = "never",
        Up = "up",
        Down = "down",
    }
}

/// One `[[rate]]` of the centre's rules. A condition that is absent or empty always holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct RateRow {
    pub cluster: Option<String>,
    pub partition: Vec<String>,
    pub qos: Vec<String>,
    pub account: Vec<String>,
    pub from_nodes: Option<i64>,
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
    /// True for reserved nodes only, and false for jobs only.
    pub reserved: Option<bool>,
    pub unit: Option<Resource>,
    pub per_hour: Option<PerHour>,
    pub combine: Option<Combine>,
    pub round: Option<Round>,
    pub factor: Option<Fraction>,
    pub minimum_minutes: Option<i64>,
    /// It is the factor of one partition or one QOS, set under Partitions.
    pub from_page: bool,
}

/// What the conditions of a row are tested on.
#[derive(Clone, Copy, Debug)]
pub struct Circumstances<'a> {
    pub cluster: &'a str,
    pub partition: &'a str,
    /// Charged where no row names a unit.
    pub partition_resource: Resource,
    pub account: &'a str,
    pub qos: Option<&'a str>,
    pub nodes: Option<i64>,
    pub started_at: DateTime<Utc>,
    pub is_reserved_block: bool,
}

impl RateRow {
    pub fn is_in_force(&self, at: DateTime<Utc>) -> bool {
        self.since.is_none_or(|since| since <= at) && self.until.is_none_or(|until| at < until)
    }

    pub fn is_for(&self, cluster: &str, partition: &str) -> bool {
        self.cluster.as_ref().is_none_or(|name| name == cluster)
            && admits(&self.partition, Some(partition))
    }

    /// Whether it applies to every job of its partitions while it is in force.
    pub fn is_for_every_job(&self) -> bool {
        (self.qos.is_empty() && self.account.is_empty() && self.reserved != Some(true))
            && self.from_nodes.is_none()
    }

    fn matches_but_for_nodes(&self, job: &Circumstances) -> bool {
        self.is_for(job.cluster, job.partition)
            && admits(&self.qos, job.qos)
            && admits(&self.account, Some(job.account))
            && self.is_in_force(job.started_at)
            && self.reserved.is_none_or(|reserved| reserved == job.is_reserved_block)
    }
}

fn admits(listed: &[String], name: Option<&str>) -> bool {
    listed.is_empty() || listed.iter().any(|listed| Some(listed.as_str()) == name)
}

impl Rate {
    /// Applies each row that matches, in order. Later keys replace earlier ones, but factors multiply.
    pub fn of<'a>(
        rows: impl IntoIterator<Item = &'a RateRow>,
        units: &Units,
        job: &Circumstances,
    ) -> Self {
        let (mut rate, mut per_hour) =
            (Self::billing(job.partition_resource, Factors::STANDARD), None);
        for row in rows.into_iter().filter(|row| row.matches_but_for_nodes(job)) {
            match (row.from_nodes, job.nodes) {
                (Some(_), None) => rate.lacks_nodes = true,
                (Some(least), Some(nodes)) if nodes < least => continue,
                _ => {}
            }
            match row.factor {
                Some(factor) if row.from_page => {
                    let of = if row.qos.is_empty() {
                        &mut rate.page.partition
                    } else {
                        &mut rate.page.qos
                    };
                    *of = Factor::nearest(factor);
                }
                factor => rate.factors.extend(factor.filter(|factor| *factor != Fraction::ONE)),
            }
            rate.named_unit = row.unit.or(rate.named_unit);
            per_hour = row.per_hour.as_ref().or(per_hour);
            rate.combine = row.combine.unwrap_or(rate.combine);
            rate.round = row.round.unwrap_or(rate.round);
            rate.minimum_minutes = row.minimum_minutes.unwrap_or(rate.minimum_minutes);
        }
        rate.resource = rate.named_unit.unwrap_or(job.partition_resource);
        Self { parts: units.parts(rate.resource), per_hour: per_hour.cloned(), ..rate }
    }
}

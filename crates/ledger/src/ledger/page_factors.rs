//! The dated factors that are set under Partitions, as they are stored and as rate rows.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use purser_domain::price::RateRow;
use purser_domain::{Factor, text_enum};
use serde::Deserialize;

text_enum! {
    pub enum Subject {
        Partition = "partition",
        Qos = "qos",
    }
}

purser_domain::text_schema!(Subject);

/// It holds until the next one for the same partition or QOS.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct DatedFactor {
    pub subject: Subject,
    pub name: String,
    pub valid_from: DateTime<Utc>,
    #[serde(rename = "thousandths")]
    pub factor: Factor,
}

impl DatedFactor {
    pub fn is_beside(&self, other: &Self) -> bool {
        (self.subject, &self.name) == (other.subject, &other.name)
    }
}

/// Of two factors with one date, the later in the list counts.
pub fn rows(cluster: &str, factors: &[DatedFactor]) -> Vec<RateRow> {
    let in_order = BTreeMap::from_iter(
        factors.iter().map(|dated| ((dated.subject, &dated.name, dated.valid_from), dated)),
    );
    let in_order = Vec::from_iter(in_order.into_values());
    let row = |(index, dated): (usize, &&DatedFactor)| {
        let names =
            |subject| Vec::from_iter((dated.subject == subject).then(|| dated.name.clone()));
        RateRow {
            cluster: Some(cluster.to_owned()),
            partition: names(Subject::Partition),
            qos: names(Subject::Qos),
            since: Some(dated.valid_from).filter(|since| *since > DateTime::UNIX_EPOCH),
            until: in_order
                .get(index + 1)
                .filter(|next| next.is_beside(dated))
                .map(|next| next.valid_from),
            factor: Some(dated.factor.into()),
            from_page: true,
            ..RateRow::default()
        }
    };
    in_order.iter().enumerate().map(row).collect()
}

/// Replaces the factors of each partition and QOS that these rows name, and keeps the others.
pub fn replaced(cluster: &str, stored: &[DatedFactor], rows: &[RateRow]) -> Vec<DatedFactor> {
    let own = Vec::from_iter(rows.iter().filter(|row| row.cluster.as_deref() == Some(cluster)));
    let mut steps = BTreeMap::new();
    for row in &own {
        let (subject, names) = if row.qos.is_empty() {
            (Subject::Partition, &row.partition)
        } else {
            (Subject::Qos, &row.qos)
        };
        for valid_from in row.until.into_iter().chain([row.since.unwrap_or(DateTime::UNIX_EPOCH)]) {
            let then = own.iter().rfind(|other| {
                (&other.partition, &other.qos) == (&row.partition, &row.qos)
                    && other.is_in_force(valid_from)
            });
            let factor = then.and_then(|row| row.factor).map_or(Factor::ONE, Factor::nearest);
            steps.insert(
                (subject, names.concat(), valid_from),
                DatedFactor { subject, name: names.concat(), valid_from, factor },
            );
        }
    }
    let kept = stored.iter().filter(|old| !steps.values().any(|new| new.is_beside(old)));
    kept.cloned().chain(steps.values().cloned()).collect()
}

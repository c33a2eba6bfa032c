//! What a cluster's runs cost and which resource they spend.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use purser_domain::price::Weights;
use purser_domain::run::Details;
use purser_domain::scheduler::{self, Balances};
use purser_domain::{ClusterId, Factor, PartitionId, ProjectId, Rate, Resource};
use sqlx::types::Json;

use super::factors::Subject;
use crate::Result;
use crate::portal::Tx;

/// The first key of the advisory lock on a tariff; the second is the cluster.
const TARIFF_LOCK: i32 = 1;

pub(crate) struct PartitionTerms {
    pub name: String,
    pub resource: Resource,
    pub confirmed: bool,
    pub weights: Weights,
}

pub(crate) struct DatedFactor {
    pub subject: String,
    pub name: String,
    pub valid_from: DateTime<Utc>,
    pub factor: Factor,
}

struct PaidReservation {
    name: String,
    starts_at: DateTime<Utc>,
    ends_at: DateTime<Utc>,
}

pub(crate) struct Tariff {
    partitions: HashMap<PartitionId, PartitionTerms>,
    pub factors: Vec<DatedFactor>,
    reservations: Vec<PaidReservation>,
    is_enforced: bool,
    /// Projects whose mode is not the cluster's.
    exceptions: Vec<ProjectId>,
}

/// Waits for the cluster's bookings in flight, and keeps new ones out until the commit. Without
/// it, a booking could use the old terms and be missed by the rebooking that follows the change.
pub(crate) async fn lock_for_change(tx: &mut Tx, cluster: ClusterId) -> Result<()> {
    let lock = sqlx::query!("select from pg_advisory_xact_lock($1, $2)", TARIFF_LOCK, cluster.0);
    lock.execute(&mut **tx).await?;
    Ok(())
}

impl Tariff {
    /// The tariff stays as read until the transaction ends. Any number of readers share the lock.
    pub async fn read(tx: &mut Tx, cluster: ClusterId) -> Result<Self> {
        sqlx::query!("select from pg_advisory_xact_lock_shared($1, $2)", TARIFF_LOCK, cluster.0)
            .execute(&mut **tx)
            .await?;
        let partitions = sqlx::query!(
            r#"select id, name, resource as "resource: Resource", confirmed,
                weights as "weights: Json<Weights>"
            from partitions where cluster_id = $1"#,
            cluster.0
        )
        .fetch_all(&mut **tx)
        .await?;
        let factors = sqlx::query_as!(
            DatedFactor,
            "select subject, name, valid_from, thousandths as factor
            from charge_factors where cluster_id = $1",
            cluster.0
        )
        .fetch_all(&mut **tx)
        .await?;
        let reservations = sqlx::query_as!(
            PaidReservation,
            "select name, starts_at, ends_at from paid_reservations where cluster_id = $1",
            cluster.0
        )
        .fetch_all(&mut **tx)
        .await?;

        let modes = sqlx::query!(
            r#"select mode = 'enforce' as "is_enforced!",
                array(select project_id from project_modes where cluster_id = c.id and mode <> c.mode)
                    as "exceptions!: Vec<ProjectId>"
            from clusters c where id = $1"#,
            cluster.0
        )
        .fetch_one(&mut **tx)
        .await?;
        let (is_enforced, exceptions) = (modes.is_enforced, modes.exceptions);

        let partitions = partitions.into_iter().map(|row| {
            let weights = row.weights.map(|json| json.0).unwrap_or_default();
            let (name, resource, confirmed) = (row.name, row.resource, row.confirmed);
            (row.id.into(), PartitionTerms { name, resource, confirmed, weights })
        });
        Ok(Self {
            partitions: partitions.collect(),
            factors,
            reservations,
            is_enforced,
            exceptions,
        })
    }

    pub fn enforces(&self, project: ProjectId) -> bool {
        self.is_enforced != self.exceptions.contains(&project)
    }

    /// As it stands at one moment, with no accounts yet.
    pub fn terms(&self, at: DateTime<Utc>) -> Balances {
        let partitions = self.partitions.values().map(|it| {
            let factor = self.factor(Subject::Partition, &it.name, at);
            let (resource, confirmed) = (it.resource, it.confirmed);
            (it.name.clone(), scheduler::PartitionTerms { resource, confirmed, factor })
        });
        let qos = self.factors.iter().filter(|it| it.subject == Subject::Qos.as_str());
        let paid = self.reservations.iter().filter(|it| at < it.ends_at);
        Balances {
            partitions: partitions.collect(),
            qos_factors: qos
                .map(|it| (it.name.clone(), self.factor(Subject::Qos, &it.name, at)))
                .collect(),
            paid_reservations: paid.map(|it| it.name.clone()).collect(),
            is_enforced: self.is_enforced,
            accounts: Default::default(),
        }
    }

    pub fn has_partition(&self, id: PartitionId) -> bool {
        self.partitions.contains_key(&id)
    }

    pub fn partition(&self, id: PartitionId) -> &PartitionTerms {
        &self.partitions[&id]
    }

    pub fn rate(&self, partition: PartitionId, details: &Details, at: DateTime<Utc>) -> Rate {
        let is_paid_for = self.reservations.iter().any(|paid| {
            details.reservation.as_ref() == Some(&paid.name)
                && (paid.starts_at..paid.ends_at).contains(&at)
        });
        if is_paid_for {
            return Rate::FREE;
        }
        let qos = details.qos.as_deref();
        Rate {
            partition: self.factor(Subject::Partition, &self.partition(partition).name, at),
            qos: qos.map_or(Factor::ONE, |qos| self.factor(Subject::Qos, qos, at)),
        }
    }

    fn factor(&self, subject: Subject, name: &str, at: DateTime<Utc>) -> Factor {
        self.factors
            .iter()
            .filter(|it| it.subject == subject.as_str() && it.name == name && it.valid_from <= at)
            .max_by_key(|it| it.valid_from)
            .map_or(Factor::ONE, |it| it.factor)
    }
}

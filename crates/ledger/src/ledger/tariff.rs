//! What a cluster's runs cost and which resource they spend.

use std::collections::HashMap;
use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use purser_domain::run::Details;
use purser_domain::scheduler::{self, Balances};
use purser_domain::weights::Weights;
use purser_domain::{ClusterId, Factor, PartitionId, ProjectId, Rate, Resource};
use purser_platform::Result;
use purser_platform::portal::Tx;
use serde::Deserialize;
use sqlx::types::Json;

use super::factors::Subject;

/// The first key of the advisory lock on a tariff; the second is the cluster.
const TARIFF_LOCK: i32 = 1;

#[derive(Deserialize)]
pub struct PartitionTerms {
    pub name: String,
    pub resource: Resource,
    pub confirmed: bool,
    weights: Option<Weights>,
}

impl PartitionTerms {
    /// Returns the weights for exports without TRES; by default, they count the resource spent.
    pub fn weights(&self) -> &Weights {
        static USUAL: LazyLock<[Weights; 2]> =
            LazyLock::new(|| [Resource::Cpu, Resource::Gpu].map(Weights::usual_for));
        self.weights.as_ref().unwrap_or(&USUAL[usize::from(self.resource == Resource::Gpu)])
    }
}

#[derive(Deserialize)]
pub struct DatedFactor {
    pub subject: String,
    pub name: String,
    pub valid_from: DateTime<Utc>,
    #[serde(rename = "thousandths")]
    pub factor: Factor,
}

#[derive(Deserialize)]
struct PaidReservation {
    name: String,
    starts_at: DateTime<Utc>,
    ends_at: DateTime<Utc>,
}

#[derive(Deserialize)]
pub struct Tariff {
    partitions: HashMap<PartitionId, PartitionTerms>,
    pub factors: Vec<DatedFactor>,
    reservations: Vec<PaidReservation>,
    is_enforced: bool,
    /// Projects whose mode is not the cluster's.
    exceptions: Vec<ProjectId>,
}

/// Waits for the cluster's bookings in flight, and keeps new ones out until the commit. Without
/// it, a booking could use the old terms and be missed by the rebooking that follows the change.
pub async fn lock_for_change(tx: &mut Tx, cluster: ClusterId) -> Result<()> {
    let lock = sqlx::query!("select from pg_advisory_xact_lock($1, $2)", TARIFF_LOCK, cluster.0);
    lock.execute(&mut **tx).await?;
    Ok(())
}

impl Tariff {
    /// Reads the tariff under a shared lock, so that it cannot change until the transaction ends.
    pub async fn read(tx: &mut Tx, cluster: ClusterId) -> Result<Self> {
        Self::select(tx, cluster, true).await
    }

    /// Reads the tariff for holds. Paid reservations pile up over the years, and few jobs name one.
    pub async fn read_without_reservations(tx: &mut Tx, cluster: ClusterId) -> Result<Self> {
        Self::select(tx, cluster, false).await
    }

    pub async fn add_reservations(
        &mut self,
        tx: &mut Tx,
        cluster: ClusterId,
        names: &[&str],
    ) -> Result<()> {
        if !names.is_empty() {
            let paid = sqlx::query_as!(
                PaidReservation,
                "select name, starts_at, ends_at from paid_reservations
                where cluster_id = $1 and name = any($2)",
                cluster.0,
                names as _
            );
            self.reservations.extend(paid.fetch_all(&mut **tx).await?);
        }
        Ok(())
    }

    async fn select(tx: &mut Tx, cluster: ClusterId, with_reservations: bool) -> Result<Self> {
        sqlx::query!("select from pg_advisory_xact_lock_shared($1, $2)", TARIFF_LOCK, cluster.0)
            .execute(&mut **tx)
            .await?;
        // One statement, because a hold's time goes on round trips.
        let tariff = sqlx::query_scalar!(
            r#"select json_build_object(
                'is_enforced', mode = 'enforce',
                'exceptions', array(
                    select project_id from project_modes where cluster_id = $1 and mode <> c.mode),
                'partitions', (
                    select coalesce(json_object_agg(id, json_strip_nulls(json_build_object(
                        'name', name, 'resource', resource, 'confirmed', confirmed,
                        'weights', weights))), '{}')
                    from partitions where cluster_id = $1),
                'factors', array(select to_json(f) from charge_factors f where cluster_id = $1),
                'reservations', array(select to_json(r) from paid_reservations r
                    where cluster_id = $1 and $2)
            ) as "tariff!: Json<Tariff>" from clusters c where id = $1"#,
            cluster.0,
            with_reservations
        );
        Ok(tariff.fetch_one(&mut **tx).await?.0)
    }

    pub fn enforces(&self, project: ProjectId) -> bool {
        self.is_enforced != self.exceptions.contains(&project)
    }

    /// Returns the terms in force at one moment, as `Balances` without any accounts.
    pub fn terms(&self, at: DateTime<Utc>) -> Balances {
        let partitions = self.partitions.values().map(|terms| {
            let factor = self.factor(Subject::Partition, &terms.name, at);
            let (resource, confirmed) = (terms.resource, terms.confirmed);
            (terms.name.clone(), scheduler::PartitionTerms { resource, confirmed, factor })
        });
        let qos = self.factors.iter().filter(|dated| dated.subject == Subject::Qos.as_str());
        let paid = self.reservations.iter().filter(|paid| at < paid.ends_at);
        Balances {
            partitions: partitions.collect(),
            qos_factors: qos
                .map(|dated| (dated.name.clone(), self.factor(Subject::Qos, &dated.name, at)))
                .collect(),
            paid_reservations: paid.map(|paid| paid.name.clone()).collect(),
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
            details.reservations().any(|name| name == paid.name)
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

    /// Returns the rate of a job submitted now. A job in a paid reservation starts when that does.
    pub fn rate_ahead(
        &self,
        partition: PartitionId,
        details: &Details,
        now: DateTime<Utc>,
    ) -> Rate {
        let named = self
            .reservations
            .iter()
            .filter(|paid| details.reservations().any(|name| name == paid.name));
        let start = named.filter(|paid| now < paid.ends_at).map(|paid| paid.starts_at).min();
        self.rate(partition, details, start.map_or(now, |start| start.max(now)))
    }

    fn factor(&self, subject: Subject, name: &str, at: DateTime<Utc>) -> Factor {
        self.stored(subject, name, at).unwrap_or(Factor::ONE)
    }

    pub fn stored(&self, subject: Subject, name: &str, at: DateTime<Utc>) -> Option<Factor> {
        self.factors
            .iter()
            .filter(|dated| {
                dated.subject == subject.as_str() && dated.name == name && dated.valid_from <= at
            })
            .max_by_key(|dated| dated.valid_from)
            .map(|dated| dated.factor)
    }
}

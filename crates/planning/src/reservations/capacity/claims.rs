//! What has a claim on a partition's nodes, and how many that leaves.

use std::collections::HashMap;

use chrono::{DateTime, Datelike, Duration, Utc};
use chrono_tz::Tz;
use purser_domain::reservation::NAME_PREFIX;
use purser_domain::snapshot::{Node, Reservation};
use purser_domain::weights::{OtherTres, Size};
use purser_domain::{ProjectId, ReservationId};
use purser_ledger::clusters;
use purser_ledger::clusters::partitions::Partition;
use purser_ledger::clusters::snapshots;
use purser_platform::local_time::Span;
use purser_platform::{Actor, Error, Portal, Result};
use purser_slurm::hostlist;
use sqlx::PgConnection;

use crate::reservations::schedule::{days_later, overlap};

/// Of one partition. They are known by their places in it.
pub(in crate::reservations) struct Nodes {
    pub partition: Partition,
    pub count: usize,
    pub out_of_service: usize,
    /// As the agent listed them.
    listed: Vec<Node>,
    places: HashMap<String, usize>,
    /// For each partition, this one too, those of these nodes that it has.
    shared: HashMap<String, Vec<usize>>,
    made_in_slurm: Vec<Reservation>,
    /// In which Slurm repeats them.
    zone: Tz,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::reservations) enum Claimant {
    Project(ReservationId, ProjectId, String),
    Maintenance(String),
    /// Made outside the portal, under this name.
    Outside(String),
}

pub(in crate::reservations) struct Claim {
    pub claimant: Claimant,
    pub span: Span,
    /// The nodes that it is known to have.
    fixed: Vec<usize>,
    /// How many more Slurm has yet to pick, and from which.
    floating: usize,
    reach: Vec<usize>,
}

impl Claim {
    pub fn nodes(&self) -> usize {
        self.fixed.len() + self.floating.min(self.reach.len())
    }
}

impl Nodes {
    /// What Slurm would bill a job for so many whole nodes. Where they differ, each is their mean.
    pub fn billing(&self, nodes: i64) -> i64 {
        let weights = self.partition.weights.clone().unwrap_or_default();
        if let (Some(it), true) = (self.partition.hardware, self.listed.is_empty()) {
            let each = [it.cores_per_node, it.memory_gib_per_node * 1024, it.gpus_per_node];
            let [cpus, memory_mib, gpus] = each.map(|it| it.saturating_mul(nodes));
            return weights.billing(Size { cpus, memory_mib, gpus, nodes });
        }
        let share = |all: f64| all * nodes as f64 / self.count as f64;
        let sum = |part: fn(&Node) -> i64| {
            share(self.listed.iter().map(|it| part(it) as f64).sum()).round() as i64
        };
        let (cpus, memory_mib, gpus) =
            (sum(|it| it.cpus), sum(|it| it.memory_mib), sum(|it| it.gpus));
        let mut others = OtherTres::new();
        for (name, count) in self.listed.iter().flat_map(Node::other_tres) {
            *others.entry(name).or_default() += count;
        }
        others.values_mut().for_each(|it| *it = share(*it));
        weights.billing_with(Size { cpus, memory_mib, gpus, nodes }, &others)
    }

    /// Without an agent, it has the nodes that a manager entered, and shares none.
    pub async fn of(portal: &Portal, partition: Partition) -> Result<Self> {
        let listed = snapshots::nodes(portal, partition.cluster_id).await?;
        let listed = listed.map(|it| it.content).unwrap_or_default();
        let own: Vec<Node> =
            listed.iter().filter(|it| it.partitions.contains(&partition.name)).cloned().collect();
        let count = match (own.len(), partition.hardware) {
            (0, Some(hardware)) => hardware.nodes.max(0) as usize,
            (count, _) => count,
        };
        if count == 0 {
            let message = format!(
                "The portal does not know the nodes of {}. Ask a manager to connect the cluster or to enter them",
                partition.name
            );
            return Err(Error::conflict("size_unknown", "partition", message));
        }
        let mut shared: HashMap<String, Vec<usize>> = HashMap::new();
        for (place, node) in own.iter().enumerate() {
            node.partitions.iter().for_each(|it| shared.entry(it.clone()).or_default().push(place));
        }
        shared.insert(partition.name.clone(), (0..count).collect());
        let made = snapshots::reservations(portal, partition.cluster_id).await?;
        let mut made_in_slurm = made.map(|it| it.content).unwrap_or_default();
        made_in_slurm.retain(|it| !it.name.starts_with(NAME_PREFIX));
        let cluster = clusters::by_id(portal, &Actor::system(), partition.cluster_id).await?;
        Ok(Self {
            count,
            out_of_service: own.iter().filter(|it| !it.is_up).count(),
            places: own.iter().map(|it| it.name.clone()).zip(0..).collect(),
            listed: own,
            zone: purser_platform::local_time::zone_or_utc(cluster.timezone.as_deref()),
            partition,
            shared,
            made_in_slurm,
        })
    }

    fn shared_with(&self, partition: Option<&str>) -> Vec<usize> {
        self.shared.get(partition.unwrap_or(&self.partition.name)).cloned().unwrap_or_default()
    }

    /// How many nodes a list names, and those of them that are this partition's.
    fn among(&self, list: &str) -> (usize, Vec<usize>) {
        if list == "ALL" {
            return (self.count, self.shared_with(None));
        }
        let names = hostlist::expand(list).unwrap_or_default();
        (names.len(), names.iter().filter_map(|it| self.places.get(it).copied()).collect())
    }

    /// In order of start. Under the tariff's lock, no other can be added meanwhile.
    pub async fn claims(
        &self,
        db: &mut PgConnection,
        within: &Span,
        except: Option<ReservationId>,
    ) -> Result<Vec<Claim>> {
        let blocks = sqlx::query!(
            "select r.id, project_id, p.name as project, t.name as partition, nodes, node_list,
                b.starts_at, b.ends_at
            from reservation_blocks b join reservations r on r.id = reservation_id
            join projects p on p.id = project_id join partitions t on t.id = partition_id
            where stage = 'booked' and t.cluster_id = $1 and b.starts_at < $3 and b.ends_at > $2
                and r.id is distinct from $4",
            self.partition.cluster_id.0,
            within.start,
            within.end,
            except as _
        );
        let mut claims = Vec::new();
        for it in blocks.fetch_all(&mut *db).await? {
            let (picked, fixed) = match (&it.node_list, self.places.is_empty()) {
                (Some(list), false) => self.among(list),
                _ => Default::default(),
            };
            claims.push(Claim {
                claimant: Claimant::Project(it.id.into(), it.project_id.into(), it.project),
                span: it.starts_at..it.ends_at,
                fixed,
                floating: (it.nodes as usize).saturating_sub(picked),
                reach: self.shared_with(Some(&it.partition)),
            });
        }
        let maintenance = sqlx::query!(
            r#"select title, t.name as "partition?", starts_at, ends_at
            from maintenance m left join partitions t on t.id = partition_id
            where m.cluster_id = $1 and not is_cancelled and starts_at < $3 and ends_at > $2"#,
            self.partition.cluster_id.0,
            within.start,
            within.end
        );
        let fixed =
            |claimant, span, fixed| Claim { claimant, span, fixed, floating: 0, reach: Vec::new() };
        for it in maintenance.fetch_all(db).await? {
            let nodes = self.shared_with(it.partition.as_deref());
            claims.push(fixed(Claimant::Maintenance(it.title), it.starts_at..it.ends_at, nodes));
        }
        for it in &self.made_in_slurm {
            let nodes =
                it.properties.get("Nodes").map(|list| self.among(list).1).unwrap_or_default();
            let claimant = match it.has_flag("MAINT") {
                true => Claimant::Maintenance("Maintenance".to_owned()),
                false => Claimant::Outside(it.name.clone()),
            };
            let spans = recurrences(it, within, self.zone);
            claims
                .extend(spans.into_iter().map(|span| fixed(claimant.clone(), span, nodes.clone())));
        }
        claims.retain(|it| it.nodes() > 0);
        claims.sort_by_key(|it| it.span.start);
        Ok(claims)
    }

    /// How many are sure to be free throughout. A claim whose nodes Slurm has yet to pick is taken
    /// to get those that this partition shares with its own, as it well may.
    pub fn free(&self, claims: &[Claim], span: &Span) -> i64 {
        let rivals: Vec<&Claim> = claims.iter().filter(|it| overlap(&it.span, span)).collect();
        let mut is_taken = vec![false; self.count];
        rivals.iter().flat_map(|it| &it.fixed).for_each(|&node| is_taken[node] = true);
        let floating = rivals.iter().filter(|it| it.floating > 0).map(|it| {
            (&it.span, it.floating.min(it.reach.iter().filter(|&&node| !is_taken[node]).count()))
        });
        let floating: Vec<(&Span, usize)> = floating.collect();
        let at = |moment: DateTime<Utc>| {
            floating.iter().filter(|it| it.0.contains(&moment)).map(|it| it.1).sum::<usize>()
        };
        let peak = floating.iter().map(|it| at(it.0.start.max(span.start))).max().unwrap_or(0);
        is_taken.iter().filter(|it| !**it).count().saturating_sub(peak) as i64
    }
}

/// Slurm shows only the next turn of a reservation that repeats.
fn recurrences(reservation: &Reservation, within: &Span, zone: Tz) -> Vec<Span> {
    let first = reservation.starts_at..reservation.ends_at;
    let comes = |days: i64, start: DateTime<Utc>| {
        let is_weekend = start.with_timezone(&zone).weekday().number_from_monday() > 5;
        days == 0
            || reservation.has_flag("DAILY")
            || reservation.has_flag(if is_weekend { "WEEKEND" } else { "WEEKDAY" })
            || (reservation.has_flag("WEEKLY") && days % 7 == 0)
    };
    let length = (first.end - first.start).max(Duration::zero());
    let days = (within.start - first.end).num_days().max(2) - 1
        ..=(within.end - first.start).num_days() + 1;
    let later = days.filter(|_| length < Duration::days(7));
    let turns =
        [0].into_iter().chain(later).map(|days| (days, days_later(first.start, days, zone)));
    let spans =
        turns.filter(|(days, start)| comes(*days, *start)).map(|(_, start)| start..start + length);
    spans.filter(|it| overlap(it, within)).collect()
}

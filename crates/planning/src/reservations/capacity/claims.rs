//! Finds the reservations and maintenance that claim a partition's nodes, and counts the rest.

use std::collections::HashMap;

use chrono::{DateTime, Datelike, Duration, Utc};
use chrono_tz::Tz;
use purser_domain::price::Allotment;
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

/// The nodes of one partition. Each is identified by its index in the partition.
pub(in crate::reservations) struct Nodes {
    pub partition: Partition,
    pub count: usize,
    pub out_of_service: usize,
    /// As the agent listed them.
    listed: Vec<Node>,
    places: HashMap<String, usize>,
    /// By partition name (this one's too), the indices of these nodes that the partition has.
    shared: HashMap<String, Vec<usize>>,
    made_in_slurm: Vec<Reservation>,
    /// The time zone in which Slurm repeats its own reservations.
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
    /// What a job with so many whole nodes would have. Where they differ, each is their mean.
    pub fn allotment(&self, nodes: i64) -> Allotment {
        let weights = self.partition.weights.clone().unwrap_or_default();
        if let (Some(hardware), true) = (self.partition.hardware, self.listed.is_empty()) {
            let each = [
                hardware.cores_per_node,
                hardware.memory_gib_per_node * 1024,
                hardware.gpus_per_node,
            ];
            let [cpus, memory_mib, gpus] = each.map(|amount| amount.saturating_mul(nodes));
            let size = Size { cpus, memory_mib, gpus, nodes };
            return Allotment::of_size(weights.billing(size), size, &OtherTres::new());
        }
        let share = |all: f64| all * nodes as f64 / self.count as f64;
        let sum = |part: fn(&Node) -> i64| {
            share(self.listed.iter().map(|node| part(node) as f64).sum()).round() as i64
        };
        let (cpus, memory_mib, gpus) =
            (sum(|node| node.cpus), sum(|node| node.memory_mib), sum(|node| node.gpus));
        let mut others = OtherTres::new();
        for (name, count) in self.listed.iter().flat_map(Node::other_tres) {
            *others.entry(name).or_default() += count;
        }
        others.values_mut().for_each(|count| *count = share(*count));
        let size = Size { cpus, memory_mib, gpus, nodes };
        Allotment::of_size(weights.billing_with(size, &others), size, &others)
    }

    /// Loads a partition's nodes. Without an agent, they are those a manager entered, unshared.
    pub async fn of(portal: &Portal, partition: Partition) -> Result<Self> {
        let listed = snapshots::nodes(portal, partition.cluster_id).await?;
        let listed = listed.map(|part| part.content).unwrap_or_default();
        let own: Vec<Node> = listed
            .iter()
            .filter(|node| node.partitions.contains(&partition.name))
            .cloned()
            .collect();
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
            node.partitions
                .iter()
                .for_each(|name| shared.entry(name.clone()).or_default().push(place));
        }
        shared.insert(partition.name.clone(), (0..count).collect());
        let made = snapshots::reservations(portal, partition.cluster_id).await?;
        let mut made_in_slurm = made.map(|part| part.content).unwrap_or_default();
        made_in_slurm.retain(|reservation| !reservation.name.starts_with(NAME_PREFIX));
        let cluster = clusters::by_id(portal, &Actor::system(), partition.cluster_id).await?;
        Ok(Self {
            count,
            out_of_service: own.iter().filter(|node| !node.is_up).count(),
            places: own.iter().map(|node| node.name.clone()).zip(0..).collect(),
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
        (names.len(), names.iter().filter_map(|name| self.places.get(name).copied()).collect())
    }

    /// Loads the claims in order of start. Under the tariff's lock, none can be added meanwhile.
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
        for row in blocks.fetch_all(&mut *db).await? {
            let (picked, fixed) = match (&row.node_list, self.places.is_empty()) {
                (Some(list), false) => self.among(list),
                _ => Default::default(),
            };
            claims.push(Claim {
                claimant: Claimant::Project(row.id.into(), row.project_id.into(), row.project),
                span: row.starts_at..row.ends_at,
                fixed,
                floating: (row.nodes as usize).saturating_sub(picked),
                reach: self.shared_with(Some(&row.partition)),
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
        for row in maintenance.fetch_all(db).await? {
            let nodes = self.shared_with(row.partition.as_deref());
            claims.push(fixed(Claimant::Maintenance(row.title), row.starts_at..row.ends_at, nodes));
        }
        for reservation in &self.made_in_slurm {
            let nodes = reservation
                .properties
                .get("Nodes")
                .map(|list| self.among(list).1)
                .unwrap_or_default();
            let claimant = match reservation.has_flag("MAINT") {
                true => Claimant::Maintenance("Maintenance".to_owned()),
                false => Claimant::Outside(reservation.name.clone()),
            };
            let spans = recurrences(reservation, within, self.zone);
            claims
                .extend(spans.into_iter().map(|span| fixed(claimant.clone(), span, nodes.clone())));
        }
        claims.retain(|claim| claim.nodes() > 0);
        claims.sort_by_key(|claim| claim.span.start);
        Ok(claims)
    }

    /// Counts the nodes that are sure to be free throughout `span`. A claim whose nodes Slurm has
    /// yet to pick is assumed to get those that its partition shares with this one.
    pub fn free(&self, claims: &[Claim], span: &Span) -> i64 {
        let rivals: Vec<&Claim> =
            claims.iter().filter(|claim| overlap(&claim.span, span)).collect();
        let mut is_taken = vec![false; self.count];
        rivals.iter().flat_map(|claim| &claim.fixed).for_each(|&node| is_taken[node] = true);
        let floating = rivals.iter().filter(|claim| claim.floating > 0).map(|claim| {
            (
                &claim.span,
                claim.floating.min(claim.reach.iter().filter(|&&node| !is_taken[node]).count()),
            )
        });
        let floating: Vec<(&Span, usize)> = floating.collect();
        let at = |moment: DateTime<Utc>| {
            floating
                .iter()
                .filter(|claim| claim.0.contains(&moment))
                .map(|claim| claim.1)
                .sum::<usize>()
        };
        let peak =
            floating.iter().map(|claim| at(claim.0.start.max(span.start))).max().unwrap_or(0);
        is_taken.iter().filter(|taken| !**taken).count().saturating_sub(peak) as i64
    }
}

/// Lists a repeating reservation's occurrences, since Slurm shows only the next one.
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
    spans.filter(|span| overlap(span, within)).collect()
}

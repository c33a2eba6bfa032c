mod charging;
mod deciding;
mod maintenance;

use chrono::{DateTime, Duration, Utc};
use purser_domain::reservation::Grant;
use purser_domain::snapshot::{Node, PartitionState, Reservation as InSlurm, Snapshot};
use purser_domain::{AllocationId, ReservationId, Role};
use purser_ledger::clusters::snapshots;
use purser_ledger::members::roster;
use purser_planning::reservations;
use purser_planning::reservations::ask::NewReservation;
use purser_planning::reservations::decide::Decision;
use purser_planning::reservations::read::Reservation;
use purser_planning::reservations::{ask, decide, orders, read};
use purser_platform::{Actor, Result};
use purser_testing::*;
use sqlx::PgPool;

/// An hour of one node, which has ten cores.
const NODE_HOUR: i64 = 600;
const CREDIT: i64 = 1000 * NODE_HOUR;

/// `cpu` has the nodes n1 to n8, and `big` the last two of them. It is day 100.
struct Scene {
    centre: Centre,
    allocation: AllocationId,
    lead: Actor,
    manager: Actor,
}

impl std::ops::Deref for Scene {
    type Target = Centre;
    fn deref(&self) -> &Centre {
        &self.centre
    }
}

fn at(number: i64, hour: i64) -> DateTime<Utc> {
    day(number) + Duration::hours(hour)
}

/// From 08:00 to 12:00 on that day.
fn wish(nodes: i64, on: i64) -> NewReservation {
    NewReservation {
        project: "astro".to_owned(),
        partition: "cpu".to_owned(),
        nodes,
        starts_at: at(on, 8),
        ends_at: at(on, 12),
        reason: "Beam time".to_owned(),
        ..NewReservation::default()
    }
}

fn because(reason: &str) -> Decision {
    Decision { reason: Some(reason.to_owned()), revision: None }
}

fn in_slurm(name: &str, nodes: &str, flags: &str, on: i64) -> InSlurm {
    let properties =
        [("Nodes", nodes), ("Flags", flags)].map(|(name, text)| (name.to_owned(), text.to_owned()));
    InSlurm {
        name: name.to_owned(),
        starts_at: at(on, 8),
        ends_at: at(on, 12),
        node_count: 1,
        properties: properties.into(),
    }
}

impl Scene {
    async fn new(db: PgPool) -> Self {
        let centre = Centre::new(db).await;
        let allocation = centre.allocate("astro", CREDIT).await;
        centre.allocate("bio", CREDIT).await;
        for (project, user) in
            [("astro", "lead"), ("astro", "ada"), ("astro", "ben"), ("bio", "rival")]
        {
            let is_lead = matches!(user, "lead" | "rival");
            roster::add_member(&centre.portal, &centre.admin, project, user, is_lead)
                .await
                .unwrap();
        }
        let node = |number| Node {
            name: format!("n{number}"),
            partitions: ["cpu", "big"]
                .into_iter()
                .take(if number > 6 { 2 } else { 1 })
                .map(str::to_owned)
                .collect(),
            is_up: true,
            cpus: 10,
            memory_mib: 10_240,
            ..Node::default()
        };
        let partitions = ["cpu", "big"]
            .map(|name| PartitionState { name: name.to_owned(), ..PartitionState::default() });
        let (lead, manager) =
            (centre.person("lead", &[]).await, centre.person("boss", &[Role::Manager]).await);
        let scene = Self { centre, allocation, lead, manager };
        let nodes = Some((1..=8).map(node).collect());
        scene
            .hear(Snapshot {
                nodes,
                partitions: Some(partitions.into()),
                queue: Some(Vec::new().into()),
                ..Snapshot::default()
            })
            .await;
        scene
    }

    async fn hear(&self, snapshot: Snapshot) {
        let snapshot = Snapshot { taken_at: self.portal.now(), ..snapshot };
        snapshots::record(&self.portal, &self.admin, CLUSTER, snapshot).await.unwrap();
    }

    async fn ask(&self, new: &NewReservation) -> Result<ReservationId> {
        ask::create(&self.portal, &self.lead, new).await.map(|created| created.0)
    }

    async fn approve(&self, id: ReservationId) -> Result<()> {
        decide::approve(&self.portal, &self.manager, id, &Decision::default()).await
    }

    async fn booked(&self, new: &NewReservation) -> ReservationId {
        let id = self.ask(new).await.unwrap();
        self.approve(id).await.unwrap();
        id
    }

    /// As an agent would: every wanted order gets these nodes, and the others are gone.
    async fn grant(&self, nodes: i64, list: &str) {
        let orders = orders::list(&self.portal, &self.admin, CLUSTER).await.unwrap();
        let grants = orders.into_iter().map(|order| Grant {
            name: order.name,
            revision: order.revision,
            exists: order.is_wanted && nodes > 0,
            nodes,
            node_list: Some(list.to_owned()).filter(|list| !list.is_empty()),
            problem: (nodes == 0).then(|| "Requested nodes are busy".to_owned()),
        });
        orders::report(&self.portal, &self.admin, CLUSTER, &grants.collect::<Vec<_>>())
            .await
            .unwrap();
    }

    async fn pass_until(&self, time: DateTime<Utc>) {
        self.set_clock(time);
        reservations::upkeep(&self.portal).await.unwrap();
        purser_planning::status::upkeep(&self.portal).await.unwrap();
    }

    async fn read(&self, id: ReservationId) -> Reservation {
        read::get(&self.portal, &self.lead, id).await.unwrap()
    }

    /// Held and debit, in hours of one node.
    async fn spent(&self) -> [f64; 2] {
        let [_, held, debit] = self.figures(self.allocation).await;
        [held, debit].map(|minutes| minutes as f64 / NODE_HOUR as f64)
    }

    /// What each of their notices says before its colon.
    async fn told(&self, user: &str) -> Vec<String> {
        let sql = format!(
            "select subject from notices n join users u on u.id = user_id
            where name = '{user}' and topic <> 'membership' order by n.id"
        );
        let subjects = self.messages(&sql).await;
        subjects.iter().map(|subject| subject.split(':').next().unwrap().to_owned()).collect()
    }

    async fn finish(self) {
        self.centre.finish().await;
    }
}

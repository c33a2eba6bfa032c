//! Which organisation lay under which, and which project in which, on any day.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;
use purser_domain::{OrganisationId, ProjectId};
use purser_platform::days::Period;
use purser_platform::{Error, Result};
use sqlx::PgConnection;

/// The date of a place that has always held.
pub const BEGINNING: NaiveDate = NaiveDate::from_ymd_opt(1970, 1, 1).unwrap();

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Organisation(OrganisationId),
    Project(ProjectId),
}

type Places = BTreeMap<NaiveDate, Option<OrganisationId>>;

#[derive(Default)]
pub struct Tree {
    pub names: BTreeMap<OrganisationId, String>,
    places: HashMap<Node, Places>,
}

impl Tree {
    pub async fn read(db: &mut PgConnection) -> Result<Self> {
        let mut tree = Self::default();
        let places =
            sqlx::query!("select organisation_id, project_id, since, parent_id from placements");
        for row in places.fetch_all(&mut *db).await? {
            let node = row
                .organisation_id
                .map(|id| Node::Organisation(id.into()))
                .or(row.project_id.map(|id| Node::Project(id.into())));
            if let Some(node) = node {
                tree.places
                    .entry(node)
                    .or_default()
                    .insert(row.since, row.parent_id.map(Into::into));
            }
        }
        let names = sqlx::query!("select id, name from organisations").fetch_all(db).await?;
        tree.names.extend(names.into_iter().map(|row| (row.id.into(), row.name)));
        Ok(tree)
    }

    /// Reads the tree, which nobody else can change until the transaction ends.
    pub async fn lock(db: &mut PgConnection) -> Result<Self> {
        sqlx::query!("select from pg_advisory_xact_lock(hashtext('organisations'))")
            .execute(&mut *db)
            .await?;
        Self::read(db).await
    }

    pub fn name(&self, id: OrganisationId) -> String {
        self.names.get(&id).cloned().unwrap_or_default()
    }

    pub fn named(&self, name: &str) -> Option<OrganisationId> {
        let wanted = name.trim().to_lowercase();
        self.names.iter().find(|(_, name)| name.to_lowercase() == wanted).map(|(id, _)| *id)
    }

    pub fn parent(&self, node: Node, day: NaiveDate) -> Option<OrganisationId> {
        *self.places.get(&node)?.range(..=day).next_back()?.1
    }

    pub fn present_parent(&self, node: Node) -> Option<OrganisationId> {
        self.parent(node, NaiveDate::MAX)
    }

    /// The nearest first.
    pub fn ancestors(&self, node: Node, day: NaiveDate) -> impl Iterator<Item = OrganisationId> {
        let next = move |id: &OrganisationId| self.parent(Node::Organisation(*id), day);
        std::iter::successors(self.parent(node, day), next).take(self.names.len())
    }

    /// Each date from which it had another parent, oldest first.
    pub fn history(
        &self,
        node: Node,
    ) -> impl DoubleEndedIterator<Item = (NaiveDate, Option<OrganisationId>)> {
        self.places.get(&node).into_iter().flatten().map(|(since, parent)| (*since, *parent))
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        self.places.keys().copied()
    }

    pub fn has_organisations_under(&self, id: OrganisationId) -> bool {
        self.names
            .keys()
            .any(|other| self.history(Node::Organisation(*other)).any(|place| place.1 == Some(id)))
    }

    /// Whether it, or anything above it, moved after the period's first day.
    pub fn moves_in(&self, node: Node, period: Period) -> bool {
        let mut chain = self.ancestors(node, period.from).map(Node::Organisation).chain([node]);
        chain.any(|node| {
            self.history(node).any(|(since, _)| period.from < since && since <= period.to)
        })
    }

    pub async fn add(&mut self, db: &mut PgConnection, name: &str) -> Result<OrganisationId> {
        let insert = sqlx::query_scalar!(
            "insert into organisations (name) values ($1) returning id",
            name.trim()
        );
        let id = insert.fetch_one(db).await?.into();
        self.names.insert(id, name.trim().to_owned());
        Ok(id)
    }

    /// The day from which a move counts unless it names one. A first place has always held.
    pub fn usual_day(&self, node: Node, today: NaiveDate) -> NaiveDate {
        if self.places.contains_key(&node) { today } else { BEGINNING }
    }

    /// Puts a node under `parent` from a day until its next move. Returns whether that is news.
    pub async fn place(
        &mut self,
        db: &mut PgConnection,
        node: Node,
        parent: Option<OrganisationId>,
        since: NaiveDate,
    ) -> Result<bool> {
        if self.parent(node, since) == parent {
            return Ok(false);
        }
        let (organisation, project) = match node {
            Node::Organisation(id) => (Some(id), None),
            Node::Project(id) => (None, Some(id)),
        };
        if organisation
            .zip(parent)
            .is_some_and(|(own, parent)| self.would_circle(own, parent, since))
        {
            return Err(Error::invalid(
                "parent",
                "That would put the organisation under itself. Choose one that lies outside it",
            ));
        }
        let upsert = sqlx::query!(
            "insert into placements values ($1, $2, $3, $4)
            on conflict on constraint placement_key do update set parent_id = $4",
            organisation as _,
            project as _,
            since,
            parent as _
        );
        upsert.execute(db).await?;
        self.places.entry(node).or_default().insert(since, parent);
        Ok(true)
    }

    fn would_circle(&self, own: OrganisationId, parent: OrganisationId, since: NaiveDate) -> bool {
        let next_move =
            self.history(Node::Organisation(own)).map(|place| place.0).find(|day| *day > since);
        let moves = self
            .names
            .keys()
            .flat_map(|id| self.history(Node::Organisation(*id)))
            .map(|place| place.0);
        let mut days = moves
            .filter(|day| (since..next_move.unwrap_or(NaiveDate::MAX)).contains(day))
            .chain([since]);
        own == parent
            || days.any(|day| {
                self.ancestors(Node::Organisation(parent), day).any(|above| above == own)
            })
    }
}

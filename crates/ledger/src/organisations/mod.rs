//! The tree of institutions, faculties, departments and groups in which projects lie.

pub mod edit;
pub mod sources;
mod tree;

use chrono::NaiveDate;
use purser_domain::OrganisationId;
use purser_platform::{Actor, Error, Portal, Power, Result};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::tree::{BEGINNING, Node, Tree};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Organisation {
    pub id: OrganisationId,
    pub name: String,
    /// The names of those above it, from the top.
    pub path: Vec<String>,
    /// The Slurm account that stands for it.
    pub account: Option<String>,
    /// They see all that lies under it.
    pub heads: Vec<String>,
    /// Those that lie directly in it now.
    pub projects: Vec<String>,
    /// What has moved into it or out of it, newest first.
    pub moves: Vec<Move>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "OrganisationMove")]
pub struct Move {
    pub since: NaiveDate,
    /// A project or an organisation.
    pub name: String,
    pub is_project: bool,
    pub from: Option<String>,
    pub to: Option<String>,
}

/// The organisations that the actor may see, each before those under it.
pub async fn list(portal: &Portal, actor: &Actor) -> Result<Vec<Organisation>> {
    let db = &mut *portal.db.acquire().await?;
    let tree = Tree::read(db).await?;
    let rows = sqlx::query!(
        r#"select id as "id: OrganisationId", name, account, array(
                select u.name from organisation_heads join users u on u.id = user_id
                where organisation_id = o.id and not u.retired order by 1) as "heads!"
        from organisations o"#
    );
    let rows =
        rows.fetch_all(&mut *db).await?.into_iter().filter(|row| actor.sees_organisation(row.id));
    let mut all = std::collections::BTreeMap::from_iter(rows.map(|row| {
        let mut path = Vec::from_iter(
            tree.ancestors(Node::Organisation(row.id), NaiveDate::MAX).map(|id| tree.name(id)),
        );
        path.reverse();
        (
            row.id,
            Organisation {
                id: row.id,
                name: row.name,
                path,
                account: row.account,
                heads: row.heads,
                projects: Vec::new(),
                moves: Vec::new(),
            },
        )
    }));
    let projects = sqlx::query!(
        "select id, name from projects where id in (select project_id from placements) order by name"
    );
    let projects = projects
        .fetch_all(db)
        .await?
        .into_iter()
        .map(|row| (Node::Project(row.id.into()), row.name));
    for (node, name) in
        projects.chain(tree.names.iter().map(|(id, name)| (Node::Organisation(*id), name.clone())))
    {
        let is_project = matches!(node, Node::Project(_));
        if let Some(parent) =
            tree.present_parent(node).filter(|_| is_project).and_then(|id| all.get_mut(&id))
        {
            parent.projects.push(name.clone());
        }
        let mut before = None;
        for (since, parent) in tree.history(node) {
            let ends = [std::mem::replace(&mut before, parent), parent];
            let [from, to] = ends.map(|end| end.map(|id| tree.name(id)));
            let moved = Move { since, name: name.clone(), is_project, from, to };
            for id in
                ends.into_iter().flatten().filter(|_| since != BEGINNING && ends[0] != ends[1])
            {
                all.entry(id).and_modify(|end| end.moves.push(moved.clone()));
            }
        }
    }
    let mut all = Vec::from_iter(all.into_values());
    all.iter_mut().for_each(|one| one.moves.sort_by_key(|moved| std::cmp::Reverse(moved.since)));
    all.sort_by_cached_key(|one| {
        Vec::from_iter(one.path.iter().chain([&one.name]).map(|name| name.to_lowercase()))
    });
    Ok(all)
}

pub async fn get(portal: &Portal, actor: &Actor, id: OrganisationId) -> Result<Organisation> {
    list(portal, actor)
        .await?
        .into_iter()
        .find(|one| one.id == id)
        .ok_or(Error::NotFound("organisation"))
}

/// Fails unless the actor may change an organisation that is in the tree.
fn require_editor(tree: &Tree, actor: &Actor, id: OrganisationId) -> Result<()> {
    if !(tree.names.contains_key(&id) && actor.sees_organisation(id)) {
        return Err(Error::NotFound("organisation"));
    }
    actor.require(Power::MoveCredit)
}

//! Sorts a report's usage into organisations, each day by the tree of that day.

use std::collections::BTreeSet;

use chrono::NaiveDate;
use purser_domain::{OrganisationId, ProjectId};
use purser_ledger::organisations::{Node, Tree};
use purser_platform::{Actor, Portal, Result};

use super::Selection;
use super::cells::Label;
use super::usage::{Grouping, Question};

pub(super) struct Sorter {
    tree: Tree,
    /// The one that the report is limited to, if it exists.
    within: Option<Option<OrganisationId>>,
    is_grouping: bool,
    /// The report is of what lay in no organisation.
    is_outside: bool,
}

impl Sorter {
    /// `None` if the question has nothing to do with organisations.
    pub async fn of(portal: &Portal, question: &Question) -> Result<Option<Self>> {
        let is_grouping = question.by == Grouping::Organisation;
        if !is_grouping && question.organisation.is_none() {
            return Ok(None);
        }
        let tree = Tree::read(&mut *portal.db.acquire().await?).await?;
        let is_outside = question.organisation.as_deref() == Some(super::NONE)
            && tree.named(super::NONE).is_none();
        let within =
            question.organisation.as_deref().filter(|_| !is_outside).map(|name| tree.named(name));
        Ok(Some(Self { tree, within, is_grouping, is_outside }))
    }

    /// A head sees all that their organisation used, also through projects that have since left it.
    pub fn is_open_to(&self, actor: &Actor) -> bool {
        self.within.flatten().is_some_and(|id| actor.sees_organisation(id))
    }

    /// Parts a selection into the projects that stayed in place, and those that must be read by day.
    pub fn split(&self, selection: &Selection) -> [Selection; 2] {
        let placed = self
            .tree
            .nodes()
            .filter_map(|node| if let Node::Project(id) = node { Some(id) } else { None });
        let placed = placed
            .filter(|id| selection.projects.as_ref().is_none_or(|chosen| chosen.contains(id)));
        let (moved, mut stayed): (BTreeSet<_>, BTreeSet<_>) =
            placed.partition(|id| self.tree.moves_in(Node::Project(*id), selection.period));
        stayed.retain(|id| self.group(*id, selection.period.from, None).is_some());
        let projects = if self.within.is_some() {
            Some(Vec::from_iter(stayed))
        } else {
            selection.projects.clone()
        };
        let no_months = selection.period.from..selection.period.from;
        [
            Selection { projects, except: Vec::from_iter(moved.clone()), ..selection.clone() },
            Selection {
                projects: Some(Vec::from_iter(moved)),
                whole_months: no_months,
                ..selection.clone()
            },
        ]
    }

    /// The id of the group that usage belongs to, which is `id` unless organisations are the
    /// groups. The outer `None` means that it lies outside the report.
    pub fn group(
        &self,
        project: ProjectId,
        day: NaiveDate,
        id: Option<i32>,
    ) -> Option<Option<i32>> {
        let above = Vec::from_iter(self.tree.ancestors(Node::Project(project), day));
        let organisation = match self.within {
            None if self.is_outside && !above.is_empty() => return None,
            None => above.last(),
            Some(within) => {
                above.get(above.iter().position(|id| Some(*id) == within)?.saturating_sub(1))
            }
        };
        Some(if self.is_grouping { organisation.map(|id| id.0) } else { id })
    }

    pub fn labels(&self) -> impl Iterator<Item = (i32, Label)> {
        let named = self.tree.names.iter().filter(|_| self.is_grouping);
        named.map(|(id, name)| {
            (
                id.0,
                (
                    Some(name.clone()),
                    (self.within == Some(Some(*id)))
                        .then(|| "The projects directly in it".to_owned()),
                ),
            )
        })
    }

    pub fn is_divisible(&self, name: &str) -> bool {
        let id =
            self.tree.named(name).filter(|id| self.is_grouping && self.within != Some(Some(*id)));
        id.is_some_and(|id| self.tree.has_organisations_under(id))
    }
}

//! A manager adds, renames and moves organisations, moves projects, and names heads.

use chrono::NaiveDate;
use purser_domain::calendar::date;
use purser_domain::{Calendar, OrganisationId};
use purser_platform::checks::Checks;
use purser_platform::error::broken_constraint;
use purser_platform::messages::acts;
use purser_platform::own_case::{self, Case};
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, journal};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{BEGINNING, Node, Tree, require_editor};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct NewOrganisation {
    pub name: String,
    /// The name of the one above it.
    pub parent: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Placement {
    /// The name of an organisation. `null` takes it out of all.
    pub parent: Option<String>,
    /// By default today, or from the beginning if it has had no place. 1970-01-01 is the beginning.
    pub since: Option<NaiveDate>,
}

pub(super) fn check_name(field: &str, name: &str) -> Result<()> {
    Checks::default()
        .written(field, name, "Enter a name", 128)
        .that(!name.contains(char::is_control), field, "Write the name on one line")
        .finish()
}

fn chosen(tree: &Tree, name: Option<&str>) -> Result<Option<OrganisationId>> {
    let unknown = |name| {
        Error::invalid(
            "parent",
            format!("There is no organisation {name:.128}. Correct the name, or add it first"),
        )
    };
    name.filter(|name| !name.trim().is_empty())
        .map(|name| tree.named(name).ok_or_else(|| unknown(name)))
        .transpose()
}

fn name_is_taken(name: &str) -> Error {
    Error::conflict(
        "name_is_taken",
        "name",
        format!("There is an organisation {} already. Choose another name", name.trim()),
    )
}

/// Adding the same one again changes nothing.
pub async fn add(portal: &Portal, actor: &Actor, new: &NewOrganisation) -> Result<OrganisationId> {
    actor.require(Power::MoveCredit)?;
    check_name("name", &new.name)?;
    let mut tx = portal.db.begin().await?;
    let mut tree = Tree::lock(&mut tx).await?;
    let parent = chosen(&tree, new.parent.as_deref())?;
    if let Some(id) = tree.named(&new.name) {
        return if tree.present_parent(Node::Organisation(id)) == parent {
            Ok(id)
        } else {
            Err(name_is_taken(&new.name))
        };
    }
    let id = tree.add(&mut tx, &new.name).await?;
    tree.place(&mut tx, Node::Organisation(id), parent, BEGINNING).await?;
    journal::record(&mut tx, portal.now(), actor, &acts::organisation_added(new.name.trim()))
        .await?;
    tx.commit().await?;
    Ok(id)
}

pub async fn rename(portal: &Portal, actor: &Actor, id: OrganisationId, name: &str) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    let tree = Tree::lock(&mut tx).await?;
    require_editor(&tree, actor, id)?;
    check_name("name", name)?;
    if tree.named(name).is_some_and(|other| other != id) {
        return Err(name_is_taken(name));
    }
    if tree.name(id) != name.trim() {
        sqlx::query!("update organisations set name = $2 where id = $1", id.0, name.trim())
            .execute(&mut *tx)
            .await?;
        journal::record(
            &mut tx,
            portal.now(),
            actor,
            &acts::organisation_renamed(tree.name(id), name.trim()),
        )
        .await?;
    }
    Ok(tx.commit().await?)
}

/// Removes one that was a mistake. One that has ever held anything stays, for the reports.
pub async fn remove(portal: &Portal, actor: &Actor, id: OrganisationId) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    let tree = Tree::lock(&mut tx).await?;
    require_editor(&tree, actor, id)?;
    let deleted =
        sqlx::query!("delete from organisations where id = $1", id.0).execute(&mut *tx).await;
    deleted.map_err(|error| match broken_constraint(&error) {
        Some("organisation_is_in_use") => Error::Conflict {
            code: "organisation_in_use",
            field: None,
            message:
                "Reports need it for what lies or lay in it. If that was a mistake, move it elsewhere from the day that it came"
                    .to_owned(),
        },
        _ => error.into(),
    })?;
    journal::record(&mut tx, portal.now(), actor, &acts::organisation_removed(tree.name(id)))
        .await?;
    Ok(tx.commit().await?)
}

pub async fn move_organisation(
    portal: &Portal,
    actor: &Actor,
    id: OrganisationId,
    to: &Placement,
) -> Result<()> {
    let (today, mut tx) = (portal.today().await?, portal.db.begin().await?);
    let tree = Tree::lock(&mut tx).await?;
    require_editor(&tree, actor, id)?;
    let name = tree.name(id);
    to.carry_out((portal, actor, today), tx, tree, (Node::Organisation(id), &name)).await
}

pub async fn move_project(
    portal: &Portal,
    actor: &Actor,
    project: &str,
    to: &Placement,
) -> Result<()> {
    let project = crate::projects::get(portal, actor, project).await?;
    actor.require(Power::MoveCredit)?;
    let (today, mut tx) = (portal.today().await?, portal.db.begin().await?);
    let tree = Tree::lock(&mut tx).await?;
    to.carry_out((portal, actor, today), tx, tree, (Node::Project(project.id), &project.name)).await
}

impl Placement {
    async fn carry_out(
        &self,
        (portal, actor, today): (&Portal, &Actor, NaiveDate),
        mut tx: Tx,
        mut tree: Tree,
        (node, name): (Node, &str),
    ) -> Result<()> {
        let since = self.since.unwrap_or(tree.usual_day(node, today));
        Checks::default()
            .time("since", Calendar::UTC.midnight(since))
            .that(
                since <= today,
                "since",
                "Enter today or an earlier day, and record a coming move when it happens",
            )
            .finish()?;
        let parent = chosen(&tree, self.parent.as_deref())?;
        require_decider(&mut tx, (actor, portal.now()), &tree, (node, parent)).await?;
        if tree.place(&mut tx, node, parent, since).await? {
            let parent = parent.map_or("no organisation".to_owned(), |id| tree.name(id));
            let action = if since == BEGINNING {
                acts::placed(name, parent)
            } else {
                acts::placed_since(name, parent, date(since))
            };
            journal::record(&mut tx, portal.now(), actor, &action).await?;
        }
        tx.commit().await?;
        crate::ledger::rebook::finish(portal, actor).await
    }
}

/// Applies the own-case rule to a change that lets projects draw on the credit of `parent` or above.
async fn require_decider(
    tx: &mut Tx,
    by: (&Actor, chrono::DateTime<chrono::Utc>),
    tree: &Tree,
    (node, parent): (Node, Option<OrganisationId>),
) -> Result<()> {
    let above = parent
        .into_iter()
        .flat_map(|id| tree.ancestors(Node::Organisation(id), NaiveDate::MAX).chain([id]));
    let has_credit = sqlx::query_scalar!(
        r#"select exists (select from organisations o join projects p on p.name = account join allocations on project_id = p.id
            where o.id = any($1)) as "it!""#,
        &Vec::from_iter(above) as _
    );
    if !has_credit.fetch_one(&mut **tx).await? {
        return Ok(());
    }
    let is_under = |other: Node| {
        other == node
            || tree.ancestors(other, NaiveDate::MAX).any(|id| Node::Organisation(id) == node)
    };
    let projects = tree.nodes().chain([node]).filter_map(|other| match other {
        Node::Project(id) if is_under(other) => Some(id),
        _ => None,
    });
    own_case::require(tx, by, Power::MoveCredit, Case::of(&Vec::from_iter(projects))).await
}

/// Names the account that holds an organisation's credit, and stands for it in Slurm. Once that has an
/// allocation it stays, as jobs have drawn on it.
pub async fn set_account(
    portal: &Portal,
    actor: &Actor,
    id: OrganisationId,
    account: &str,
) -> Result<()> {
    let (mut tx, account) = (portal.db.begin().await?, account.trim().to_lowercase());
    let tree = Tree::lock(&mut tx).await?;
    require_editor(&tree, actor, id)?;
    Checks::default()
        .name("account", &account)
        .that(account != "root", "account", "Choose another name: root is above every account")
        .finish()?;
    let known = sqlx::query!(
        r#"select (select name from organisations where account = $2 and id <> $1) as taken_by,
            (select p.name from organisations o join projects p on p.name = account
                where o.id = $1 and account <> $2 and p.id in (select project_id from allocations)) as with_credit"#,
        id.0,
        account
    );
    let known = known.fetch_one(&mut *tx).await?;
    if let Some(other) = known.taken_by {
        return Err(Error::conflict(
            "name_is_taken",
            "account",
            format!("That is the account of {other}. Choose another"),
        ));
    }
    if let Some(before) = known.with_credit {
        return Err(Error::conflict(
            "has_allocations",
            "account",
            format!(
                "Its account {before} has allocations, so it stays. Add another organisation instead"
            ),
        ));
    }
    let update = sqlx::query!(
        "update organisations set account = $2 where id = $1 and account is distinct from $2",
        id.0,
        account
    );
    if update.execute(&mut *tx).await?.rows_affected() > 0 {
        require_decider(&mut tx, (actor, portal.now()), &tree, (Node::Organisation(id), Some(id)))
            .await?;
        crate::ledger::parents::place_account(&mut tx, &account).await?;
        journal::record(
            &mut tx,
            portal.now(),
            actor,
            &acts::organisation_account_set(tree.name(id), &account),
        )
        .await?;
    }
    tx.commit().await?;
    crate::ledger::rebook::finish(portal, actor).await
}

pub async fn set_head(
    portal: &Portal,
    actor: &Actor,
    id: OrganisationId,
    user: &str,
    is_head: bool,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    let tree = Tree::lock(&mut tx).await?;
    require_editor(&tree, actor, id)?;
    let person = sqlx::query!(
        "select id, name from users where id = (select user_named($1)) and id > 0",
        user.trim()
    );
    let unknown = || {
        Error::invalid(
            "user",
            format!(
                "The portal knows nobody named {user:.128}. Correct the name, or have an admin add them"
            ),
        )
    };
    let person = person.fetch_optional(&mut *tx).await?.ok_or_else(unknown)?;
    let store = match is_head {
        true => {
            sqlx::query!(
                "insert into organisation_heads values ($1, $2) on conflict do nothing",
                person.id,
                id.0
            )
        }
        false => sqlx::query!(
            "delete from organisation_heads where user_id = $1 and organisation_id = $2",
            person.id,
            id.0
        ),
    };
    if store.execute(&mut *tx).await?.rows_affected() > 0 {
        let act = if is_head { acts::head_named } else { acts::head_removed };
        journal::record(&mut tx, portal.now(), actor, &act(person.name, tree.name(id))).await?;
    }
    Ok(tx.commit().await?)
}

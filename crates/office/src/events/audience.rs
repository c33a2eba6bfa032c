//! Who may hear of a change. It is looked up once, however many streams are open.

use std::collections::BTreeSet;

use purser_domain::{ProjectId, UserId};
use purser_platform::changes::{Change, Kind};
use purser_platform::{Actor, Portal, Power, Result};

pub(super) struct Addressed {
    pub change: Change,
    users: Vec<UserId>,
    projects: Vec<ProjectId>,
}

impl Addressed {
    pub fn is_for(&self, actor: &Actor) -> bool {
        let is_named = self.users.contains(&actor.id);
        let has_any = |own: Option<&[ProjectId]>| {
            own.is_none_or(|own| self.projects.iter().any(|project| own.contains(project)))
        };
        match self.change.kind {
            Kind::Access => self.change.id == 0 || self.change.id == i64::from(actor.id.0),
            Kind::Queue => true,
            Kind::Notice => is_named,
            Kind::Allocation | Kind::Jobs | Kind::Reservation => {
                has_any(actor.visible_projects(false))
            }
            Kind::Request => is_named || has_any(actor.overseen_projects().as_deref()),
            Kind::Ticket => {
                is_named || actor.can(Power::Advise) || has_any(actor.visible_projects(true))
            }
            Kind::Triage => actor.can(Power::Advise) && !is_named,
        }
    }
}

/// Changes of things that no longer exist are left out.
pub(super) async fn address(portal: &Portal, changes: BTreeSet<Change>) -> Result<Vec<Addressed>> {
    let ids = |kind| {
        Vec::from_iter(changes.iter().filter(|change| change.kind == kind).map(|change| change.id))
    };
    let rows = sqlx::query!(
        r#"select 'allocation' as "kind!", id::bigint as "id!", '{}'::int[] as "users!: Vec<UserId>",
            project_id || array(select project_id from inherited_allocations
                where allocation_id = a.id and during <> '{}') as "projects!: Vec<ProjectId>"
        from allocations a where id = any($1::bigint[])
        union all select 'jobs', id, '{}', array[id::int] from unnest($2::bigint[]) id
        union all select 'notice', id, array[user_id], '{}' from notices where id = any($3)
        union all select 'request', id, array[requester_id], array_remove(array[project_id], null)
            from requests where id = any($4::bigint[]) and state <> 'draft'
        union all select 'reservation', id, '{}', array[project_id]
            from reservations where id = any($5::bigint[])
        union all select 'ticket', id, askers || copies,
                array_remove(array[case when shared then project_id end], null)
            from tickets where id = any($6)
        union all select 'triage', id, askers, '{}' from tickets where id = any($7)"#,
        &ids(Kind::Allocation),
        &ids(Kind::Jobs),
        &ids(Kind::Notice),
        &ids(Kind::Request),
        &ids(Kind::Reservation),
        &ids(Kind::Ticket),
        &ids(Kind::Triage)
    );
    let looked_up = rows.fetch_all(&portal.lookups).await?.into_iter().filter_map(|row| {
        let change = Change::new(row.kind.parse().ok()?, row.id);
        Some(Addressed { change, users: row.users, projects: row.projects })
    });
    let plain =
        changes.into_iter().filter(|change| [Kind::Access, Kind::Queue].contains(&change.kind));
    let plain = plain.map(|change| Addressed { change, users: Vec::new(), projects: Vec::new() });
    Ok(plain.chain(looked_up).collect())
}

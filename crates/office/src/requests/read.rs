//! Lists requests, and reads one with its history.

use chrono::{DateTime, Utc};
use purser_domain::request::{RequestKind, RequestState};
use purser_domain::{AllocationId, Minutes, ProjectId, RequestId, Resource};
use purser_ledger::ledger::categories::{Category, SiteRules};
use purser_ledger::storage::one_gib;
use purser_platform::own_case::{Case, Deciders};
use purser_platform::paging::{Page, Paging};
use purser_platform::{Actor, Error, Portal, Power, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::Terms;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Request {
    pub id: RequestId,
    pub kind: RequestKind,
    pub state: RequestState,
    pub requester: String,
    #[serde(skip)]
    pub project_id: Option<ProjectId>,
    #[serde(flatten)]
    pub terms: Terms,
    /// Of the allocation that it names.
    pub resource: Option<Resource>,
    pub approved: Option<Terms>,
    /// Those that the approval made or changed.
    pub allocations: Vec<AllocationId>,
    /// While it waits: what the category would still allow of each resource after it.
    pub headroom: Vec<Headroom>,
    pub revision: i32,
    pub created_at: DateTime<Utc>,
    pub submitted_at: Option<DateTime<Utc>>,
    pub decided_at: Option<DateTime<Utc>>,
    /// Whether the caller can decide it now.
    pub is_decidable: bool,
    /// Whether the caller can revise or withdraw it.
    pub is_own: bool,
    /// It waits, and its requester could no longer ask for it.
    pub requester_has_left: bool,
    /// For a request about storage, the credit that one GiB stands for.
    #[serde(skip)]
    pub one_gib: Option<Minutes>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Headroom {
    pub resource: Resource,
    /// `null` without a cap, and below zero if the request no longer fits.
    pub amount: Option<Minutes>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Event {
    pub happened_at: DateTime<Utc>,
    pub actor: String,
    pub state: RequestState,
    pub note: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Filter {
    /// With `submitted`, the oldest come first, and otherwise the newest.
    pub state: Option<RequestState>,
    pub kind: Option<RequestKind>,
    pub project: Option<String>,
    /// Only drafts and those that wait for a decision or for changes.
    pub open: bool,
    /// Only one's own and those of the projects that one leads.
    pub mine: bool,
}

impl Request {
    /// `Supplement for astro`
    pub fn title(&self) -> String {
        let label = self.kind.label();
        self.terms
            .project
            .as_ref()
            .map_or(label.to_owned(), |project| format!("{label} for {project}"))
    }

    pub fn is_approved_in_part(&self) -> bool {
        self.approved.as_ref().is_some_and(|terms| *terms != self.terms)
    }

    /// What it would add to the project's grants.
    pub fn asked(&self) -> Vec<(Resource, Minutes)> {
        match self.kind {
            RequestKind::Supplement => self.resource.zip(self.terms.amount).into_iter().collect(),
            _ => self.terms.amounts(),
        }
    }
}

pub async fn list(
    portal: &Portal,
    actor: &Actor,
    filter: &Filter,
    paging: &Paging,
) -> Result<Page<Request>> {
    paging.by_offset(select(portal, actor, None, filter, paging).await?)
}

pub async fn get(portal: &Portal, actor: &Actor, id: RequestId) -> Result<Request> {
    let mut found = select(portal, actor, Some(id), &Filter::default(), &Paging::default()).await?;
    found.pop().ok_or(Error::NotFound("request"))
}

/// Lists a request's changes of state, oldest first.
pub async fn history(portal: &Portal, request: &Request) -> Result<Vec<Event>> {
    let events = sqlx::query_as!(
        Event,
        r#"select happened_at, u.name as actor, state as "state: _", note
        from request_events e join users u on u.id = actor_id where request_id = $1 order by e.id"#,
        request.id.0
    );
    Ok(events.fetch_all(&portal.db).await?)
}

async fn select(
    portal: &Portal,
    actor: &Actor,
    id: Option<RequestId>,
    filter: &Filter,
    paging: &Paging,
) -> Result<Vec<Request>> {
    let overseen =
        if filter.mine { Some(actor.led_projects().to_vec()) } else { actor.overseen_projects() };
    let rows = sqlx::query!(
        r#"select r.id, kind as "kind: RequestKind", state as "state: RequestState", requester_id,
            u.name as requester, r.project_id as "project_id: ProjectId", authors,
            terms as "terms: Json<Terms>", approved as "approved: Json<Terms>",
            a.resource as "resource?: Resource", r.allocations as "allocations: Vec<AllocationId>",
            (select id from projects where name = terms ->> 'to_project') as "taker: ProjectId",
            a.starts_at as "starts_at?", a.ends_at as "ends_at?",
            (state = 'submitted' and r.project_id is not null and requester_id <> 0
                and not exists (select from memberships m
                    where m.project_id = r.project_id and m.user_id = requester_id and is_lead)
                and not exists (select from user_roles where user_id = requester_id and role = any($10))
                or state = 'submitted' and u.retired) as "requester_has_left!",
            revision, r.created_at, submitted_at, decided_at
        from requests r join users u on u.id = requester_id
        left join allocations a on a.id = (terms ->> 'allocation')::int
        where (requester_id = $1 or (state <> 'draft' and is_among(r.project_id, $2)))
            and ($3::int is null or r.id = $3) and ($4::text is null or state = $4)
            and ($5::text is null or kind = $5) and ($6::text is null or terms ->> 'project' = lower($6))
            and (not $7 or state in ('draft', 'submitted', 'changes_requested'))
        order by case when $4 = 'submitted' then submitted_at end,
            coalesce(decided_at, submitted_at, r.created_at) desc, r.id
        limit $8 offset $9"#,
        actor.id.0,
        overseen.as_deref() as _,
        id as _,
        filter.state.map(RequestState::as_str),
        filter.kind.map(RequestKind::as_str),
        filter.project.as_deref().map(str::trim),
        filter.open,
        paging.rows_to_fetch(),
        paging.offset()?,
        Power::MoveCredit.roles() as _
    );
    let rows = rows.fetch_all(&portal.pool_within(overseen.as_deref())).await?;
    let deciders =
        Deciders::read(&mut *portal.lookups.acquire().await?, actor, Power::Decide).await?;
    let calendar = portal.calendar().await?;
    let requests = rows.into_iter().map(|row| Request {
        id: row.id.into(),
        is_decidable: row.state == RequestState::Submitted
            && actor.can(Power::Decide)
            && !deciders.bars(Case {
                projects: &Vec::from_iter(row.project_id.into_iter().chain(row.taker)),
                people: &row.authors,
            }),
        is_own: row.requester_id == actor.id.0
            || row.project_id.is_some_and(|project| actor.leads(project)),
        requester_has_left: row.requester_has_left,
        one_gib: (row.starts_at.zip(row.ends_at))
            .filter(|_| row.resource == Some(Resource::Storage))
            .map(|(starts_at, ends_at)| one_gib(starts_at..ends_at, row.created_at, calendar)),
        kind: row.kind,
        state: row.state,
        requester: row.requester,
        project_id: row.project_id,
        terms: row.terms.0,
        resource: row.resource,
        approved: row.approved.map(|json| json.0),
        allocations: row.allocations,
        headroom: Vec::new(),
        revision: row.revision,
        created_at: row.created_at,
        submitted_at: row.submitted_at,
        decided_at: row.decided_at,
    });
    let mut requests: Vec<_> = requests.collect();
    add_headroom(portal, &mut requests).await?;
    Ok(requests)
}

async fn add_headroom(portal: &Portal, requests: &mut [Request]) -> Result<()> {
    let waiting: Vec<_> =
        requests.iter_mut().filter(|request| request.state == RequestState::Submitted).collect();
    if waiting.is_empty() {
        return Ok(());
    }
    let centre = portal.rules().await?;
    let db = &mut *portal.lookups.acquire().await?;
    let (categories, rules) = (Category::all(db).await?, SiteRules::read(db).await?);
    let projects: Vec<ProjectId> =
        waiting.iter().filter_map(|request| request.project_id).collect();
    let allocations = sqlx::query!(
        r#"select id as "id: AllocationId", project_id as "project: ProjectId", category, starts_at,
            ends_at, resource as "resource: Resource", granted + withheld as "awarded!: Minutes"
        from allocations where project_id = any($1) and not cancelled"#,
        &projects as _
    );
    let allocations = allocations.fetch_all(db).await?;

    for request in waiting {
        let is_supplement = request.kind == RequestKind::Supplement;
        let raised = allocations
            .iter()
            .find(|own| is_supplement && Some(own.id) == request.terms.allocation);
        let name = raised.map(|raised| &raised.category).or(request.terms.category.as_ref());
        let period =
            raised.map(|raised| raised.starts_at..raised.ends_at).or(request.terms.period());
        let category = categories.iter().find(|known| Some(&known.name) == name);
        let Some((category, period)) = category.zip(period) else { continue };
        let beside = allocations.iter().filter(|other| {
            Some(other.project) == request.project_id
                && raised.is_none_or(|raised| raised.id != other.id)
                && other.starts_at < period.end
                && other.ends_at > period.start
        });
        let asked = request.asked();
        let headroom = asked.iter().map(|&(resource, amount)| {
            let own = (resource, amount + raised.map_or(Minutes::ZERO, |raised| raised.awarded));
            let others = asked.iter().copied().filter(|other| other.0 != resource);
            let beside = beside.clone().map(|other| (other.resource, other.awarded)).chain(others);
            Headroom {
                resource,
                amount: category.room((rules, &centre), period.end - period.start, own, beside),
            }
        });
        request.headroom = headroom.collect();
    }
    Ok(())
}

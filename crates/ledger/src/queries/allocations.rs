//! Allocations with their balances and forecasts.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, Utc};
use purser_domain::forecast::{Forecast, Spending, recent_share, recent_since};
use purser_domain::ladder::Rung;
use purser_domain::{
    AllocationId, Denomination, Minutes, ProjectId, Resource, Unit, UserId, text_enum,
};
use purser_platform::days::Period;
use purser_platform::paging::{Page, Paging};
use purser_platform::rules::Rules;
use purser_platform::{Actor, Error, Portal, Result};
use purser_rules::Award;
use purser_rules::limits::Figures;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::forecast::{self, Totals};
use crate::ledger::overdraft::Overdraft;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Allocation {
    pub id: AllocationId,
    pub project_id: ProjectId,
    pub project: String,
    pub project_title: Option<String>,
    pub resource: Resource,
    pub category: String,
    /// Empty if it covers all partitions of its resource.
    pub partitions: Vec<String>,
    pub starts_at: DateTime<Utc>,
    pub name: Option<String>,
    /// Of several that cover a job, the lowest that has room pays.
    pub rank: i32,
    /// Empty if it pays under every QOS.
    pub qos: Vec<String>,
    /// If false, what is spent of it is on no bill.
    pub is_billed: bool,
    /// Whether projects under its account can draw on it.
    pub is_shared: bool,
    /// Whether it is the monthly grant for nodes that its project bought.
    pub is_for_owned_nodes: bool,
    pub ends_at: DateTime<Utc>,
    pub cutover_at: Option<DateTime<Utc>>,
    pub credit: Minutes,
    pub held: Minutes,
    pub debit: Minutes,
    pub balance: Minutes,
    /// What left its credit at the end, by expiry and by carry-over.
    pub expired: Minutes,
    pub carried_out: Minutes,
    /// Awarded beside its credit, and granted after a progress report.
    pub withheld: Minutes,
    /// The sum of `overdrafts`, and when the first of them ends.
    pub overdraft: Minutes,
    pub overdraft_until: Option<DateTime<Utc>>,
    /// Those in force, the first to end first.
    pub overdrafts: Vec<Overdraft>,
    /// Usage of its period that is not in `debit` yet, and the partitions that a manager has to
    /// confirm before it is.
    pub unbooked: Minutes,
    pub unconfirmed_partitions: Vec<String>,
    pub last_used_on: Option<NaiveDate>,
    pub forecast: Forecast,
    /// The caller's own cap on it, and what their held and their debit leave of that.
    pub own_cap: Option<Minutes>,
    pub left_under_own_cap: Option<Minutes>,
    /// The names of the schedule and the ladder that the centre's rules give it.
    pub schedule: Option<String>,
    pub ladder: Option<String>,
    /// What its schedule has taken from its credit, and what part of the balance it keeps for later.
    pub lapsed: Minutes,
    pub kept_for_later: Minutes,
    /// What its ladder does to its jobs now.
    pub rung: Rung,
    #[serde(skip)]
    pub rules: Arc<Rules>,
}

impl Allocation {
    pub fn period(&self) -> Period {
        Period {
            from: self.rules.calendar.day(self.starts_at),
            to: self.rules.calendar.last_day(self.ends_at),
        }
    }

    pub fn denomination(&self, unit: Unit) -> Denomination {
        self.rules.units.over(self.resource, self.starts_at..self.ends_at).in_unit(unit)
    }

    /// `CPU`, or the centre's word for its unit.
    pub fn unit_label(&self) -> String {
        self.rules.units.label(self.resource)
    }

    /// All that it could spend: its credit before the period's end took the rest.
    pub fn budget(&self) -> Minutes {
        self.credit + self.expired + self.carried_out
    }
}

text_enum! {
    pub enum Order {
        Project = "project",
        /// The largest share of its credit spent or held comes first.
        Spent = "spent",
        Expiring = "expiring",
        /// The longest without a job comes first.
        Idle = "idle",
    }
}

purser_domain::text_schema!(Order);

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Filter {
    pub project: Option<String>,
    /// Part of the name or title of the project, or of the name of a lead.
    pub q: Option<String>,
    pub resource: Option<Resource>,
    pub current: bool,
    pub mine: bool,
    /// Adds those of the accounts above, on which the projects draw now.
    pub inherited: bool,
    pub sort: Option<Order>,
}

pub async fn list(
    portal: &Portal,
    actor: &Actor,
    filter: &Filter,
    paging: &Paging,
) -> Result<Page<Allocation>> {
    let visible = actor.visible_projects(filter.mine);
    let inherited = match filter.inherited {
        true => inherited(portal, visible, filter.project.as_deref()).await?,
        false => Vec::new(),
    };
    let ids = sqlx::query_scalar!(
        r#"select a.id as "id: AllocationId" from allocations a join projects p on p.id = a.project_id
        where not cancelled and (is_among(a.project_id, $1) or a.id = any($10))
            and ($2::text is null or p.name = lower($2) or a.id = any($10))
            and ($3::text is null
                or strpos(lower(concat(p.name, ' ', p.title)), lower($3)) > 0
                or p.id in (
                    select project_id from memberships join users u on u.id = user_id
                    where is_lead and strpos(lower(concat(u.name, ' ', full_name)), lower($3)) > 0))
            and ($4::text is null or resource = $4)
            and (not $5 or (starts_at <= $7 and ends_at > $7))
        order by case $6
                when 'spent' then -(debit + held)::float8 / greatest(credit + expired + carried_out, 1)
                when 'expiring' then abs(date_part('epoch', ends_at - $7)) + (ends_at <= $7)::int * 1e10
                when 'idle' then date_part('epoch', coalesce(
                    (select max(day) from daily_usage where allocation_id = a.id),
                    (select max(day) from storage_readings where allocation_id = a.id), cutover_at, starts_at))
            end, p.name, case when ends_at > $7 and starts_at <= $7 then $7 else starts_at end desc,
            resource, rank, a.id
        limit $8 offset $9"#,
        visible as _,
        filter.project,
        filter.q.as_deref().map(str::trim),
        filter.resource.map(String::from),
        filter.current,
        filter.sort.unwrap_or(Order::Project).as_str(),
        portal.now(),
        paging.rows_to_fetch(),
        paging.offset()?,
        &inherited
    );
    paging
        .by_offset(load(portal, actor, &ids.fetch_all(&portal.pool_within(visible)).await?).await?)
}

async fn inherited(
    portal: &Portal,
    projects: Option<&[ProjectId]>,
    named: Option<&str>,
) -> Result<Vec<i32>> {
    let ids = sqlx::query_scalar!(
        r#"select distinct allocation_id as "id!" from inherited_allocations join projects p on p.id = project_id
        where is_among(p.id, $1) and ($2::text is null or p.name = lower($2))
            and during @> $3::timestamptz and closed_at is null"#,
        projects as _,
        named,
        portal.now()
    );
    Ok(ids.fetch_all(&portal.lookups).await?)
}

/// Those who draw or drew on it may read it too, but not its statement.
pub async fn get(portal: &Portal, actor: &Actor, id: AllocationId) -> Result<Allocation> {
    let allocation =
        load(portal, actor, &[id]).await?.pop().ok_or(Error::NotFound("allocation"))?;
    if let Err(hidden) = actor.require_sight(allocation.project_id, "allocation") {
        let draws = sqlx::query_scalar!(
            r#"select exists (select from inherited_allocations where allocation_id = $1 and project_id = any($2) and during <> '{}')
                or exists (select from monthly_usage where allocation_id = $1 and project_id = any($2))
                or exists (select from runs where allocation_id = $1 and held > 0 and project_id = any($2)) as "it!""#,
            id.0,
            actor.visible_projects(false) as _
        );
        if !draws.fetch_one(&portal.lookups).await? {
            return Err(hidden);
        }
    }
    Ok(allocation)
}

/// Another allocation of the same resource, to which credit could go.
#[derive(Clone, Debug)]
pub struct Peer {
    pub id: AllocationId,
    pub project: String,
    pub name: Option<String>,
    /// Empty if it covers all partitions of its resource.
    pub partitions: Vec<String>,
}

/// Lists the other current allocations of the same resource, ordered by project.
pub async fn peers(portal: &Portal, actor: &Actor, of: &Allocation) -> Result<Vec<Peer>> {
    let peers = sqlx::query_as!(
        Peer,
        r#"select a.id, p.name as project, a.name,
            case when upper_inf(a.pool) then '{}'
                else array(select name from partitions where id <@ a.pool order by name)
            end as "partitions!"
        from allocations a join projects p on p.id = a.project_id
        where is_among(p.id, $1) and not cancelled and resource = $2 and a.id <> $3
            and starts_at <= $4 and ends_at > $4
        order by p.name, a.id"#,
        actor.visible_projects(false) as _,
        of.resource.as_str(),
        of.id.0,
        portal.now()
    );
    Ok(peers.fetch_all(&portal.db).await?)
}

/// Loads allocations in the order given. Separate from the search, as planning it is costly.
pub(super) async fn load(
    portal: &Portal,
    actor: &Actor,
    ids: &[AllocationId],
) -> Result<Vec<Allocation>> {
    let (now, rules) = (portal.now(), portal.rules().await?);
    let calendar = rules.calendar;
    let rows = sqlx::query!(
        r#"select a.id as "id!", a.project_id as "project_id!", a.project as "project!", a.title,
            a.resource as "resource!: Resource", a.category as "category!",
            a.starts_at as "starts_at!", a.ends_at as "ends_at!", a.cutover_at,
            a.credit as "credit!", a.held as "held!", a.debit as "debit!", a.expired as "expired!",
            a.carried_out as "carried_out!", a.withheld as "withheld!", a.lapsed as "lapsed!",
            a.name, a.rank as "rank!", a.qos as "qos!", a.is_billed as "is_billed!", a.owned_nodes_id,
            a.resource <> 'storage' and exists (select from parent_accounts where parent_id = a.project_id and days <> '{}') as "is_shared!",
            array(select name from partitions where not upper_inf(a.pool) and id <@ a.pool
                order by name) as "partitions!",
            greatest((select max(day) from daily_usage where allocation_id = a.id), earlier.last_day, w.last_day,
                (select max(day) from storage_readings where allocation_id = a.id)) as last_used_on,
            earlier.recent::bigint as recent_before_cutover,
            coalesce((select amount from entries
                where allocation_id = a.id and kind = 'opening' and a.cutover_at at time zone $6 >= $3::date), 0)
                as "opening!",
            (select coalesce(sum(charged - refunded), 0)::bigint from daily_usage
                where allocation_id = a.id and day >= $3::date)
                + (select coalesce(sum(charged), 0)::bigint from storage_readings
                    where allocation_id = a.id and day >= $3::date) as "recent!",
            coalesce((select held from member_totals where allocation_id = a.id and user_id = $5), 0)
                as "reserved!",
            (select coalesce(json_agg(o order by until, id), '[]') from (
                select id, amount, valid_until as until, reason from overdrafts
                where allocation_id = a.id and valid_until > $2) o) as "overdrafts!: Json<Vec<Overdraft>>",
            coalesce(w.amount, 0)::bigint as "unbooked!", coalesce(w.names, '{}') as "unconfirmed_partitions!",
            array(select last_day from waived_cuts where allocation_id = a.id) as "waived!",
            own.cap as "own_cap?: Minutes", own.cap - own.held - own.debit as "left_under_own_cap: Minutes"
        from unnest($1::int[]) with ordinality k (id, place),
        lateral (
            select a.*, p.name as project, p.title
            from allocations a join projects p on p.id = a.project_id
            where a.id = k.id and not cancelled offset 0) a
        left join lateral (
            select cap, held, debit from member_totals
            where allocation_id = a.id and user_id = $4 offset 0) own on true,
        lateral (
            select sum(charged) as amount, max(day) as last_day, array_agg(distinct t.name) as names
            from daily_usage join partitions t on t.id = partition_id
            where exists (select from monthly_usage where project_id = a.project_id and standing = 'unconfirmed')
                and project_id = a.project_id and standing = 'unconfirmed' and charged > 0
                and coalesce(unit, t.resource) = a.resource and t.id <@ a.pool
                and day >= (greatest(a.starts_at, a.cutover_at) at time zone $6)::date
                and day < a.ends_at at time zone $6) w,
        lateral (
            select max(day) as last_day, sum(charged * (day >= $3::date)::int) as recent
            from daily_usage join partitions t on t.id = partition_id
            where a.cutover_at is not null and project_id = a.project_id
                and standing = 'before_cutover' and coalesce(unit, t.resource) = a.resource and t.id <@ a.pool
                and day >= (a.starts_at at time zone $6)::date and day < a.ends_at at time zone $6) earlier
        order by place"#,
        ids as _,
        now,
        recent_since(now, calendar),
        actor.id.0,
        UserId::RESERVATIONS.0,
        calendar.0.name()
    );
    let mut allocations = Vec::new();
    for row in rows.fetch_all(&portal.lookups).await? {
        let spread = |until| recent_share(row.opening.into(), row.starts_at..until, now, calendar);
        let before_cutover = row
            .recent_before_cutover
            .map(Minutes)
            .or(row.cutover_at.map(spread))
            .unwrap_or_default();
        let award = Award {
            account: &row.project,
            category: &row.category,
            unit: row.resource,
            period: row.starts_at..row.ends_at,
        };
        let [credit, lapsed, held, debit] =
            [row.credit, row.lapsed, row.held, row.debit].map(Minutes);
        let overdraft = row.overdrafts.iter().map(|overdraft| overdraft.amount).sum();
        let limits = rules.limits(&award, Figures { credit, lapsed, overdraft, held, debit }, now);
        let spending = Spending {
            calendar,
            starts_at: row.starts_at,
            ends_at: row.ends_at,
            unspent: Minutes(row.credit - row.debit - row.reserved),
            recent: Minutes(row.recent) + before_cutover,
        };
        let mut totals =
            Totals { awarded: credit + lapsed, used: credit - spending.unspent, taken: lapsed };
        if !row.waived.is_empty() && now < row.ends_at {
            totals.taken +=
                forecast::spared(portal, &rules, row.project_id.into(), row.id.into()).await?;
        }
        let ahead =
            forecast::checkpoints_ahead(&rules, (&award, &spending), totals, &row.waived, now);
        allocations.push(Allocation {
            schedule: rules.schedule_for(&award).map(|schedule| schedule.name.clone()),
            ladder: rules.ladder_for(&award).map(|ladder| ladder.name.clone()),
            lapsed,
            kept_for_later: (credit - limits.released)
                .min(credit - held - debit)
                .max(Minutes::ZERO),
            rung: limits.rung,
            rules: rules.clone(),
            id: row.id.into(),
            project_id: row.project_id.into(),
            project: row.project,
            project_title: row.title,
            resource: row.resource,
            category: row.category,
            partitions: row.partitions,
            name: row.name,
            rank: row.rank,
            qos: row.qos,
            is_billed: row.is_billed,
            is_shared: row.is_shared,
            is_for_owned_nodes: row.owned_nodes_id.is_some(),
            starts_at: row.starts_at,
            ends_at: row.ends_at,
            cutover_at: row.cutover_at,
            credit,
            held,
            debit,
            balance: Minutes(row.credit - row.held - row.debit),
            expired: row.expired.into(),
            carried_out: row.carried_out.into(),
            withheld: row.withheld.into(),
            overdraft,
            overdraft_until: row.overdrafts.first().map(|first| first.until),
            overdrafts: row.overdrafts.0,
            unbooked: row.unbooked.into(),
            unconfirmed_partitions: row.unconfirmed_partitions,
            last_used_on: row.last_used_on,
            forecast: spending.forecast(now, &ahead),
            own_cap: row.own_cap,
            left_under_own_cap: row.left_under_own_cap,
        });
    }
    Ok(allocations)
}

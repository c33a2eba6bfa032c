//! One run: its facts, the arithmetic of its charge, and its entries.

use chrono::{DateTime, Utc};
use purser_domain::duration::describe;
use purser_domain::price::PricedJob;
use purser_domain::run::{BilledPart, Details, Hold, Waiver};
use purser_domain::{AllocationId, EntryKind, Factors, FailureId, Minutes, Rate, RunId, Standing};
use purser_platform::paging::Paging;
use purser_platform::{Actor, Error, Portal, Result};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::PgConnection;

use super::jobs::{self, Filter, Job};
use crate::ledger::run::Run;
use crate::ledger::run_store;
use crate::ledger::tariff::Tariff;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct JobRecord {
    #[serde(flatten)]
    pub job: Job,
    pub details: Details,
    pub ended_at: Option<DateTime<Utc>>,
    pub hold: Option<Hold>,
    pub parts: Vec<BilledPart>,
    /// While it runs: its present billing, and the time that is not charged yet.
    pub held_part: Option<BilledPart>,
    /// It was refused, but Slurm launched it all the same, so it is charged.
    pub ran_despite_refusal: bool,
    pub rate: Factors,
    /// How its charge and its hold come about, where the centre's rules file has a part in them.
    pub arithmetic: Vec<String>,
    pub hold_arithmetic: Option<String>,
    pub waiver: Option<Waiver>,
    pub charged: Minutes,
    pub refunded: Minutes,
    pub entries: Vec<RunEntry>,
    pub failure: Option<FailureId>,
    /// The allocation that pays, and why that one.
    pub paid_by: Option<PaidBy>,
    /// How many other runs have this job id: it was requeued, or the id was used again.
    pub other_runs: i64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunEntry {
    pub allocation: AllocationId,
    pub kind: EntryKind,
    /// The change to held or to debit.
    pub amount: Minutes,
    pub reason: String,
    pub actor: String,
    pub booked_at: DateTime<Utc>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PaidBy {
    pub project: String,
    pub name: Option<String>,
    /// Those that came before it, and could not pay at the job's start.
    pub passed_over: Vec<AllocationId>,
    /// `null` where there was no choice.
    pub why: Option<String>,
}

async fn paid_by(db: &mut PgConnection, run: &Run, project: &str) -> Result<Option<PaidBy>> {
    let Some(id) = run.booking.allocation else { return Ok(None) };
    let rows = sqlx::query!(
        r#"select p.name as project, a.name, qos, owned_nodes_id, exists (
                select from allocations o where o.id <> a.id and not cancelled and pool @> $2::int
                    and (project_id, resource) = (a.project_id, a.resource) and starts_at <= $3 and ends_at > $3) as "has_others!",
            a.id
        from unnest($1::int[]) with ordinality k (id, place) join allocations a using (id) join projects p on p.id = project_id
        order by place"#,
        &[&[id], &run.passed_over[..]].concat() as _,
        run.party.partition.0,
        run.key.started_at
    );
    let rows = rows.fetch_all(db).await?;
    let Some((own, passed)) = rows.split_first() else { return Ok(None) };
    let passed = Vec::from_iter(
        passed.iter().map(|row| row.name.clone().unwrap_or(format!("allocation {}", row.id))),
    );
    let reasons = [
        (own.project != project && own.owned_nodes_id.is_none()).then(|| format!("{project} had no allocation of its own for this job, so it drew on {}, the nearest account above it.", own.project)),
        (!passed.is_empty()).then(|| format!("At its start there was too little left in {}, which comes earlier in the order of use.", passed.join(" and in "))),
        own.owned_nodes_id.map(|_| format!("It ran on nodes that {} bought, so their monthly grant pays.", own.project)),
        (own.owned_nodes_id.is_none() && !own.qos.is_empty()).then(|| format!("This allocation is for jobs under the QOS {}.", own.qos.join(" or "))),
        (own.has_others && passed.is_empty() && own.qos.is_empty() && own.owned_nodes_id.is_none()).then(|| "It was the first in the order of use that could take this job.".to_owned()),
    ];
    Ok(Some(PaidBy {
        project: own.project.clone(),
        name: own.name.clone(),
        passed_over: run.passed_over.clone(),
        why: reasons.into_iter().flatten().reduce(|all, next| format!("{all} {next}")),
    }))
}

/// Loads one run. The id of a resized job's joined part leads to the whole run.
pub async fn get(portal: &Portal, actor: &Actor, id: RunId) -> Result<JobRecord> {
    let joined = sqlx::query_scalar!("select run_id from joined_runs where id = $1", id.0);
    let id = joined.fetch_optional(&portal.lookups).await?.map_or(id, RunId);
    let mut found = jobs::select(
        portal,
        actor.permit_to_see_jobs(),
        Some(id),
        &Filter::default(),
        &Paging::default(),
    )
    .await?;
    let job = found.pop().ok_or(Error::NotFound("job"))?;
    let db = &mut *portal.db.acquire().await?;
    let run = run_store::load(db, &[id.0]).await?.pop().ok_or(Error::NotFound("job"))?;
    let cluster = sqlx::query_scalar!("select cluster_id from runs where id = $1", id.0)
        .fetch_one(&mut *db)
        .await?;
    let tariff = Tariff::read_unlocked(db, cluster.into()).await?;
    let rate = Rate { page: run.booking.rate, ..run.rate(&tariff) };
    let priced =
        |part: &BilledPart| PricedJob { rate: rate.clone(), allotment: run.facts.allotment(part) };
    let (parts, held_part) =
        (run.facts.billed_parts(job.started_at), run.facts.held_part(job.started_at, &rate));
    let charged_parts = run.facts.charged_parts(job.started_at, &rate);
    let arithmetic = parts.iter().zip(&charged_parts).filter_map(|(part, charged)| {
        let remark = match (charged.seconds > part.seconds, parts.len()) {
            (false, _) => "",
            (true, 1) => " (the minimum)",
            (true, _) => " (up to the minimum)",
        };
        priced(part).product(&format!("{}{remark}", describe(charged.seconds)))
    });
    let arithmetic = match run.price(&rate) {
        Some(_) => arithmetic.collect(),
        None if run.booking.standing == Standing::Unpriced => {
            vec!["No report has given the size that its rate needs".to_owned()]
        }
        None => vec![
            "Priced under earlier rules, since no report has given the size that today's need"
                .to_owned(),
        ],
    };
    let hold_arithmetic =
        held_part.as_ref().and_then(|part| priced(part).product(&describe(part.seconds)));
    let entries = sqlx::query_as!(
        RunEntry,
        r#"select allocation_id as allocation, kind as "kind: _", amount, reason, u.name as actor,
            booked_at
        from entries e join users u on u.id = actor_id
        where run_id = any($1::bigint || array(select id from joined_runs where run_id = $1))
        order by e.id"#,
        id.0
    )
    .fetch_all(&mut *db)
    .await?;
    let mut paid_by = paid_by(db, &run, &job.project).await?;
    if let Some(payer) = paid_by
        .as_mut()
        .filter(|_| tariff.is_free_for_owner(run.party, &run.facts.details, job.started_at))
    {
        payer.why = Some(
            "It is free, because it ran on nodes that its project, or an account above it, bought."
                .to_owned(),
        );
    }
    let related = sqlx::query!(
        r#"select (select id from failures f
                where (f.job_id, f.cluster_id, f.started_at) = (r.job_id, r.cluster_id, r.started_at))
                as "failure: FailureId",
            (select count(*) - 1 from runs o
                where (o.job_id, o.cluster_id, o.project_id) = (r.job_id, r.cluster_id, r.project_id))
                as "other_runs!"
        from runs r where id = $1"#,
        id.0
    )
    .fetch_one(db)
    .await?;
    Ok(JobRecord {
        ended_at: run.facts.ended_at(),
        hold: run.facts.hold,
        parts,
        held_part,
        arithmetic,
        hold_arithmetic,
        ran_despite_refusal: run.facts.ran_despite_refusal(),
        rate: run.booking.rate,
        waiver: run.facts.waiver(),
        charged: run.booking.charged,
        refunded: run.booking.refunded,
        details: run.facts.details,
        job,
        entries,
        paid_by,
        failure: related.failure,
        other_runs: related.other_runs,
    })
}

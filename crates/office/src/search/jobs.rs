//! Finds a waiting, started or refused job by its id, and one's own recent jobs by name.

use chrono::{DateTime, Utc};
use purser_domain::snapshot::QueuedJob;
use purser_ledger::clusters;
use purser_ledger::clusters::snapshots;
use purser_ledger::queries::{jobs, refusals};
use purser_planning::why::job::id_in;
use purser_platform::paging::Paging;
use purser_platform::{Actor, Portal, Result, paths};

use super::{Hit, HitKind, MOST_OF_A_KIND, joined};

/// How many of one's newest jobs are searched by name. An index of all names would slow imports.
pub const NAMED_JOBS: i64 = 2000;

pub async fn find(portal: &Portal, actor: &Actor, text: &str) -> Result<Vec<Hit>> {
    let mut hits = match id_in(text) {
        _ if text.starts_with('#') => Vec::new(),
        Some(id) => [waiting(portal, actor, id).await?, started(portal, actor, id).await?].concat(),
        None => {
            [named_waiting(portal, actor, text).await?, named(portal, actor, text).await?].concat()
        }
    };
    hits.truncate(MOST_OF_A_KIND as usize);
    Ok(hits)
}

fn hit(label: &str, about: [&str; 4], path: String, is_exact: bool) -> Hit {
    Hit { kind: HitKind::Job, title: format!("Job {label}"), detail: joined(about), path, is_exact }
}

fn since(state: &str, time: DateTime<Utc>, reader: &Actor) -> String {
    format!("{state} {}", purser_domain::calendar::moment(time, reader.zone_of_sentences()))
}

async fn waiting(portal: &Portal, actor: &Actor, id: &str) -> Result<Vec<Hit>> {
    // The database picks the rows, since a whole queue can be tens of megabytes.
    let rows = sqlx::query!(
        r#"select c.name as cluster, job as "job!"
        from snapshots s join clusters c on c.id = s.cluster_id,
            jsonb_path_query(s.content, '$[*] ? (@.job == $raw || @.label == $id || @.label starts with $array)',
                jsonb_build_object('raw', $1::bigint, 'id', $2::text, 'array', $2 || '_[')) job
        where part = 'queue' and not c.retired and job ->> 'started_at' is null
        order by c.name"#,
        id.parse::<i64>().unwrap_or(-1),
        id
    );
    let (rows, is_visible) =
        (rows.fetch_all(&portal.db).await?, actor.permit_to_see_jobs().for_queue(portal).await?);
    let mut hits = Vec::new();
    for row in rows {
        let job: QueuedJob = serde_json::from_value(row.job)?;
        hits.extend(is_visible(&job).then(|| waiting_hit(actor, &job, &row.cluster, true)));
    }
    Ok(hits)
}

fn waiting_hit(actor: &Actor, job: &QueuedJob, cluster: &str, is_exact: bool) -> Hit {
    let state = since("waiting since", job.submitted_at, actor);
    let about = [job.name.as_deref().unwrap_or_default(), &job.user, &job.account, &state];
    let path = format!("/why?job={}&cluster={}", job.job, paths::encoded(cluster));
    hit(job.label.as_ref().unwrap_or(&job.job.to_string()), about, path, is_exact)
}

async fn named_waiting(portal: &Portal, actor: &Actor, text: &str) -> Result<Vec<Hit>> {
    let (text, mut hits) = (text.to_lowercase(), Vec::new());
    for cluster in
        clusters::list(portal, &Actor::system()).await?.iter().filter(|cluster| !cluster.retired)
    {
        let Some(queue) = snapshots::queue(portal, cluster.id).await? else { continue };
        let own =
            queue.content.iter().filter(|job| job.user == actor.name && job.started_at.is_none());
        let named = own.filter(|job| {
            job.name.as_ref().is_some_and(|name| name.to_lowercase().contains(&text))
        });
        hits.extend(
            named
                .take(MOST_OF_A_KIND as usize)
                .map(|job| waiting_hit(actor, job, &cluster.name, false)),
        );
    }
    Ok(hits)
}

/// Finds the runs and refusals with this id. An array or a requeued job gives several exact hits.
async fn started(portal: &Portal, actor: &Actor, id: &str) -> Result<Vec<Hit>> {
    let few = Paging::first(MOST_OF_A_KIND);
    let filter = jobs::Filter { job: Some(id.to_owned()), ..Default::default() };
    let runs = jobs::list(portal, actor, &filter, &few).await?.items;
    let filter = refusals::Filter { job: Some(id.to_owned()), ..Default::default() };
    let mut refused = refusals::list(portal, actor, &filter, &few).await?.items;
    refused.retain(|refusal| refusal.enforced);
    // A refusal says more than the run that it denied.
    let runs = runs.iter().filter(|run| !run.denied || refused.is_empty()).map(|run| {
        let state = since("started", run.started_at, actor);
        let about = [run.name.as_deref().unwrap_or_default(), &run.user, &run.project, &state];
        hit(&run.label, about, format!("/jobs/{}", run.id), true)
    });
    let refusals = refused.iter().map(|refusal| {
        let about =
            ["", &refusal.user, &refusal.project, &since("refused", refusal.started_at, actor)];
        hit(&refusal.label, about, format!("/refusals/{}", refusal.id), true)
    });
    Ok(runs.chain(refusals).collect())
}

async fn named(portal: &Portal, actor: &Actor, text: &str) -> Result<Vec<Hit>> {
    let rows = sqlx::query!(
        r#"select r.id as "id!", coalesce(label, job_id::text) as "label!", r.name as "name!",
            p.name as project, started_at as "started_at!"
        from (select id, label, job_id, name, project_id, started_at from runs where user_id = $1
            order by started_at desc, id desc limit $2) r
        join projects p on p.id = project_id
        where strpos(lower(r.name), lower($3)) > 0 and ($4::int[] is null or project_id = any($4))
        order by started_at desc, r.id desc limit $5"#,
        actor.id.0,
        NAMED_JOBS,
        text,
        actor.visible_projects(false) as _,
        MOST_OF_A_KIND
    );
    let hits = rows.fetch_all(&portal.db).await?.into_iter().map(|row| {
        let about = [row.name.as_str(), "", &row.project, &since("started", row.started_at, actor)];
        hit(&row.label, about, format!("/jobs/{}", row.id), false)
    });
    Ok(hits.collect())
}

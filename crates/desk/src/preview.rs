//! Previews an unsent ticket: its facts, and the articles and tickets that may already answer it.

use chrono::Duration;
use purser_domain::ticket::{
    MaintenanceWindow, NewTicket, Suggested, TicketDetails, TicketPreview,
};
use purser_domain::why::Cause;
use purser_ledger::clusters;
use purser_platform::checks::Checks;
use purser_platform::{Actor, Portal, Result};

use crate::access::Reader;
use crate::{facts, open};

const NOTICE_OF_MAINTENANCE: Duration = Duration::days(7);
/// How much of the subject, description and error text is used to find similar texts.
const COMPARED_CHARS: usize = 1000;

/// Previews a ticket without saving it. No field is required.
pub async fn preview(portal: &Portal, actor: &Actor, new: &NewTicket) -> Result<TicketPreview> {
    Reader::of(portal, actor).await?;
    open::check_details(&mut Checks::default(), &new.details).finish()?;
    let asker = open::requester(portal, actor, new).await?;
    let known = facts::gather(portal, &asker, new).await?;
    let cause = known.facts.findings.first().map(|finding| Cause::as_str(finding.cause));
    let texts = [&*new.subject, &*new.body, new.details.error.as_deref().unwrap_or_default()];
    let text = texts.map(|text| text.chars().take(COMPARED_CHARS).collect::<String>()).join(" ");

    let articles = sqlx::query_as!(
        Suggested,
        "select id, title from articles, telling_words($1) asked,
            lateral (select 6 * coalesce(cause = $2, false)::int + words_in_common(asked, words)
                + 2 * words_in_common(asked, ts_filter(words, '{a}')) as score) s
        where score >= 3 order by score desc, id limit 3",
        text,
        cause
    );
    let similar = sqlx::query_as!(
        Suggested,
        "select id, subject as title from tickets, telling_words($1) asked,
            lateral (select 6 * coalesce(cause = $2, false)::int + words_in_common(asked, words)
                + 2 * words_in_common(asked, telling_words(subject)) as score) s
        where askers @> array[$3::int] and merged_into is null and score >= 4
        order by score desc, id desc limit 3",
        text,
        cause,
        asker.id.0
    );
    let jobs = new.details.jobs.clone().or(known.jobs.clone());
    let still_helpful = TicketDetails { jobs, ..new.details.clone() }.still_helpful();
    let unknown = known
        .unknown_jobs
        .iter()
        .map(|id| format!("Check the job id {id}: nothing is attached for it"));
    Ok(TicketPreview {
        articles: articles.fetch_all(&portal.db).await?,
        similar_tickets: similar.fetch_all(&portal.db).await?,
        maintenance: maintenance(portal).await?,
        still_helpful: unknown.chain(still_helpful.into_iter().map(str::to_owned)).collect(),
        subject: known.subject,
        machine: known.machine,
        jobs: known.jobs,
        project: known.project,
        facts: known.facts,
    })
}

/// Lists current and upcoming maintenance, as the clusters' own reservations show it.
async fn maintenance(portal: &Portal) -> Result<Vec<MaintenanceWindow>> {
    let (now, mut windows) = (portal.now(), Vec::new());
    for cluster in
        clusters::list(portal, &Actor::system()).await?.iter().filter(|cluster| !cluster.retired)
    {
        let reservations = clusters::snapshots::reservations(portal, cluster.id).await?;
        let near =
            reservations.into_iter().flat_map(|snapshot| snapshot.content).filter(|window| {
                window.has_flag("MAINT")
                    && window.ends_at > now
                    && window.starts_at < now + NOTICE_OF_MAINTENANCE
            });
        windows.extend(near.map(|window| MaintenanceWindow {
            cluster: cluster.name.clone(),
            starts_at: window.starts_at,
            ends_at: window.ends_at,
            nodes: window.node_count,
        }));
    }
    Ok(windows)
}

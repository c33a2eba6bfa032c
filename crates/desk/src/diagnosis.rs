//! What the explainer makes of a question.

use purser_domain::ticket::{MAX_BODY_CHARS, NewTicket, TicketDetails, without_secrets};
use purser_domain::why::Finding;
use purser_explain::{Knowledge, without_colours};
use purser_planning::why;
use purser_planning::why::Question;
use purser_platform::{Actor, Error, Portal, Result};

const MAX_FINDINGS: usize = 4;

/// Of the job (its id and cluster), then of the text, with one finding for each cause.
pub(crate) async fn findings(
    portal: &Portal,
    asker: &Actor,
    job: Option<(&str, Option<&str>)>,
    new: &NewTicket,
) -> Result<Vec<Finding>> {
    let mut answers = Vec::new();
    if let Some((id, cluster)) = job {
        answers.push(why::job::by_id(portal, asker, id, cluster).await.map(|it| it.explanation));
    }
    let cluster = job.and_then(|it| it.1).map(str::to_owned);
    let details = cleaned(&new.details);
    let body: String = new.body.chars().take(MAX_BODY_CHARS).collect();
    // With the script beside it, a mistake in the script takes the place of its symptom.
    let pasted = [details.script.as_deref(), details.error.as_deref()].into_iter().flatten();
    for text in [pasted.collect::<Vec<_>>().join("\n"), body] {
        let question = Question { text, cluster: cluster.clone() };
        answers.push(why::ask(portal, asker, question).await.map(|it| it.explanation));
    }
    let mut findings: Vec<Finding> = Vec::new();
    for answer in answers {
        let found = match answer {
            // An empty text, or the id of no job.
            Err(Error::Invalid(_) | Error::NotFound(_)) => continue,
            answer => answer?.findings,
        };
        for finding in found {
            if findings.len() < MAX_FINDINGS && findings.iter().all(|it| it.cause != finding.cause)
            {
                findings.push(finding);
            }
        }
    }
    Ok(findings)
}

/// From the text alone: nobody knows who wrote it, so nothing is looked up for them.
pub(crate) fn of_stranger(text: &str) -> Vec<Finding> {
    let explanation = purser_explain::explain(text, Knowledge::default());
    explanation.unwrap_or_default().findings.into_iter().take(MAX_FINDINGS).collect()
}

pub(crate) fn cleaned(details: &TicketDetails) -> TicketDetails {
    TicketDetails {
        error: details.error.as_deref().map(|it| without_secrets(&without_colours(it))),
        script: details.script.as_deref().map(without_secrets),
        environment: details.environment.as_deref().map(without_secrets),
        ..details.clone()
    }
}

//! Why a submission failed, a job waits or a job died.

pub mod check;
pub mod habits;
pub mod job;
mod known;
pub mod overview;
pub mod rules;
pub mod troubles;

use purser_domain::Refusal;
use purser_domain::why::Answer;
use purser_explain::TooLong;
use purser_platform::{Actor, Error, Portal, Result, turns};
use schemars::JsonSchema;
use serde::Deserialize;

const CLOSED_FIX: &str = "Submit it under another account, or ask a manager to reopen the project.";
const NO_ALLOCATION_FIX: &str =
    "Use another account or partition, or have the project's lead request an allocation.";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Question {
    /// A job's id, or any text of up to 4 MiB: errors, a script, Slurm's listings, a log.
    pub text: String,
    /// By default, the one that you last used.
    pub cluster: Option<String>,
}

pub async fn ask(portal: &Portal, actor: &Actor, question: Question) -> Result<Answer> {
    check_text("text", &question.text, "Enter a job's id, or paste what you saw")?;
    let Question { text, cluster } = question;
    let named = job::submitted_in(&text)
        .map(|(id, on)| (id.to_owned(), on.map(str::to_owned).or(cluster.clone())));
    if let Some(id) = job::id_in(&text) {
        return job::by_id(
            portal,
            actor,
            id,
            named.and_then(|named| named.1).or(cluster).as_deref(),
        )
        .await;
    }
    let turn = turns::for_questions(portal, actor).await?;
    let known = known::load(portal, actor, &turn, cluster.as_deref()).await?;
    let cluster = known.name();
    let explanation = turn.run(move || purser_explain::explain(&text, known.knowledge())).await?;
    let mut explanation = explanation.map_err(|error| Error::invalid("text", error))?;
    for finding in &mut explanation.findings {
        finding.facts.extend(finding.evidence.as_deref().and_then(Refusal::in_hours));
    }
    drop(turn);
    // Where the text shows nothing, the record of the job that it names may.
    if let Some((id, on)) = named.filter(|_| explanation.findings.is_empty()) {
        match job::by_id(portal, actor, &id, on.as_deref()).await {
            Ok(answer) if !answer.explanation.findings.is_empty() => return Ok(answer),
            Ok(_) | Err(Error::NotFound(_) | Error::Invalid(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(Answer { explanation, cluster, job: None, run: None, habits: Vec::new() })
}

/// Refuses an empty or oversized text, before anything is loaded for it.
fn check_text(field: &str, text: &str, missing: &str) -> Result<()> {
    match text.len() {
        length if length > purser_domain::why::MAX_TEXT_BYTES => {
            Err(Error::invalid(field, TooLong))
        }
        _ if text.trim().is_empty() => Err(Error::invalid(field, missing)),
        _ => Ok(()),
    }
}

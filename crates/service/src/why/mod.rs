//! Why a submission failed, a job waits or a job died.

pub mod check;
pub mod habits;
pub mod job;
mod known;
pub mod overview;
pub mod rules;

use purser_domain::why::Answer;
use purser_explain::TooLong;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Actor, Error, Portal, Result};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Question {
    /// A job's id, or any text of up to 4 MiB: errors, a script, Slurm's listings, a log.
    pub text: String,
    /// By default, the one that you last used.
    pub cluster: Option<String>,
}

pub async fn ask(portal: &Portal, actor: &Actor, question: Question) -> Result<Answer> {
    check_text("text", &question.text, "Enter a job's id, or paste what you saw")?;
    if let Some(id) = job::id_in(&question.text) {
        return job::by_id(portal, actor, id, question.cluster.as_deref()).await;
    }
    let known = known::load(portal, actor, question.cluster.as_deref()).await?;
    let cluster = known.name();
    let explanation =
        aside(move || purser_explain::explain(&question.text, known.knowledge())).await?;
    Ok(Answer { explanation, cluster, job: None, run: None, habits: Vec::new() })
}

/// Before anything is loaded for it.
fn check_text(field: &str, text: &str, missing: &str) -> Result<()> {
    match text.len() {
        length if length > purser_domain::why::MAX_TEXT_BYTES => {
            Err(Error::invalid(field, TooLong))
        }
        _ if text.trim().is_empty() => Err(Error::invalid(field, missing)),
        _ => Ok(()),
    }
}

/// A long text must not hold up the threads that answer holds.
async fn aside<T: Send + 'static>(
    read: impl FnOnce() -> Result<T, TooLong> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(read)
        .await
        .map_err(Error::internal)?
        .map_err(|it| Error::invalid("", it))
}

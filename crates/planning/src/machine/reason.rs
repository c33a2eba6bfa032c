//! An admin's reason for draining a node often says whose job did it, which is not for everyone.

use std::collections::BTreeSet;

use purser_domain::ClusterId;
use purser_domain::snapshot::Node;
use purser_ledger::clusters::snapshots;
use purser_platform::{Actor, Portal, Power, Result};

pub(super) enum Privacy {
    Open,
    /// The names of other people and projects that occur in the reasons, in lower case.
    Without(Vec<String>),
    /// Slurm's `PrivateData` keeps the state of nodes from users.
    Closed,
}

fn is_between_words(letter: char) -> bool {
    !(letter.is_alphanumeric() || "-_.".contains(letter))
}

fn bare(word: &str) -> String {
    word.trim_end_matches(is_between_words).trim_end_matches('.').to_lowercase()
}

impl Privacy {
    pub async fn of(
        portal: &Portal,
        actor: &Actor,
        cluster: ClusterId,
        nodes: &[Node],
    ) -> Result<Self> {
        let reasons = nodes.iter().filter_map(|node| node.reason.as_deref());
        let words =
            BTreeSet::from_iter(reasons.flat_map(|text| text.split(is_between_words)).map(bare));
        if actor.can(Power::ReadAllProjects) || words.is_empty() {
            return Ok(Self::Open);
        }
        let settings = snapshots::whole(portal, cluster).await?.settings.unwrap_or_default();
        if settings.get("PrivateData").is_some_and(|kinds| kinds.contains("nodes")) {
            return Ok(Self::Closed);
        }
        let names = sqlx::query_scalar!(
            r#"select lower(name) as "name!" from users where lower(name) = any($1) and id <> $2
            union select name from projects where name = any($1) and id <> all($3)"#,
            &Vec::from_iter(words),
            actor.id.0,
            actor.visible_projects(false).unwrap_or_default() as _
        );
        Ok(Self::Without(names.fetch_all(&portal.db).await?))
    }

    pub fn shown(&self, reason: &str) -> Option<String> {
        let names = match self {
            Self::Open => return Some(reason.to_owned()),
            Self::Closed => return None,
            Self::Without(names) => names,
        };
        let names_a_job = reason.to_lowercase().contains("job");
        let words = reason.split_inclusive(is_between_words).map(|word| {
            let is_id = names_a_job
                && bare(word)
                    .trim_start_matches("job")
                    .starts_with(|letter: char| letter.is_ascii_digit());
            match is_id || names.contains(&bare(word)) {
                true => format!("…{}", word.trim_start_matches(|letter| !is_between_words(letter))),
                false => word.to_owned(),
            }
        });
        Some(words.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_people_and_their_jobs_are_left_out_of_a_reason() {
        let privacy = Privacy::Without(vec!["ada.l".to_owned()]);
        for (reason, shown) in [
            ("Kill task failed (JobId=4711 StepId=0)", "Kill task failed (JobId=… StepId=…)"),
            ("/tmp filled by Ada.L, job4711_3", "/tmp filled by …, …"),
            ("GPU 3 fell off the bus", "GPU 3 fell off the bus"),
        ] {
            assert_eq!(privacy.shown(reason).as_deref(), Some(shown));
        }
    }
}

//! Requests of each kind, most of them waiting for the manager.

use anyhow::Result;
use chrono::{Duration, Months};
use purser_domain::request::{RequestKind, RequestState};
use purser_domain::{Minutes, RequestId, Resource};
use purser_service::Portal;
use purser_service::requests::ask::{self, NewRequest};
use purser_service::requests::decide::{self, Approval, Objection};
use purser_service::requests::{Terms, read};

use super::cast::{self, PROJECTS};
use super::{actor, current};

fn hours(hours: i64) -> Option<Minutes> {
    Some(Minutes::from_hours(hours))
}

/// Safe to repeat.
pub async fn seed(portal: &Portal) -> Result<()> {
    let days_ago = |days| portal.at(portal.now() - Duration::days(days));
    let ask = async |days, who: &str, kind, terms: Terms, draft| -> Result<RequestId> {
        let new = NewRequest { kind, terms, draft, retry_key: Some("demo".to_owned()) };
        Ok(ask::create(&days_ago(days), &actor(portal, who).await?, &new).await?)
    };
    let lead_of = |name: &str| {
        cast::members(PROJECTS.iter().position(|project| project.name == name).unwrap_or(0))
            .remove(0)
    };
    let about = async |project, why: &str| -> Result<Terms> {
        let allocation = Some(current(portal, project, Resource::Cpu).await?.id);
        Ok(Terms { allocation, justification: why.to_owned(), ..Terms::default() })
    };
    let later = current(portal, "wind", Resource::Cpu).await?.ends_at + Months::new(4);

    let waiting = [
        (9, "catalysis", RequestKind::Supplement, Terms {
            amount: hours(600_000),
            ..about("catalysis", "Nothing is left. The referees want 40 more surfaces, at about 15,000 hours each.").await?
        }),
        (5, "turbulence", RequestKind::Renewal, Terms {
            cpu: hours(3_200_000),
            ..about("turbulence", "Next year doubles the Reynolds number: 8 runs of 400,000 hours.").await?
        }),
        (3, "wind", RequestKind::Extension, Terms {
            ends_at: Some(later),
            ..about("wind", "The new mesh came four months late. We need time, and no more hours.").await?
        }),
        (2, "glacier", RequestKind::Supplement, Terms {
            amount: hours(350_000),
            ..about("glacier", "Our largest runs are being refused. Five remain, of 70,000 hours each.").await?
        }),
        (1, "epidemics", RequestKind::Transfer, Terms {
            amount: hours(100_000),
            to_project: Some("proteins".to_owned()),
            ..about("epidemics", "Our study ended early, and they share our grant.").await?
        }),
    ];
    for (days, project, kind, terms) in waiting {
        ask(days, &lead_of(project), kind, terms, false).await?;
    }
    let project = |name: &str, title: &str, cpu| Terms {
        project: Some(name.to_owned()),
        title: Some(title.to_owned()),
        funder: Some("Driftwood Trust".to_owned()),
        category: Some("explore".to_owned()),
        cpu: hours(cpu),
        gpu: hours(1000),
        justification:
            "A first study: 200 jobs on 64 cores, and a small model trained on their output."
                .to_owned(),
        ..Terms::default()
    };
    ask(
        0,
        "newt",
        RequestKind::Project,
        project("coral", "Coral reefs in heat waves", 250_000),
        false,
    )
    .await?;
    let renewal = Terms {
        cpu: hours(4_000_000),
        ..about("climate", "To do: add this year's papers.").await?
    };
    ask(1, cast::LEAD, RequestKind::Renewal, renewal, true).await?;

    let manager = &actor(portal, cast::MANAGER).await?;
    let is_waiting = async |id| {
        anyhow::Ok(read::get(portal, manager, id).await?.state == RequestState::Submitted)
    };
    let more = Terms { amount: hours(20_000), ..about("hpc101", "For the final projects.").await? };
    let sent_back = ask(6, cast::LEAD, RequestKind::Supplement, more, false).await?;
    if is_waiting(sent_back).await? {
        let reason =
            "Most of the class's hours are unspent. How large are the final projects?".to_owned();
        decide::request_changes(
            &days_ago(4),
            manager,
            sent_back,
            &Objection { reason, revision: None },
        )
        .await?;
    }
    let approved = ask(
        20,
        cast::LEAD,
        RequestKind::Project,
        project("monsoon", "Onset of the monsoon", 300_000),
        false,
    )
    .await?;
    if is_waiting(approved).await? {
        let reason = Some("Enough for the first study. Ask again when it is done.".to_owned());
        let part = Approval { cpu: hours(200_000), reason, ..Approval::default() };
        decide::approve(&days_ago(17), manager, approved, &part).await?;
    }
    Ok(())
}

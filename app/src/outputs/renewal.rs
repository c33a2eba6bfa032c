//! The year's outputs and the check of the members, beside a request for a renewal.

use chrono::Months;
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_domain::request::RequestKind;
use purser_service::Result;
use purser_service::outputs::{self, Outputs};

use crate::ui::format;
use crate::ui::layout::{Card, anchor};
use crate::web::{PageRequest, centre, rendering};

pub struct YearsOutputs {
    project: String,
    outputs: Outputs,
}

pub(super) fn members_checked(outputs: &Outputs) -> String {
    match outputs.members_checked_at {
        Some(at) => {
            format!("The list of members was confirmed on {}.", format::date(centre::day(at)))
        }
        None => "Nobody has confirmed the list of members.".to_owned(),
    }
}

impl YearsOutputs {
    pub async fn load(
        request: &PageRequest,
        kind: RequestKind,
        project: Option<&str>,
    ) -> Result<Option<Self>> {
        let Some(project) =
            project.filter(|_| kind == RequestKind::Renewal && request.rules.collects_outputs)
        else {
            return Ok(None);
        };
        let ((portal, actor), since) = (request.parts()?, request.today() - Months::new(12));
        let mut outputs = outputs::of_project(portal, actor, project).await?;
        outputs.publications.retain(|paper| paper.counts_on() >= since);
        outputs.grants.iter_mut().for_each(|grants| grants.retain(|grant| grant.ends_on >= since));
        Ok(Some(Self { project: project.to_owned(), outputs }))
    }

    pub fn view(self, is_asking: bool) -> AnyView {
        let Self { project, outputs } = self;
        let grants = outputs.grants.as_deref().unwrap_or_default();
        let summary = format!(
            "{} and {} in the last twelve months. {}",
            counted(outputs.publications.len() as i64, "publication"),
            counted(grants.len() as i64, "grant"),
            members_checked(&outputs)
        );
        let papers = (!outputs.publications.is_empty())
            .then(|| super::tables::publications(&outputs.publications).view(""));
        let grants = (!grants.is_empty()).then(|| super::tables::grants(grants).view(""));
        let is_asking = is_asking && rendering().actor().is_ok_and(|actor| actor.leads_any());
        let ask = is_asking.then(|| view! { <p class="hint">"The manager sees this beside your request. Before you write it, bring the outputs up to date and confirm the members."</p> });
        let more = anchor(
            super::address(&project),
            if is_asking { "Bring them up to date" } else { "All outputs" },
        );
        view! { <Card title="What came of it" more><p>{summary}</p>{ask}{papers}{grants}</Card> }
            .into_any()
    }
}

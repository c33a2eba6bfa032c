//! Submits the form of a request, or saves it as a draft.

use axum::response::Response;
use purser_domain::request::RequestKind;
use purser_domain::{FieldError, Minutes, RequestId, Resource};
use purser_service::Result;
use purser_service::queries::allocations;
use purser_service::requests::Terms;
use purser_service::requests::ask::{self, NewRequest, Revision};

use crate::allocations::amount::Measure;
use crate::web::{PageRequest, centre};

struct Posted {
    kind: RequestKind,
    terms: Terms,
    draft: bool,
    /// The errors of fields that could not be read. A draft is saved without those fields.
    unreadable: Vec<FieldError>,
}

fn posted(page_request: &PageRequest, measure: Measure, shown: Option<Minutes>) -> Result<Posted> {
    let mut fields = page_request.fields();
    let kind = fields.choice("kind", "Choose what to ask for", RequestKind::Project);
    let allocation = fields.optional("allocation", str::parse::<i32>).map(Into::into);
    fields.finish()?;

    let mut fields = page_request.fields();
    let [project, title, funder, grant_number, to_project, category, justification] =
        ["project", "title", "funder", "grant_number", "to_project", "category", "justification"]
            .map(|name| fields.optional_text(name).map(str::to_owned));
    let mut units = super::award_fields::amounts_in(&mut fields);
    let terms = Terms {
        project,
        title,
        funder,
        grant_number,
        allocation,
        amount: measure.read(&mut fields, shown),
        to_project,
        category,
        starts_at: fields.optional_date("starts_at").map(centre::midnight),
        ends_at: fields.optional_end("ends_at"),
        cpu: units.remove(&Resource::Cpu),
        gpu: units.remove(&Resource::Gpu),
        units,
        storage_gib: fields.optional_gib("storage_gib").or(kind.is_award().then_some(0)),
        justification: justification.unwrap_or_default(),
    };
    let draft = page_request.value("action") == Some("draft");
    let unreadable = match fields.finish() {
        Ok(()) => Vec::new(),
        Err(error) if draft => error.field_errors(),
        Err(error) => return Err(error),
    };
    Ok(Posted { kind, terms, draft, unreadable })
}

async fn finish(
    page_request: &PageRequest,
    id: RequestId,
    draft: bool,
    unreadable: Vec<FieldError>,
) -> Result<Response> {
    if !unreadable.is_empty() {
        let notice = "The draft is saved, except for what is marked.";
        return page_request
            .done_in_part(&format!("/requests/{id}/edit"), notice, unreadable)
            .await;
    }
    let notice = match draft {
        true => "Saved, and not submitted yet.",
        false => "Submitted. You will be told of the decision.",
    };
    page_request.done(&format!("/requests/{id}"), notice).await
}

pub async fn create(page_request: PageRequest) -> Result<Response> {
    let (portal, actor) = page_request.parts()?;
    let measure = match page_request.value("allocation").and_then(|id| id.parse::<i32>().ok()) {
        Some(id) => {
            Measure::today(&allocations::get(portal, actor, id.into()).await?, portal.now())
        }
        None => Measure::Units(Resource::Cpu),
    };
    let Posted { kind, terms, draft, unreadable } = posted(&page_request, measure, None)?;
    let new = NewRequest { kind, terms, draft, retry_key: page_request.retry_key() };
    finish(&page_request, ask::create(portal, actor, &new).await?, draft, unreadable).await
}

pub async fn revise(page_request: PageRequest) -> Result<Response> {
    let (portal, actor) = page_request.parts()?;
    let request = super::visited(&page_request).await?;
    let measure = Measure::of(request.resource, request.one_gib);
    let Posted { terms, draft, unreadable, .. } =
        posted(&page_request, measure, request.terms.amount)?;
    ask::revise(portal, actor, request.id, &Revision { terms, draft }).await?;
    finish(&page_request, request.id, draft, unreadable).await
}

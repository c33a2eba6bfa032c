//! A project's field of science, research grants and publications.

use purser_service::outputs::grants::{self, NewResearchGrant};
use purser_service::outputs::{self, doi_lookup, publications};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::route::{Nothing, Route, route};

#[derive(Deserialize, JsonSchema)]
struct FieldOfScience {
    field: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Citations {
    /// BibTeX, RIS, or a DOI on each line.
    text: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct DoiService {
    /// Such as `https://doi.org`. With `null`, nothing is looked up.
    service: Option<String>,
}

pub fn routes() -> Vec<Route> {
    vec![
        route(
            "GET /projects/{name}/outputs",
            "Its field, grants and publications",
            async |call, _: Nothing| {
                outputs::of_project(&call.portal, &call.actor, call.name()).await
            },
        ),
        route(
            "PUT /projects/{name}/field",
            "Set its field of science",
            async |call, new: FieldOfScience| {
                outputs::set_field(&call.portal, &call.actor, call.name(), new.field.as_deref())
                    .await
            },
        ),
        route(
            "POST /projects/{name}/member-checks",
            "Confirm that its members are right",
            async |call, _: Nothing| {
                outputs::confirm_members(&call.portal, &call.actor, call.name()).await
            },
        ),
        route(
            "POST /projects/{name}/publications",
            "List publications",
            async |call, pasted: Citations| {
                publications::add(&call.portal, &call.actor, call.name(), &pasted.text).await
            },
        )
        .answers_ok(),
        route("DELETE /publications/{id}", "Remove a publication", async |call, _: Nothing| {
            publications::remove(&call.portal, &call.actor, call.id::<i32, _>()?).await.map(drop)
        }),
        route(
            "POST /projects/{name}/research-grants",
            "Add or correct a research grant",
            async |call, new: NewResearchGrant| {
                grants::save(&call.portal, &call.actor, call.name(), &new).await
            },
        ),
        route(
            "DELETE /research-grants/{id}",
            "Remove a research grant",
            async |call, _: Nothing| {
                grants::remove(&call.portal, &call.actor, call.id::<i32, _>()?).await.map(drop)
            },
        ),
        route("GET /doi-service", "Where DOIs are looked up", async |call, _: Nothing| {
            doi_lookup::service(&call.portal, &call.actor)
                .await
                .map(|service| DoiService { service })
        }),
        route("PUT /doi-service", "Name that service, or none", async |call, new: DoiService| {
            doi_lookup::set_service(&call.portal, &call.actor, new.service.as_deref()).await
        }),
    ]
}

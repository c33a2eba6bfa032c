//! The tree of organisations.

use purser_service::organisations::edit::{self, NewOrganisation, Placement};
use purser_service::organisations::{self};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::route::{Nothing, Route, route, whole};

#[derive(Deserialize, JsonSchema)]
struct OrganisationName {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct OrganisationAccount {
    account: String,
}

pub fn routes() -> Vec<Route> {
    vec![
        route(
            "GET /organisations",
            "List organisations, each before those under it",
            async |call, _: Nothing| {
                organisations::list(&call.portal, &call.actor).await.map(whole)
            },
        ),
        route("POST /organisations", "Add an organisation", async |call, new: NewOrganisation| {
            let id = edit::add(&call.portal, &call.actor, &new).await?;
            organisations::get(&call.portal, &call.actor, id).await
        }),
        route("GET /organisations/{id}", "Read an organisation", async |call, _: Nothing| {
            organisations::get(&call.portal, &call.actor, call.id::<i32, _>()?).await
        }),
        route("PATCH /organisations/{id}", "Rename it", async |call, new: OrganisationName| {
            edit::rename(&call.portal, &call.actor, call.id::<i32, _>()?, &new.name).await
        }),
        route(
            "DELETE /organisations/{id}",
            "Remove one in which nothing has lain",
            async |call, _: Nothing| {
                edit::remove(&call.portal, &call.actor, call.id::<i32, _>()?).await
            },
        ),
        route(
            "PUT /organisations/{id}/parent",
            "Move it, from a day on",
            async |call, to: Placement| {
                edit::move_organisation(&call.portal, &call.actor, call.id::<i32, _>()?, &to).await
            },
        ),
        route(
            "PUT /organisations/{id}/account",
            "Name the account that holds its credit",
            async |call, new: OrganisationAccount| {
                edit::set_account(&call.portal, &call.actor, call.id::<i32, _>()?, &new.account)
                    .await
            },
        ),
        route("PUT /organisations/{id}/heads/{user}", "Name a head", async |call, _: Nothing| {
            edit::set_head(&call.portal, &call.actor, call.id::<i32, _>()?, call.last_name(), true)
                .await
        }),
        route(
            "DELETE /organisations/{id}/heads/{user}",
            "Remove a head",
            async |call, _: Nothing| {
                edit::set_head(
                    &call.portal,
                    &call.actor,
                    call.id::<i32, _>()?,
                    call.last_name(),
                    false,
                )
                .await
            },
        ),
        route(
            "PUT /projects/{name}/organisation",
            "Move a project, from a day on",
            async |call, to: Placement| {
                edit::move_project(&call.portal, &call.actor, call.name(), &to).await
            },
        ),
    ]
}

//! Users, their tokens, and the journal of what was done in their name.

use purser_domain::Role;
use purser_service::accounts::people::{self, Person};
use purser_service::accounts::{links, tokens};
use purser_service::{Result, journal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::route::{Nothing, Route, route, whole};

#[derive(Serialize, JsonSchema)]
struct Identity {
    user: String,
    full_name: Option<String>,
    roles: Vec<Role>,
    /// Who is really asking, in a run-as.
    run_by: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// Part of a name.
    q: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Name {
    name: String,
}

/// What is left out stays as it is.
#[derive(Deserialize, JsonSchema)]
struct PersonChange {
    /// An empty one removes it.
    full_name: Option<String>,
    /// All of their staff roles.
    roles: Option<Vec<Role>>,
    retired: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct SignInLink {
    /// On the portal's address. It sets the user's password, once.
    path: String,
}

async fn change(call: Call, change: PersonChange) -> Result<Person> {
    let Call { portal, actor, .. } = &call;
    let mut person = people::get(portal, actor, call.name()).await?;
    person.roles.retain(|role| *role != Role::Scheduler);
    let full_name = change.full_name.or(person.full_name).filter(|it| !it.is_empty());
    people::describe(
        portal,
        actor,
        call.name(),
        full_name.as_deref(),
        &change.roles.unwrap_or(person.roles),
    )
    .await?;
    if let Some(retired) = change.retired {
        people::retire(portal, actor, call.name(), retired).await?;
    }
    people::get(portal, actor, call.name()).await
}

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /me", "Who is calling", async |call, _: Nothing| {
            let (roles, actor) = (call.actor.roles().to_vec(), call.actor);
            Ok(Identity {
                user: actor.name,
                full_name: actor.full_name,
                roles,
                run_by: actor.run_by,
            })
        }),
        route("GET /users", "List users", async |call, search: Search| {
            people::list(&call.portal, &call.actor, search.q.as_deref(), &call.paging()?).await
        })
        .paged(),
        route("POST /users", "Create a user, unless they exist", async |call, new: Name| {
            people::add(&call.portal, &call.actor, &new.name).await?;
            people::get(&call.portal, &call.actor, &new.name).await
        }),
        route("GET /users/{name}", "Read a user", async |call, _: Nothing| {
            people::get(&call.portal, &call.actor, call.name()).await
        }),
        route("PATCH /users/{name}", "Change or retire a user", change),
        route(
            "POST /users/{name}/link",
            "Make a one-time sign-in link",
            async |call, _: Nothing| {
                let secret = links::for_user(&call.portal, &call.actor, call.name()).await?;
                Ok(SignInLink { path: format!("/welcome/{secret}") })
            },
        )
        .answers_ok(),
        route("GET /users/{name}/tokens", "List a user's tokens", async |call, _: Nothing| {
            tokens::list(&call.portal, &call.actor, call.name()).await.map(whole)
        }),
        route("POST /users/{name}/tokens", "Create a token", async |call, token: Name| {
            tokens::create(&call.portal, &call.actor, call.name(), &token.name).await
        }),
        route("DELETE /tokens/{id}", "Revoke a token", async |call, _: Nothing| {
            tokens::revoke(&call.portal, &call.actor, call.id::<i32, _>()?).await
        }),
        route(
            "GET /journal",
            "List run-as requests and changes of terms",
            async |call, _: Nothing| {
                journal::list(&call.portal, &call.actor, &call.paging()?).await
            },
        )
        .paged(),
    ]
}

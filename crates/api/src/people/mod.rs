//! Users, their tokens, the ways in which they sign in, and the audit log.

mod device_login;
mod privacy;
mod sign_on;

use purser_domain::Role;
use purser_service::accounts::people::{self, Person, PersonChange, zone};
use purser_service::accounts::sign_in::links;
use purser_service::accounts::tokens;
use purser_service::tickets::reply_tokens;
use purser_service::{Result, journal, staff, tasks};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::route::{Nothing, Repeatable, Route, route, whole};

#[derive(Serialize, JsonSchema)]
struct Identity {
    user: String,
    full_name: Option<String>,
    roles: Vec<Role>,
    /// Who is really asking, in a run-as.
    run_by: Option<String>,
    /// In which pages show moments.
    timezone: &'static str,
}

#[derive(Deserialize, JsonSchema)]
struct Zone {
    /// An IANA name, such as `Europe/Oslo`.
    timezone: String,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// Part of the name of a token or its user.
    q: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Name {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Address {
    email: String,
}

#[derive(Serialize, JsonSchema)]
struct SignInLink {
    /// On the portal's address. It sets the user's password, once.
    path: String,
}

async fn create(Call { portal, actor, .. }: Call, new: Name) -> Result<Repeatable<Person>> {
    let is_new = people::create(&portal, &actor, &new.name).await?;
    Ok(Repeatable(people::get(&portal, &actor, &new.name).await?, is_new))
}

async fn change(call: Call, change: PersonChange) -> Result<Person> {
    staff::change(&call.portal, &call.actor, call.name(), &change).await?;
    people::get(&call.portal, &call.actor, call.name()).await
}

pub fn routes() -> Vec<Route> {
    let mut routes = vec![
        route("GET /me", "Who is calling", async |call, _: Nothing| {
            let (roles, actor) = (call.actor.roles().to_vec(), call.actor);
            Ok(Identity {
                timezone: actor.zone().name(),
                user: actor.name,
                full_name: actor.full_name,
                roles,
                run_by: actor.run_by,
            })
        }),
        route("PUT /me/timezone", "Choose your time zone", async |call, new: Zone| {
            zone::choose(&call.portal, &call.actor, &new.timezone).await.map(drop)
        }),
        route("GET /users", "List users", async |call, filter| {
            people::find(&call.portal, &call.actor, &filter, &call.paging()?).await
        })
        .paged(),
        route("POST /users", "Create a user, unless they exist", create),
        route("GET /users/{name}", "Read a user", async |call, _: Nothing| {
            people::get(&call.portal, &call.actor, call.name()).await
        }),
        route("PATCH /users/{name}", "Change or disable a user", change),
        route(
            "POST /users/{name}/link",
            "Make a one-time sign-in link",
            async |call, _: Nothing| {
                let secret = links::for_user(&call.portal, &call.actor, call.name()).await?;
                Ok(SignInLink { path: format!("/welcome/{secret}") })
            },
        )
        .answers_ok(),
        route(
            "POST /users/{name}/invitation",
            "Mail a first sign-in, creating the user if need be",
            async |call, to: Address| {
                links::invite(&call.portal, &call.actor, call.name(), &to.email).await
            },
        )
        .answers_ok(),
        route("GET /users/{name}/tokens", "List a user's tokens", async |call, _: Nothing| {
            tokens::list(&call.portal, &call.actor, call.name()).await.map(whole)
        }),
        route("POST /users/{name}/tokens", "Create a token", async |call, terms| {
            tokens::create_with(&call.portal, &call.actor, call.name(), &terms).await
        }),
        route("GET /tokens", "List everyone's tokens", async |call, search: Search| {
            tokens::search(&call.portal, &call.actor, search.q.as_deref(), &call.paging()?).await
        })
        .paged(),
        route("DELETE /tokens/{id}", "Revoke a token", async |call, _: Nothing| {
            tokens::revoke(&call.portal, &call.actor, call.id::<i32, _>()?).await
        }),
        route(
            "DELETE /desk/secret",
            "Replace the secret of the desk's reply addresses",
            async |call, _: Nothing| reply_tokens::replace_secret(&call.portal, &call.actor).await,
        ),
        route(
            "GET /tasks",
            "List the background tasks of this server",
            async |call, _: Nothing| tasks::list(&call.portal, &call.actor).map(whole),
        ),
        route("GET /journal", "Search the audit log", async |call, filter| {
            journal::search(&call.portal, &call.actor, &filter, &call.paging()?).await
        })
        .paged(),
    ];
    routes.extend(device_login::routes());
    routes.extend(sign_on::routes());
    routes.extend(privacy::routes());
    routes
}

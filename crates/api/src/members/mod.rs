//! Who belongs to a project, how much each may spend, and the accounts in Slurm.

use purser_service::members::roster::{self, Part};
use purser_service::members::{caps, class_list, invitations, joining, slurm};
use purser_service::{Error, Power, projects};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::route::{Nothing, Route, route, whole};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Membership {
    /// From anyone but a manager, this names a delegate.
    is_lead: bool,
    is_delegate: bool,
}

#[derive(Deserialize, JsonSchema)]
struct ClassList {
    /// User names or e-mail addresses, one person on each line, as they would be pasted.
    people: String,
    /// Only tells what would happen.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Following {
    is_followed: bool,
}

#[derive(Deserialize, JsonSchema)]
struct OfProject {
    /// What managing this project's account would change.
    project: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Mailed {
    people: i64,
}

#[derive(Deserialize, JsonSchema)]
struct JoinDecision {
    is_accepted: bool,
}

#[derive(Deserialize, JsonSchema)]
struct NewLead {
    user: String,
}

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /projects/{name}/members", "List its members", async |call, _: Nothing| {
            let project = projects::get(&call.portal, &call.actor, call.name()).await?;
            roster::list(&call.portal, &call.actor, project.id).await.map(whole)
        }),
        route(
            "POST /projects/{name}/members",
            "Add or invite a list of people",
            async |call, list: ClassList| {
                let (portal, actor, project) = (&call.portal, &call.actor, call.name());
                match list.dry_run {
                    true => {
                        class_list::preview(portal, actor, project, &list.people).await.map(whole)
                    }
                    false => {
                        class_list::enrol(portal, actor, project, &list.people).await.map(whole)
                    }
                }
            },
        )
        .answers_ok(),
        route(
            "PUT /projects/{name}/members/{user}",
            "Add or change a member",
            async |call, member: Membership| {
                let part = match (member.is_lead, member.is_delegate) {
                    (false, false) => Part::Member,
                    (true, false) if call.actor.can(Power::MoveCredit) => Part::Lead,
                    _ => Part::Delegate,
                };
                roster::set_part(&call.portal, &call.actor, call.name(), call.last_name(), part)
                    .await
            },
        ),
        route(
            "DELETE /projects/{name}/members/{user}",
            "Remove a member",
            async |call, _: Nothing| {
                roster::remove(&call.portal, &call.actor, call.name(), call.last_name()).await
            },
        ),
        route(
            "PUT /projects/{name}/lead",
            "Hand the project over to a member",
            async |call, new: NewLead| {
                roster::hand_over(&call.portal, &call.actor, call.name(), &new.user).await
            },
        ),
        route(
            "GET /join-requests",
            "The projects that you have asked to join",
            async |call, _: Nothing| joining::own(&call.portal, &call.actor).await.map(whole),
        ),
        route(
            "POST /join-requests",
            "Ask to join a project",
            async |call, new: joining::NewJoinRequest| {
                joining::ask(&call.portal, &call.actor, &new).await
            },
        ),
        route(
            "DELETE /join-requests/{name}",
            "Withdraw your request to join",
            async |call, _: Nothing| {
                joining::withdraw(&call.portal, &call.actor, call.name()).await
            },
        ),
        route(
            "GET /projects/{name}/join-requests",
            "List who asks to join",
            async |call, _: Nothing| {
                joining::of_project(&call.portal, &call.actor, call.name()).await.map(whole)
            },
        ),
        route(
            "PUT /projects/{name}/join-requests/{user}",
            "Accept or decline someone",
            async |call, decision: JoinDecision| {
                joining::decide(
                    &call.portal,
                    &call.actor,
                    call.name(),
                    call.last_name(),
                    decision.is_accepted,
                )
                .await
            },
        ),
        route(
            "GET /projects/{name}/invitations",
            "List who is invited",
            async |call, _: Nothing| {
                invitations::list(&call.portal, &call.actor, call.name()).await.map(whole)
            },
        ),
        route(
            "DELETE /projects/{name}/invitations/{id}",
            "Withdraw an invitation",
            async |call, _: Nothing| {
                let id = call.last_name().parse().map_err(|_| Error::NotFound("invitation"))?;
                invitations::withdraw(&call.portal, &call.actor, call.name(), id).await
            },
        ),
        route(
            "POST /projects/{name}/invited-accounts",
            "Give the invited local accounts",
            async |call, _: Nothing| {
                Ok(Mailed {
                    people: invitations::create_accounts(&call.portal, &call.actor, call.name())
                        .await?,
                })
            },
        )
        .answers_ok(),
        route(
            "POST /invitations/{secret}",
            "Take up a mailed invitation",
            async |call, _: Nothing| {
                invitations::accept(&call.portal, &call.actor, call.name()).await.map(drop)
            },
        ),
        route(
            "GET /allocations/{id}/caps",
            "Each member's total and cap",
            async |call, _: Nothing| {
                caps::totals(&call.portal, &call.actor, call.id::<i32, _>()?).await.map(whole)
            },
        ),
        route(
            "PUT /allocations/{id}/caps",
            "Cap each member who does not lead",
            async |call, cap| {
                caps::set(&call.portal, &call.actor, call.id::<i32, _>()?, None, cap)
                    .await
                    .map(drop)
            },
        ),
        route("PUT /allocations/{id}/caps/{user}", "Cap a member", async |call, cap| {
            caps::set(&call.portal, &call.actor, call.id::<i32, _>()?, Some(call.last_name()), cap)
                .await
                .map(drop)
        }),
        route(
            "GET /clusters/{name}/accounts",
            "The Slurm accounts that the portal manages",
            async |call, _: Nothing| slurm::accounts(&call.portal, &call.actor, call.name()).await,
        ),
        route(
            "PUT /clusters/{name}/accounts",
            "Let them follow the portal, or stop",
            async |call, change: Following| {
                slurm::follow(&call.portal, &call.actor, call.name(), change.is_followed).await
            },
        ),
        route(
            "GET /account-differences",
            "How Slurm's accounts differ from the portal's",
            async |call, query: OfProject| {
                slurm::differences(&call.portal, &call.actor, query.project.as_deref())
                    .await
                    .map(whole)
            },
        ),
    ]
}

//! The centre's rules, and what they mean for allocations and for Slurm.

use purser_domain::Resource;
use purser_service::clusters::priorities;
use purser_service::ledger::lapses;
use purser_service::queries::{allocations, outlook};
use purser_service::rules;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::route::{Nothing, Route, route, whole};

#[derive(Deserialize, JsonSchema)]
struct RulesText {
    /// The file, in TOML.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Agreement {
    is_followed: bool,
}

#[derive(Serialize, JsonSchema)]
struct UnitRecord {
    name: Resource,
    label: String,
    /// Amounts are whole numbers, of which this many make one unit.
    parts: i64,
    /// Whether the centre's rules define it.
    is_named: bool,
}

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /units", "What amounts are counted in", async |call, _: Nothing| {
            let rules = call.portal.rules().await?;
            let all = std::collections::BTreeSet::from_iter(
                rules.units.0.keys().copied().chain(Resource::BUILT_IN),
            );
            let record = |name| UnitRecord {
                name,
                label: rules.unit_name(name),
                parts: rules.units.parts(name),
                is_named: rules.units.0.contains_key(&name),
            };
            Ok(whole(all.into_iter().map(record).collect()))
        }),
        route("GET /costs", "What jobs cost, in sentences", async |call, _: Nothing| {
            rules::costs::for_reader(&call.portal, &call.actor).await
        }),
        route(
            "GET /fair-shares",
            "Each project's recent use and fair share",
            async |call, _: Nothing| {
                purser_service::queries::fair_share::list(&call.portal, &call.actor, false)
                    .await
                    .map(whole)
            },
        ),
        route("GET /rules", "Read the rules file", async |call, _: Nothing| {
            rules::show(&call.portal, &call.actor).await
        }),
        route("PUT /rules", "Apply a rules file", async |call, new| {
            rules::apply(&call.portal, &call.actor, &new).await
        }),
        route(
            "POST /rules/preview",
            "What a rules file would change",
            async |call, file: RulesText| {
                rules::preview(&call.portal, &call.actor, &file.text).await
            },
        )
        .only_asks(),
        route(
            "GET /rules/versions",
            "List the files that were applied",
            async |call, _: Nothing| rules::history(&call.portal, &call.actor).await.map(whole),
        ),
        route(
            "GET /allocations/{id}/outlook",
            "Its checkpoints, and the steps of its ladder",
            async |call, _: Nothing| {
                let allocation =
                    allocations::get(&call.portal, &call.actor, call.id::<i32, _>()?).await?;
                outlook::of(&call.portal, &call.actor, &allocation).await
            },
        ),
        route(
            "POST /allocations/{id}/waivers",
            "Waive the cut of one checkpoint",
            async |call, waiver| {
                let id = call.id::<i32, _>()?;
                lapses::waive(&call.portal, &call.actor, id, &waiver).await?;
                allocations::get(&call.portal, &call.actor, id).await
            },
        ),
        route(
            "GET /clusters/{name}/priorities",
            "The shares and QOS that the rules call for",
            async |call, _: Nothing| {
                priorities::for_agent(&call.portal, &call.actor, call.name()).await
            },
        ),
        route(
            "PUT /clusters/{name}/priorities",
            "Let the agent set them, or stop",
            async |call, agreement: Agreement| {
                priorities::follow(&call.portal, &call.actor, call.name(), agreement.is_followed)
                    .await
            },
        ),
        route(
            "GET /priority-differences",
            "How Slurm's shares and QOS differ from the rules",
            async |call, _: Nothing| {
                priorities::differences(&call.portal, &call.actor).await.map(whole)
            },
        ),
    ]
}

//! Cost centres, who pays for a project, and each month's bills.

use purser_domain::Month;
use purser_service::billing::adjustments::{self, Adjustment};
use purser_service::billing::payers::{self, CostCentre, Split};
use purser_service::billing::{closing, months};
use purser_service::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::call::Call;
use crate::route::{Nothing, Route, route, whole};

#[derive(Deserialize, JsonSchema)]
struct OfProject {
    /// Only this project's lines.
    project: Option<String>,
}

fn month(call: &Call) -> Result<Month> {
    call.name().parse().map_err(|remedy| Error::invalid("month", remedy))
}

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /cost-centres", "List cost centres", async |call, _: Nothing| {
            payers::cost_centres(&call.portal, &call.actor).await.map(whole)
        }),
        route(
            "POST /cost-centres",
            "Add a cost centre, or set its title and address",
            async |call, saved: CostCentre| {
                payers::save_cost_centre(&call.portal, &call.actor, &saved).await
            },
        ),
        route(
            "GET /projects/{name}/payers",
            "Who pays and has paid for a project",
            async |call, _: Nothing| {
                payers::of_project(&call.portal, &call.actor, call.name()).await.map(whole)
            },
        ),
        route(
            "PUT /projects/{name}/payers",
            "Set who pays, from a day on",
            async |call, split: Split| {
                payers::set(&call.portal, &call.actor, call.name(), &split).await
            },
        ),
        route("GET /bills", "List the open and the closed months", async |call, _: Nothing| {
            months::list(&call.portal, &call.actor).await.map(whole)
        }),
        route(
            "GET /bills/{month}",
            "A month's bills, closed or as a draft",
            async |call, of: OfProject| {
                months::read(&call.portal, &call.actor, month(&call)?, of.project.as_deref()).await
            },
        ),
        route(
            "PUT /bills/{month}/adjustments",
            "Add a rebate or a charge to an open month",
            async |call, adjustment: Adjustment| {
                adjustments::set(&call.portal, &call.actor, month(&call)?, &adjustment).await
            },
        ),
        route("POST /bills/{month}/close", "Close a month for good", async |call, _: Nothing| {
            closing::close(&call.portal, &call.actor, month(&call)?).await
        })
        .answers_ok(),
    ]
}

//! How a program without a browser gets a token. The codes travel in bodies, which no proxy logs.

use purser_service::accounts::device_login;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::route::{Route, route};

#[derive(Deserialize, JsonSchema)]
struct NewDeviceLogin {
    /// Shown to the person, and then the name of the token, such as `sproject for ada@login1`.
    name: String,
    /// Asks for a token with the scope `read`.
    #[serde(default)]
    read_only: bool,
}

#[derive(Deserialize, JsonSchema)]
struct DeviceCode {
    device_code: String,
}

#[derive(Deserialize, JsonSchema)]
struct UserCode {
    user_code: String,
}

#[derive(Deserialize, JsonSchema)]
struct DeviceLoginDecision {
    user_code: String,
    /// False refuses it.
    approve: bool,
}

pub fn routes() -> Vec<Route> {
    vec![
        route(
            "POST /device-logins",
            "Without credentials: begin a login that a person approves in the browser",
            async |call, new: NewDeviceLogin| {
                device_login::begin(&call.portal, &new.name, new.read_only, call.address).await
            },
        )
        .answers_ok()
        .for_anyone(),
        route(
            "POST /device-logins/token",
            "Without credentials: collect the token of an approved login",
            async |call, code: DeviceCode| {
                device_login::collect(&call.portal, &code.device_code).await
            },
        )
        .for_anyone(),
        route(
            "POST /device-logins/find",
            "See what asks with a code",
            async |call, code: UserCode| {
                device_login::find(&call.portal, &call.actor, &code.user_code).await
            },
        )
        .only_asks(),
        route(
            "POST /device-logins/decision",
            "Approve or refuse a login",
            async |call, decision: DeviceLoginDecision| {
                device_login::decide(
                    &call.portal,
                    &call.actor,
                    &decision.user_code,
                    decision.approve,
                )
                .await
            },
        ),
    ]
}

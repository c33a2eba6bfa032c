//! Approving `sproject login`. The code has to be typed, so that no link can lead to an approval.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::Result;
use purser_service::accounts::device_login::{self, DeviceLogin};
use purser_service::accounts::tokens::USUAL_DAYS;

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, hidden};
use crate::ui::format;
use crate::ui::layout::{Tone, facts, notice};
use crate::web::{FORM, PageRequest, RETURN_TO, Section};

const PAGE: &str = "/device";
const CODE_FORM: &str = "device";

pub async fn page(request: PageRequest) -> Result<Response> {
    const TITLE: &str = "Log in a terminal";
    device_login::require_may_decide(request.actor()?)?;
    Ok(request.page(TITLE, Section::None, || {
        view! {
            <div class="narrow card">
                <h1>{TITLE}</h1>
                <p>"Run "<code>"sproject login"</code>" on the cluster, and enter the code that it shows."</p>
                <Form id=CODE_FORM action=PAGE submit="Continue">
                    <Field name="user_code" label="Code" kind=Kind::Name hint="Eight letters, such as BCDF-GHJK" />
                </Form>
            </div>
        }
    }))
}

fn typed_code(request: &PageRequest) -> &str {
    request.value("user_code").unwrap_or_default()
}

pub async fn review(request: PageRequest) -> Result<Response> {
    const TITLE: &str = "Approve this login?";
    let (portal, actor) = request.parts()?;
    let DeviceLogin { name, address, read_only, created_at, .. } =
        device_login::find(portal, actor, typed_code(&request)).await?;
    let verb = if read_only { "read, but not change," } else { "do" };
    let effect = format!(
        "It gets an API token that can {verb} all that {} can. It lasts {USUAL_DAYS} days, unless you revoke it on your account page or run ",
        actor.name
    );
    let warning = "Approve only if you have just begun this login yourself. If someone gave you the code, refuse: they would get into your account.";
    Ok(request.page(TITLE, Section::None, || {
        let verbatim = |text: String| view! { <code>{text}</code> }.into_any();
        let facts = facts(vec![
            ("It calls itself", Some(verbatim(name))),
            ("From the address", address.map(verbatim)),
            ("Asked at", Some(format::moment(created_at).into_any())),
        ]);
        // An error goes back to the form of the code, since this page has no address of its own.
        view! {
            <div class="narrow card">
                <h1>{TITLE}</h1>
                {facts}
                <p>{effect}<code>"sproject logout"</code>"."</p>
                {notice(Tone::Warn, warning)}
                <form class="actions" method="post" action="/device/decision">
                    {hidden(FORM, CODE_FORM)}
                    {hidden(RETURN_TO, PAGE)}
                    {hidden("user_code", typed_code(&request))}
                    <button class="primary" name="approve" value="true">"Approve the login"</button>
                    <button>"Refuse it"</button>
                </form>
            </div>
        }
    }))
}

pub async fn decide(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let approves = request.value("approve") == Some("true");
    device_login::decide(portal, actor, typed_code(&request), approves).await?;
    let outcome = match approves {
        true => {
            "The login is approved. Go back to your terminal. Its token is listed here once the terminal has collected it."
        }
        false => "The login is refused, and gets no token.",
    };
    request.done("/account", outcome).await
}

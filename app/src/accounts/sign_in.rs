//! Signing in and out.

use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;
use purser_service::accounts::sign_in::policy::WaysIn;
use purser_service::accounts::sign_in::{self, Origin, SignedIn, policy};
use purser_service::{Actor, Error, Result, mail};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, hidden};
use crate::ui::format;
use crate::ui::layout::{Card, anchor};
use crate::web::{LateCookie, PageRequest, Section, link};

/// The cookie that marks a browser in which someone has signed in. It outlasts their session.
const MARK: &str = "known_browser";
const MARK_SECONDS: u32 = 365 * 24 * 3600;

pub async fn page(request: PageRequest) -> Result<Response> {
    let next = next_of(&request).to_owned();
    let WaysIn { local_sign_in, provider } = policy::ways_in(request.portal()).await?;
    let can_mail = mail::is_on(request.portal()).await?;
    Ok(request.page("Sign in", Section::None, || {
        let people = request.site.demo_people.iter().map(|person| {
            view! {
                <button name="user" value=person.user>
                    <strong>{format::capitalized(person.role)}</strong>
                    <small>{person.about}</small>
                </button>
            }
        });
        let (people, demo_next) = (people.collect_view(), hidden("next", &next));
        let demo = (!request.site.demo_people.is_empty()).then(|| {
            view! {
                <Card title="Try the demo as">
                    <form class="roles" method="post" action="/demo/sign-in">{demo_next}{people}</form>
                    <p class="hint">"The centre, its people and its jobs are made up."</p>
                </Card>
            }
        });
        let provider = provider.map(|label| {
            view! { <a class="button primary provider" href=onward("/sign-on", &next)>"Sign in with "{label}</a> }
        });
        let help = match can_mail {
            true => anchor("/forgotten-password", "First time here, or forgotten your password?"),
            false => "First time here, or forgotten your password? Ask the centre for a one-time link.".into_any(),
        };
        let local = local_sign_in.then(|| view! {
            <div class="card">
                <Form id="sign-in" action="/sign-in" submit="Sign in">
                    {hidden("next", next)}
                    <Field name="name" label="User name" kind=Kind::UserName hint="The one that you have on the cluster" />
                    <Field name="password" label="Password" kind=Kind::Password("current-password") />
                </Form>
            </div>
            <p class="hint">{help}</p>
        });
        view! { <div class="narrow"><h1>"Sign in"</h1>{demo}{provider}{local}</div> }
    }))
}

/// Builds the URL of a sign-in step, keeping the page that the visitor wanted as `next`.
pub fn onward(step: &str, next: &str) -> String {
    link::to(step, &[("next", next)][..usize::from(next != "/")])
}

/// Signs the user in and redirects to `next`, by way of the authenticator step if one is due.
pub async fn enter(
    request: &PageRequest,
    user: SignedIn,
    next: &str,
    notice: Option<&str>,
) -> Result<Response> {
    request.sign_in(user).await?;
    let mut response = match (user.second_step(request.portal()).await?, notice) {
        (Some(_), _) => Redirect::to(&onward("/sign-in/code", next)).into_response(),
        (None, Some(notice)) => request.done(next, notice).await?,
        (None, None) => Redirect::to(next).into_response(),
    };
    if let Some(mark) = user.browser_mark(request.portal()).await? {
        let cookie =
            format!("{MARK}={mark}; HttpOnly; SameSite=Lax; Path=/sign-in; Max-Age={MARK_SECONDS}");
        response.extensions_mut().insert(LateCookie(cookie));
    }
    Ok(response)
}

pub fn next_of(request: &PageRequest) -> &str {
    link::local(request.value("next"))
}

pub async fn with_password(request: PageRequest) -> Result<Response> {
    let mut fields = request.fields();
    let name = fields.text("name", "Enter your user name");
    fields.text("password", "Enter your password");
    fields.finish()?;
    let password = request.value("password").unwrap_or_default();
    let origin = Origin::Browser { address: request.address, mark: request.cookie(MARK) };
    let user = sign_in::with_password(request.portal(), &name, password, origin).await?;
    enter(&request, user, next_of(&request), None).await
}

pub async fn as_demo_person(request: PageRequest) -> Result<Response> {
    let person =
        request.site.demo_people.iter().find(|person| request.value("user") == Some(person.user));
    let user = person.ok_or(Error::NotFound("page"))?.user;
    let user = sign_in::without_password(request.portal(), &Actor::system(), user).await?;
    enter(&request, user, next_of(&request), None).await
}

pub async fn sign_out(request: PageRequest) -> Result<Response> {
    request.sign_out().await?;
    Ok(Redirect::to("/sign-in").into_response())
}

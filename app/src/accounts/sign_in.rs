//! Signing in and out.

use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;
use purser_service::accounts::sign_in::{self, SignedIn};
use purser_service::{Actor, Error, Result};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, hidden};
use crate::ui::layout::Card;
use crate::ui::words;
use crate::web::{Section, Visit, link};

pub async fn page(visit: Visit) -> Result<Response> {
    let next = link::local(visit.value("next")).to_owned();
    Ok(visit.page("Sign in", Section::None, || {
        let people = visit.site.demo_people.iter().map(|person| {
            view! {
                <button name="user" value=person.user>
                    <strong>{words::capitalized(person.role)}</strong>
                    <small>{person.about}</small>
                </button>
            }
        });
        let (people, demo_next) = (people.collect_view(), hidden("next", &next));
        let demo = (!visit.site.demo_people.is_empty()).then(|| {
            view! {
                <Card title="Try the demo as">
                    <form class="roles" method="post" action="/demo/sign-in">{demo_next}{people}</form>
                    <p class="hint">"The centre, its people and its jobs are made up."</p>
                </Card>
            }
        });
        view! {
            <div class="narrow">
                <h1>"Sign in"</h1>
                {demo}
                <div class="card">
                    <Form id="sign-in" action="/sign-in" submit="Sign in">
                        {hidden("next", next)}
                        <Field name="name" label="User name" kind=Kind::UserName hint="The one that you have on the cluster" />
                        <Field name="password" label="Password" kind=Kind::Password("current-password") />
                    </Form>
                </div>
                <p class="hint">"First time here, or forgotten your password? Ask the centre for a one-time link."</p>
            </div>
        }
    }))
}

async fn enter(visit: &Visit, user: SignedIn) -> Result<Response> {
    visit.sign_in(user).await?;
    Ok(Redirect::to(link::local(visit.value("next"))).into_response())
}

pub async fn with_password(visit: Visit) -> Result<Response> {
    let mut fields = visit.fields();
    let name = fields.text("name", "Enter your user name");
    fields.text("password", "Enter your password");
    fields.finish()?;
    let password = visit.value("password").unwrap_or_default();
    enter(&visit, sign_in::with_password(visit.portal(), &name, password, visit.address).await?).await
}

pub async fn as_demo_person(visit: Visit) -> Result<Response> {
    let person = visit.site.demo_people.iter().find(|it| visit.value("user") == Some(it.user));
    let user = person.ok_or(Error::NotFound("page"))?.user;
    enter(&visit, sign_in::without_password(visit.portal(), &Actor::system(), user).await?).await
}

pub async fn sign_out(visit: Visit) -> Result<Response> {
    visit.sign_out().await?;
    Ok(Redirect::to("/sign-in").into_response())
}

//! The page where staff add the centre's own messages and advice to the explanations.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::why::{Cause, SiteRule};
use purser_service::why::rules;
use purser_service::{Power, Result};

use super::frame::heading;
use crate::ui::control::Kind;
use crate::ui::findings::prose;
use crate::ui::form::{Field, Form, PostButton, select};
use crate::ui::layout::{Card, aside};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::Advise)?;
    let rules = rules::list(portal, actor).await?;
    Ok(request.page("Our advice", Section::Help, || {
        let table = Table::new("The centre's rules", &rules)
            .text("When", |row| match &row.rule.phrase {
                Some(phrase) => (view! { <code>{phrase.clone()}</code> }, aside(Some(row.rule.cause.title().to_owned()))).into_any(),
                None => row.rule.cause.title().into_any(),
            })
            .text("People are told", |row| prose(format!("{} {}", row.rule.message.as_deref().unwrap_or_default(), row.rule.fix).trim()))
            .text("Change", |row| view! { <PostButton action=format!("/why/rules/{}/remove", row.id) label="Remove" class="quiet" /> })
            .view("There is none yet. Add the messages of your submit filter, or a link to your own guide.");
        let causes = select(Cause::ALL.iter().map(|cause| (cause, format!("{} ({cause})", cause.title()))));
        view! {
            {heading("Our advice", "What this centre adds to Purser's explanations.")}
            <div class="columns">
                <Card title="Rules">{table}</Card>
                <Card title="Add a rule">
                    <Form id="rule" action="/why/rules" submit="Add the rule">
                        <Field name="cause" label="Cause" kind=causes default=Cause::SiteRule.as_str() hint="With “Good practice”, the phrase is looked for in scripts too." />
                        <Field name="phrase" label="Phrase (optional)" hint="Words to look for, in any letter case, with * for a gap. Without one, the advice is added whenever the cause is found." />
                        <Field name="message" label="What the phrase means" />
                        <Field name="fix" label="What to do" kind=Kind::Lines hint="Put `backticks` around what is typed." />
                    </Form>
                </Card>
            </div>
        }
    }))
}

pub async fn add(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::Advise)?;
    let mut fields = request.fields();
    let rule = SiteRule {
        cause: fields.choice("cause", "Choose a cause", Cause::SiteRule),
        phrase: fields.optional_text("phrase").map(str::to_owned),
        message: fields.optional_text("message").map(str::to_owned),
        fix: fields.text("fix", "Enter what people should do"),
    };
    fields.finish()?;
    rules::add(portal, actor, rule).await?;
    request.done("/why/rules", "The rule is added, and applies from now on.").await
}

pub async fn remove(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    rules::remove(portal, actor, request.parameter()?).await?;
    request.done("/why/rules", "The rule is removed.").await
}

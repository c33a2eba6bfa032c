//! The admin area: where everything that an admin manages is found.

pub mod clusters;
pub mod sign_on;
pub mod tasks;

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_service::accounts::people::{self, Filter};
use purser_service::accounts::sign_in::policy;
use purser_service::accounts::sign_in::policy::Policy;
use purser_service::accounts::tokens;
use purser_service::clusters::partitions;
use purser_service::paging::{MAX_SIZE, Paging};
use purser_service::tickets::reply_tokens;
use purser_service::{Actor, Portal, Power, Result, journal, mail};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Filters, Form};
use crate::ui::layout::{Card, Heading, anchor};
use crate::ui::table::{Table, pager};
use crate::web::{PageRequest, Section};

const RECENT_ENTRIES: i64 = 8;

fn admin(request: &PageRequest) -> Result<(&Portal, &Actor)> {
    request.actor()?.require(Power::Administer)?;
    request.parts()
}

fn ways_in(policy: Policy) -> String {
    let passwords = if policy.staff_totp { "passwords, and an app for staff" } else { "passwords" };
    match (policy.provider, policy.local_sign_in) {
        (Some(provider), true) => format!("With {}, or {passwords}", provider.label),
        (Some(provider), false) => format!("Only with {}", provider.label),
        (None, _) => format!("With {passwords}"),
    }
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = admin(&request)?;
    let staff = people::find(
        portal,
        actor,
        &Filter { staff: true, ..Filter::default() },
        &Paging::first(MAX_SIZE),
    )
    .await?;
    let recent = journal::list(portal, actor, &Paging::first(RECENT_ENTRIES)).await?;
    let clusters = purser_service::clusters::list(portal, actor).await?;
    let partitions = partitions::list(portal, actor).await?;
    let guessed =
        partitions.iter().filter(|partition| !partition.confirmed && !partition.retired).count();
    let to_confirm = if guessed > 0 { format!(", {guessed} to confirm") } else { String::new() };
    let areas = [
        ("/admin/setup", "Setting up", "What is done, and what is left".to_owned()),
        ("/imports", "Imports", "Bring a file in, or undo an import".to_owned()),
        ("/people", "Users and roles", "Add, invite and disable people".to_owned()),
        ("/admin/sign-on", "Signing in", ways_in(policy::get(portal, actor).await?)),
        ("/admin/tokens", "API tokens", "Everyone's, and their last use".to_owned()),
        ("/membership", "Slurm accounts", "Whether they follow the portal".to_owned()),
        ("/admin/unix-groups", "Unix groups", "A group for each project, in LDAP".to_owned()),
        ("/admin/webhooks", "Webhooks", "Tell your own programs of changes".to_owned()),
        ("/admin/branding", "Name and look", "Your centre's logo, colour and links".to_owned()),
        ("/comparison", "Before you enforce", "Compare the figures with Slurm's".to_owned()),
        ("/mail", "Mail", if mail::is_on(portal).await? { "On" } else { "Off" }.to_owned()),
        ("/admin/clusters", "Clusters", counted(clusters.len() as i64, "cluster")),
        ("/partitions", "Partitions", counted(partitions.len() as i64, "partition") + &to_confirm),
        ("/rules", "Charging rules", "Your time zone, units and rates".to_owned()),
        ("/organisations", "Organisations", "Faculties, departments and their heads".to_owned()),
        ("/factors", "Charge factors", "Prices of partitions and QOS".to_owned()),
        ("/admin/privacy", "Personal data", "Retention, exports and pseudonyms".to_owned()),
        (
            "/admin/tasks",
            "Background tasks",
            tasks::summary(&purser_service::tasks::list(portal, actor)?),
        ),
        ("/journal", "Audit log", "Who decided or changed what".to_owned()),
    ];
    Ok(request.page("Admin", Section::Admin, || {
        let areas = areas.map(|(to, title, about)| view! { <a class="card tile" href=to><strong>{title}</strong>{about}</a> });
        let staff = Table::new("Staff", &staff.items)
            .text("User", super::people::name)
            .text("Roles", super::people::roles)
            .text("Signs in with", super::people::signs_in_with)
            .view("Nobody has a staff role.");
        let recent = super::journal::table(&recent.items, "Nothing is recorded yet.");
        view! {
            <Heading title="Admin" />
            <nav class="areas" aria-label="Admin">{areas.collect_view()}</nav>
            <div class="columns">
                <Card title="Staff" more=anchor("/people", "All people")>{staff}</Card>
                <Card title="Latest changes" more=anchor("/journal", "Search the log")>{recent}</Card>
            </div>
        }
    }))
}

pub async fn tokens(request: PageRequest) -> Result<Response> {
    let (portal, actor) = admin(&request)?;
    let found = tokens::search(portal, actor, request.value("q"), &request.paging()).await?;
    Ok(request.page("API tokens", Section::Admin, || {
        let form = super::tokens::form(Some(request.value("q").unwrap_or_default().to_owned()));
        view! {
            <Heading title="API tokens" parent=anchor("/admin", "Admin") about="A token can do what its user can, within its scope and until it expires or is revoked." />
            <div class="columns wide-first">
                <div class="card">
                    <Filters><Field name="q" label="User or token" kind=Kind::Name /></Filters>
                    {super::tokens::table(&found.items, true, "No token matches.")}
                    {pager(found.next)}
                </div>
                <div class="stack">
                    <Card title="New token">{form}</Card>
                    <Card title="Reply addresses">
                        <p>"A secret signs the addresses by which people answer the help desk's mail. Replace it if it may have leaked."</p>
                        <div class="cautious"><Form id="desk-secret" action="/admin/desk-secret" submit="Replace the secret">""</Form></div>
                    </Card>
                </div>
            </div>
        }
    }))
}

pub async fn replace_desk_secret(request: PageRequest) -> Result<Response> {
    let (portal, actor) = admin(&request)?;
    let effect = "Answers to letters that the help desk has already written then count as mail that nothing vouches for.";
    if let Some(review) = request.review(effect.to_owned(), "Replace it".to_owned()).await? {
        return Ok(review);
    }
    reply_tokens::replace_secret(portal, actor).await?;
    request.done("/admin/tokens", "The secret is replaced.").await
}

//! Refused jobs: what each needed, what there was, who held the rest, and what would have fitted.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::grouped;
use purser_domain::duration::slurm_limit;
use purser_domain::{Minutes, Refusal, RefusalCause};
use purser_service::Result;
use purser_service::queries::refusals;
use purser_service::queries::refusals::{Failure, Filter, Holder};

use crate::ui::bar::bar;
use crate::ui::control::Kind;
use crate::ui::form::{Field, Filters};
use crate::ui::format;
use crate::ui::job_state::state_badge;
use crate::ui::layout::{Card, Heading, Tone, anchor, aside, facts, notice};
use crate::ui::price_words::{WHAT_SIZE_IS, multipliers};
use crate::ui::table::{Table, pager};
use crate::web::{PageRequest, Section, centre, link, rendering};

pub async fn list(page_request: PageRequest) -> Result<Response> {
    let (portal, actor) = page_request.parts()?;
    let filter: Filter = page_request.query()?;
    let found = refusals::list(portal, actor, &filter, &page_request.paging()).await?;
    let empty = if filter == Filter::default() {
        "No job has been refused."
    } else {
        "No refusal matches these filters."
    };
    Ok(page_request.page("Refused jobs", Section::Help, || {
        view! {
            <Heading title="Refused jobs" about="Jobs that could not be paid for when their turn came." />
            {crate::ui::help_tabs::tabs()}
            <div class="card">
                <Filters>
                    <Field name="job" label="Job id" kind=Kind::Name />
                    <Field name="user" label="User" kind=Kind::Name />
                    <Field name="project" label="Project" kind=Kind::Name />
                </Filters>
                {table(&found.items, true, empty)}
                {pager(found.next)}
            </div>
        }
    }))
}

fn cause_label(cause: RefusalCause) -> &'static str {
    match cause {
        RefusalCause::InsufficientCredit => "Not enough credit",
        RefusalCause::MemberCap => "Over the member's cap",
        RefusalCause::NoAllocation => "No allocation",
        RefusalCause::Ceiling => "Ahead of its schedule",
        RefusalCause::QosClosed => "QOS closed",
        RefusalCause::ProjectClosed => "Project closed",
        RefusalCause::MonthlyLimit => "Over the monthly cost limit",
    }
}

fn summary(failure: &Failure) -> String {
    format!("{}{}", if failure.enforced { "" } else { "Observed: " }, cause_label(failure.cause))
}

/// Uses minutes for a near miss, which in rounded hours would read "needed 4, had 4".
fn unit_for(failure: &Failure) -> purser_domain::Denomination {
    let unit = centre::unit(failure.resource);
    unit.finest_if(unit.whole(failure.needed) <= unit.whole(failure.available))
}

/// A table of refusals. `is_full` adds the columns for the user and for the limit that would fit.
pub fn table(failures: &[Failure], is_full: bool, empty: &str) -> AnyView {
    let now = rendering().portal().now();
    Table::new("Refusals, newest first", failures)
        .text("Job", |failure| {
            let when =
                format!("{}, {}", failure.project, format::brief_moment(failure.started_at, now));
            let when = view! { <small class="phone-only">{when}</small> };
            (
                anchor(format!("/refusals/{}", failure.id), &failure.label),
                aside(Some(summary(failure))),
                when,
            )
        })
        .class("wraps")
        .text(&format::zoned("When"), |failure| format::brief_moment(failure.started_at, now))
        .wide_only()
        .only_if(is_full, |table| table.text("User", |failure| failure.user.clone()).wide_only())
        .text("Project", |failure| anchor(link::project(&failure.project), &failure.project))
        .wide_only()
        .number("Needed", |failure| unit_for(failure).short(failure.needed))
        .number("Available", |failure| unit_for(failure).short(failure.available))
        .only_if(is_full, |table| {
            let fitted = |failure: &Failure| {
                failure.longest_limit_minutes.map_or("None".to_owned(), slurm_limit)
            };
            table.number("Limit that would have fitted", fitted).wide_only()
        })
        .view(empty)
}

pub async fn page(page_request: PageRequest) -> Result<Response> {
    let (portal, actor) = page_request.parts()?;
    let (failure, holders) =
        refusals::get(portal, actor, page_request.parameter::<i64>()?.into()).await?;
    let present = match failure.enforced {
        true => refusals::if_asked_again(portal, &failure).await?,
        false => Some(failure.clone()),
    };
    let title = format!(
        "Job {} {} refused",
        failure.label,
        if failure.enforced { "was" } else { "would have been" }
    );
    Ok(page_request.page(&title, Section::Help, || {
        let about = format!("{} · {}", failure.user, format::moment(failure.started_at));
        let (why, details) = (why(&failure), details(&failure));
        let remedies = match &present {
            Some(present) => remedies(present, &failure),
            None => notice(Tone::Good, "There is enough for this job now. Submit it again."),
        };
        let holders = failure.allocation.map(|_| holder_table(&failure, &holders));
        let cause = cause_label(failure.cause);
        let help = crate::ui::help_buttons::ask_about_job(("refusal", failure.id.0), &failure.user);
        view! {
            <Heading title=title.clone() parent=anchor("/refusals", "Refused jobs") about>{help}</Heading>
            {(!failure.enforced).then(|| notice(Tone::Plain, "The project's balance was only observed then, so the job ran and is charged as usual."))}
            <div class="columns">
                <Card title=cause>{why}</Card>
                <Card title="What would work">{remedies}</Card>
            </div>
            <div class="columns top">
                {holders.map(|table| view! { <Card title="Running jobs that held the rest">{table}</Card> })}
                <Card title="Details">{details}</Card>
            </div>
        }
    }))
}

fn why(failure: &Failure) -> AnyView {
    let unit = unit_for(failure);
    let Failure { needed, available, held, reserved, project, partition, .. } = failure;
    let payer = failure.payer.as_ref().unwrap_or(project);
    let (needs, has) = (unit.short(*needed), unit.short(*available));
    let sentence = match failure.cause {
        RefusalCause::InsufficientCredit if failure.had_choice => {
            format!(
                "It needed {needs} from one allocation, but the most that any of {payer} had available was {has}. The figures below are of that one."
            )
        }
        RefusalCause::InsufficientCredit => {
            format!("It needed {needs}, but {payer} had {has} available.")
        }
        RefusalCause::Ceiling => {
            format!(
                "It needed {needs}, but the schedule of {payer} left {has} until its next checkpoint."
            )
        }
        RefusalCause::QosClosed => {
            format!("Its QOS was closed to {project}, given how much of its award it had used.")
        }
        RefusalCause::MemberCap => {
            format!("It needed {needs}, but {} had {has} left under their cap.", failure.user)
        }
        RefusalCause::ProjectClosed => format!("The project {project} was closed."),
        RefusalCause::NoAllocation if centre::rules().wckey_accounts.contains(project) => {
            format!(
                "Under {project}, a job must name its project with --wckey. This one named none that {} is a member of.",
                failure.user
            )
        }
        RefusalCause::MonthlyLimit => {
            format!("It needed {needs}, but the monthly cost limit of {project} left {has}.")
        }
        RefusalCause::NoAllocation => {
            format!("It needed {needs}, but no allocation of {project} covered {partition} then.")
        }
    };
    let mut rows = vec![
        ("Needed", "series-6", *needed),
        ("Available", "series-1", *available),
        ("Held by running jobs", "held", *held),
    ];
    if *reserved > Minutes::ZERO {
        rows.push(("Held by reservations", "held", *reserved));
    }
    let whole = *needed.max(held).max(reserved);
    let bars = Table::new("Figures at the refusal", &rows)
        .text("At the refusal", |(name, ..)| *name)
        .text("Compared", |(_, colour, amount)| view! { <span class="meter ranked">{bar(&[(colour, amount.0)], whole.0)}</span> })
        .class("grows")
        .number(&centre::label(failure.resource), |(.., amount)| unit.short(*amount))
        .view("");
    let by_the_rules = failure.arithmetic.as_ref().map(|how| {
        format!(
            "A job must be able to pay for its whole time limit: {how} = {}.",
            unit.finest_if(true).short(*needed)
        )
    });
    let by_billing = || {
        let limit = match failure.time_limit_minutes {
            minutes if minutes % 60 == 0 => format!("{} h", grouped(minutes / 60)),
            minutes => format!("{} min", grouped(minutes)),
        };
        format!(
            "A job must be able to pay for its whole time limit: size {} × {}{} = {}. {WHAT_SIZE_IS}",
            grouped(failure.billing),
            limit,
            multipliers(failure.rate),
            unit.short(*needed),
        )
    };
    let arithmetic = by_the_rules.unwrap_or_else(by_billing);
    view! { <p class="lead">{sentence}</p>{bars}<p class="hint">{arithmetic}</p> }.into_any()
}

/// `failure` is the refusal that the job would meet now.
fn remedies(failure: &Failure, recorded: &Failure) -> AnyView {
    let has_changed = (failure.cause, failure.available) != (recorded.cause, recorded.available);
    let left = unit_for(failure).short(failure.available);
    let now = has_changed.then(|| match failure.cause {
        RefusalCause::InsufficientCredit | RefusalCause::Ceiling => {
            format!("{} has {left} available", failure.payer.as_ref().unwrap_or(&failure.project))
        }
        RefusalCause::MonthlyLimit => format!("the monthly cost limit leaves {left}"),
        RefusalCause::ProjectClosed => "its project is closed".to_owned(),
        RefusalCause::QosClosed => "its QOS is closed".to_owned(),
        RefusalCause::MemberCap => format!("{} has {left} left under their cap", failure.user),
        RefusalCause::NoAllocation => format!("no allocation covers {}", failure.partition),
    });
    let now =
        now.map(|reason| notice(Tone::Warn, format!("It would be refused now too: {reason}.")));
    let fits = failure.would_fit(recorded);
    let shorter = match failure.longest_limit_minutes {
        Some(minutes) => view! {
            <li>
                <strong>"Ask for less time. "</strong>
                {format!("Instead of {}, the longest limit that {fits} is ", slurm_limit(failure.time_limit_minutes))}
                <code>{format!("--time={}", slurm_limit(minutes))}</code>
            </li>
        }
        .into_any(),
        None if failure.cause == RefusalCause::QosClosed => {
            view! { <li><strong>"Submit it under another QOS. "</strong>{anchor("/costs", "See when each is open")}</li> }
                .into_any()
        }
        None => view! { <li>{format!("No time limit {fits}, not even one minute.")}</li> }.into_any(),
    };
    let wait = failure.would_waiting_help().then(|| {
        view! { <li><strong>"Submit it again after running jobs have ended. "</strong>"Each gives back the part of its hold that it did not use."</li> }
    });
    let cancelling_helps = failure.cause != RefusalCause::QosClosed
        && failure.available + failure.reserved >= failure.needed
        && failure.reserved > Minutes::ZERO;
    let cancel = cancelling_helps.then(|| {
        view! { <li><strong>"Give up a reservation. "</strong>"A lead who cancels one in time frees its price. "{anchor("/reservations", "See the reservations")}</li> }
    });
    view! { {now}<ul class="remedies">{shorter}{wait}{cancel}{remedy_of_a_lead(failure)}</ul> }
        .into_any()
}

/// The remedy that only a lead can apply. A lead gets a link to its form, others one to the leads.
fn remedy_of_a_lead(failure: &Failure) -> AnyView {
    let members = format!("{}/members", link::project(&failure.project));
    let request = |query: &[(&str, &str)]| link::to("/requests/new", query);
    let (remedy, whom, action) = match failure.cause {
        RefusalCause::InsufficientCredit if failure.is_paid_from_above() => (
            "Get more credit. ",
            "The project shares this allocation with others. Its lead can ask for one of its own. ",
            anchor(
                request(&[("kind", "allocation"), ("project", &failure.project)]),
                "Ask for an allocation of its own",
            ),
        ),
        RefusalCause::MonthlyLimit => (
            "Wait for next month, or have the limit raised. ",
            "Ask the project's lead. ",
            anchor(format!("{}/costs", link::project(&failure.project)), "Change the limit"),
        ),
        RefusalCause::InsufficientCredit => {
            let id = failure.allocation.map(|id| id.to_string()).unwrap_or_default();
            let action =
                anchor(request(&[("kind", "supplement"), ("allocation", &id)]), "Ask for more");
            ("Get more credit. ", "The project's lead can ask a manager for it. ", action)
        }
        RefusalCause::Ceiling => {
            let schedule = failure
                .allocation
                .map(|id| anchor(format!("/allocations/{id}"), "See its schedule"));
            return view! { <li><strong>"Wait until more of the award is released. "</strong>{schedule}</li> }
                .into_any();
        }
        RefusalCause::ProjectClosed => {
            return view! { <li><strong>"Use another account, or ask a manager to reopen the project."</strong></li> }.into_any();
        }
        RefusalCause::NoAllocation if centre::rules().wckey_accounts.contains(&failure.project) => {
            return view! { <li><strong>"Submit it with --wckey and the name of a project of yours. "</strong>{anchor("/join", "Ask to join one")}</li> }.into_any();
        }
        RefusalCause::QosClosed => return ().into_any(),
        RefusalCause::MemberCap => (
            "Have the cap raised. ",
            "Ask the project's lead. ",
            anchor(&members, "Change the cap"),
        ),
        RefusalCause::NoAllocation => (
            "Use another account or partition, or get an allocation. ",
            "The project's lead can ask a manager for one. ",
            anchor(
                request(&[("kind", "allocation"), ("project", &failure.project)]),
                "Ask for one",
            ),
        ),
    };
    let step = match rendering().actor().is_ok_and(|actor| actor.leads(failure.project_id)) {
        true => action,
        false => (whom, anchor(members, "See who leads it")).into_any(),
    };
    view! { <li><strong>{remedy}</strong>{step}</li> }.into_any()
}

fn holder_table(failure: &Failure, holders: &[Holder]) -> AnyView {
    let rest = failure.held - holders.iter().map(|holder| holder.held).sum();
    let empty = if rest > Minutes::ZERO {
        "None of your jobs was holding any of it."
    } else {
        "No job was holding any of it."
    };
    let rest = (rest > Minutes::ZERO)
        .then(|| format!("Other jobs held {}.", centre::unit(failure.resource).short(rest)));
    let table = Table::new("Running jobs at the refusal", holders)
        .text("Job", |holder| {
            (anchor(format!("/jobs/{}", holder.run), &holder.label), aside(holder.name.clone()))
        })
        .text("User", |holder| holder.user.clone())
        .text("Now", |holder| state_badge(holder.state))
        .wide_only()
        .amount("Held then", centre::unit(failure.resource), |holder| holder.held)
        .view(empty);
    view! { {table}{rest.map(|text| view! { <p class="hint">{text}</p> })} }.into_any()
}

fn details(failure: &Failure) -> AnyView {
    let allocation = |id| {
        anchor(
            format!("/allocations/{id}"),
            format!(
                "{} · {}{}",
                failure.payer.as_ref().unwrap_or(&failure.project),
                centre::label(failure.resource),
                failure
                    .allocation_name
                    .as_ref()
                    .map(|name| format!(" · {name}"))
                    .unwrap_or_default()
            ),
        )
    };
    facts(vec![
        ("Project", Some(anchor(link::project(&failure.project), &failure.project))),
        ("Allocation", failure.allocation.map(allocation)),
        ("Partition", Some(format!("{} on {}", failure.partition, failure.cluster).into_any())),
        ("Message to Slurm", Some(view! { <code>{failure.message.clone()}</code>{aside(Refusal::in_hours(&failure.message))} }.into_any())),
    ])
}

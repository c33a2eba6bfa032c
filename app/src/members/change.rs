//! Handles the forms of the members' page: roles, class lists, privacy and caps.

use axum::response::Response;
use purser_domain::amount::{grouped, parse_thousandths};
use purser_service::members::caps::{self, Cap};
use purser_service::members::class_list::{self, Enrolled, Fate};
use purser_service::members::roster::{self, Part};
use purser_service::{Error, Power, Result, mail};

use super::page::EVERYONE;
use crate::web::{PageRequest, centre};

/// The most people that a review names in one list.
const NAMED: usize = 12;

pub async fn set_part(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let project = roster::managed(portal, actor, &request.parameter::<String>()?).await?.name;
    let mut fields = request.fields();
    let user = fields.text("user", "Choose a member");
    fields.finish()?;
    let mut leaderless = match actor.can(Power::MoveCredit) {
        true => roster::led_only_by(portal, actor, &user).await?,
        false => Vec::new(),
    };
    leaderless.retain(|name| *name == project);
    let leaderless = super::left_without_lead(&leaderless);
    let part = match request.value("part") {
        Some("lead") => Part::Lead,
        Some("delegate") => Part::Delegate,
        Some("none") => {
            let effect = format!(
                "{user} leaves {project}. What they have spent stays in its accounts.{leaderless}"
            );
            if let Some(review) = request.review(effect, format!("Remove {user}")).await? {
                return Ok(review);
            }
            match roster::remove(portal, actor, &project, &user).await {
                Ok(()) | Err(Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
            let back = if user == actor.name { "/projects" } else { request.return_to() };
            return request.done(back, format!("{user} is no longer in {project}.")).await;
        }
        _ => Part::Member,
    };
    if part != Part::Lead && !leaderless.is_empty() {
        let effect = format!("{user} becomes a {}.{leaderless}", part.as_str());
        if let Some(review) =
            request.review(effect, format!("Make {user} a {}", part.as_str())).await?
        {
            return Ok(review);
        }
    }
    roster::set_part(portal, actor, &project, &user, part).await?;
    request.done(request.return_to(), format!("{user} is a {}.", part.as_str())).await
}

fn name_list(names: &[&str]) -> String {
    match names.split_at(names.len().min(NAMED)) {
        (named, []) => named.join(", "),
        (named, rest) => format!("{} and {} more", named.join(", "), grouped(rest.len() as i64)),
    }
}

fn summary(enrolled: &[Enrolled], [added, invited]: [&str; 2]) -> String {
    let fates = [
        (Fate::Added, added),
        (Fate::Invited, invited),
        (Fate::AlreadyMember, "Members already"),
        (Fate::AlreadyInvited, "Invited already"),
    ];
    let sentences = fates.into_iter().filter_map(|(fate, words)| {
        let names: Vec<&str> =
            enrolled.iter().filter(|row| row.fate == fate).map(|row| &*row.person).collect();
        (!names.is_empty()).then(|| format!("{words}: {}.", name_list(&names)))
    });
    sentences.collect::<Vec<_>>().join(" ")
}

pub async fn enrol(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (project, list) =
        (request.parameter::<String>()?, request.value("people").unwrap_or_default());
    let preview = class_list::preview(portal, actor, &project, list).await?;
    if preview.iter().any(|row| matches!(row.fate, Fate::Added | Fate::Invited)) {
        let effect = summary(&preview, ["To be added", "Not known here, and to be invited"]);
        if let Some(review) = request.review(effect, "Add them".to_owned()).await? {
            return Ok(review);
        }
    }
    let enrolled = class_list::enrol(portal, actor, &project, list).await?;
    let is_unmailed =
        enrolled.iter().any(|row| row.fate == Fate::Invited) && !mail::is_on(portal).await?;
    let remark = if is_unmailed {
        " The portal sends no mail, so tell the invited yourself. Those who cannot sign in need an account from the centre."
    } else {
        ""
    };
    request.done(request.return_to(), summary(&enrolled, ["Added", "Invited"]) + remark).await
}

pub async fn hide_jobs(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let are_hidden = request.value("private_jobs").is_some();
    roster::hide_jobs(portal, actor, &request.parameter::<String>()?, are_hidden).await?;
    let notice = if are_hidden {
        "Members see only their own jobs."
    } else {
        "Members see one another's jobs."
    };
    request.done(request.return_to(), notice).await
}

pub async fn cap(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let allocation = crate::allocations::visited(&request).await?;
    let mut fields = request.fields();
    let user = fields.text("user", "Choose a member");
    let share = |text: &str| {
        let share =
            parse_thousandths(text.trim_end_matches('%')).ok().filter(|share| share % 10 == 0);
        share
            .and_then(|share| i32::try_from(share / 10).ok())
            .ok_or("Enter a share such as 5 or 0.25")
    };
    let unit = centre::unit(allocation.resource);
    let cap = Cap {
        cap: fields.optional_amount("cap", unit),
        share_basis_points: fields.optional("share_basis_points", share),
    };
    fields.finish()?;
    let user = Some(&*user).filter(|name| *name != EVERYONE);
    let said = cap.in_words(unit);
    let replaced = match user {
        None => caps::with_own(portal, actor, allocation.id).await?,
        Some(_) => Vec::new(),
    };
    if !replaced.is_empty() {
        let names = name_list(&Vec::from_iter(replaced.iter().map(String::as_str)));
        let effect = format!(
            "Each member who does not lead gets {said}. That replaces the own caps of {names}."
        );
        if let Some(review) = request.review(effect, "Replace them".to_owned()).await? {
            return Ok(review);
        }
    }
    let has_followed = caps::set(portal, actor, allocation.id, user, cap).await?;
    let next = if has_followed { ", also in the next period" } else { "" };
    let totals = caps::totals(portal, actor, allocation.id).await?;
    let reached = totals.iter().filter(|total| {
        user.is_none_or(|user| user == total.user)
            && total.cap.is_some_and(|cap| total.held + total.debit >= cap)
    });
    let reached = match Vec::from_iter(reached)[..] {
        [] => String::new(),
        [total] => format!(
            " {} has used {} already, and can start no more jobs.",
            total.user,
            unit.short(total.held + total.debit)
        ),
        ref several => {
            format!(" {} members have reached theirs, and can start no more jobs.", several.len())
        }
    };
    let who = user.unwrap_or("Each member who does not lead");
    request.done(request.return_to(), format!("{who} has {said}{next}.{reached}")).await
}

pub async fn hand_over(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let project = roster::managed(portal, actor, &request.parameter::<String>()?).await?.name;
    let mut fields = request.fields();
    let user = fields.text("user", "Choose the member who takes over");
    fields.finish()?;
    let effect = format!(
        "{user} becomes the lead of {project}, and you become an ordinary member. Only they or a manager can undo that."
    );
    if let Some(review) = request.review(effect, "Hand it over".to_owned()).await? {
        return Ok(review);
    }
    roster::hand_over(portal, actor, &project, &user).await?;
    request
        .done(
            &format!("{}/members", crate::web::link::project(&project)),
            format!("{user} leads the project now."),
        )
        .await
}

//! Says how much of a project's usage waits to be booked, and for whom it waits.

use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_domain::{Minutes, Standing};
use purser_service::queries::usage;
use purser_service::queries::usage::Share;
use purser_service::{Power, Result, projects};

use crate::ui::format;
use crate::ui::layout::{Tone, anchor, notice};
use crate::web::{PageRequest, centre, link, rendering};

pub async fn load(request: &PageRequest, project: &str) -> Result<Vec<Share>> {
    let (portal, actor) = request.parts()?;
    usage::by_standing(portal, actor, &projects::get(portal, actor, project).await?).await
}

pub fn notices(project: &str, shares: &[Share]) -> AnyView {
    shares.iter().filter_map(|share| of_share(project, share)).collect_view().into_any()
}

fn of_share(project: &str, share: &Share) -> Option<AnyView> {
    let request = rendering();
    let (why, remedy) = match share.standing {
        Standing::Unpriced => {
            let text = format!(
                "{} in {project} cannot be priced, because no report has given the size that their rate needs. Import them again with AllocTRES.",
                counted(share.jobs, "job")
            );
            return request.can(Power::MoveCredit).then(|| notice(Tone::Warn, text));
        }
        _ if share.amount == Minutes::ZERO => return None,
        Standing::Unconfirmed => (
            "a manager has confirmed which resource their partition spends",
            (request.can(Power::ConfigurePartitions))
                .then(|| anchor("/partitions", "Confirm the partitions")),
        ),
        Standing::Uncovered => {
            let from = share.first_day.to_string();
            let query =
                [("project", project), ("resource", share.resource.as_str()), ("from", &from)];
            let create = || anchor(link::to("/allocations/new", &query), "Create the allocation");
            ("an allocation covers them", request.can(Power::MoveCredit).then(create))
        }
        _ => return None,
    };
    let text = format!(
        "{} of {} in {project} ({}) will be booked only when {why}. ",
        centre::unit(share.resource).named(share.amount, share.resource),
        counted(share.jobs, "job"),
        format::days(share.first_day, share.last_day),
    );
    Some(notice(Tone::Warn, (text, remedy)))
}

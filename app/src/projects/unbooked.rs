//! Says how much of a project's usage waits to be booked, and for whom it waits.

use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_domain::{Minutes, Standing};
use purser_service::reports::usage::{self, Share};
use purser_service::{Power, Result, projects};

use crate::ui::layout::{Tone, anchor, notice};
use crate::ui::words;
use crate::web::{Visit, link, rendering};

pub async fn load(visit: &Visit, project: &str) -> Result<Vec<Share>> {
    let (portal, actor) = visit.parts()?;
    usage::by_standing(portal, actor, &projects::get(portal, actor, project).await?).await
}

pub fn notices(project: &str, shares: &[Share]) -> AnyView {
    shares.iter().filter_map(|it| of_share(project, it)).collect_view().into_any()
}

fn of_share(project: &str, share: &Share) -> Option<AnyView> {
    let visit = rendering();
    let (why, remedy) = match share.standing {
        _ if share.amount == Minutes::ZERO => return None,
        Standing::Unconfirmed => (
            "a manager has confirmed which resource their partition spends",
            (visit.can(Power::ConfigurePartitions))
                .then(|| anchor("/partitions", "Confirm the partitions")),
        ),
        Standing::Uncovered => {
            let from = share.first_day.to_string();
            let query =
                [("project", project), ("resource", share.resource.as_str()), ("from", &from)];
            let create = || anchor(link::to("/allocations/new", &query), "Create the allocation");
            ("an allocation covers them", visit.can(Power::MoveCredit).then(create))
        }
        _ => return None,
    };
    let text = format!(
        "{} {} of {} in {project} ({}) will be booked only when {why}. ",
        visit.unit.figure(share.amount),
        share.resource.unit_name(visit.unit),
        counted(share.jobs, "job"),
        words::days(share.first_day, share.last_day),
    );
    Some(notice(Tone::Warn, (text, remedy)))
}

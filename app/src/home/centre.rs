//! The staff's home page: what needs attention in the centre, or the steps to set it up.

use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_service::paging::Paging;
use purser_service::queries::allocations::{Allocation, Filter, Order};
use purser_service::queries::attention::{
    Attention, EXPIRING_DAYS, IDLE_DAYS, NEARLY_SPENT_PERCENT,
};
use purser_service::queries::refusals::Failure;
use purser_service::queries::{allocations, attention, fair_share, refusals};
use purser_service::{Power, Result};

use crate::allocations::summary;
use crate::ui::layout::{Card, Heading, Tone, anchor, badge, notice, primary_button};
use crate::web::{PageRequest, rendering};

const ROWS: i64 = 6;

pub struct Centre {
    attention: Attention,
    most_spent: Vec<Allocation>,
    expiring: Vec<Allocation>,
    refusals: Vec<Failure>,
    /// Where the centre has no balances, these take the place of the allocations.
    standings: Option<Vec<fair_share::Standing>>,
}

fn sorted_list(order: Order) -> String {
    format!("/allocations?current=true&sort={order}")
}

impl Centre {
    pub async fn load(request: &PageRequest) -> Result<Self> {
        let (portal, actor) = request.parts()?;
        let few = Paging::first(ROWS);
        let [spent, expiring] = [Order::Spent, Order::Expiring].map(|order| Filter {
            current: true,
            sort: Some(order),
            ..Filter::default()
        });
        Ok(Self {
            standings: match request.rules.is_without_balances {
                true => Some(fair_share::list(portal, actor, false).await?),
                false => None,
            },
            attention: attention::attention(portal, actor).await?,
            most_spent: allocations::list(portal, actor, &spent, &few).await?.items,
            expiring: allocations::list(portal, actor, &expiring, &few).await?.items,
            refusals: refusals::list(portal, actor, &Default::default(), &few).await?.items,
        })
    }

    /// Shows the dashboard or the setup steps, with `first` directly under the heading.
    pub fn view(self, first: Option<AnyView>) -> AnyView {
        let is_manager = rendering().can(Power::MoveCredit);
        let is_set_up =
            self.attention.has_jobs && (self.attention.allocations > 0 || self.standings.is_some());
        let body =
            if is_set_up { self.dashboard(is_manager) } else { first_steps(&self.attention) };
        view! {
            <Heading title="The centre today">
                {is_manager.then(|| primary_button("/allocations/new", "New allocation"))}
            </Heading>
            {first}
            {body}
        }
        .into_any()
    }

    fn dashboard(&self, is_manager: bool) -> AnyView {
        let counts = &self.attention;
        let tiles = [
            (
                counts.waiting_requests,
                format!(
                    "{} for a decision",
                    if counts.waiting_requests == 1 { "request waits" } else { "requests wait" }
                ),
                "/requests".to_owned(),
            ),
            (
                counts.nearly_spent,
                format!(
                    "of {} current allocations are {NEARLY_SPENT_PERCENT}% used or more",
                    grouped(counts.allocations)
                ),
                sorted_list(Order::Spent),
            ),
            (
                counts.expiring,
                format!("of them end within {EXPIRING_DAYS} days"),
                sorted_list(Order::Expiring),
            ),
            (
                counts.idle,
                format!("of them had no job for {IDLE_DAYS} days"),
                sorted_list(Order::Idle),
            ),
            (
                counts.refusals_last_day,
                format!(
                    "refused {} in the last 24 hours",
                    if counts.refusals_last_day == 1 { "start" } else { "starts" }
                ),
                "/refusals".to_owned(),
            ),
        ];
        let tiles = tiles.map(|(count, text, to)| {
            view! { <a class="card tile" href=to><span class="figure">{grouped(count)}</span>{text}</a> }
        });
        let unconfirmed = (is_manager && counts.unconfirmed_partitions > 0).then(|| {
            let text = format!(
                "Usage on {} is not booked until the resource is confirmed. ",
                counted(counts.unconfirmed_partitions, "new partition")
            );
            notice(Tone::Warn, (text, anchor("/partitions", "See the partitions")))
        });
        let uncovered = (is_manager && counts.uncovered_projects > 0).then(|| {
            let text = format!(
                "No allocation covers some of the usage of {}. ",
                counted(counts.uncovered_projects, "project")
            );
            notice(Tone::Warn, (text, anchor("/projects?waiting=true", "See the projects")))
        });
        let neglected = [
            (counts.projects_without_lead, "without_lead", "no lead any more"),
            (counts.idle_projects, "idle", "run no job for a year"),
        ];
        let neglected = neglected
            .into_iter()
            .filter(|row| is_manager && row.0 > 0)
            .map(|(count, filter, state)| {
                let text = format!(
                    "{} {} {state}. ",
                    counted(count, "project"),
                    if count == 1 { "has" } else { "have" }
                );
                notice(Tone::Plain, (text, anchor(format!("/projects?{filter}=true"), "See which")))
            })
            .collect_view();
        let rebooking = counts.is_rebooking.then(|| {
            notice(
                Tone::Busy,
                "A recent change is still being booked, so some balances are about to move.",
            )
        });
        let failed = (counts.failed_rebookings > 0).then(|| {
            let text = "A change could not be booked, so some balances may be out of date. It is tried again every ten minutes. An admin finds the cause with purser audit.";
            notice(Tone::Bad, text)
        });
        if let Some(standings) = &self.standings {
            let (title, table) = (
                format!("Most used in the last {} days", fair_share::RECENT_DAYS),
                crate::rules::fair_share::table(&standings[..standings.len().min(25)]),
            );
            return view! { {failed}{rebooking}{unconfirmed}{neglected}<Card title more=anchor("/reports", "All usage")>{table}</Card> }.into_any();
        }
        let spent = summary::table("The most used allocations", &self.most_spent).view("");
        let expiring = summary::table("The allocations that end next", &self.expiring).view("");
        let refusals = crate::refusals::table(&self.refusals, true, "No job has been refused.");
        view! {
            {failed}{rebooking}{unconfirmed}{uncovered}{neglected}
            <div class="tiles">{tiles.collect_view()}</div>
            <div class="columns roomy">
                <Card title="Most used" more=anchor(sorted_list(Order::Spent), "All by use")>{spent}</Card>
                <Card title="Ending next" more=anchor(sorted_list(Order::Expiring), "All by end")>{expiring}</Card>
            </div>
            <Card title="Latest refusals" more=anchor("/refusals", "All refusals")>{refusals}</Card>
        }
        .into_any()
    }
}

fn first_steps(attention: &Attention) -> AnyView {
    let done = |is_done: bool| is_done.then(|| badge(Tone::Good, "Done"));
    let (imported, allocated) = (done(attention.has_jobs), done(attention.allocations > 0));
    let confirmed = done(attention.has_jobs && attention.unconfirmed_partitions == 0);
    view! {
        <Card title="Setting up">
            <ol class="steps">
                <li>
                    <strong>"Import the accounting history."</strong>{imported}
                    <p>"Export it on the cluster, then import it here with the portal's own --data folder. The "
                        {anchor("/projects", "projects")}" show their usage at once."</p>
                    <pre>{format!("{} > jobs.txt\n\npurser import sacct jobs.txt", purser_service::import::sacct::EXPORT_COMMAND)}</pre>
                </li>
                <li>
                    <strong>"Confirm what each partition spends."</strong>{confirmed}
                    <p>"The portal guesses CPU or GPU, and books nothing until you agree. "{anchor("/partitions", "See the partitions")}
                        ". If the centre has a time zone, a unit or rates of its own, "{anchor("/rules", "write its rules")}" first."</p>
                </li>
                <li>
                    <strong>"Add the current allocations."</strong>{allocated}
                    <p>{anchor("/allocations/new", "Create them one by one")}", or import your spreadsheet:"</p>
                    <pre>"purser import allocations allocations.csv"</pre>
                </li>
                <li>
                    <strong>"Let people in."</strong>
                    <p>"Give each a one-time link from the "{anchor("/people", "list of people")}", or "{anchor("/admin", "set up single sign-on and mail")}"."</p>
                </li>
                <li>
                    <strong>"Let leads ask for credit."</strong>
                    <p>"Set the "{anchor("/categories", "categories' caps")}" first. The manual's page on connecting Slurm goes on to enforcement."</p>
                </li>
            </ol>
        </Card>
    }
    .into_any()
}

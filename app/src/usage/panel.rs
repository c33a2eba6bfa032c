//! Debits per user, ranked and over time, with a choice of period.

use chrono::NaiveDate;
use leptos::prelude::*;
use purser_domain::amount::grouped;
use purser_domain::{Minutes, UserId};
use purser_service::Result;
use purser_service::queries::usage::{Debits, Scope, Usage, UserUsage};

use super::stacked::{self, Palette};
use crate::chart::{Chart, LegendLink, Links, OTHERS, presets};
use crate::ui::bar::{bar, percent};
use crate::ui::control::Kind;
use crate::ui::form::{Field, Filters};
use crate::ui::format;
use crate::ui::layout::{Card, anchor, aside, switch};
use crate::ui::table::Table;
use crate::web::{PageRequest, centre, link, rendering};

/// How many users are listed at first. A link shows the rest.
const RANKED_AT_FIRST: usize = 12;

pub struct Panel {
    usage: Usage,
    palette: Palette,
    chart: Chart,
    unit: purser_domain::Denomination,
    /// The jobs page's filters for this scope and period.
    jobs_filter: Vec<(&'static str, String)>,
    project: String,
    /// What the whole period is called.
    whole: &'static str,
    /// The presets count back from here.
    last_day: NaiveDate,
    /// The one user whom the chart shows.
    isolated: Option<String>,
    /// Whether the project hides the others' jobs from this member.
    is_private: bool,
}

impl Panel {
    pub async fn load(request: &PageRequest, scope: Scope<'_>) -> Result<Self> {
        let (portal, actor) = request.parts()?;
        let days = request.query()?;
        let debits = Debits::read(portal, actor, scope, days).await?;
        let usage = debits.by_user();
        let palette = Palette::of(&usage.users);
        let isolated = usage.users.iter().find(|user| request.value("only") == Some(&user.user));
        let drawn = isolated.map_or(palette.clone(), |user| palette.only(user));
        let mut by_day = debits.by_day(Some(&drawn.users()));
        by_day.retain(|day| isolated.is_none() || day.user.is_some());
        let isolated = isolated.map(|user| user.user.clone());

        let today = centre::day(portal.now());
        let (resource, last_day, mut jobs_filter) = match scope {
            Scope::Allocation(allocation) => (
                allocation.resource,
                today.min(allocation.period().to),
                vec![("allocation", allocation.id.to_string())],
            ),
            Scope::Project(project, resource) => (
                resource,
                today,
                vec![("project", project.name.clone()), ("resource", resource.to_string())],
            ),
        };
        let (project_id, project) = match scope {
            Scope::Allocation(allocation) => (allocation.project_id, allocation.project.clone()),
            Scope::Project(project, _) => (project.id, project.name.clone()),
        };
        let is_private = !actor.permit_to_see_jobs().shows_everyone_in(project_id);
        let ends = [("from", days.from), ("to", days.to)];
        jobs_filter
            .extend(ends.into_iter().filter_map(|(name, day)| Some((name, day?.to_string()))));
        let csv = request.link_with(&format!("{}/days.csv", request.uri.path()), &[]);
        let chart = stacked::chart(usage.period, resource, &drawn, &by_day, csv);
        Ok(Self {
            usage,
            palette,
            chart,
            unit: centre::unit(resource),
            jobs_filter,
            project,
            whole: if matches!(scope, Scope::Allocation(_)) { "This allocation" } else { "All" },
            last_day,
            isolated,
            is_private,
        })
    }

    pub fn view(self) -> AnyView {
        let request = rendering();
        let days = format::days(self.usage.period.from, self.usage.period.to);
        let presets = self.presets();
        let is_empty = self.usage.users.is_empty();
        let csv =
            anchor(request.link_with(&format!("{}/users.csv", request.uri.path()), &[]), "CSV");
        let ranked = self.ranked();
        let links = self.links();
        let over_time = (!is_empty).then(|| self.chart.view_in(self.unit, links));
        view! {
            <Card id="usage" title=format!("Debits per user, {days}")>
                <div class="toolbar">
                    {presets}
                    <Filters submit="Show" keep=&["resource", "only", "left_from", "left_to"] anchor="#usage">
                        <Field name="from" label=format::centre_days("First day") kind=Kind::Date />
                        <Field name="to" label=format::centre_days("Last day") kind=Kind::Date />
                    </Filters>
                </div>
                {over_time}
                <div class="card-head"><h3>"Ranked"</h3>{csv}</div>
                {ranked}
            </Card>
        }
        .into_any()
    }

    /// The address of the chart of this user alone, or of everyone if that is what it shows.
    fn isolating(&self, user: &str) -> String {
        let (request, only) = (rendering(), Some(user.to_owned()));
        let only = only.filter(|_| self.isolated.as_deref() != Some(user));
        format!("{}#usage", request.link_with(request.uri.path(), &[("only", only)]))
    }

    fn links(&self) -> Links {
        let filter = self.jobs_filter.iter().map(|(name, value)| (*name, value.as_str()));
        let filter = filter.filter(|(name, _)| !["from", "to"].contains(name));
        let filter =
            Vec::from_iter(filter.chain(self.isolated.as_deref().map(|user| ("user", user))));
        let (mut links, coloured) =
            (Links::zooming("from", "to").with_jobs(&filter), self.palette.users());
        for user in &self.usage.users {
            let is_isolated = self.isolated.as_ref() == Some(&user.user);
            links.legend.extend((is_isolated || coloured.contains(&user.id)).then(|| LegendLink {
                name: user.user.clone(),
                colour: self.palette.colour(user.id),
                address: self.isolating(&user.user),
                is_isolated,
            }));
        }
        links
    }

    fn presets(&self) -> AnyView {
        let request = rendering();
        // The months and quarters of an allocation that has ended would be empty.
        let has_ended = self.last_day < request.today();
        let recent = presets(self.last_day).into_iter().skip(if has_ended { 2 } else { 0 });
        let recent =
            recent.map(|(label, from, to)| (label, Some(from.to_string()), Some(to.to_string())));
        let links =
            [(self.whole, None, None)].into_iter().chain(recent).map(|(label, from, to)| {
                let is_current = (request.value("from"), request.value("to"))
                    == (from.as_deref(), to.as_deref());
                let address = request.link_with(request.uri.path(), &[("from", from), ("to", to)]);
                (format!("{address}#usage"), label.to_owned(), is_current)
            });
        switch("Period", links.collect())
    }

    fn ranked(&self) -> AnyView {
        let request = rendering();
        let users = &self.usage.users;
        let total: Minutes = users.iter().map(|user| user.debit).sum();
        let largest = users.first().map_or(0, |user| user.debit.0);
        let shown = if request.value("users").is_some() { users.len() } else { RANKED_AT_FIRST };
        let mut rows: Vec<Ranked> = users.iter().take(shown).map(|user| self.row(user)).collect();
        if let Some(rest) = users.get(shown..).filter(|rest| !rest.is_empty()) {
            let all = request.link_with(request.uri.path(), &[("users", Some("all".to_owned()))]);
            rows.push(Ranked {
                name: format!("{} others", grouped(rest.len() as i64)),
                about: Some("Show them all".to_owned()),
                address: format!("{all}#usage"),
                isolating: None,
                colour: OTHERS,
                jobs: rest.iter().map(|user| user.jobs).sum(),
                debit: rest.iter().map(|user| user.debit).sum(),
                held: rest.iter().map(|user| user.held).sum(),
                cap: None,
            });
        }
        let largest = rows.iter().map(|row| row.debit.0).fold(largest, i64::max);
        let held: Minutes = users.iter().map(|user| user.held).sum();
        Table::new("Debits per user", &rows)
            .text("User", |row| (anchor(&row.address, &row.name), aside(row.about.clone())))
            .total("Total")
            .text("Share", |row| {
                let share = percent(row.debit.0, total.0);
                let meter = (bar(&[(row.colour, row.debit.0)], largest), view! { <span>{share.clone()}</span> });
                match &row.isolating {
                    Some(to) => view! { <a class="meter ranked" href=to.clone() title="Show only this user in the chart" aria-label=format!("{share}: chart only {}", row.name)>{meter}</a> }.into_any(),
                    None => view! { <span class="meter ranked">{meter}</span> }.into_any(),
                }
            })
            .class("grows")
            .amount("Debit", self.unit, |row| row.debit)
            .total(self.unit.figure(total))
            .only_if(held > Minutes::ZERO, |table| {
                table.amount("Held now", self.unit, |row| row.held).total(self.unit.figure(held)).wide_only()
            })
            .only_if(rows.iter().any(|row| row.cap.is_some()), |table| table.amount("Cap", self.unit, |row| row.cap))
            .number("Jobs", |row| grouped(row.jobs))
            .total(grouped(users.iter().map(|user| user.jobs).sum()))
            .wide_only()
            .view(match self.is_private {
                true => "No job of yours that started in this period has ended. This project hides the others' jobs.",
                false => "No job that started in this period has ended.",
            })
    }

    fn row(&self, user: &UserUsage) -> Ranked {
        let filter = self.jobs_filter.iter().map(|(name, value)| (*name, value.as_str()));
        Ranked {
            name: user.user.clone(),
            about: user.full_name.clone(),
            address: match user.id {
                UserId::RESERVATIONS => {
                    link::to("/reservations", &[("project", &self.project), ("view", "all")])
                }
                _ => link::to("/jobs", &filter.chain([("user", &*user.user)]).collect::<Vec<_>>()),
            },
            isolating: Some(self.isolating(&user.user)),
            colour: self.palette.colour(user.id),
            jobs: user.jobs,
            debit: user.debit,
            held: user.held,
            cap: user.cap,
        }
    }
}

/// One user, or the sum of those not listed.
struct Ranked {
    name: String,
    about: Option<String>,
    address: String,
    isolating: Option<String>,
    colour: &'static str,
    jobs: i64,
    debit: Minutes,
    held: Minutes,
    cap: Option<Minutes>,
}

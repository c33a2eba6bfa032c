//! Measures the CPU time and the queries of five pages, beside ColdFront's like pages.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::centre::{Centre, project_name, user_name};
use crate::coldfront::ColdFront;
use crate::fill::cpu_allocation;
use crate::portal::{ADMIN, Portal};
use crate::verdict;

/// The median round counts, so that a new forecast that falls into one does not matter.
const ROUNDS: usize = 5;
/// Enough for `/proc`, which counts in steps of 10 ms.
const OWN_VIEWS: u32 = 300;
const COLDFRONT_VIEWS: u32 = 20;

struct Page<'a> {
    user: &'a str,
    path: String,
    coldfront_path: String,
    aim_percent: f64,
}

/// The CPU time of one view: all of it, and PostgreSQL's part.
type Cost = [Duration; 2];

pub fn measure(portal: &Portal, centre: &Centre, coldfront: Option<&Path>) -> Result<()> {
    let project = centre.project_of(10);
    let (name, lead) = (project_name(project), &*user_name(centre.members[project][0]));
    let id = portal.sql(&format!("select id from projects where name = '{name}'"))?;
    let allocation = cpu_allocation(portal, project)?;
    let page = |user, path: &str, coldfront_path: &str, aim_percent| Page {
        user,
        path: path.to_owned(),
        coldfront_path: coldfront_path.to_owned(),
        aim_percent,
    };
    let pages = [
        page(lead, "/", "/", 5.0),
        page(lead, &format!("/projects/{name}"), &format!("/project/{id}/"), 5.0),
        page(
            lead,
            &format!("/allocations/{allocation}"),
            &format!("/allocation/{allocation}/"),
            10.0,
        ),
        page(ADMIN, "/allocations?current=true", "/allocation/?show_all_allocations=on", 5.0),
        page(ADMIN, "/requests", "/allocation/request-list", 5.0),
    ];
    let coldfront = coldfront.map(|folder| ColdFront::start(portal, folder)).transpose()?;
    let lead_cookie = portal.sign_in(lead)?;
    pages.iter().try_for_each(|page| {
        let cookie = if page.user == ADMIN { &portal.admin_cookie } else { &lead_cookie };
        compare(portal, coldfront.as_ref(), page, cookie)
    })
}

fn compare(
    portal: &Portal,
    coldfront: Option<&ColdFront>,
    page: &Page,
    cookie: &str,
) -> Result<()> {
    let view = || portal.view(cookie, &page.path).map(drop);
    let session = coldfront.map(|coldfront| coldfront.sign_in(page.user)).transpose()?;
    let other = coldfront.zip(session.as_deref()).map(|(coldfront, session)| {
        (move || coldfront.view(session, &page.coldfront_path), || coldfront.own_cpu_time())
    });
    // In turns, since the machine's speed drifts.
    let (mut own, mut others) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        own.push(cost(portal, OWN_VIEWS, view, || portal.own_cpu_time())?);
        if let Some((view, cpu_time)) = other {
            others.push(cost(portal, COLDFRONT_VIEWS, view, cpu_time)?);
        }
    }
    let [all, postgres] = median_milliseconds(own);
    let queries = portal.queries(view)?;
    println!("{}: {all:.1} ms of CPU ({postgres:.1} in PostgreSQL), {queries} queries", page.path);
    if let Some((view, _)) = other {
        let ([theirs, _], queries) = (median_milliseconds(others), portal.queries(view)?);
        let percent = 100.0 * all / theirs;
        let verdict = verdict(percent <= page.aim_percent);
        println!(
            "  {percent:.1}% of ColdFront's {theirs:.0} ms{verdict}, which has {queries} queries"
        );
    }
    Ok(())
}

fn cost(
    portal: &Portal,
    views: u32,
    view: impl Fn() -> Result<()>,
    server_time: impl Fn() -> Duration,
) -> Result<Cost> {
    let used = || portal.postgres_cpu_time().map(|postgres| [server_time() + postgres, postgres]);
    let before = used()?;
    (0..views).try_for_each(|_| view())?;
    let after = used()?;
    Ok([0, 1].map(|kind| after[kind].saturating_sub(before[kind]) / views))
}

fn median_milliseconds(mut rounds: Vec<Cost>) -> [f64; 2] {
    rounds.sort();
    rounds[ROUNDS / 2].map(|time| time.as_secs_f64() * 1e3)
}

//! Reports by organisation and the closing of months, with 200 organisations and a payer for each project.

use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Days;
use purser_domain::Month;
use serde_json::json;

use crate::centre::{Centre, project_name};
use crate::portal::Portal;
use crate::{now, percentile, verdict};

const FACULTIES: usize = 10;
const ORGANISATIONS: usize = 200;
/// One project in so many changes its department and its payer during the year.
const MOVERS: usize = 20;
const VIEWS: usize = 40;

fn organise(portal: &Portal, centre: &Centre) -> Result<()> {
    let call = |route: &str, body| portal.call(&portal.admin, route, &body).map(drop);
    call(
        "PUT /rules",
        json!({ "text": "[[price]]\nunit = 'cpu'\ncurrency = 'EUR'\nper_unit = '0.0049'\n" }),
    )?;
    for index in 0..ORGANISATIONS {
        let parent = (index >= FACULTIES).then(|| format!("o{}", index % FACULTIES));
        call("POST /organisations", json!({ "name": format!("o{index}"), "parent": parent }))?;
        call("POST /cost-centres", json!({ "name": format!("o{index}") }))?;
    }
    for index in 0..centre.members.len() {
        let moved = (index % MOVERS == 1)
            .then(|| (index + 1, Some(now().date_naive() - Days::new(index as u64 % 360))));
        for (place, since) in [(index, None)].into_iter().chain(moved) {
            let (name, project) = (
                format!("o{}", FACULTIES + place % (ORGANISATIONS - FACULTIES)),
                project_name(index),
            );
            call(
                &format!("PUT /projects/{project}/organisation"),
                json!({ "parent": name, "since": since }),
            )?;
            call(
                &format!("PUT /projects/{project}/payers"),
                json!({ "shares": [{ "cost_centre": name, "basis_points": 10_000 }], "since": since }),
            )?;
        }
    }
    Ok(())
}

pub fn measure(portal: &Portal, centre: &Centre) -> Result<()> {
    if portal.sql("select count(*) from organisations")? == "0" {
        organise(portal, centre)?;
        portal.sql("analyze")?;
    }
    let timed = |route: &str| {
        let began = Instant::now();
        portal.call(&portal.admin, route, &()).map(|_| began.elapsed())
    };
    for query in
        ["by=organisation", "by=organisation&organisation=o1", "by=project&organisation=o11"]
    {
        let route = format!("GET /reports/usage?{query}");
        let slow =
            percentile(&mut (0..VIEWS).map(|_| timed(&route)).collect::<Result<Vec<_>>>()?, 95);
        println!(
            "{route}: {slow:.0?} at the 95th percentile{}",
            verdict(slow < Duration::from_millis(100))
        );
    }
    if portal.sql("select count(*) from closed_months")? == "0" {
        let mut months = Vec::from_iter(
            std::iter::successors(Some(Month::from(now().date_naive()).previous()), |month| {
                Some(month.previous())
            })
            .take(11),
        );
        months.reverse();
        let times = months
            .iter()
            .map(|month| timed(&format!("POST /bills/{month}/close")))
            .collect::<Result<Vec<_>>>()?;
        let slowest = times.into_iter().max().unwrap_or_default();
        println!(
            "Closing 11 months in turn: the slowest took {slowest:.1?}{}",
            verdict(slowest < Duration::from_secs(10))
        );
    }
    Ok(())
}

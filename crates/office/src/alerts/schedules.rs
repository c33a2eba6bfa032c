//! Warns leads in time of a cut for under-use, and tells members when a ladder's step is reached.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use chrono::{DateTime, Duration, Utc};
use purser_domain::{AllocationId, Minutes};
use purser_ledger::ledger::books;
use purser_ledger::queries::allocations::{self, Allocation};
use purser_ledger::queries::outlook::{self, Outlook};
use purser_platform::messages::news;
use purser_platform::notices::{Notice, Topic, tell};
use purser_platform::portal::Tx;
use purser_platform::{Actor, Portal, Result};

use super::{AT_A_TIME, Audience, amount, date, people};

/// How many days before a checkpoint its leads are warned.
const WARNINGS: [i64; 2] = [7, 21];

#[derive(Clone, Copy, Default, PartialEq)]
struct State {
    /// The checkpoint that is near, and within how many days.
    occasion: Option<(DateTime<Utc>, i64)>,
    steps_reached: usize,
}

/// Each allocation's state when this server last looked, so that it looks only once.
#[derive(Default)]
struct Seen(Mutex<HashMap<AllocationId, State>>);

pub(super) async fn raise(portal: &Portal, tx: &mut Tx) -> Result<()> {
    let (rules, now) = (purser_platform::rules::current(tx).await?, portal.now());
    if rules.schedules.is_empty() && rules.ladders.is_empty() {
        return Ok(());
    }
    let seen = portal.shared::<Seen>();
    let seen = || seen.0.lock().unwrap_or_else(PoisonError::into_inner);
    let mut due = Vec::new();
    for allocation in books::current_allocations(tx, now).await? {
        let occasion = allocation.review_at.filter(|at| *at > now).and_then(|at| {
            Some((at, WARNINGS.into_iter().find(|days| at - now <= Duration::days(*days))?))
        });
        let thresholds = allocation.limits(&rules, Minutes::ZERO, now).thresholds;
        let steps_reached =
            thresholds.iter().filter(|threshold| allocation.debit >= **threshold).count();
        let state = State { occasion, steps_reached };
        if seen().get(&allocation.id).copied().unwrap_or_default() != state {
            due.push((allocation.id, state));
        }
    }
    for (id, state) in due.into_iter().take(AT_A_TIME as usize) {
        let allocation = allocations::get(portal, &Actor::system(), id).await?;
        let is_enforced = sqlx::query!(
            "select from enforced_projects where project_id = $1 limit 1",
            allocation.project_id.0
        );
        let is_enforced = is_enforced.fetch_optional(&mut **tx).await?.is_some();
        let outlook = outlook::of(portal, &Actor::system(), &allocation).await?;
        if let Some((_, days)) = state.occasion {
            warn_of_cut(tx, now, (&allocation, &outlook), days).await?;
        }
        if is_enforced {
            tell_of_step(tx, now, (&allocation, &outlook)).await?;
        }
        seen().insert(id, state);
    }
    Ok(())
}

async fn warn_of_cut(
    tx: &mut Tx,
    now: DateTime<Utc>,
    (allocation, outlook): (&Allocation, &Outlook),
    days: i64,
) -> Result<()> {
    let Some(next) = outlook.next_checkpoint().filter(|next| next.threatens()) else {
        return Ok(());
    };
    let unit = allocation.rules.units.of(allocation.resource);
    // Rounded up, so that using this much is enough.
    let shortfall = Minutes((next.shortfall.0 + unit.one().0 - 1) / unit.one().0 * unit.one().0);
    let notice = Notice {
        topic: Topic::Expiry,
        key: &format!("cut:{}:{}:{days}", allocation.id, next.last_day),
        subject: &news::cut_is_near(
            &allocation.project,
            amount(unit, shortfall),
            date(next.last_day),
            amount(unit, next.cut),
        ),
        body: &news::cut_explained(allocation.unit_label()),
        link: &format!("/allocations/{}", allocation.id),
    };
    let leads = people(tx, now, (allocation.project_id, &[allocation.id]), Audience::Leads).await?;
    tell(tx, now, &leads, notice).await
}

async fn tell_of_step(
    tx: &mut Tx,
    now: DateTime<Utc>,
    (allocation, outlook): (&Allocation, &Outlook),
) -> Result<()> {
    let Some(step) = outlook.steps.iter().rfind(|step| step.is_reached) else { return Ok(()) };
    let subject = if allocation.schedule.is_some() {
        news::step_reached_on_schedule
    } else {
        news::step_reached
    };
    let notice = Notice {
        topic: Topic::Spending,
        key: &format!("step:{}:{}:{}", allocation.id, step.at, step.at_debit.0),
        subject: &subject(&allocation.project, step.at.percent(), allocation.unit_label()),
        body: &news::jobs_follow_ladder(&step.effect),
        link: &format!("/allocations/{}", allocation.id),
    };
    let members =
        people(tx, now, (allocation.project_id, &[allocation.id]), Audience::Members).await?;
    tell(tx, now, &members, notice).await
}

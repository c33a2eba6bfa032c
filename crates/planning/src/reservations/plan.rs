//! Prices a wanted reservation, and checks that its nodes are free.

use chrono::{DateTime, Duration, Utc};
use chrono_tz::Tz;
use purser_domain::amount::counted;
use purser_domain::fraction::Exact;
use purser_domain::{
    AllocationId, Denomination, Factor, Factors, Minutes, ProjectId, Rate, ReservationId, Standing,
    UserId,
};
use purser_ledger::clusters::partitions::Partition;
use purser_ledger::ledger::admission::{Applicant, Gate};
use purser_ledger::ledger::books::Books;
use purser_ledger::ledger::funds::{self, Spending};
use purser_ledger::ledger::room::Room;
use purser_ledger::ledger::run::{Party, is_confirmed};
use purser_ledger::ledger::tariff::Tariff;
use purser_ledger::projects::monthly_limit;
use purser_platform::local_time::Span;
use purser_platform::portal::Tx;
use purser_platform::{Error, Portal, Result, local_time};
use schemars::JsonSchema;
use serde::Serialize;

use super::capacity::{Claim, Nodes};
use super::rules::{self, Rules};
use super::schedule;
use super::schedule::{Repeat, Slot};

/// How far from the requested time a free slot is looked for.
const SEARCHED_DAYS: i64 = 28;

pub(super) struct Plan {
    pub project: ProjectId,
    pub nodes: Nodes,
    pub slot: Slot,
    pub repeat: Option<Repeat>,
    pub zone: Tz,
    /// The zone for times in error messages: the reader's, who need not be the requester.
    pub reader_zone: Tz,
    pub blocks: Vec<Span>,
    pub rules: Rules,
}

pub(super) struct Priced {
    pub span: Span,
    pub billing: i64,
    pub billed_nodes: i64,
    pub factor: Factor,
    pub rate: Rate,
    /// In the ledger's integers, where the rules file sets the price.
    pub per_node_second: Option<Exact>,
    pub price: Minutes,
    pub allocation: Option<AllocationId>,
}

/// What one allocation would pay.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Funds {
    pub allocation: AllocationId,
    pub cost: Minutes,
    pub available: Minutes,
    /// Below zero if it cannot.
    pub available_after: Minutes,
}

pub(super) struct Bill {
    pub blocks: Vec<Priced>,
    pub funds: Vec<Funds>,
    /// Why it cannot be paid.
    pub obstacle: Option<Error>,
}

impl Plan {
    pub async fn new(
        portal: &Portal,
        project: ProjectId,
        partition: Partition,
        slot: Slot,
        (repeat, zone): (Option<Repeat>, Tz),
    ) -> Result<Self> {
        let slot = slot.checked(repeat, portal.now())?;
        let nodes = Nodes::of(portal, partition).await?;
        if slot.nodes > nodes.count as i64 {
            let (name, all) = (&nodes.partition.name, counted(nodes.count as i64, "node"));
            return Err(Error::invalid(
                "nodes",
                format!("{name} has {all}. Ask for no more than that"),
            ));
        }
        let blocks = schedule::blocks(slot.span(), repeat, zone)?;
        let rules = rules::get(portal).await?;
        Ok(Self { project, nodes, slot, repeat, zone, reader_zone: zone, blocks, rules })
    }

    pub fn is_short_notice(&self, requested_at: DateTime<Utc>) -> bool {
        self.slot.starts_at < requested_at + self.rules.notice()
    }

    /// Loads the claims on these nodes, over the whole range that `alternatives` searches.
    pub async fn claims(&self, tx: &mut Tx, except: Option<ReservationId>) -> Result<Vec<Claim>> {
        let end = self.blocks.last().map_or(self.slot.ends_at, |block| block.end);
        let margin = Duration::days(SEARCHED_DAYS + 1);
        self.nodes.claims(tx, &(self.slot.starts_at - margin..end + margin), except).await
    }

    /// Suggests free slots: the nearest before, the nearest after, the nearest at the same time of
    /// day, and then fewer nodes at the requested time.
    pub fn alternatives(&self, claims: &[Claim], earliest: DateTime<Utc>) -> Vec<Slot> {
        let Slot { nodes, starts_at, ends_at } = self.slot;
        let fits = |slot: &Slot| {
            let blocks = schedule::blocks(slot.span(), self.repeat, self.zone);
            slot.starts_at >= earliest
                && blocks.is_ok_and(|blocks| {
                    blocks.iter().all(|span| self.nodes.free(claims, span) >= nodes)
                })
        };
        let hours = |by| {
            let by = Duration::hours(by);
            Slot { nodes, starts_at: starts_at + by, ends_at: ends_at + by }
        };
        let days = |by| {
            let starts = schedule::days_later(starts_at, by, self.zone);
            Slot { nodes, starts_at: starts, ends_at: starts + (ends_at - starts_at) }
        };
        let steps = 1..=24 * SEARCHED_DAYS;
        let mut found = Vec::from_iter(steps.clone().map(|step| hours(-step)).find(fits));
        found.extend(steps.map(hours).find(fits));
        found.extend((1..=SEARCHED_DAYS).flat_map(|step| [days(step), days(-step)]).find(fits));
        found.sort_by_key(|slot| slot.starts_at);
        found.dedup();
        let free = self.blocks.iter().map(|span| self.nodes.free(claims, span)).min().unwrap_or(0);
        found.extend((1..nodes).contains(&free).then_some(Slot { nodes: free, ..self.slot }));
        found
    }

    pub fn conflict(&self, claims: &[Claim], earliest: DateTime<Utc>) -> Option<Error> {
        let free = self.blocks.iter().map(|span| (span, self.nodes.free(claims, span)));
        let (span, free) = free.into_iter().find(|block| block.1 < self.slot.nodes)?;
        let mut others = self.alternatives(claims, earliest);
        others.retain(|slot| slot.nodes == self.slot.nodes);
        let nearest = others.iter().min_by_key(|slot| (slot.starts_at - self.slot.starts_at).abs());
        let example = nearest
            .map(|slot| format!(", such as {}", local_time::span(&slot.span(), self.reader_zone)));
        let message = format!(
            "{} has {} free on {}. Choose {}another time{}",
            self.nodes.partition.name,
            if free == 0 {
                "no node".to_owned()
            } else {
                format!("only {}", counted(free, "node"))
            },
            local_time::span(span, self.reader_zone),
            if free == 0 { "" } else { "fewer nodes or " },
            example.unwrap_or_default()
        );
        Some(Error::conflict("nodes_taken", "nodes", message))
    }

    /// Prices each block at its start, and assigns it to the allocation that covers that start.
    pub async fn bill(&self, tx: &mut Tx, books: &Books, tariff: &Tariff) -> Result<Bill> {
        let partition = &self.nodes.partition;
        let party =
            Party { user: UserId::RESERVATIONS, project: self.project, partition: partition.id };
        let allotment = self.nodes.allotment(self.slot.nodes);
        let gate = Gate::read(tx, books, &[]).await?;
        let mut bill = Bill { blocks: Vec::new(), funds: Vec::new(), obstacle: None };
        for span in &self.blocks {
            let (nodes, seconds) = (self.slot.nodes, (span.end - span.start).num_seconds());
            let mut rate = tariff.rate_of_reserved(self.project, partition.id, nodes, span.start);
            let block = Spending { party, unit: rate.resource, qos: None, at: span.start };
            let candidates = match is_confirmed(tariff, party, &rate) {
                true => funds::candidates(books, block),
                false => Err(Standing::Unconfirmed),
            };
            let standing = candidates.as_ref().err().copied().unwrap_or(Standing::Booked);
            let is_free = !self.rules.charges_whole_block
                || rate.is_free()
                || matches!(standing, Standing::Exempt | Standing::BeforeCutover);
            if is_free {
                rate.page = Factors::FREE;
            }
            let cost_of = |seconds| rate.units([(&allotment, seconds)]).unwrap_or(Exact::whole(0));
            let price = rate.amount(cost_of(seconds));
            let mut rooms =
                gate.rooms(books, tariff, Applicant { party, rate: &rate, qos: None }, span.start);
            // The earlier blocks have taken their part of each.
            let taken = |room: &Room| {
                bill.funds
                    .iter()
                    .find(|funds| Some(funds.allocation) == room.allocation)
                    .map_or(Minutes::ZERO, |funds| funds.cost)
            };
            let chosen = rooms
                .0
                .iter()
                .position(|room| taken(room) + price <= room.within_credit.min(room.available));
            let room = (!rooms.0.is_empty()).then(|| rooms.0.swap_remove(chosen.unwrap_or(0)));
            let allocation =
                room.as_ref().map_or(candidates.ok().map(|all| all[0].id), |room| room.allocation);
            bill.blocks.push(Priced {
                span: span.clone(),
                billing: allotment.billing,
                billed_nodes: nodes,
                factor: rate.page.partition,
                per_node_second: (!rate.is_plain())
                    .then(|| cost_of(1).times(rate.parts).over(nodes)),
                rate,
                price,
                allocation,
            });
            match (allocation, room) {
                _ if price == Minutes::ZERO => {}
                (Some(allocation), Some(room)) => {
                    // It is held at once, so it must fit under today's ceiling and not only under that of its day.
                    let released = |at| {
                        books
                            .allocation(allocation)
                            .limits(&books.rules, Minutes::ZERO, at)
                            .released
                    };
                    let later = (released(span.start) - released(books.now)).max(Minutes::ZERO);
                    bill.add(allocation, room.within_credit.min(room.available) - later, price)
                }
                // The project is exempt, and is never refused.
                (Some(_), None) => {}
                (None, _) => bill.obstacle = bill.obstacle.or(Some(self.uncovered(standing, span))),
            }
        }
        if books.terms(self.project).has_limit && bill.obstacle.is_none() {
            let billed = bill
                .blocks
                .iter()
                .filter(|block| block.allocation.is_some_and(|id| books.allocation(id).is_billed));
            let billed = Vec::from_iter(
                billed.map(|block| (block.rate.resource, block.price, block.span.start)),
            );
            bill.obstacle =
                monthly_limit::refuse_blocks(tx, &books.rules, self.project, &billed, books.now)
                    .await?;
        }
        let short = bill.funds.iter().find(|funds| funds.available_after < Minutes::ZERO).map(|funds| {
            let unit = books.rules.units.of(books.allocation(funds.allocation).resource);
            let [cost, available] = [funds.cost, funds.available].map(|amount| unit.short(amount));
            let exact = if unit == Denomination::HOURS {
                format!(" ({} < {} minutes)", funds.available.0, funds.cost.0)
            } else {
                String::new()
            };
            let message = format!(
                "The reservation costs {cost}, and the allocation has {available} available{exact}. \
     Choose fewer nodes or a shorter time, or request more credit first"
            );
            Error::conflict("insufficient_credit", "nodes", message)
        });
        Ok(Bill { obstacle: bill.obstacle.or(short), ..bill })
    }

    fn uncovered(&self, standing: Standing, span: &Span) -> Error {
        let name = &self.nodes.partition.name;
        if standing == Standing::Unconfirmed {
            let message = format!(
                "It is not confirmed yet what {name} spends. Ask a manager to do that first"
            );
            return Error::conflict("partition_unconfirmed", "partition", message);
        }
        let message = format!(
            "The project has no allocation for {name} on {}. Choose a time within one, or request a renewal first",
            local_time::with_weekday(span.start, self.reader_zone)
        );
        Error::conflict("no_allocation", "starts_at", message)
    }
}

impl Bill {
    fn add(&mut self, allocation: AllocationId, available: Minutes, price: Minutes) {
        if self.funds.iter().all(|funds| funds.allocation != allocation) {
            self.funds.push(Funds {
                allocation,
                cost: Minutes::ZERO,
                available,
                available_after: available,
            });
        }
        if let Some(funds) = self.funds.iter_mut().find(|funds| funds.allocation == allocation) {
            funds.cost += price;
            funds.available_after = funds.available - funds.cost;
        }
    }

    pub fn unit(&self) -> purser_domain::Resource {
        self.blocks.first().map_or(purser_domain::Resource::Cpu, |block| block.rate.resource)
    }

    pub fn cost(&self) -> Minutes {
        self.blocks.iter().map(|block| block.price).sum()
    }
}

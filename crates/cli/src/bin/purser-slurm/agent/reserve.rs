//! Brings Slurm's reservations into line with the portal's orders, and reads them back. It keeps no
//! state: after a restart at any point, the next poll finds what is left to do.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use chrono::{DateTime, Utc};
use purser_domain::reservation::{Grant, Grants, NAME_PREFIX, Order};
use purser_domain::snapshot::{Node, Reservation, Snapshot};
use purser_slurm::hostlist;
use purser_slurm::squeue::Entry;

use super::Agent;

const HELD_BECAUSE: &str = "Its reservation was cancelled. Release it to run it as an ordinary job";

impl Agent<'_> {
    pub(super) fn follow_reservations(&self) -> Result<()> {
        let mut orders = self.portal.reservation_orders()?;
        orders.retain(|order| order.name.starts_with(NAME_PREFIX));
        if orders.is_empty() {
            return Ok(());
        }
        let before = self.slurm.reservations()?;
        let mut problems = Vec::new();
        for order in &orders {
            let outcome =
                self.carry_out(order, before.iter().find(|found| found.name == order.name));
            problems.push(outcome.err().map(|error| slurm_message(&error)));
        }
        let (now, after, nodes) = (Utc::now(), self.slurm.reservations()?, self.slurm.nodes()?);
        let unusable = unusable_nodes(&nodes, &after, now);
        let grants = orders.iter().zip(problems).map(|(order, problem)| {
            let found = after.iter().find(|found| found.name == order.name && found.ends_at > now);
            Grant { problem, ..read_back(order, found, &unusable, now) }
        });
        self.portal.send_grants(&Grants { grants: grants.collect() })?;
        if after != before {
            self.portal.send_snapshot(&Snapshot {
                taken_at: now,
                reservations: Some(after),
                ..Snapshot::default()
            })?;
        }
        Ok(())
    }

    fn carry_out(&self, order: &Order, found: Option<&Reservation>) -> Result<()> {
        let now = Utc::now();
        let Some(found) = found else {
            return if order.is_wanted && order.ends_at > now {
                self.create(order)
            } else {
                Ok(())
            };
        };
        if !order.is_wanted {
            // Slurm itself clears away one that is over.
            return if found.ends_at > now { self.remove(&order.name) } else { Ok(()) };
        }
        if !is_on_time(order, found, now) {
            let mut changes = vec![format!("EndTime={}", time(order.ends_at))];
            if order.starts_at > now || found.starts_at > now {
                changes.push(format!("StartTime={}", time(order.starts_at.max(now))));
            }
            // A move keeps its nodes, which may be taken then. A new one can have others.
            if self.slurm.update_reservation(&order.name, &changes).is_err() {
                self.remove(&order.name)?;
                return self.create(order);
            }
        }
        let Some(holder) = &order.holder else { return Ok(()) };
        let users = found.properties.get("Users").map_or("", String::as_str);
        let mut outcomes = Vec::new();
        // One by one, so that busy nodes do not keep a user out.
        if BTreeSet::from_iter(users.split_terminator(','))
            != holder.users.iter().map(String::as_str).collect()
        {
            let change = format!("Users={}", holder.users.join(","));
            outcomes.push(self.slurm.update_reservation(&order.name, &[change]));
        }
        if found.node_count != holder.nodes {
            outcomes.push(self.resize(&order.name, found.node_count, holder.nodes));
        }
        outcomes.into_iter().collect()
    }

    /// Newer Slurm grants all requested nodes or none, so this bisects for the largest count.
    fn resize(&self, name: &str, mut granted: i64, wanted: i64) -> Result<()> {
        let ask = |nodes: i64| self.slurm.update_reservation(name, &[format!("NodeCnt={nodes}")]);
        ask(wanted).inspect_err(|_| {
            let (mut refused, mut next) = (wanted, granted + 1);
            while granted < next && next < refused {
                *(if ask(next).is_ok() { &mut granted } else { &mut refused }) = next;
                next = granted.midpoint(refused);
            }
        })
    }

    fn create(&self, order: &Order) -> Result<()> {
        // Slurm refuses a start more than some minutes in the past.
        let start = order.starts_at.max(Utc::now());
        let mut settings =
            vec![format!("StartTime={}", time(start)), format!("EndTime={}", time(order.ends_at))];
        settings.extend(order.partition.iter().map(|name| format!("PartitionName={name}")));
        let create = |more: &[String]| {
            self.slurm.create_reservation(&order.name, &[&settings[..], more].concat())
        };
        let Some(holder) = &order.holder else {
            let whole = if order.partition.is_some() { ",PART_NODES" } else { "" };
            let flags = format!("Flags=MAINT,IGNORE_JOBS{whole}");
            return create(&["Nodes=ALL".into(), "Users=root".into(), flags]);
        };
        let with_nodes = |nodes: i64| {
            let mut more = vec![format!("NodeCnt={nodes}"), format!("Accounts={}", holder.account)];
            more.extend(
                (!holder.users.is_empty()).then(|| format!("Users={}", holder.users.join(","))),
            );
            create(&more)
        };
        with_nodes(holder.nodes).or_else(|error| match holder.nodes > 1 && with_nodes(1).is_ok() {
            true => self.resize(&order.name, 1, holder.nodes),
            false => Err(error),
        })
    }

    /// Slurm cannot delete a reservation in use. Waiting jobs are held, since outside it they would
    /// cost more than their owners agreed to. If jobs run in it, it is ended, which ends them too.
    fn remove(&self, name: &str) -> Result<()> {
        if self.slurm.delete_reservation(name).is_ok() {
            return Ok(());
        }
        let queue = self.slurm.queue()?.rows;
        let inside: Vec<&Entry> = queue
            .iter()
            .filter(|entry| entry.job.reservations().any(|named| named == name))
            .collect();
        if inside.iter().any(|entry| entry.job.started_at.is_some()) {
            return self.slurm.update_reservation(name, &["EndTime=now".to_owned()]);
        }
        for entry in inside {
            let others: Vec<&str> =
                entry.job.reservations().filter(|other| *other != name).collect();
            self.slurm.hold_for_owner(&entry.address())?;
            self.slurm.update_job(
                &entry.address(),
                &[
                    &format!("ReservationName={}", others.join(",")),
                    &format!("Comment={HELD_BECAUSE}"),
                ],
            )?;
        }
        self.slurm.delete_reservation(name)
    }
}

/// Slurm's commands run with `TZ=UTC`.
fn time(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%dT%H:%M:%S").to_string()
}

/// Slurm's own error text, which stays the same between polls and so is announced only once.
fn slurm_message(error: &anyhow::Error) -> String {
    let text = error.to_string();
    text.split_once("): ")
        .map_or(&*text, |parts| parts.1)
        .trim_start_matches("slurm_update error: ")
        .to_owned()
}

/// Whether the times match the order. A reservation that was made late starts after its order.
fn is_on_time(order: &Order, found: &Reservation, now: DateTime<Utc>) -> bool {
    found.ends_at == order.ends_at && found.starts_at.max(now) == order.starts_at.max(now)
}

fn names_in(reservation: &Reservation) -> Vec<String> {
    reservation.properties.get("Nodes").and_then(|list| hostlist::expand(list)).unwrap_or_default()
}

fn unusable_nodes(
    nodes: &[Node],
    reservations: &[Reservation],
    now: DateTime<Utc>,
) -> HashSet<String> {
    let closed = reservations.iter().filter(|reservation| {
        reservation.has_flag("MAINT") && (reservation.starts_at..reservation.ends_at).contains(&now)
    });
    closed
        .flat_map(names_in)
        .chain(nodes.iter().filter(|node| !node.is_up).map(|node| node.name.clone()))
        .collect()
}

/// Reports what Slurm really granted: it can give fewer nodes than were asked for, and exit 0.
fn read_back(
    order: &Order,
    found: Option<&Reservation>,
    unusable: &HashSet<String>,
    now: DateTime<Utc>,
) -> Grant {
    let grant = Grant {
        name: order.name.clone(),
        revision: order.revision,
        exists: found.is_some(),
        ..Grant::default()
    };
    let Some(found) = found.filter(|found| is_on_time(order, found, now)) else { return grant };
    let lost = match order.holder.is_some() && found.starts_at <= now {
        true => names_in(found).iter().filter(|node| unusable.contains(*node)).count() as i64,
        false => 0,
    };
    Grant {
        nodes: (found.node_count - lost).max(0),
        node_list: found.properties.get("Nodes").cloned(),
        ..grant
    }
}

#[cfg(test)]
mod tests {
    use chrono::Duration;
    use purser_domain::reservation::Holder;

    use super::*;

    fn hour(number: i64) -> DateTime<Utc> {
        DateTime::UNIX_EPOCH + Duration::hours(number)
    }

    fn reservation(nodes: &str, flags: &str, start: i64, end: i64) -> Reservation {
        let properties = [("Nodes", nodes), ("Flags", flags)]
            .map(|(name, text)| (name.to_owned(), text.to_owned()));
        Reservation {
            starts_at: hour(start),
            ends_at: hour(end),
            node_count: 3,
            properties: properties.into(),
            ..Reservation::default()
        }
    }

    #[test]
    fn nodes_that_are_down_or_under_maintenance_count_only_before_the_start() {
        let order = Order {
            starts_at: hour(10),
            ends_at: hour(20),
            holder: Some(Holder::default()),
            ..Order::default()
        };
        let all = [reservation("n[1-3]", "", 10, 20), reservation("n[3-9]", "MAINT", 0, 15)];
        let nodes = [Node { name: "n1".to_owned(), is_up: false, ..Node::default() }];
        let granted = |now| {
            read_back(&order, all.first(), &unusable_nodes(&nodes, &all, hour(now)), hour(now))
                .nodes
        };
        assert_eq!([5, 12, 16].map(granted), [3, 1, 2]);
    }

    #[test]
    fn one_at_another_time_grants_nothing() {
        let order = Order { starts_at: hour(10), ends_at: hour(20), ..Order::default() };
        let granted = |start, end, now| {
            read_back(
                &order,
                Some(&reservation("n[1-3]", "", start, end)),
                &HashSet::new(),
                hour(now),
            )
            .nodes
        };
        assert_eq!([granted(11, 20, 5), granted(10, 21, 5), granted(11, 20, 12)], [0, 0, 3]);
    }
}

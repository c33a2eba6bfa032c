//! Counts what users, accounts and QOS have running, and checks it against their limits.

use std::collections::HashMap;

use crate::live::LiveJob;
use crate::settings::Limits;
use crate::{Names, Obstacle, Request, Settings};

/// In the order of the fields of `Limits`.
type Amounts = [u64; 5];

#[derive(Clone, Debug, Default)]
pub(crate) struct Counters {
    is_needed: bool,
    counters: Vec<Counter>,
    indices: HashMap<Scope, u32>,
}

/// The user, account and QOS that a limit is for. `None` is all together.
type Scope = [Option<u32>; 3];

#[derive(Clone, Debug)]
struct Counter {
    most: Amounts,
    used: Amounts,
}

fn most(limits: Limits) -> Amounts {
    let Limits { jobs, processors, nodes, gpus, memory_mib } = limits;
    [jobs, processors, nodes, gpus, memory_mib].map(|limit| limit.unwrap_or(u64::MAX))
}

fn size(job: &LiveJob) -> Amounts {
    let Request { job: own, gpus, memory_mib, .. } = job.request;
    [1, own.processors.into(), job.claim.nodes.into(), gpus.into(), memory_mib]
}

fn is_within(size: Amounts, used: Amounts, most: Amounts) -> bool {
    (0..size.len()).all(|part| used[part].saturating_add(size[part]) <= most[part])
}

impl Counters {
    pub fn new(settings: &Settings) -> Self {
        let per_job = settings.qos.values().any(|qos| qos.per_job != Limits::default());
        Self { is_needed: per_job || settings.has_limits(), ..Self::default() }
    }

    /// Finds the limits that the job counts against. Fails if it is over one by itself.
    #[inline]
    pub fn assign(
        &mut self,
        job: &mut LiveJob,
        settings: &Settings,
        names: &Names,
    ) -> Result<(), Obstacle> {
        if self.is_needed { self.look_up(job, settings, names) } else { Ok(()) }
    }

    fn look_up(
        &mut self,
        job: &mut LiveJob,
        settings: &Settings,
        names: &Names,
    ) -> Result<(), Obstacle> {
        let Request { user, account, qos, .. } = job.request;
        let of_qos = settings.qos.get(names.qos.name(qos));
        let of_account = settings.accounts.get(names.accounts.name(account));
        let of_member = of_account.and_then(|account| account.users.get(names.users.name(user)));
        let own_total =
            of_account.map(|account| account.total).filter(|total| *total != Limits::default());
        let (user, account, qos) = (Some(user), Some(account), Some(qos));
        let scopes = [
            ([user, None, None], Some(settings.per_user)),
            ([None, account, None], own_total.or(Some(settings.per_account))),
            ([user, account, None], of_member.map(|member| member.total)),
            ([None, None, qos], of_qos.map(|qos| qos.total)),
            ([user, None, qos], of_qos.map(|qos| qos.per_user)),
            ([None, account, qos], of_qos.map(|qos| qos.per_account)),
        ];
        let size = size(job);
        let mut can_run = of_qos.is_none_or(|qos| is_within(size, [0; 5], most(qos.per_job)));
        for (scope, limits) in scopes {
            let Some(most) = limits.filter(|limits| *limits != Limits::default()).map(most) else {
                continue;
            };
            can_run &= is_within(size, [0; 5], most);
            job.counters.push(*self.indices.entry(scope).or_insert_with(|| {
                self.counters.push(Counter { most, used: [0; 5] });
                self.counters.len() as u32 - 1
            }));
        }
        if can_run { Ok(()) } else { Err(Obstacle::Limit) }
    }

    #[inline]
    pub fn allow(&self, job: &LiveJob) -> bool {
        let mut counters = job.counters.iter().map(|&index| &self.counters[index as usize]);
        counters.all(|counter| is_within(size(job), counter.used, counter.most))
    }

    /// `change` adds the job's size or takes it away.
    #[inline]
    pub fn count(&mut self, job: &LiveJob, change: fn(u64, u64) -> u64) {
        for &index in &job.counters {
            let used = self.counters[index as usize].used.iter_mut();
            used.zip(size(job)).for_each(|(used, size)| *used = change(*used, size));
        }
    }
}

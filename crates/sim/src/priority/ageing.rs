//! Decides which jobs gain priority with age. Each is in a group, alone unless blocks are on. A
//! user's groups begin to age in the order that they came.

use std::collections::{HashMap, VecDeque};

use crate::live::LiveJob;
use crate::settings::Priority;

#[derive(Clone, Debug, Default)]
pub(super) struct Ageing {
    /// What a user's ageing groups may weigh together. `None` if all jobs age.
    allowance: Option<u64>,
    weighs_node_seconds: bool,
    blocks: Option<HashMap<BlockShape, u32>>,
    groups: Vec<Group>,
    vacant: Vec<u32>,
    users: HashMap<u32, User>,
}

/// User, account, QOS, partition, nodes, processors and GPUs; and the time limit.
type BlockShape = ([u32; 7], i64);

#[derive(Clone, Copy, Debug)]
struct Group {
    since: Option<i64>,
    jobs: u32,
    weight: u64,
}

#[derive(Clone, Debug, Default)]
struct User {
    ageing_weight: u64,
    waiting: VecDeque<u32>,
}

fn shape(job: &LiveJob) -> BlockShape {
    let (request, claim) = (&job.request, &job.claim);
    (
        [
            request.user,
            request.account,
            request.qos,
            request.partition,
            claim.nodes,
            claim.processors,
            request.gpus,
        ],
        claim.limit,
    )
}

impl Ageing {
    pub fn new(settings: Priority) -> Self {
        let allowance = match (settings.ageing_node_hours, settings.ageing_jobs) {
            (0, 0) => settings.blocks.then_some(u64::MAX),
            (0, jobs) => Some(jobs.into()),
            (node_hours, _) => Some(u64::from(node_hours) * 3600),
        };
        let (weighs_node_seconds, blocks) =
            (settings.ageing_node_hours > 0, settings.blocks.then(HashMap::new));
        Self { allowance, weighs_node_seconds, blocks, ..Self::default() }
    }

    pub fn since(&self, job: &LiveJob) -> Option<i64> {
        match self.allowance {
            None => Some(job.since),
            Some(_) => self.groups[job.ageing_group as usize].since,
        }
    }

    pub fn join(&mut self, job: &mut LiveJob, now: i64) {
        if self.allowance.is_none() {
            return;
        }
        if let Some(&block) = self.blocks.as_ref().and_then(|blocks| blocks.get(&shape(job))) {
            self.groups[block as usize].jobs += 1;
            job.ageing_group = block;
            return;
        }
        let node_seconds = u64::from(job.claim.nodes) * job.claim.limit.clamp(1, 1 << 30) as u64;
        let weight = if self.weighs_node_seconds { node_seconds.max(1) } else { 1 };
        let group = Group { since: None, jobs: 1, weight };
        job.ageing_group = self.vacant.pop().unwrap_or_else(|| {
            self.groups.push(group);
            self.groups.len() as u32 - 1
        });
        self.groups[job.ageing_group as usize] = group;
        if let Some(blocks) = &mut self.blocks {
            blocks.insert(shape(job), job.ageing_group);
        }
        self.users.entry(job.request.user).or_default().waiting.push_back(job.ageing_group);
        self.admit(job.request.user, now.min(job.since));
    }

    pub fn leave(&mut self, job: &LiveJob, now: i64) {
        let Some(group) = self.groups.get_mut(job.ageing_group as usize) else { return };
        group.jobs -= 1;
        if group.jobs > 0 {
            return;
        }
        if let Some(blocks) = &mut self.blocks {
            blocks.remove(&shape(job));
        }
        // One that never aged stays in its user's line, and is dropped when it reaches the front.
        if group.since.is_some() {
            self.users.entry(job.request.user).or_default().ageing_weight -= group.weight;
            self.vacant.push(job.ageing_group);
        }
        self.admit(job.request.user, now);
    }

    fn admit(&mut self, user: u32, now: i64) {
        let user = self.users.entry(user).or_default();
        while let Some(&next) = user.waiting.front() {
            let group = &mut self.groups[next as usize];
            let weight = user.ageing_weight + group.weight;
            if group.jobs == 0 {
                self.vacant.push(next);
            } else if user.ageing_weight == 0 || Some(weight) <= self.allowance {
                (user.ageing_weight, group.since) = (weight, Some(now));
            } else {
                break;
            }
            user.waiting.pop_front();
        }
    }
}

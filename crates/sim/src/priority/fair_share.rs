//! Computes fair-share factors from the shares and decaying usage of accounts and their users.
//!
//! Only ratios of usage matter. So old usage is not shrunk: new usage counts for ever more, by a
//! `scale` that doubles with each half-life, and nothing has to be done as time passes.

use std::collections::HashMap;
use std::f64::consts::LN_2;

use crate::settings::Group;
use crate::{Names, Settings};

/// After this many half-lives the scale is brought back to 1, before it costs precision.
const RESCALE_AFTER: f64 = 16.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct FairShare {
    half_life: f64,
    is_tree: bool,
    /// When the scale was 1.
    origin: Option<i64>,
    /// As of the last refresh.
    scale: f64,
    refreshes: u64,
    root: Holder,
    accounts: Vec<Holder>,
    members: Vec<Member>,
    account_indices: HashMap<u32, usize>,
    member_indices: HashMap<(u32, u32), u32>,
    /// Members by Fair Tree's order, each with its account's and its own usage for a share.
    ranking: Vec<([f64; 2], usize)>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Holder {
    shares: f64,
    children_shares: f64,
    /// Its usage is `settled + running × scale`.
    settled: f64,
    running: f64,
}

impl Holder {
    fn usage(&self, scale: f64) -> f64 {
        (self.settled + self.running * scale).max(0.0)
    }

    fn usage_for_a_share(&self, scale: f64) -> f64 {
        if self.shares > 0.0 { self.usage(scale) / self.shares } else { f64::INFINITY }
    }
}

#[derive(Clone, Copy, Debug)]
struct Member {
    account: usize,
    own: Holder,
    factor: f64,
    /// The number of the refresh at which the classic factor was last computed.
    refreshed: Option<u64>,
}

fn shares(settings: &Settings, own: Option<u32>, is_in: impl Fn(&str, &Group) -> bool) -> f64 {
    let groups = settings.fair_share.groups.iter().filter(|(name, group)| is_in(name, group));
    f64::from(own.unwrap_or(1)) * f64::from(groups.map(|group| group.1.shares).max().unwrap_or(1))
}

impl FairShare {
    pub(super) fn new(settings: &Settings, names: &Names) -> Self {
        let (half_life, is_tree) =
            (settings.fair_share.half_life.0 as f64, settings.fair_share.tree);
        let mut all = Self { half_life, is_tree, ..Self::default() };
        // Those who submit nothing have their shares too.
        for (name, account) in settings.accounts.iter().filter(|_| settings.priority.fair_share > 0)
        {
            let (number, index) = (names.accounts.find(name), all.add_account(name, settings));
            all.account_indices.extend(number.map(|number| (number, index)));
            for user in account.users.keys() {
                let member = all.add_member(index, name, user, settings);
                all.member_indices
                    .extend(number.zip(names.users.find(user)).map(|key| (key, member)));
            }
        }
        all
    }

    fn add_account(&mut self, name: &str, settings: &Settings) -> usize {
        let own = settings.accounts.get(name).and_then(|account| account.shares);
        let shares = shares(settings, own, |group_name, group| {
            group_name == name || group.accounts.iter().any(|account| account == name)
        });
        self.root.children_shares += shares;
        self.accounts.push(Holder { shares, ..Holder::default() });
        self.accounts.len() - 1
    }

    fn add_member(&mut self, account: usize, name: &str, user: &str, settings: &Settings) -> u32 {
        let own = settings.accounts.get(name).and_then(|account| account.users.get(user)?.shares);
        let shares =
            shares(settings, own, |_, group| group.users.iter().any(|member| member == user));
        self.accounts[account].children_shares += shares;
        self.ranking.push(([0.0; 2], self.members.len()));
        let own = Holder { shares, ..Holder::default() };
        self.members.push(Member { account, own, factor: 1.0, refreshed: None });
        self.members.len() as u32 - 1
    }

    pub fn association(
        &mut self,
        account: u32,
        user: u32,
        settings: &Settings,
        names: &Names,
    ) -> u32 {
        if let Some(&member) = self.member_indices.get(&(account, user)) {
            return member;
        }
        let name = names.accounts.name(account);
        let known = self.account_indices.get(&account).copied();
        let index = known.unwrap_or_else(|| self.add_account(name, settings));
        let member = self.add_member(index, name, names.users.name(user), settings);
        self.account_indices.insert(account, index);
        self.member_indices.insert((account, user), member);
        member
    }

    fn scale_at(&mut self, now: i64) -> f64 {
        let elapsed = now.saturating_sub(*self.origin.get_or_insert(now)) as f64;
        if self.half_life == 0.0 {
            return elapsed;
        }
        let half_lives = elapsed / self.half_life;
        if half_lives < RESCALE_AFTER {
            return half_lives.exp2();
        }
        let shrink = (-half_lives).exp2();
        let members = self.members.iter_mut().map(|member| &mut member.own);
        let all = members.chain(&mut self.accounts).chain([&mut self.root]);
        all.for_each(|holder| holder.settled *= shrink);
        (self.origin, self.scale) = (Some(now), 1.0);
        1.0
    }

    fn change(&mut self, member: u32, settled: f64, running: f64) {
        let member = &mut self.members[member as usize];
        for holder in [&mut self.accounts[member.account], &mut member.own, &mut self.root] {
            holder.settled += settled;
            holder.running += running;
        }
    }

    pub(super) fn charge(&mut self, member: u32, processors: f64, now: i64) {
        let scale = self.scale_at(now);
        self.change(member, -processors * scale, processors);
    }

    /// Adds usage from before the simulation, already decayed to the present.
    pub fn add_usage(&mut self, member: u32, processor_seconds: f64, now: i64) {
        let scale = self.scale_at(now);
        let weight = if self.half_life == 0.0 { 1.0 } else { scale * LN_2 / self.half_life };
        self.change(member, processor_seconds * weight, 0.0);
    }

    pub(super) fn refresh(&mut self, now: i64) {
        self.scale = self.scale_at(now);
        self.refreshes += 1;
        if self.is_tree {
            self.rank();
        }
    }

    /// Every user of an account that is further behind its share ranks above every user of one
    /// that is less so. Equals have the same rank.
    fn rank(&mut self) {
        for (key, index) in &mut self.ranking {
            let Member { account, own, .. } = self.members[*index];
            *key = [self.accounts[account], own].map(|holder| holder.usage_for_a_share(self.scale));
        }
        // Of numbers that are not negative, the bits are in the same order.
        self.ranking.sort_by_key(|(key, _)| key.map(f64::to_bits));
        let mut rank = self.ranking.len();
        for equals in self.ranking.chunk_by(|left, right| left.0 == right.0) {
            let factor = rank as f64 / self.ranking.len() as f64;
            equals.iter().for_each(|&(_, index)| self.members[index].factor = factor);
            rank -= equals.len();
        }
    }

    /// The factor falls from 1 towards 0 with usage. The classic one is ½ at exactly the share.
    pub(super) fn factor(&mut self, member: u32) -> f64 {
        let member = &mut self.members[member as usize];
        if !self.is_tree && member.refreshed.replace(self.refreshes) != Some(self.refreshes) {
            let account = &self.accounts[member.account];
            let part = member.own.shares / account.children_shares;
            let share = part * account.shares / self.root.children_shares;
            let [own, of_account, all] =
                [&member.own, account, &self.root].map(|holder| holder.usage(self.scale));
            let effective = if all > 0.0 { (own + (of_account - own) * part) / all } else { 0.0 };
            member.factor = if share > 0.0 { (-effective / share).exp2() } else { 0.0 };
        }
        member.factor
    }
}

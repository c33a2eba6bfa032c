//! The scheduling rules written down as plainly as possible, a second at a time.

use purser_sim::{Job, Policy};

struct Cluster {
    processors: u32,
    policy: Policy,
    now: i64,
    queue: Vec<Job>,
    running: Vec<(Job, i64)>,
    started: Vec<(Job, i64)>,
}

pub fn starts(jobs: &[Job], processors: u32, policy: Policy) -> Vec<i64> {
    let mut arrivals = jobs.to_vec();
    arrivals.sort_by_key(|job| job.id);
    let mut cluster =
        Cluster { processors, policy, now: 0, queue: vec![], running: vec![], started: vec![] };
    while cluster.started.len() < jobs.len() {
        let now = cluster.now;
        let mut ending = cluster.running.clone();
        ending.retain(|(job, start)| start + job.duration() == now);
        cluster.running.retain(|(job, start)| start + job.limit > now);
        for &job in arrivals.iter().filter(|job| job.submit == now) {
            cluster.queue.push(job);
            if job.processors <= cluster.free_at(now) {
                cluster.pass();
            }
        }
        for run in ending {
            cluster.running.retain(|&other| other != run);
            cluster.pass();
        }
        cluster.now += 1;
    }
    jobs.iter().map(|job| cluster.started.iter().find(|run| run.0 == *job).unwrap().1).collect()
}

impl Cluster {
    fn free_at(&self, time: i64) -> u32 {
        let busy = self.running.iter().filter(|(job, start)| start + job.limit > time);
        self.processors - busy.map(|(job, _)| job.processors).sum::<u32>()
    }

    fn start(&mut self, job: Job) {
        self.queue.retain(|&other| other != job);
        self.running.push((job, self.now));
        self.started.push((job, self.now));
    }

    fn pass(&mut self) {
        while self.queue.first().is_some_and(|head| head.processors <= self.free_at(self.now)) {
            self.start(self.queue[0]);
        }
        let (Policy::Easy, Some(&head)) = (self.policy, self.queue.first()) else { return };
        let shadow = (self.now..).find(|&time| self.free_at(time) >= head.processors).unwrap();
        let mut extra = self.free_at(shadow) - head.processors;
        for job in self.queue.clone() {
            if job.processors > self.free_at(self.now) {
                continue;
            }
            if self.now + job.limit <= shadow {
                self.start(job);
            } else if job.processors <= extra {
                extra -= job.processors;
                self.start(job);
            }
        }
    }
}

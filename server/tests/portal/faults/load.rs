//! Clients that send each request until it is answered, and note what was acknowledged.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::process::Stdio;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use chrono::{DateTime, Utc};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use serde_json::{Value, json};

use super::books::Facts;
use super::server::{Answer, Server, purser};
use super::wait_until;

/// The projects of allocation 1 and 2, and then two that share the second. Each has a member.
const PROJECTS: [(&str, &str); 4] =
    [("climate", "member"), ("other", "outsider"), ("left", "outsider"), ("right", "outsider")];
pub const TREE: &str = "Cluster - 'lab'\nParent - 'root'\nAccount - 'other'\nParent - 'other'\nAccount - 'left'\nAccount - 'right'\n";
const JOBS_IN_AN_IMPORT: i64 = 120;

/// What all clients share.
pub struct Load {
    pub servers: [Server; 2],
    pub database_url: String,
    pub bearers: HashMap<&'static str, String>,
    pub jobs_start_at: DateTime<Utc>,
    pub acknowledged: Mutex<Facts>,
    /// How often each kind of thing happened.
    pub tally: Mutex<BTreeMap<&'static str, u64>>,
}

impl Load {
    pub fn count(&self, what: &'static str) {
        *self.tally.lock().unwrap().entry(what).or_default() += 1;
    }

    pub fn counted(&self, what: &str) -> u64 {
        self.tally.lock().unwrap().get(what).copied().unwrap_or(0)
    }

    fn expect(&self, fact: String, amount: i64) {
        *self.acknowledged.lock().unwrap().entry(fact).or_default() += amount;
    }

    /// Tries the servers in turn. Anything but success or a conflict fails the test.
    fn until_answered(&self, mut server: usize, role: &str, call: &str, body: &str) -> Answer {
        let mut answer = None;
        wait_until(call, || {
            server = 1 - server;
            match self.servers[server].send(call, &self.bearers[role], body) {
                Ok(reply) if reply.status == 503 => self.count("503"),
                Ok(reply) => answer = Some(reply),
                Err(_) => self.count("no answer"),
            }
            answer.is_some()
        });
        let answer = answer.unwrap();
        assert!(matches!(answer.status, 200 | 201 | 409), "{call} {body}: {answer:?}");
        answer
    }
}

#[derive(Clone, Copy)]
struct Job {
    id: i64,
    run: i64,
    project: usize,
    billing: i64,
    minutes: i64,
}

pub struct Client<'a> {
    load: &'a Load,
    chance: ChaCha8Rng,
    /// Job ids and retry keys come from it.
    serial: i64,
    running: Vec<Job>,
    /// The jobs that have ended, each with its charge.
    ended: Vec<(Job, i64)>,
}

impl<'a> Client<'a> {
    pub fn new(load: &'a Load, number: i64, chance: ChaCha8Rng) -> Self {
        Self { load, chance, serial: number * 10_000_000, running: Vec::new(), ended: Vec::new() }
    }

    pub fn act(&mut self) {
        self.serial += 1;
        let project = self.chance.random_range(0..2);
        match self.chance.random_range(0..20) {
            0..7 => self.hold(),
            7..11 => self.end(),
            11..13 => self.grant(project + 1),
            13..15 => self.transfer(project + 1, 2 - project),
            15..17 => self.refund(),
            17..19 => self.request(),
            _ => self.ticket(),
        }
        self.load.count("acts");
    }

    /// The reply, unless it was refused. One in three goes to both servers at once.
    fn post(&mut self, role: &str, path: &str, body: Value) -> Option<Value> {
        let (load, call, body) = (self.load, format!("POST /api/v1{path}"), body.to_string());
        let send = |server| load.until_answered(server, role, &call, &body);
        let server = self.chance.random_range(0..2);
        let mut answers = match self.chance.random_range(0..3) {
            0 => thread::scope(|scope| {
                load.count("sent twice");
                let twin = scope.spawn(|| send(1 - server));
                vec![send(server), twin.join().unwrap()]
            }),
            _ => vec![send(server)],
        };
        answers.retain(|answer| answer.status != 409);
        let reply = answers.pop()?.json();
        assert!(
            answers.iter().all(|answer| answer.json()["id"] == reply["id"]),
            "{call}: {answers:?}"
        );
        Some(reply)
    }

    /// Adds the fields that identify the job's run.
    fn of_job(&self, job: Job, mut fields: Value) -> Value {
        let (account, user) = PROJECTS[job.project];
        let run = json!({
            "job": job.id, "started_at": self.load.jobs_start_at, "user": user, "account": account,
            "partition": "cpu", "billing": job.billing, "time_limit_minutes": job.minutes,
        });
        fields.as_object_mut().unwrap().extend(run.as_object().unwrap().clone());
        fields
    }

    fn report(&mut self, job: Job, fields: Value) {
        let runs = json!({ "runs": [self.of_job(job, fields)] });
        let reply = self.post("scheduler", "/clusters/lab/runs", runs).unwrap();
        assert_eq!(reply["rejected"], json!([]));
    }

    fn hold(&mut self) {
        let project = self.chance.random_range(0..PROJECTS.len());
        let (billing, minutes) =
            (self.chance.random_range(1..200), self.chance.random_range(1..90));
        let job = Job { id: self.serial, run: 0, project, billing, minutes };
        match self.post("scheduler", "/holds", self.of_job(job, json!({ "cluster": "lab" }))) {
            Some(hold) => {
                self.load.expect(format!("hold {}", job.id), billing * minutes);
                self.running.push(Job { run: hold["id"].as_i64().unwrap(), ..job });
                self.load.count(if project < 2 { "holds" } else { "holds on a shared pot" });
            }
            // As the hook does, which also frees what an unanswered attempt may have held.
            None => {
                self.report(job, json!({ "denied": true }));
                self.load.count("refused holds");
            }
        }
    }

    fn end(&mut self) {
        let Some(job) = self.running.pop() else { return };
        let seconds = self.chance.random_range(1..=job.minutes * 60);
        self.report(job, json!({ "state": "COMPLETED", "elapsed_seconds": seconds }));
        let charge = (job.billing * seconds + 59) / 60;
        self.load.expect(format!("hold {}", job.id), -job.billing * job.minutes);
        self.load.expect(format!("charge {}", job.id), charge);
        self.ended.push((job, charge));
        self.load.count("ends");
    }

    fn movement(&self, amount: i64) -> (String, Value) {
        let key = format!("key-{}", self.serial);
        (key.clone(), json!({ "amount": amount, "reason": key, "retry_key": key }))
    }

    fn grant(&mut self, allocation: usize) {
        let amount = self.chance.random_range(1..4000);
        let (key, grant) = self.movement(amount);
        self.post("manager", &format!("/allocations/{allocation}/grants"), grant).unwrap();
        self.load.expect(format!("grant {allocation} {key}"), amount);
        self.load.count("grants");
    }

    fn transfer(&mut self, from: usize, to: usize) {
        let amount = self.chance.random_range(1..3000);
        let (key, mut transfer) = self.movement(amount);
        transfer["to"] = to.into();
        if self.post("manager", &format!("/allocations/{from}/transfers"), transfer).is_some() {
            self.load.expect(format!("transfer {from} {key}"), -amount);
            self.load.expect(format!("transfer {to} {key}"), amount);
            self.load.count("transfers");
        }
    }

    /// Refunds less than half, so that a second booking would not be refused as too much.
    fn refund(&mut self) {
        let Some((job, charge)) = self.ended.pop() else { return };
        let amount = charge / 3 + 1;
        self.post("manager", &format!("/jobs/{}/refunds", job.run), self.movement(amount).1)
            .unwrap();
        self.load.expect(format!("refund {}", job.id), -amount);
        self.load.count("refunds");
    }

    fn request(&mut self) {
        let (amount, key) = (self.chance.random_range(1..4000), format!("key-{}", self.serial));
        let request = json!({
            "kind": "supplement", "allocation": 1, "amount": amount, "justification": key,
            "retry_key": key,
        });
        let id = &self.post("lead", "/requests", request).unwrap()["id"];
        self.load.expect(format!("request {key}"), 1);
        // A conflict says that an attempt without an answer has approved it.
        self.post("manager", &format!("/requests/{id}/approve"), json!({}));
        self.load.expect(format!("grant 1 {id}"), amount);
        self.load.count("approvals");
    }

    fn ticket(&mut self) {
        let [asked, answered] = ["asked", "answered"].map(|word| format!("{word}-{}", self.serial));
        let ticket = json!({ "subject": asked, "body": asked, "retry_key": asked });
        let id = &self.post("member", "/tickets", ticket).unwrap()["id"];
        let reply = json!({ "body": answered, "retry_key": answered });
        self.post("helpdesk", &format!("/tickets/{id}/messages"), reply).unwrap();
        for fact in [("ticket", &asked), ("message", &asked), ("message", &answered)] {
            self.load.expect(format!("{} {}", fact.0, fact.1), 1);
        }
        self.load.count("tickets");
    }

    /// Kills its first try at some point, and then tries until the command says that it is done.
    pub fn import(&mut self) {
        let mut export =
            "JobID|User|Account|Partition|State|Start|ElapsedRaw|AllocTRES\n".to_owned();
        let start = self.load.jobs_start_at.timestamp();
        for _ in 0..JOBS_IN_AN_IMPORT {
            self.serial += 1;
            let (job, (account, user)) =
                (self.serial, PROJECTS[self.chance.random_range(0..PROJECTS.len())]);
            export += &format!("{job}|{user}|{account}|cpu|COMPLETED|{start}|60|billing=2,cpu=2\n");
            self.load.expect(format!("charge {job}"), 2);
        }
        let begin = || {
            let arguments = ["import", "sacct", "-", "--cluster", "lab"];
            let mut command = purser(&self.load.database_url, &arguments);
            let mut import = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            // It may have failed already.
            _ = import.stdin.take().unwrap().write_all(export.as_bytes());
            import
        };
        let mut killed = begin();
        thread::sleep(Duration::from_millis(self.chance.random_range(0..500)));
        killed.kill().unwrap();
        killed.wait().unwrap();
        wait_until("an import is done", || begin().wait().unwrap().success());
        self.load.count("imports");
        thread::sleep(Duration::from_secs(1));
    }
}

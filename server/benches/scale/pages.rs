//! Measures the response time and download size of pages, and the server's memory.

use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chrono::Days;

use crate::centre::{CLUSTER, Centre, project_name, user_name};
use crate::fill::{cpu_allocation, send_snapshot};
use crate::portal::Portal;
use crate::{now, percentile, snapshot, usage, verdict};

const TIMED_VIEWS: usize = 20;
const SLOW: Duration = Duration::from_millis(100);

/// Someone who is signed in.
pub struct Person {
    role: &'static str,
    cookie: String,
}

pub struct Visitors<'a> {
    portal: &'a Portal,
    centre: &'a Centre,
    admin: Person,
    /// Leads a project of ten members.
    lead: Person,
    /// Leads the largest project, and runs more jobs than anyone.
    busiest: Person,
    /// Leads the smallest project.
    quietest: Person,
}

impl<'a> Visitors<'a> {
    pub fn sign_in(portal: &'a Portal, centre: &'a Centre) -> Result<Self> {
        let person = |role, user: &str| anyhow::Ok(Person { role, cookie: portal.sign_in(user)? });
        let lead_of = |project: usize| user_name(centre.members[project][0]);
        Ok(Self {
            portal,
            centre,
            admin: Person { role: "admin", cookie: portal.admin_cookie.clone() },
            lead: person("lead", &lead_of(centre.project_of(10)))?,
            busiest: person("busiest", &lead_of(0))?,
            quietest: person("quietest", &lead_of(centre.members.len() - 1))?,
        })
    }

    /// Times the pages whose path contains `only`.
    pub fn time(&self, only: &str) -> Result<()> {
        let (portal, mut pages, mut slow) = (self.portal, self.pages()?, 0);
        pages.retain(|page| page.1.contains(only));
        usage::forget_peak(portal.server.id())?;
        println!(
            "Milliseconds: the first view, the 95th percentile of {TIMED_VIEWS}, and the CPU time of one"
        );
        for (person, path) in &pages {
            let before = portal.cpu_time()?;
            let times = (0..TIMED_VIEWS).map(|_| self.time_one(person, path));
            let mut times = match times.collect::<Result<Vec<_>>>() {
                Ok(times) => times,
                Err(error) => {
                    println!("{} {error}{}", person.role, verdict(false));
                    slow += 1;
                    continue;
                }
            };
            let cpu = portal.cpu_time()?.saturating_sub(before) / TIMED_VIEWS as u32;
            let figures = [times[0], percentile(&mut times, 95), cpu];
            let ([first, p95, cpu], is_quick) =
                (figures.map(|time| time.as_millis()), figures[1] <= SLOW);
            println!("{first:6} {p95:6} {cpu:6}  {:8} {path}{}", person.role, verdict(is_quick));
            slow += usize::from(!is_quick);
        }
        println!("{slow} of {} fail or take over {SLOW:?}", pages.len());
        self.tell_memory("meanwhile")?;
        for path in ["/", "/queue", &format!("/why?job={}", snapshot::FIRST_QUEUED)] {
            send_snapshot(portal, self.centre)?;
            let person = if path == "/" { &self.lead } else { &self.admin };
            println!(
                "{path}, first after a whole new snapshot: {:.0?}",
                self.time_one(person, path)?
            );
        }
        self.tell_memory("with those snapshots")
    }

    fn tell_memory(&self, when: &str) -> Result<()> {
        let peak = usage::peak_mib(self.portal.server.id()).context("the server has ended")?;
        println!("The server's memory {when}: at most {peak} MiB{}", verdict(peak < 150));
        Ok(())
    }

    fn time_one(&self, person: &Person, path: &str) -> Result<Duration> {
        let began = Instant::now();
        self.portal.view(&person.cookie, path).map(|_| began.elapsed())
    }

    fn pages(&self) -> Result<Vec<(&Person, String)>> {
        let (portal, centre) = (self.portal, self.centre);
        let (large, small) = (project_name(0), project_name(centre.members.len() - 1));
        let (busy, stranger) = (user_name(0), user_name(centre.members[1][0]));
        let allocation = cpu_allocation(portal, 0)?;
        let [long_ago, last_week] = [300, 7].map(|days| (now() - Days::new(days)).date_naive());
        let deep = format!("cursor={}-0", (now() - Days::new(350)).timestamp());
        let array = portal
            .sql("select max(job_id) from runs where label like '1%\\_0' and job_id < 20000")?;
        let run = portal.sql(
            "select max(id) from (select id from runs where state = 'FAILED'
                and user_id = (select id from users where name = 'user00000') order by started_at desc limit 1) r",
        )?;
        let waiting = snapshot::queue(centre, now()).pop().context("a waiting job")?.job;
        let everyone = format!(
            "/ /jobs /jobs?{deep} /jobs?state=NODE_FAIL /jobs?partition=legacy /refusals /queue /why \
            /jobs?sort=cost&descending=true /jobs?q=user0001 /projects?sort=members /machine \
            /allocations?current=true /projects /requests /reports /reports/efficiency /reports/waits /plan /notices /tickets \
            /search?q=5000&all=true /search?q=user0001 /search?q=study+12 /search?q=nowhere"
        );
        let largest = format!(
            "/projects/{large} /projects/{large}/members /projects/{large}/storage /jobs/{run} \
            /allocations/{allocation} /allocations/{allocation}?from={last_week} \
            /allocations/{allocation}/statement /jobs?allocation={allocation}&{deep} /reports?by=user"
        );
        let staff = format!(
            "/jobs?job=5000 /jobs?job={array} /jobs?job={array}_3 /jobs?job=1999999 /jobs?user={busy} \
            /jobs?user={busy}&state=NODE_FAIL /jobs?project={large}&user={stranger} \
            /jobs?project={large}&partition=highmem /jobs?project={large}&state=DEADLINE \
            /jobs?project={small} /jobs?state=RUNNING /jobs?state=BOOT_FAIL /jobs?state=COMPLETED&{deep} \
            /jobs?state=REFUSED /jobs?standing=uncovered /jobs?standing=booked /jobs?resource=gpu /jobs?partition=highmem \
            /jobs?partition=highmem&state=NODE_FAIL /jobs?partition=legacy&state=FAILED \
            /jobs?from={long_ago}&to={long_ago} /refusals?user={busy} /refusals?project={small} \
            /allocations?sort=spent /allocations?sort=idle /allocations?sort=expiring&cursor=300 \
            /allocations?q=user0001 /allocations/new /projects?q=study+1 /projects?waiting=true \
            /requests?all=true /requests/1 /requests/new /people /people?q=user0001 /people/{busy} \
            /partitions /partitions/1 /factors /categories /storage /journal /admin /admin/clusters \
            /queue?project={large} /why?job={waiting} /why?job=5000 /why/causes /why/check \
            /plan/waiting /plan/scorecard /lab /lab/new?cluster={CLUSTER} /reports?by=user \
            /reports?by=category /reports?by=funder /reports?by=partition /reports?by=month \
            /reports?measure=gpu /reports?measure=cores /reports?from={last_week} \
            /reports?by=user&project={large} /reports?user={busy} /reports/utilization \
            /reports/efficiency?by=project /reports/efficiency?from={long_ago} \
            /reports/waits?project={large} /reports/benchmarks /allocations/{allocation}/credit"
        );
        let lists = [
            (&self.quietest, &everyone),
            (&self.busiest, &everyone),
            (&self.busiest, &largest),
            (&self.admin, &everyone),
            (&self.admin, &staff),
        ];
        let pages = lists.into_iter().flat_map(|(person, paths)| {
            paths.split_whitespace().map(move |path| (person, path.to_owned()))
        });
        Ok(pages.collect())
    }

    /// Measures the assets of an allocation's page, which has charts and so loads the wasm.
    pub fn weigh(&self) -> Result<()> {
        let path = format!("/allocations/{}", cpu_allocation(self.portal, 0)?);
        let page =
            self.portal.open(&self.admin.cookie, &path, "identity")?.body_mut().read_to_string()?;
        let style =
            page.split('"').find(|part| part.ends_with("/style.css")).context("a style sheet")?;
        let mut bytes = 0;
        for name in
            ["style.css", "icon.svg", "boot.js", "page.js", "everywhere.js", "everywhere_bg.wasm"]
        {
            let mut reply = self.portal.open("", &style.replace("style.css", name), "gzip")?;
            let caching =
                reply.headers().get("cache-control").and_then(|header| header.to_str().ok());
            ensure!(
                caching.is_some_and(|header| header.contains("immutable")),
                "{name} is not kept for good"
            );
            bytes += reply.body_mut().read_to_vec()?.len();
        }
        println!("A dashboard's assets: {} kB{}", bytes / 1000, verdict(bytes <= 250_000));
        Ok(())
    }

    pub fn export(&self) -> Result<()> {
        let (server, path) =
            (self.portal.server.id(), format!("/jobs.csv?project={}", project_name(0)));
        usage::forget_peak(server)?;
        let (began, before) = (Instant::now(), usage::peak_mib(server).unwrap_or(0));
        let body = self.portal.open(&self.admin.cookie, &path, "identity")?.into_body();
        let first = began.elapsed();
        let rows = BufReader::new(body.into_reader())
            .lines()
            .try_fold(0, |rows, line| line.map(|_| rows + 1))?;
        println!(
            "An export of {rows} jobs begins after {first:.0?}, takes {:.1?}, and adds {} MiB to the server",
            began.elapsed(),
            usage::peak_mib(server).unwrap_or(0).saturating_sub(before)
        );
        Ok(())
    }
}

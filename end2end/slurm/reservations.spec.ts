import type { Browser, Page } from "@playwright/test";
import { button, link, table } from "../support/test";
import { output } from "./support/lab";
import { AMPLE, Project, WIDE } from "./support/project";
import type { Site } from "./support/site";
import { expect, test } from "./support/test";

interface Reservation {
  id: number;
  blocks: { name: string; granted_nodes: number | null; problem: string | null }[];
}

const HOUR = 3_600_000;

const inTime = (milliseconds: number) => new Date(Date.now() + milliseconds).toISOString();
/** As a field of a day and a time takes it, which leaves out seconds that are zero. */
const typed = (time: string) => time.slice(0, 19).replace(/:00$/, "");
const shown = (site: Site) => site.lab.slurm("scontrol", "--oneliner", "show", "reservations");

async function signIn(browser: Browser, site: Site, user: string): Promise<Page> {
  const page = await browser.newPage();
  await site.signIn(page, user);
  return page;
}

async function approved(site: Site, project: Project, nodes: number, hours: number): Promise<Reservation> {
  const wish = { project: project.name, partition: "cpu", nodes, starts_at: inTime(hours * HOUR), ends_at: inTime((hours + 1) * HOUR) };
  const { id } = await site.api<Reservation>("/reservations", { ...wish, reason: "A test" });
  return site.api(`/reservations/${id}/approve`, { reason: "A test" });
}

test("a request becomes a reservation in which a member's job runs, for one charge", async ({ site, project, browser }) => {
  await project.allocate(AMPLE);
  const others = await Project.create(site, "outsiders", "lab_ben");
  await site.api("/users", { name: "pi" });
  await site.api(`/projects/${project.name}/members/pi`, { is_lead: true }, "PUT");
  const [lead, manager] = [await signIn(browser, site, "pi"), await signIn(browser, site, "boss")];

  await lead.goto(`${site.portal.url}/reservations/new`);
  await lead.waitForSelector("html[data-awake]");
  await lead.getByLabel("Partition").selectOption("cpu");
  await lead.getByLabel("Nodes").fill("2");
  await lead.getByLabel("Reason", { exact: true }).fill("Beam time");
  // Two nodes of 64 cores, from nine to five.
  await expect(lead.getByRole("region", { name: "Price and calendar" })).toContainText("1,024 CPU hours");
  await button(lead, "Send the request").click();
  await expect(lead.getByRole("main")).toContainText("Waits for a decision");

  await manager.goto(site.portal.url);
  await link(manager, "Reservations").click();
  await link(table(manager, "Reservations"), "2 nodes of cpu").click();
  await expect(manager.getByRole("heading", { name: "The effect on others" })).toBeVisible();
  await manager.getByText("Propose another time").click();
  const start = Date.now() + 20_000;
  await manager.getByLabel("Start (UTC)").fill(typed(new Date(start).toISOString()));
  await manager.getByLabel("End (UTC)").fill(typed(new Date(start + 60_000).toISOString()));
  await manager.getByLabel("Why", { exact: true }).fill("The machine is empty now");
  await button(manager, "Propose it").click();
  await expect(manager.getByRole("status")).toHaveText("The other time is proposed to the lead.");

  await lead.reload();
  await button(lead, "Accept, and book the nodes").click();
  await expect(lead.getByRole("status")).toHaveText("The reservation is approved, and its price is held.");
  await project.holds(128);
  const option = /--reservation=\S+/.exec(await lead.locator("pre").innerText())![0];

  await project.accepts(option, "--time=1");
  expect((await others.sbatch(option, "--qos=free", "--time=1")).stderr).toContain("Access denied to requested reservation");
  const job = await project.submit(option, WIDE, "--time=1");
  await job.runsAWhile();
  expect(`--reservation=${await job.field("Reservation")}`).toBe(option);
  expect(await project.allocation()).toMatchObject({ held: 128, debit: 0 });
  await project.finishJobs();

  await expect.poll(() => project.allocation()).toMatchObject({ held: 0, debit: 128 });
  expect(await project.runs()).toMatchObject([{ denied: false, debit: 0 }]);
  const { id } = await project.allocation();
  const entries = await site.list<{ allocation: number; kind: string; amount: number }>("/entries");
  expect(entries.filter((it) => it.allocation === id && it.kind === "charge")).toMatchObject([{ amount: 128 }]);
  await lead.reload();
  await expect(lead.getByRole("main")).toContainText(/How much was used\s*[1-9]\d?%\s*1 job used/);
  await Promise.all([lead.close(), manager.close()]);
});

test("a job that names several reservations is free in the one that is paid for, and only there", async ({ site, project }) => {
  await project.allocate(700);
  const scontrol = (...words: string[]) => site.lab.slurm("scontrol", ...words);
  const create = (name: string, node: string, start: string) =>
    scontrol("create", "reservation", `ReservationName=${name}`, `StartTime=${start}`, "Duration=60", `Users=${project.user}`, `Nodes=${node}`);
  await create("paid", "cpu01", "now");
  await create("plain", "cpu02", "now");
  await site.api("/clusters/lab/paid-reservations/paid", { starts_at: inTime(-HOUR), ends_at: inTime(HOUR) }, "PUT");
  const both = ["--reservation=plain,paid", WIDE];
  await project.accepts(...both, "--time=30");

  // Each fills a node, and the balance covers only the first.
  const outside = await project.submit(...both, "--time=10", "--nodelist=cpu02");
  const inside = await project.submit(...both, "--time=30", "--nodelist=cpu01");
  for (const job of [outside, inside]) await job.runsAWhile();
  await project.holds(600);
  await project.finishJobs();
  await expect.poll(async () => (await project.rows()).map((row) => row.state)).toEqual(["COMPLETED", "COMPLETED"]);
  const [{ elapsed }] = await project.rows();
  await expect.poll(() => project.allocation()).toMatchObject({ held: 0, debit: elapsed });
  for (const name of ["paid", "plain"]) await scontrol("delete", `ReservationName=${name}`);
});

test("the agent reports a short grant, mends it, and leaves others' reservations alone", async ({ site, project }) => {
  await project.allocate(AMPLE);
  const block = async (it: Reservation) => (await site.api<Reservation>(`/reservations/${it.id}`)).blocks[0];
  const scontrol = (...words: string[]) => site.lab.slurm("scontrol", ...words);

  // Made while the portal cannot hear of it.
  await site.stopAgent();
  await scontrol("create", "reservation", "ReservationName=vendor", "StartTime=now+1hours", "Duration=180", "Users=root", "Nodes=cpu[01-02]");
  const short = await approved(site, project, 3, 2);
  await site.configure({});
  await expect.poll(() => block(short)).toMatchObject({ granted_nodes: 2, problem: expect.stringContaining("Requested nodes are busy") });
  const taken = async () => (await site.api<{ taken: { name: string }[] }>("/reservation-calendar?partition=cpu")).taken.map((it) => it.name);
  await expect.poll(taken).toEqual(["vendor", project.name]);
  await scontrol("update", "ReservationName=vendor", "Nodes=cpu01");
  await expect.poll(() => block(short)).toMatchObject({ granted_nodes: 3, problem: null });

  const { name } = await block(short);
  await scontrol("delete", `ReservationName=${name}`);
  await site.api(`/reservations/${short.id}/users`, { users: [project.user] }, "PUT");
  await expect.poll(() => shown(site)).toMatch(new RegExp(`${name} .*NodeCnt=3 .*Users=${project.user} `));
  const [starts_at, ends_at] = [inTime(30 * HOUR), inTime(31 * HOUR)];
  await site.api(`/reservations/${short.id}/propose`, { starts_at, ends_at, nodes: 1, reason: "A test" });
  await site.api(`/reservations/${short.id}/accept`, {});
  await expect.poll(() => shown(site)).toMatch(new RegExp(`${name} StartTime=${Math.floor(Date.parse(starts_at) / 1000)} .*NodeCnt=1 `));

  const waiting = await project.submit(`--reservation=${name}`, "--time=5");
  await site.api(`/reservations/${short.id}/cancel`, { reason: "A test" });
  await expect.poll(() => shown(site)).not.toContain(name);
  expect([await waiting.field("Reason"), await shown(site)]).toEqual(["JobHeldUser", expect.stringContaining("=vendor ")]);
  await scontrol("delete", "ReservationName=vendor");
  await expect.poll(taken).toEqual([]);
});

test("maintenance holds a long job back, and says so at login", async ({ site, project }) => {
  const outage = { cluster: "lab", partition: "cpu", starts_at: inTime(HOUR), ends_at: inTime(2 * HOUR), title: "New switches" };
  const { id } = await site.api<{ id: number }>("/maintenance", outage);
  await expect.poll(() => shown(site)).toMatch(/purser-maintenance-\d+ .*Nodes=cpu\[01-04\] .*Flags=MAINT/);
  expect(await output(site.sproject(project.user, "status"))).toMatch(/^MAINTENANCE of cpu on lab: New switches\n/);

  const [long, short] = [await project.submit("--qos=free", "--time=90"), await project.submit("--qos=free", "--time=30")];
  await short.reaches("RUNNING");
  expect(await long.field("State")).toBe("PENDING");
  await expect.poll(async () => (await site.sproject(project.user, "why", long.id)).stdout).toMatch(/maintenance/i);
  await site.api(`/maintenance/${id}`, undefined, "DELETE");
  await long.reaches("RUNNING");
  expect(await output(site.sproject(project.user, "status", "--quiet"))).toBe("");
});

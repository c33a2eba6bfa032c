// Beside a site's own scripts, no refused job does work for free.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Lab } from "./support/lab";
import { type Project, WIDE } from "./support/project";
import type { Site } from "./support/site";
import { expect, test } from "./support/test";

const OWN_PROLOG = /^PrologSlurmctld=.*\n/m;
const SEVERAL = /slurm.conf has 2 PrologSlurmctld lines/;

/** Lets jobs that the balance cannot cover start, and tells of each what it did and what it cost. */
async function refuse(site: Site, project: Project, sleeps: number[]): Promise<() => Promise<string[]>> {
  const jobs = [];
  for (const seconds of sleeps) {
    const work = `--wrap=echo began > ran.$SLURM_JOB_ID; sleep ${seconds}.00${process.pid} && echo ended >> ran.$SLURM_JOB_ID`;
    jobs.push(await project.submit("--cpus-per-task=30", "--hold", "--time=1", work));
  }
  await Promise.all(jobs.map((job) => job.releaseWithLimit(600)));
  await expect.poll(() => project.queue()).toEqual([]);
  const settled = async () => (await site.list<{ job: number; debit: number; denied: boolean; elapsed_seconds: number | null }>("/jobs", { project: project.name }))
    .filter((it) => it.elapsed_seconds !== null);
  const work = (id: number) => {
    const file = join(site.lab.work, `ran.${id}`);
    return existsSync(file) ? readFileSync(file, "utf8").trim().split("\n").pop() : "nothing";
  };
  return async () => (await settled()).sort((a, b) => a.job - b.job).map((it) => [work(it.job), it.debit > 0 ? "charged" : "free"].join(", "));
}

test.beforeEach(({ project }) => project.allocate(100));

test("where another prolog ends first, a refused job is stopped and pays for its time", async ({ site, project, page }) => {
  test.skip(Lab.version() < 24.05, "Slurm allows several prologs from 24.05");
  await site.lab.withSettings([`PrologSlurmctld=${site.script("quick", "exit 0")}`], async () => {
    const outcomes = await refuse(site, project, [0, 0, 20, 20, 20, 20, 20, 20]);
    await expect.poll(outcomes).toEqual([...Array<string>(2).fill("ended, charged"), ...Array<string>(6).fill("began, charged")]);
    // A job that outlived its record would still be there.
    expect((await site.lab.as("root", "sh", "-c", `grep -lax 'sleep.20.00${process.pid}.' /proc/[0-9]*/cmdline`)).stdout).toBe("");

    expect(await site.purserSlurm("doctor")).toMatchObject({ ok: false, stdout: expect.stringMatching(SEVERAL) });
    await site.signIn(page, "boss");
    for (const path of ["/admin/clusters", "/partitions"]) {
      await page.goto(site.portal.url + path);
      await expect(page.getByRole("main")).toContainText(SEVERAL);
    }
    await page.goto(`${site.portal.url}/jobs/${(await project.runs())[0].id}`);
    await expect(page.getByRole("main")).toContainText("It was refused, but Slurm had already started it");
    expect((await site.sproject(project.user, "why", String((await project.rows())[7].job))).stdout).toContain("[allocation-exhausted]");
  });
  await expect.poll(() => site.list("/setup-problems")).toEqual([]);
});

test("where another prolog ends last, a refused job never starts", async ({ site, project }) => {
  test.skip(Lab.version() < 24.05, "Slurm allows several prologs from 24.05");
  await site.lab.withSettings([`PrologSlurmctld=${site.script("slow", "/bin/sleep 8")}`], async () => {
    await expect.poll(await refuse(site, project, [0, 20])).toEqual(["nothing, free", "nothing, free"]);
  });
});

test("a site's script that ends with the verdict is in order, and one that drops it is found out", async ({ site, project }) => {
  const prolog = (text: string) => site.script("site-prolog", `/bin/true\n${text}`);
  await site.lab.withSettings([`PrologSlurmctld=${prolog(`exec ${site.hook}`)}`], async () => {
    await (await project.submit(WIDE, "--time=1", "--wrap=true")).reaches("COMPLETED");
    expect((await site.purserSlurm("doctor")).stdout).toMatch(/^ok +PrologSlurmctld runs purser-slurm/m);

    prolog(`${site.hook}\nexit 0`);
    expect((await site.purserSlurm("doctor")).stdout).toMatch(/^PROBLEM +Refused jobs may start/m);
    await expect.poll(() => site.list("/setup-problems")).toMatchObject([{ cluster: "lab" }]);
    await expect.poll(await refuse(site, project, [600])).toContainEqual("began, charged");
  }, OWN_PROLOG);
});

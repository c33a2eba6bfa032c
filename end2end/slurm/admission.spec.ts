// Which jobs may start, and what the others are told.
import { readdirSync } from "node:fs";
import { Job } from "./support/job";
import { output } from "./support/lab";
import { WIDE } from "./support/project";
import { isDenied } from "./support/sacct";
import { expect, test } from "./support/test";

const SHORT = "Requested allocation has insufficient balance";

test("of 200 array tasks with credit for 100, exactly 100 run and 100 are told why not", async ({ site, project }) => {
  await project.allocate(1000);
  const script = `--wrap=touch ${project.name}.ran.$SLURM_JOB_ID; exec sleep 600`;
  const ran = () => readdirSync(site.lab.work).filter((it) => it.startsWith(`${project.name}.ran.`));
  await project.submit("--array=1-200", "--time=10", "--output=/dev/null", script);

  const denied = async () => (await project.rows()).filter(isDenied);
  await expect.poll(async () => [ran().length, (await denied()).length], { timeout: 150_000 }).toEqual([100, 100]);
  expect(await project.allocation()).toMatchObject({ held: 1000, debit: 0, balance: 0 });
  const rows = await denied();
  for (const row of rows) {
    expect(row.fullState).toBe("CANCELLED by 0");
    expect(row.comment).toMatch(new RegExp(`^${SHORT}: 0 < 10\\b.*${site.portal.url}/`));
    expect(ran()).not.toContain(`${project.name}.ran.${row.job}`);
  }
  const failures = (...args: string[]) => output(site.sproject("lab_ada", "failures", "--csv", ...args));
  expect((await failures(`--project=${project.name}`)).split("\n")).toHaveLength(101);
  // Not the first, whose id may be that of the whole array.
  expect(await failures(`--job=${rows[1].job}`)).toBe(`Job id,Error message\n${rows[1].job},${SHORT}: 0 < 10`);

  await project.cancelJobs();
  const { debit } = await project.settles(...Array<string>(200).fill("CANCELLED"));
  expect(debit).toBeGreaterThan(0);
  expect(ran()).toHaveLength(100);
  expect((await project.runs()).filter((run) => run.denied && run.debit === 0)).toHaveLength(100);
});

test("an interactive job is told on its terminal why it was denied", async ({ site, project }) => {
  await project.allocate(5);
  const srun = site.lab.as("lab_ada", "srun", `--account=${project.name}`, "--hold", "--time=1", "echo", "ran");
  await expect.poll(() => project.queue()).toHaveLength(1);
  await new Job(site.lab, (await project.queue())[0]).releaseWithLimit(10);
  expect(await srun).toEqual({ ok: false, stdout: "", stderr: expect.stringContaining(`${SHORT}: 5 < 10`) });
});

test("sbatch refuses what cannot be paid for, and warns when the queue will use up the rest", async ({ site, project }) => {
  const submit = (...options: string[]) => project.sbatch("--begin=now+1hour", ...options);
  await expect(output(submit("--time=1"))).rejects.toThrow(/No current allocation/i);
  await project.allocate(100);
  await expect(output(submit("--time=101"))).rejects.toThrow(/insufficient balance: 100 < 101/);
  const estimate = (limit: string) => output(site.sproject(project.user, "estimate", `--account=${project.name}`, limit));
  await expect(async () => expect(await estimate("--time=101")).toMatch(/^Starts +only if it can be paid for/m)).toPass();
  expect(await estimate("--time=100")).not.toContain("only if");

  expect(await submit("--time=60")).toMatchObject({ ok: true, stderr: "" });
  await expect.poll(async () => (await project.sbatch("--test-only", "--time=60")).stderr).toMatch(/queued/);
  expect(await submit("--time=60")).toMatchObject({ ok: true, stderr: expect.stringMatching(/queued/) });
});

test("an observed project's job runs and is charged, and its refusal is only recorded", async ({ site, project }) => {
  await project.allocate(1);
  site.portal.run(["cluster", "observe", "lab", "--project", project.name]);
  await project.accepts(WIDE);
  const job = await project.submit(WIDE, "--time=10");
  await job.runsAWhile();
  await project.holds(600);
  const failures = await output(site.sproject("lab_ada", "failures", `--job=${job.id}`));
  expect(failures).toContain(`${SHORT}: 1 < 600 (not enforced: the job ran)`);
  await project.finishJobs();
  expect((await project.settles("COMPLETED")).debit).toBeGreaterThan(1);
});

test("where the site chooses so, a job that lacks credit waits until credit returns", async ({ site, project }) => {
  await site.configure({ when_short: "hold" });
  try {
    await project.allocate(100);
    const job = await project.submit(WIDE, "--hold", "--time=1");
    await job.releaseWithLimit(10);
    await expect.poll(() => job.field("Reason")).toMatch(/held/i);
    // Slurm 26.05 does not always keep a row for the refused start.
    await expect.poll(() => project.runs()).toMatchObject([{ denied: true, debit: 0 }]);
    expect(await job.field("State")).toBe("PENDING");
    expect(await job.field("admin_comment")).toContain(`${SHORT}: 100 < 600`);

    await site.api(`/allocations/${(await project.allocation()).id}/grants`, { amount: 500, reason: "A test" });
    await job.runsAWhile();
    await project.finishJobs();
    await expect.poll(async () => (await project.rows()).at(-1)?.state).toBe("COMPLETED");
    const rows = await project.rows();
    expect((await project.settles(...rows.map((row) => row.state))).debit).toBe(rows.at(-1)?.elapsed);
  } finally {
    await site.configure({});
  }
});

// The ledger comes out right whatever stops on the way.
import { type Allocation, AMPLE, WIDE } from "./support/project";
import { rowsOf, totals } from "./support/sacct";
import { expect, test } from "./support/test";

test.beforeEach(({ project }) => project.allocate(AMPLE));

test("a job that outlives a restart of the controller is charged once", async ({ site, project }) => {
  const job = await project.submit(WIDE, "--time=10");
  await job.runsAWhile();
  await site.lab.restartController();
  await job.runsAWhile();
  await project.holds(600);
  await project.finishJobs();
  const { rows, debit } = await project.settles("COMPLETED");
  expect(debit).toBe(rows[0].elapsed);
});

test("after the portal is killed mid-run, every balance equals a sum over sacct", async ({ site, project }) => {
  await (await project.submit(WIDE, "--time=10")).runsAWhile();
  await project.holds(600);
  // Some of these are starting as the portal dies.
  await project.submit("--array=1-12", "--cpus-per-task=4", "--wrap=sleep 1");

  await site.portal.whileKilled(async () => {
    await (await project.submit(WIDE)).runsAWhile();
    await project.finishJobs();
    await (await project.submit(WIDE)).runsAWhile();
  });
  await project.finishJobs();
  await project.settles(...Array<string>(15).fill("COMPLETED"));

  await expect(async () => {
    for (const allocation of await site.list<Allocation>("/allocations")) {
      const rows = await rowsOf(site.lab, allocation.project);
      const { held, debit } = totals(rows.filter((row) => row.resource === allocation.resource));
      expect(allocation).toEqual({ ...allocation, held, debit, balance: allocation.credit - held - debit });
    }
  }).toPass();
  site.portal.run(["audit"]);
});

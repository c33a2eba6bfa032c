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
    const allocations = await site.list<Allocation>("/allocations");
    for (const { project: name, resource } of allocations) {
      const alike = allocations.filter((it) => it.project === name && it.resource === resource);
      const sum = (figure: "credit" | "held" | "debit" | "balance") => alike.reduce((total, it) => total + it[figure], 0);
      const rows = await rowsOf(site.lab, [name, site.alsoPaysFor.get(name) ?? []].flat().join(","));
      const { held, debit } = totals(rows.filter((row) => row.resource === resource));
      expect([sum("held"), sum("debit"), sum("balance")], `${name} ${resource}`).toEqual([held, debit, sum("credit") - held - debit]);
    }
  }).toPass();
  site.portal.run(["audit"]);
});

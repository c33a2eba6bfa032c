// What an administrator sees of the cluster.
import { AMPLE } from "./support/project";
import { expect, test } from "./support/test";

test("doctor names what would bill wrongly, until it is put right", async ({ site, project }) => {
  const limit = (value: string) => site.lab.slurm("sacctmgr", "-i", "modify", "account", project.name, "set", `GrpTRESMins=${value}`);
  await limit("cpu=1000");
  const before = (await site.purserSlurm("doctor")).stdout;
  expect(before).toMatch(/high.*UsageFactor|UsageFactor.*high/);
  expect(before).toMatch(new RegExp(`${project.name}.*GrpTRESMins|GrpTRESMins.*${project.name}`));

  await limit("cpu=-1");
  await site.setQosFactor("high", 2000);
  const after = await site.purserSlurm("doctor");
  expect(after.stdout).not.toMatch(new RegExp(`\\bhigh\\b|${project.name}\\b`));
  expect(after).toMatchObject({ ok: true });
});

test("the queue page shows a member their waiting job and its reason", async ({ page, site, project }) => {
  await project.allocate(AMPLE);
  const first = await project.submit();
  await project.submit(`--dependency=afterok:${first.id}`, "--job-name=second-half");

  await site.signIn(page, "lab_ada");
  await expect(async () => {
    await page.goto(`${site.portal.url}/queue`);
    await expect(page.getByRole("row").filter({ hasText: "second-half" })).toContainText(/Dependency/i, { timeout: 1000 });
  }).toPass();
});

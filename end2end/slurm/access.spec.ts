// Who is who on a login node, and what each may see.
import { output } from "./support/lab";
import { AMPLE, WIDE } from "./support/project";
import { expect, test } from "./support/test";

test("sproject shows a member their project through MUNGE, and nobody else's", async ({ site, project, overrunning }) => {
  const sproject = (...args: string[]) => output(site.sproject("lab_ada", ...args));
  const json = async (...args: string[]) => JSON.parse(await sproject("--json", ...args)) as object[];
  await project.allocate(6000);
  await (await project.submit(WIDE)).runsAWhile();
  await project.finishJobs();
  const { debit } = await project.settles("COMPLETED");
  const job = await project.submit(WIDE, "--time=10");
  await project.holds(600);

  const only = `--project=${project.name}`;
  const allocation = `${project.name}::cpu`;
  const [headings, , row] = (await sproject("allocations", only, "--current-only")).split("\n");
  expect(headings).toMatch(/^Project id Alloc id Alloc descr +Category RDR Start date +End date$/);
  expect(row).toContain(`${allocation} research cpu`);
  expect(await json("allocations", only, "--detail")).toMatchObject([{ allocation, credit: 100, held: -10 }]);
  expect(await sproject("--exact", "allocations", only, "--detail", "--csv")).toContain(
    `${allocation},research,cpu,6000,-600,${-debit},${5400 - debit}`,
  );
  expect(await json("allocations", only, "--by-user", "--exact")).toMatchObject([
    { user: null, transaction: "credit", amount: 6000 },
    { user: "lab_ada", transaction: "debit", amount: -debit },
    { user: "lab_ada", transaction: "hold", amount: -600 },
  ]);
  expect(await json("jobs")).toMatchObject([{ job: Number(job.id), owner: "lab_ada", status: "executing", amount: -10 }]);

  expect(await output(site.sproject("lab_ben", "allocations"))).toContain(overrunning.name);
  expect(await sproject("allocations")).not.toContain(overrunning.name);
  for (const command of ["allocations", "jobs", "failures"]) {
    await expect(sproject(command, `--project=${overrunning.name}`)).rejects.toThrow("you are not a member");
  }
  await expect(sproject("api", "GET", `/allocations/${(await overrunning.allocation()).id}`)).rejects.toThrow("answered 404");
});

test("a MUNGE credential is good once, for a while, for one request and in one realm", async ({ site, project }) => {
  await project.allocate(AMPLE);
  const credential = (socket: string, path: string, ...options: string[]) =>
    output(site.lab.as("lab_ada", "munge", "--socket", socket, "--string", `purser GET /api/v1${path}`, ...options));
  const status = async (signed: string) =>
    (await fetch(`${site.portal.url}/api/v1/me`, { headers: { authorization: `Munge ${signed}` } })).status;
  const { mungeSocket, foreignMungeSocket } = site.lab;
  const shortLived = await credential(mungeSocket, "/me", "--ttl=1");
  // MUNGE counts in whole seconds.
  const expiry = Date.now() + 2500;

  const fresh = await credential(mungeSocket, "/me");
  expect(await status(fresh)).toBe(200);
  expect(await status(fresh), "replayed").toBe(401);
  expect(await status(await credential(mungeSocket, "/jobs")), "for another request").toBe(401);
  expect(await status(await credential(foreignMungeSocket, "/me")), "foreign").toBe(401);
  await expect.poll(() => Date.now()).toBeGreaterThan(expiry);
  expect(await status(shortLived), "expired").toBe(401);
});

test("an admin may grant and run as a user, but root on a node is no admin", async ({ site, project }) => {
  await project.allocate(60);
  const path = `/api/v1/allocations/${(await project.allocation()).id}/grants`;
  const grant = ["api", "POST", path, "--data", JSON.stringify({ amount: 40, reason: "A test" })];
  for (const user of ["root", "lab_ada"]) {
    await expect(output(site.sproject(user, ...grant))).rejects.toThrow(/answered 40[134]/);
    await expect(output(site.sproject(user, "api", "GET", "/me", "--as", "boss"))).rejects.toThrow(/answered 40[134]/);
  }
  await output(site.sprojectAsAdmin(...grant));
  expect((await project.allocation()).credit).toBe(100);
  expect(await output(site.sprojectAsAdmin("api", "get", "me", "--as", "lab_ada"))).toContain('"lab_ada"');
});

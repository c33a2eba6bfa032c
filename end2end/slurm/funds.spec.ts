// Parent accounts, ranked allocations, wckeys and cost limits, as Slurm and its users meet them.
import { output } from "./support/lab";
import { type Allocation, Project, WIDE } from "./support/project";
import { expect, test } from "./support/test";

const DAY = 86_400_000;
const [starts_at, ends_at] = [-DAY, 30 * DAY].map((it) => new Date(Date.now() + it).toISOString());
const AWARD = { resource: "cpu", category: "research", starts_at, ends_at, reason: "A test" };

test("an account draws on its parent's allocations in their order, and a managed one is moved under it", async ({ site, project }) => {
  const sacctmgr = (...args: string[]) => site.lab.slurm("sacctmgr", "-inP", ...args);
  await sacctmgr("add", "account", "dept");
  await sacctmgr("modify", "account", project.name, "set", "Parent=dept");
  site.alsoPaysFor.set("dept", project.name);
  await site.api("/allocations", { ...AWARD, project: "dept", amount: 100 });
  await site.api("/allocations", { ...AWARD, project: "dept", amount: 200, rank: 2 });
  await project.accepts(WIDE, "--time=3");
  await expect(output(project.sbatch(WIDE, "--time=4"))).rejects.toThrow("insufficient balance");
  await (await project.submit(WIDE, "--time=2")).runsAWhile();
  const held = async () => (await site.list<Allocation>("/allocations", { project: "dept" })).map((it) => it.held);
  await expect.poll(held).toEqual([0, 120]);
  await project.finishJobs();
  await expect.poll(held).toEqual([0, 0]);

  try {
    await site.configure({ manage_accounts: true });
    const { id } = await site.api<{ id: number }>("/organisations", { name: "Institute", parent: "dept" });
    await site.api(`/organisations/${id}/account`, { account: "institute" }, "PUT");
    await site.api(`/projects/${project.name}`, { managed: true }, "PATCH");
    await site.api("/clusters/lab/accounts", { is_followed: true }, "PUT");
    await site.api(`/projects/${project.name}/organisation`, { parent: "Institute" }, "PUT");
    const parents = () => sacctmgr("show", "associations", `Account=institute,${project.name}`, "User=", "format=Account,ParentName");
    await expect.poll(async () => (await parents()).split("\n").filter((it) => !it.endsWith("|")).sort()).toEqual(["institute|dept", `${project.name}|institute`]);
  } finally {
    await site.api("/clusters/lab/accounts", { is_followed: false }, "PUT");
    await site.api(`/projects/${project.name}`, { managed: false }, "PATCH");
    await site.configure({});
  }
});

test("a wckey names the project, whose monthly limit holds a job until its lead raises it", async ({ site, project }) => {
  await project.allocate(1000);
  const shared = await Project.create(site, "paygo");
  site.alsoPaysFor.set(project.name, shared.name);
  const rules = 'wckey_accounts = ["paygo"]\n[[price]]\nunit = "cpu"\ncurrency = "EUR"\nper_unit = "0.60"';
  const limit = (amount: string) => site.api(`/projects/${project.name}/monthly-limit`, { amount }, "PUT");
  try {
    await site.api("/rules", { text: rules }, "PUT");
    await site.configure({ when_short: "hold" });
    await limit("1.00");
    const wckey = `--wckey=${project.name}`;
    await expect.poll(async () => (await shared.sbatch("--test-only", wckey, WIDE, "--time=2")).stderr).toContain("monthly cost limit");
    const job = await shared.submit(wckey, WIDE, "--time=2");
    await expect.poll(() => job.field("admin_comment")).toContain("monthly cost limit has insufficient balance: 100 < 120");
    await output(site.purserSlurm("agent", "--once"));
    expect(await job.field("Reason")).toMatch(/held/i);

    await limit("1.20");
    await job.runsAWhile();
    await project.holds(120);
    await shared.finishJobs();
    await project.holds(0);
    expect((await project.allocation()).debit).toBe((await shared.rows()).at(-1)?.elapsed);
    expect(await shared.runs()).toEqual([]);

    // Without a hold, only the agent's listing tells whose job it was.
    const before = (await project.runs()).length;
    await site.lab.withSettings([], async () => {
      await shared.submit(wckey, "--time=1", "--wrap=true");
      await expect.poll(async () => (await project.runs()).length).toBe(before + 1);
    }, /^PrologSlurmctld=.*\n/m);
  } finally {
    await shared.cancelJobs();
    await site.api("/rules", { text: "" }, "PUT");
    await site.configure({});
  }
});

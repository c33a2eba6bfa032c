// A centre's own unit, ladder and shares, as Slurm and its users meet them.
import { Job } from "./support/job";
import { output } from "./support/lab";
import { Project } from "./support/project";
import { Site } from "./support/site";
import { expect, test } from "./support/test";

const RULES = `
[units.nh]
label = "node-hours"

[[rate]]
unit = "nh"
per_hour = { cpu = "1/4" }
minimum_minutes = 60

[[ladder]]
name = "Low priority past the award"

[[ladder.step]]
at = "100%"
qos = "low"

[[ladder.step]]
at = "150%"
jobs = "refuse"

[fair_share]
one_share = { nh = 0.5 }
`;

test("past its award a project runs at low priority, until new credit moves its waiting jobs back", async () => {
  // Its own, because a unit that is in use cannot be taken back.
  const site = new Site();
  try {
    await site.start();
    await site.lab.slurm("sacctmgr", "-i", "add", "qos", "low");
    await site.lab.slurm("sacctmgr", "-i", "modify", "qos", "normal", "set", "Priority=100");
    await site.api("/rules", { text: RULES }, "PUT");
    const project = await Project.create(site, "ladder");
    await project.allocate(2 * 60, "nh");
    await expect(output(project.sbatch("--cpus-per-task=13", "--time=1"))).rejects.toThrow("3 < 3.25 (node-hours)");

    await (await project.submit("--cpus-per-task=8", "--time=1")).runsAWhile();
    await project.holds(2 * 60);
    await project.finishJobs();
    await expect.poll(() => project.allocation()).toMatchObject({ held: 0, debit: 2 * 60, balance: 0 });
    expect(await output(site.sproject("lab_ada", "allocations", "--detail"))).toContain("node-hours");

    // Until an admin agrees, the difference is only shown.
    const association = (user: string) =>
      site.lab.slurm("sacctmgr", "-nP", "show", "associations", "Account=ladder", `User=${user}`, "format=Fairshare,QOS");
    const later = ["--begin=now+1hour", "--time=1"];
    const early = await project.submit(...later);
    await expect.poll(() => site.list("/priority-differences")).toMatchObject([{ lowered: { ladder: "low" } }]);
    await output(site.purserSlurm("agent", "--once"));
    expect([await early.field("QOS"), await association("lab_ada")]).toEqual(["normal", "1|free,normal"]);

    await site.api("/clusters/lab/priorities", { is_followed: true }, "PUT");
    await expect.poll(() => early.field("QOS")).toBe("low");
    // Two node-hours in about a month are some 24 a year.
    const shares = async () => parseInt(await association(""));
    expect(Math.abs((await shares()) - 48)).toBeLessThan(6);
    const submitted = await project.sbatch(...later);
    expect(submitted).toMatchObject({ ok: true, stderr: expect.stringContaining("this job runs under the QOS low") });
    const late = new Job(site.lab, submitted.stdout.trim());
    expect(await late.field("QOS")).toBe("low");

    const running = await project.submit("--time=1");
    await running.runsAWhile();
    expect(await running.field("QOS")).toBe("low");
    const lowPriority = Number(await late.field("PriorityLong"));

    await site.api(`/allocations/${(await project.allocation()).id}/grants`, { amount: 8 * 60, reason: "More" });
    for (const job of [early, late]) await expect.poll(() => job.field("QOS")).toBe("normal");
    await expect.poll(() => late.field("admin_comment")).not.toContain("QOS");
    await late.update("StartTime=now", "Dependency=afterany:" + running.id);
    await expect.poll(async () => Number(await late.field("PriorityLong"))).toBeGreaterThan(lowPriority);
    await expect.poll(shares).toBeGreaterThan(200);
    await project.cancelJobs();
    site.portal.run(["audit"]);
  } catch (error) {
    console.error(site.logs());
    throw error;
  } finally {
    await site.stop();
  }
});

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { output } from "./support/lab";
import { expect, test } from "./support/test";

test("sproject ticket takes a failed job's script and log from Slurm", async ({ site, project }) => {
  const script = join(site.lab.work, `${project.name}.sh`);
  writeFileSync(script, "#!/bin/bash\nexport HF_TOKEN=hunter2\nclimate-model\n");
  const options = ["--parsable", `--account=${project.name}`, "--qos=free", "--error=%x %j.err"];
  const job = await output(site.lab.as(project.user, "sbatch", ...options, script));
  await expect.poll(async () => (await site.list<{ state: string }>("/jobs", { project: project.name }))[0]?.state).toBe("FAILED");
  writeFileSync(script, "#!/bin/bash\nchanged since\n");

  const shown = await output(site.sproject(project.user, "ticket", "--job", job, "--message", "It died", "--yes"));
  const ticket = await site.api<{ messages: { details: Record<string, string> }[] }>(`/tickets/${/Opened ticket (\d+)/.exec(shown)?.[1]}`);
  expect(ticket).toMatchObject({ subject: `Job ${job}: failed`, project: project.name, triage: { cause: "command-not-found" } });
  expect(ticket.messages[0].details.script).toBe("#!/bin/bash\nexport HF_TOKEN=(left out)\nclimate-model\n");
  expect(ticket.messages[0].details.error).toContain("climate-model: command not found");
});

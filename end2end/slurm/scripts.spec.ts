// The script checker against the real sbatch.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { output } from "./support/lab";
import type { Project } from "./support/project";
import { generate } from "./support/scripts";
import type { Site } from "./support/site";
import { expect, test } from "./support/test";

interface Checked {
  findings: { severity: string; message: string }[];
  costs: { partition: string; cpus: number; billing: number; time_limit_minutes: number }[];
}

const REQUESTS = [
  "",
  "-n 7",
  "-c 3 -n 5 -t 1:30:01",
  "-N 2",
  "-N 2 --ntasks-per-node=3 -c 2",
  "-n 100 -t 0-2",
  "--mem=7G",
  "--mem=64G -c 4",
  "--mem=10000 -N 3",
  "--mem=0",
  "--mem-per-cpu=9G -n 3",
  "--mem-per-cpu=500M -n 9",
  "--mem-per-cpu=100G -n 5",
  "--exclusive",
  "--exclusive -N 2 --mem=8G",
  "--mincpus=6",
  "-p gpu",
  "-p gpu --gres=gpu:3",
  "-p gpu --gpus=2 --cpus-per-gpu=4",
  "-p gpu -n 2 --gpus-per-task=2",
  "-p gpu --gpus-per-node=1 --mem-per-gpu=100G",
  "-p gpu --gres=gpu:1 --exclusive",
];

/** Jobs under this QOS are free, so the balance refuses none. */
const own = (project: Project) => `#SBATCH --account=${project.name} --qos=free`;

/** Checks each script as the project's member, and runs `command` on each script's file. */
async function both(site: Site, project: Project, scripts: string[], command: string): Promise<[Checked, string][]> {
  const files = scripts.map((script, index) => {
    const file = join(site.lab.work, `${project.name}-${index}.sh`);
    writeFileSync(file, script);
    return file;
  });
  const loop = `for file; do ${command} "$file" 2>&1 | tr '\\n' ' '; echo; done`;
  const running = output(site.lab.as(project.user, "sh", "-c", loop, "sh", ...files));
  // The portal meets the user in the agent's next snapshot.
  await expect.poll(async () => (await site.list<{ name: string }>("/users")).map((it) => it.name)).toContain(project.user);
  const authorization = `Bearer ${site.portal.run(["token", project.user]).trim()}`;
  const check = async (script: string) => {
    const request = { method: "POST", headers: { authorization }, body: JSON.stringify({ script }) };
    return (await (await fetch(`${site.portal.url}/api/v1/script-checks`, request)).json()) as Checked;
  };
  await expect.poll(async () => (await check(`#!/bin/sh\n${own(project)}\n`)).findings).toEqual([]);
  const checked = [];
  for (const script of scripts) checked.push(await check(script));
  const answers = (await running).split("\n");
  return checked.map((it, index) => [it, answers[index]]);
}

test("the checker refuses the scripts that sbatch refuses, and reads the others alike", async ({ site, project }) => {
  const count = Number(process.env.SCRIPTS ?? 300);
  test.setTimeout(60_000 + count * 200);
  const scripts = generate(count, 5).map((it) => it.replace(/\r?\n/, (end) => `${end}${own(project)}${end}`));
  const outcomes = (await both(site, project, scripts, "sbatch --test-only")).map(([checked, answer], index) => {
    const error = checked.findings.find((it) => it.severity === "error");
    const start = /using (\d+) processors on nodes \S+ in partition (\S+)/.exec(answer);
    // Asked to be quiet, sbatch says nothing of a job that it accepts.
    const isQuiet = answer.trim() === "";
    const purser = error ? "refused" : isQuiet ? "accepted" : `${checked.costs[0]?.cpus} in ${checked.costs[0]?.partition}`;
    const slurm = start ? `${start[1]} in ${start[2]}` : isQuiet ? "accepted" : "refused";
    return { purser, slurm, script: scripts[index], answer, error: error?.message };
  });
  expect(outcomes.filter((it) => it.purser !== it.slurm)).toEqual([]);
  const refused = outcomes.filter((it) => it.slurm === "refused").length;
  expect(Math.min(refused, count - refused)).toBeGreaterThan(count / 4);
});

test("the checker knows every option of this release's sbatch", async ({ site, project }) => {
  // To an ambiguous abbreviation, sbatch answers with all that it could stand for.
  const ask = "for letter in a b c d e f g h i j k l m n o p q r s t u v w; do sbatch --$letter --version </dev/null 2>&1; done; true";
  const options = new Set((await output(site.lab.as(project.user, "sh", "-c", ask))).match(/(?<=')--[a-z-]{2,}(?=')/g));
  expect(options.size).toBeGreaterThan(100);
  const checked = await both(site, project, [...options].map((option) => `#!/bin/sh\n#SBATCH ${option}\ntrue\n`), "true");
  expect(checked.flatMap(([it]) => it.findings).filter((it) => /no option|newer Slurm|could stand/.test(it.message))).toEqual([]);
});

test("the quoted billing and time limit are Slurm's own", async ({ site, project }) => {
  const scripts = REQUESTS.map((request) => `#!/bin/sh\n${own(project)} -o /dev/null\n#SBATCH ${request}\ntrue\n`);
  const submitted = await both(site, project, scripts, "sbatch --parsable");
  const ids = submitted.map(([, answer]) => /(\d+)\s*$/.exec(answer)![1]);
  const rows = async () => (await site.lab.slurm("sacct", "-XnP", "-j", ids.join(), "-o", "State,TimelimitRaw,AllocTRES")).split("\n");
  // A short job's end can reach the database before its start, which brings the limit.
  await expect.poll(async () => (await rows()).filter((it) => /^COMPLETED\|[1-9]/.test(it)).length, { timeout: 90_000 }).toBe(ids.length);

  const charged = (await rows()).map((row, index) => [REQUESTS[index], Number(/billing=(\d+)/.exec(row)?.[1] ?? 0), Number(row.split("|")[1])]);
  expect(submitted.map(([{ costs }], index) => [REQUESTS[index], costs[0]?.billing, costs[0]?.time_limit_minutes])).toEqual(charged);
});

test("sproject says why a job waits, and what is wrong with a script", async ({ site, project }) => {
  const held = await project.submit("--qos=free", "--hold");
  const why = async () => (await site.sproject(project.user, "why", String(held.id))).stdout;
  await expect.poll(why).toContain(`scontrol release ${held.id}`);

  const file = join(site.lab.work, `${project.name}.sh`);
  writeFileSync(file, `#!/bin/sh\n${own(project)}\n#SBATCH --mem=600G --time=06:00\ntrue\n`);
  const checked = await site.sproject(project.user, "check", file);
  expect(checked.ok).toBe(false);
  expect(checked.stdout).toMatch(/line 3[^]*600 GiB on one node.*have 256 GiB/);
  writeFileSync(file, `#!/bin/sh\n${own(project)}\n#SBATCH --mem=96 --time=6h\ntrue\n`);
  expect((await site.sproject(project.user, "check", "--corrected", file)).stdout).toContain("--mem=96 --time=06:00:00\n");
});

// Quotes against what Slurm then bills, on a cluster of unlike nodes.
// QUOTES=1000 makes it the long run, SEED=N another, and RECORD=DIR saves what Slurm said.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Lab, output } from "./support/lab";
import { Project } from "./support/project";
import { requests } from "./support/requests";
import { Site } from "./support/site";
import { expect, test } from "./support/test";

interface Quote {
  billing: number;
  range: { least_billing: number; most_billing: number } | null;
}

const COUNT = Number(process.env.QUOTES ?? 60);
const SEED = Number(process.env.SEED ?? 15);

/** Submits them all at once, so that they meet a busy cluster. Gives the billing of `count` that have run. */
async function billed(site: Site, project: Project, all: string[], count: number): Promise<[string, number][]> {
  const submit = `sbatch --parsable -A ${project.name} -q free -o /dev/null --wrap 'sleep 0.2' $request 2>/dev/null`;
  // Slurm takes a few that it then never starts.
  const spare = 2 + Math.floor(count / 50);
  const loop = `for request; do id=$(${submit}) && echo "$id $request" && [ $((n += 1)) = ${count + spare} ] && break; done; true`;
  const taken = (await output(site.lab.as(project.user, "sh", "-c", loop, "sh", ...all))).split("\n");
  const requests = new Map(taken.map((it) => [it.split(" ")[0], it.replace(/^\d+ /, "")]));
  let jobs: [string, number][] = [];
  await expect(async () => {
    const rows = (await site.lab.slurm("squeue", "-h", "--sort=i", "--states=COMPLETED", "--Format=JobID:|,tres-alloc:")).split("\n");
    jobs = rows.map((row): [string, number] => [requests.get(row.split("|")[0]) ?? "", Number(/billing=(\d+)/.exec(row)?.[1] ?? 0)]).filter(([request]) => request);
    expect(jobs.length).toBeGreaterThanOrEqual(count);
  }).toPass({ timeout: 60_000 + count * 1000 });
  await project.cancelJobs();
  return jobs.slice(0, count);
}

async function record(site: Site, folder: string, jobs: [string, number][]): Promise<void> {
  mkdirSync(folder, { recursive: true });
  const config = await site.lab.slurm("scontrol", "show", "config");
  writeFileSync(join(folder, "config.txt"), `${config.match(/^(ClusterName|DefMem|PriorityFlags|SelectType|SLURM_VERSION).*/gm)!.join("\n")}\n`);
  for (const what of ["nodes", "partitions"]) writeFileSync(join(folder, `${what}.txt`), `${await site.lab.slurm("scontrol", "-o", "show", what)}\n`);
  writeFileSync(join(folder, "billing.txt"), jobs.map(([request, billing]) => `${billing} ${request}\n`).join(""));
}

test("each quote is the billing that Slurm gives the job, or a range that holds it", async () => {
  test.setTimeout(300_000 + COUNT * 2000);
  const [site, version] = [new Site(), Lab.version()];
  const rules = ["SMALL_RELATIVE_TO_TIME", "MAX_TRES", ...(version >= 25.05 ? ["MAX_TRES_GRES"] : [])];
  try {
    await site.start("mixed");
    // No price depends on the hooks, and without them the jobs pass far sooner.
    const { slurmConf } = site.lab;
    writeFileSync(slurmConf, readFileSync(slurmConf, "utf8").replace(/^(Prolog|Epilog)Slurmctld=.*\n/gm, ""));
    const exclusive = version >= 26.05 ? ["Exclusive=NODE", "Exclusive=TOPO"] : version >= 24.05 ? ["ExclusiveUser=YES", "ExclusiveTopo=YES"] : ["ExclusiveUser=YES", "ExclusiveUser=YES"];
    await site.lab.restartController(["MinJobAge=3600", ...exclusive.map((it, index) => `PartitionName=exclusive${index} Nodes=std[01-04],big01 ${it}`)]);
    const project = await Project.create(site, "quoted");
    const outcomes = [];

    for (const [index, rule] of rules.entries()) {
      await site.lab.restartController([`PriorityFlags=${rule}`]);
      const count = Math.ceil(COUNT / rules.length);
      const jobs = await billed(site, project, requests(count * 3, SEED + index, version), count);
      if (process.env.RECORD) await record(site, join(process.env.RECORD, `${version}-${index}`), jobs);
      const known = async () => (await site.api<{ settings: { content: Record<string, string> } }>("/clusters/lab/snapshot")).settings.content.PriorityFlags;
      await expect.poll(known).toBe(rule);
      for (const [request, billing] of jobs) {
        const quote = await site.api<Quote>("/estimates", { arguments: request });
        const [least, most] = quote.range ? [quote.range.least_billing, quote.range.most_billing] : [quote.billing, quote.billing];
        outcomes.push({ rule, request, billing, least, likely: quote.billing, most });
      }
    }
    expect(outcomes.filter((it) => it.billing < it.least || it.billing > it.most)).toEqual([]);
    const [exact, likely] = [outcomes.filter((it) => it.least === it.most), outcomes.filter((it) => it.likely === it.billing)];
    console.log(`Slurm ${version}: of ${outcomes.length} quotes, ${exact.length} are exact, and ${likely.length} gave the billing as the likeliest`);
    // A range that is wide enough would hold anything.
    expect(exact.length).toBeGreaterThan(outcomes.length / 2);
  } finally {
    await site.stop();
  }
});

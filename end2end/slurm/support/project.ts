// A Slurm account with one member, and its project in the portal.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { Job } from "./job";
import { type Outcome, output } from "./lab";
import { type Row, rowsOf, totals } from "./sacct";
import type { Site } from "./site";

export interface Allocation {
  id: number;
  project: string;
  resource: string;
  credit: number;
  held: number;
  debit: number;
  balance: number;
}

export interface Run {
  id: number;
  user: string;
  state: string;
  denied: boolean;
  debit: number;
}

/** Sixty CPUs cost one SU-minute a second, so rounding hides no error. */
export const WIDE = "--cpus-per-task=60";
export const AMPLE = 100_000;

const DAY = 86_400_000;

export class Project {
  /** Its jobs run for as long as this file exists. */
  private readonly gate: string;

  private constructor(
    private readonly site: Site,
    readonly name: string,
    readonly user: string,
  ) {
    this.gate = join(site.lab.work, `${name}.gate`);
    writeFileSync(this.gate, "");
  }

  static async create(site: Site, name: string, user = "lab_ada"): Promise<Project> {
    await site.lab.slurm("sacctmgr", "-i", "add", "account", name);
    await site.lab.slurm("sacctmgr", "-i", "add", "user", user, `Account=${name}`, "QOS=normal,free", "DefaultQOS=normal");
    const project = new Project(site, name, user);
    // From then on, an accepted job shows that the cluster has heard of an allocation.
    await expect.poll(async () => (await project.sbatch("--test-only")).stderr).toContain("No current allocation");
    await project.accepts("--qos=free");
    return project;
  }

  /** Returns once the cluster knows of the allocation. */
  async allocate(amount: number, resource = "cpu"): Promise<void> {
    const [starts_at, ends_at] = [-DAY, 30 * DAY].map((it) => new Date(Date.now() + it).toISOString());
    const allocation = { project: this.name, resource, category: "research", starts_at, ends_at };
    await this.site.api("/allocations", { ...allocation, amount, reason: "A test" });
    await this.accepts("--time=1", ...(resource === "gpu" ? ["--partition=gpu", "--gres=gpu:1"] : []));
  }

  async allocation(): Promise<Allocation> {
    return (await this.site.list<Allocation>("/allocations", { project: this.name }))[0];
  }

  runs(): Promise<Run[]> {
    return this.site.list("/jobs", { project: this.name });
  }

  /** Waits until a job with these options would pass the prompt. */
  async accepts(...options: string[]): Promise<void> {
    await expect(() => output(this.sbatch("--test-only", ...options))).toPass();
  }

  /** Without a `--wrap` of its own, the job runs until `finishJobs`. */
  sbatch(...options: string[]): Promise<Outcome> {
    const wait = `--wrap=while [ -e ${this.gate} ]; do sleep 0.3; done`;
    const script = options.some((it) => it.startsWith("--wrap")) ? [] : [wait];
    return this.site.lab.as(this.user, "sbatch", "--parsable", `--account=${this.name}`, ...options, ...script);
  }

  async submit(...options: string[]): Promise<Job> {
    return new Job(this.site.lab, await output(this.sbatch(...options)));
  }

  /** The ids of its jobs that are queued, or in the given states. */
  async queue(...states: string[]): Promise<string[]> {
    const filter = states.map((it) => `--states=${it}`);
    const ids = await this.site.lab.slurm("squeue", "-h", `--account=${this.name}`, "--format=%A", ...filter);
    return ids.split("\n").filter(Boolean);
  }

  async finishJobs(): Promise<void> {
    rmSync(this.gate);
    await expect.poll(() => this.queue()).toEqual([]);
    writeFileSync(this.gate, "");
  }

  async cancelJobs(): Promise<void> {
    await this.site.lab.slurm("scancel", "--quiet", `--account=${this.name}`);
    await this.finishJobs();
  }

  async holds(amount: number): Promise<void> {
    await expect.poll(async () => (await this.allocation()).held, `what ${this.name} holds`).toBe(amount);
  }

  rows(): Promise<Row[]> {
    return rowsOf(this.site.lab, this.name);
  }

  /** Waits until `sacct` shows runs that ended in these states, and the portal has charged just them. */
  async settles(...states: string[]): Promise<{ rows: Row[]; debit: number }> {
    await expect.poll(async () => (await this.rows()).map((row) => row.state).sort()).toEqual(states.sort());
    const rows = await this.rows();
    const { debit } = totals(rows);
    await expect.poll(() => this.allocation()).toMatchObject({ held: 0, debit });
    return { rows, debit };
  }
}

// Moves a real Slurm through time in steps. It decides when jobs arrive and end, and Slurm when they start.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { output } from "../slurm/support/lab";
import type { Site } from "../slurm/support/site";
import { Clock } from "./clock";
import type { Lane, Submitted } from "./lane";
import { ASKER, OTHER, partitions, QOS_PRIORITY, STEP } from "./load";

const SETTINGS = [
  // Passes come often, and none is cut short.
  "SchedulerParameters=bf_interval=1,sched_interval=1,bf_max_time=600,max_sched_time=60,default_queue_depth=1000,bf_max_job_test=1000",
  // Slurm works these out on a timer of its own, so two runs of one load would differ.
  "PriorityWeightAge=0",
  "PriorityWeightFairshare=0",
  "PriorityWeightJobSize=0",
  // A jump of the clock must not look like a dead or rebooted node.
  "SlurmdTimeout=65000",
  "ReturnToService=2",
  "MessageTimeout=900",
  "BatchStartTimeout=900",
  "JobAcctGatherType=jobacct_gather/none",
];
const PATIENCE_MS = 120_000;

export class Cluster {
  /** Minutes from the beginning. */
  now = 0;
  /** In seconds of Unix time. */
  beginning = 0;
  private readonly clock: Clock;

  constructor(
    private readonly site: Site,
    readonly lanes: Lane[],
  ) {
    this.clock = new Clock(site.dir);
  }

  async start(): Promise<void> {
    const { site, clock, lanes } = this;
    const lines = [...lanes.flatMap((lane) => lane.hardware()), ...SETTINGS];
    writeFileSync(join(site.dir, "hardware.conf"), `${lines.join("\n")}\n`);
    await site.startApart(join(site.dir, "hardware"), lines.length, clock.variables);

    const accounts = lanes.map((lane) => lane.account).join();
    await this.shell([
      "sacctmgr -i add qos low",
      ...Object.entries(QOS_PRIORITY).map(([name, priority]) => `sacctmgr -i modify qos ${name} set Priority=${priority} UsageFactor=1`),
      `sacctmgr -i add account ${accounts}`,
      `sacctmgr -i add user ${ASKER},${OTHER} Account=${accounts} QOS=${Object.keys(QOS_PRIORITY).join()} DefaultQOS=normal`,
    ]);
    for (const daemon of ["slurmdbd", "slurmctld"]) writeFileSync(join(site.lab.dir, `etc/${daemon}.env`), clock.assignments.join("\n"));
    await site.lab.restartDatabase();
    await site.lab.restartController();

    site.writeSettings({ slurm_bin: site.slurmBin({ sacct: `exec env ${clock.assignments.join(" ")} /usr/bin/sacct "$@"` }) });
    await this.report();
    site.portal.run(["cluster", "confirm", "lab"]);
    this.beginning = Math.ceil(Date.now() / 60_000) * 60;
  }

  /** The agent tells the portal the queue, the nodes and the jobs that have ended. */
  async report(): Promise<void> {
    await output(this.site.lab.as("slurm", "env", ...this.clock.assignments, this.site.hook, "agent", "--once"));
  }

  /** Scheduling pauses while jobs end and arrive, so that their order within a step does not matter. */
  async step(): Promise<void> {
    await this.setPartitions("DOWN");
    await this.noteStarts();
    this.now += STEP;
    const time = this.beginning + 60 * this.now;
    this.clock.advanceTo(time - 20);
    await Promise.all([this.endJobs(), this.submitJobs(this.lanes)]);
    await this.until("jobs to end", async () => !(await this.site.lab.slurm("squeue", "-h", "--states=COMPLETING")));
    // Within a minute, because backfill rounds to whole ones.
    this.clock.advanceTo(time + 10);
    await this.setPartitions("UP");
    await this.cycle();
  }

  /** Submits these lanes' new jobs without a step, and gives Slurm one scheduling cycle. */
  async submitNow(lanes: Lane[]): Promise<void> {
    await this.submitJobs(lanes);
    await this.cycle();
  }

  private get jobs(): Submitted[] {
    return this.lanes.flatMap((lane) => lane.jobs);
  }

  private async endJobs(): Promise<void> {
    const isOver = ({ id, start, job, isUnwanted }: Submitted) => isUnwanted ?? (id && this.now >= (start ?? Infinity) + Math.min(job.runtime, job.limit));
    const over = this.jobs.filter(isOver);
    for (const submitted of over) submitted.end = this.now;
    for (const lane of this.lanes) lane.jobs = lane.jobs.filter((it) => it.end === undefined);
    const ids = over.flatMap((it) => it.id ?? []);
    if (ids.length) await this.site.lab.slurm("scancel", "--quiet", ...ids);
  }

  private async submitJobs(lanes: Lane[]): Promise<void> {
    const fresh = lanes.flatMap((lane) => lane.jobs).filter((it) => !it.id);
    const command = ({ job, options }: Submitted) =>
      `setpriv --reuid ${job.user} --regid ${job.user} --clear-groups sbatch --parsable -D /tmp -o /dev/null ${options.join(" ")} --wrap='exec sleep infinity'`;
    const ids = fresh.length ? (await this.shell(fresh.map(command))).split("\n") : [];
    fresh.forEach((submitted, index) => (submitted.id = ids[index]));
  }

  /** Waits for one pass of the main scheduler and one of backfill, and notes what has started. */
  private async cycle(): Promise<void> {
    const passes = async () => [...(await this.site.lab.slurm("sdiag")).matchAll(/Total cycles: +(\d+)/g)].map((it) => Number(it[1]));
    const before = await passes();
    // Backfill rests unless something has changed since its last pass.
    await this.setPartitions("UP", this.lanes.slice(0, 1));
    await this.until("a scheduling cycle", async () => {
      const hasPassed = (await passes()).every((count, index) => count > before[index]);
      return (await this.noteStarts()) || hasPassed;
    });
  }

  /** Returns whether every job runs. */
  private async noteStarts(): Promise<boolean> {
    const rows = await this.site.lab.slurm("squeue", "-h", "--states=RUNNING", "--format=%A %N");
    const places = new Map(rows.split("\n").map((row) => row.replace(/lane\d+-/g, "").split(" ") as [string, string]));
    for (const submitted of this.jobs) {
      submitted.place = places.get(submitted.id ?? "");
      if (submitted.place) submitted.start ??= this.now;
      else if (submitted.start !== undefined) throw new Error(`Job ${submitted.id} ended by itself`);
    }
    return this.jobs.every((it) => it.place);
  }

  private async setPartitions(state: string, lanes = this.lanes): Promise<void> {
    const updates = lanes.flatMap((lane) => partitions.map((name) => `update PartitionName=${lane.partition(name)} State=${state}`));
    await this.shell(["scontrol <<END", ...updates, "END"]);
  }

  private shell(lines: string[]): Promise<string> {
    return this.site.lab.slurm("sh", "-ec", lines.join("\n"));
  }

  private async until(what: string, isDone: () => Promise<boolean>): Promise<void> {
    for (const deadline = Date.now() + PATIENCE_MS; !(await isDone()); await sleep(200)) {
      if (Date.now() > deadline) throw new Error(`Waited in vain for ${what}`);
    }
  }
}

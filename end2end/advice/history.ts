// A made-up past for the portal to learn from: the same kind of load, under a plain backfill.
import type { Lane } from "./lane";
import { arrivals, CORES_PER_NODE, type Dice, type Job, PARTITIONS, partitions, QOS_PRIORITY, STEP } from "./load";

const MINUTES = 2 * 24 * 60;
/** Above the ids that the lab will give. */
const FIRST_ID = 10_000_000;

type Past = Job & { submit: number; start?: number };

/** Plans the waiting jobs in order by their limits, and starts those whose plan is now. */
function schedule(jobs: Past[], cores: number, now: number): void {
  const used: number[] = [];
  const book = (from: number, steps: number, job: Job) => {
    for (let step = from; step < from + steps; step++) used[step] = (used[step] ?? 0) + job.cores;
  };
  for (const job of jobs) {
    if (job.start !== undefined && job.start + job.runtime > now) book(0, (job.start + job.limit - now) / STEP, job);
  }
  const waiting = jobs.filter((job) => job.start === undefined);
  for (const job of waiting.sort((one, other) => QOS_PRIORITY[other.qos] - QOS_PRIORITY[one.qos])) {
    let from = 0;
    while (used.slice(from, from + job.limit / STEP).some((it) => it + job.cores > cores)) from++;
    book(from, job.limit / STEP, job);
    if (from === 0) job.start = now;
  }
}

function pastOf(dice: Dice): Past[] {
  const jobs: Past[] = [];
  for (let now = -MINUTES; now < 0; now += STEP) {
    jobs.push(...arrivals(dice).map((job) => ({ ...job, submit: now })));
    for (const name of partitions) schedule(jobs.filter((job) => job.partition === name), PARTITIONS[name] * CORES_PER_NODE, now);
  }
  return jobs;
}

/** As an export of `sacct`, of the jobs that had ended by `end`, which is in seconds of Unix time. */
export function history(lanes: Lane[], dice: Dice, end: number): string {
  const rows = ["JobIDRaw|Cluster|User|Account|Partition|QOS|State|Submit|Start|End|ElapsedRaw|TimelimitRaw|AllocTRES"];
  for (const lane of lanes) {
    for (const { start, ...job } of pastOf(dice)) {
      if (start === undefined || start + job.runtime > 0) continue;
      const times = [job.submit, start, start + job.runtime].map((minutes) => end + 60 * minutes);
      const owner = [FIRST_ID + rows.length, "lab", job.user, lane.account, lane.partition(job.partition), job.qos];
      rows.push([...owner, "COMPLETED", ...times, 60 * job.runtime, job.limit, `billing=${job.cores},cpu=${job.cores},node=${job.nodes}`].join("|"));
    }
  }
  return `${rows.join("\n")}\n`;
}

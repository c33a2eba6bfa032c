// Made-up jobs, the same for the same seed. Times are minutes.
import { createHash } from "node:crypto";
import { seeded } from "../slurm/support/random";

/** Jobs arrive and end only at multiples of this. */
export const STEP = 5;
export const CORES_PER_NODE = 16;
/** The nodes of each partition of a lane. */
export const PARTITIONS = { large: 8, small: 4 };
export const QOS_PRIORITY = { low: 0, normal: 1, high: 2 };
/** She asks for far more time than she needs, and she asks the portal. */
export const ASKER = "lab_ada";
export const OTHER = "lab_ben";

/** The work that arrives, as a share of what the nodes can do. */
const LOAD = 0.8;

export type Partition = keyof typeof PARTITIONS;
export type Dice = ReturnType<typeof seeded>;

export interface Job {
  user: string;
  partition: Partition;
  qos: keyof typeof QOS_PRIORITY;
  nodes: number;
  cores: number;
  limit: number;
  runtime: number;
}

export const partitions = Object.keys(PARTITIONS) as Partition[];

/** Through a hash, because neighbouring seeds would give alike numbers. */
export function dice(...names: (string | number)[]): Dice {
  return seeded((createHash("sha256").update(names.join()).digest().readUInt32BE() >>> 2) + 1);
}

function size({ pick }: Dice, partition: Partition): Pick<Job, "partition" | "nodes" | "cores"> {
  const nodes = pick([0.5, 1, 1, 2, 2, 3, 4, 4, 6, 8].filter((it) => it <= PARTITIONS[partition]));
  return { partition, nodes: Math.ceil(nodes), cores: nodes * CORES_PER_NODE };
}

export function askersJob(dice: Dice, partition: Partition): Job {
  const limit = dice.pick([120, 180, 240]);
  const share = 0.15 * Math.exp(0.7 * (dice.random() - dice.random()));
  // In pairs of steps, so that half of it is whole steps too.
  const runtime = Math.max(1, Math.round((limit * share) / 2 / STEP)) * 2 * STEP;
  return { ...size(dice, partition), user: ASKER, qos: "normal", limit, runtime };
}

export function othersJob(dice: Dice, partition: Partition): Job {
  const limit = dice.pick([15, 30, 30, 60, 60, 90, 120]);
  const runtime = Math.ceil((limit * Math.min(1, 0.05 + 1.1 * dice.random())) / STEP) * STEP;
  const qos = dice.pick<Job["qos"]>(["low", "normal", "normal", "normal", "normal", "normal", "high"]);
  return { ...size(dice, partition), user: OTHER, qos, limit, runtime };
}

function anyJob(dice: Dice, partition: Partition): Job {
  return (dice.random() < 0.2 ? askersJob : othersJob)(dice, partition);
}

const jobsPerStep = new Map(
  partitions.map((partition) => {
    const own = dice("mean", partition);
    const sample = Array.from({ length: 10_000 }, () => anyJob(own, partition));
    const work = sample.reduce((sum, job) => sum + job.cores * job.runtime, 0) / sample.length;
    return [partition, (LOAD * PARTITIONS[partition] * CORES_PER_NODE * STEP) / work];
  }),
);

/** The jobs of one step of a Poisson process. */
export function arrivals(dice: Dice): Job[] {
  const jobs = [];
  for (const [partition, rate] of jobsPerStep) {
    for (let left = dice.random(); left > Math.exp(-rate); left *= dice.random()) jobs.push(anyJob(dice, partition));
  }
  return jobs;
}

/** Jobs for between half and three times each partition's cores, with which a run begins. */
export function backlog(dice: Dice): Job[] {
  const jobs = [];
  for (const partition of partitions) {
    let cores = (0.5 + 2.5 * dice.random()) * PARTITIONS[partition] * CORES_PER_NODE;
    while (cores > 0) {
      const job = anyJob(dice, partition);
      jobs.push(job);
      cores -= job.cores;
    }
  }
  return jobs;
}

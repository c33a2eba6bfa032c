// An account with partitions and nodes of its own, so that many runs share one Slurm and never meet.
import { CORES_PER_NODE, type Job, type Partition, PARTITIONS, partitions } from "./load";

/** A job in Slurm. Times are minutes from the benchmark's beginning. */
export interface Submitted {
  job: Job;
  options: string[];
  id?: string;
  start?: number;
  /** Where it runs, by the nodes' numbers within the lane. */
  place?: string;
  end?: number;
  isUnwanted?: boolean;
}

export class Lane {
  readonly account: string;
  /** Those that have not ended, in order of submission. */
  jobs: Submitted[] = [];

  constructor(number: number) {
    this.account = `lane${String(number).padStart(2, "0")}`;
  }

  partition(name: Partition): string {
    return `${this.account}-${name}`;
  }

  /** Its lines of `slurm.conf`. */
  hardware(): string[] {
    return partitions.flatMap((name) => {
      const nodes = Array.from({ length: PARTITIONS[name] }, (_, index) => this.partition(name) + index);
      return [
        ...nodes.map((node) => `NodeName=${node} Sockets=1 CoresPerSocket=${CORES_PER_NODE} ThreadsPerCore=1 RealMemory=65536`),
        `PartitionName=${this.partition(name)} Nodes=${nodes.join()} AllowAccounts=${this.account} MaxTime=1-0 TRESBillingWeights=CPU=1`,
      ];
    });
  }

  options({ partition, qos, nodes, cores, limit }: Job): string[] {
    const values = { account: this.account, partition: this.partition(partition), qos, nodes, ntasks: cores, time: limit };
    return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
  }

  /** Slurm gets it when the cluster next settles. `changes` are options that override its own. */
  submit(job: Job, changes: string[] = []): Submitted {
    const submitted = { job, options: [...this.options(job), ...changes] };
    this.jobs.push(submitted);
    return submitted;
  }

  /** What runs where and what waits, in words that do not depend on the lane or the time. */
  state(now: number): string {
    return this.jobs.map(({ job, start, place }) => `${job.qos}:${job.cores}x${job.limit}@${start === undefined ? job.partition : `${place}${start - now}`}`).join(" ");
  }
}

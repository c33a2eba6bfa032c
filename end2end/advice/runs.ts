// What happens on one lane. A run is a generator that pauses whenever the cluster must move.
import type { Cluster } from "./cluster";
import type { Lane, Submitted } from "./lane";
import { arrivals, askersJob, backlog, dice, type Dice, type Job, OTHER, othersJob, partitions, STEP } from "./load";

/** It waits for the next step, for a fresh snapshot in the portal, or for one scheduling cycle. */
export type Pause = "step" | "report" | "cycle";
export type Run<T> = AsyncGenerator<Pause, T>;

export interface Advice {
  change: string;
  partition: string;
  cpus: number;
  time_limit_minutes: number;
  sooner_seconds: number;
  directives: string[];
}

export interface Estimate {
  verdict: string;
  basis: { learned_from: number };
  alternatives: Advice[];
  gaps: { nodes: number; cores_per_node: number; minutes: number | null }[];
}

/** Minutes from its submission. `end` is absent if it ran into its limit. */
export interface Outcome {
  start: number;
  end?: number;
}

export interface AdviceCase {
  number: number;
  job: Job;
  state: string;
  advice: Advice;
  asked: Outcome;
  advised: Outcome;
}

export interface PromiseCase {
  number: number;
  job: Job;
  state: string;
  fillsGap: boolean;
  hasStarted: boolean;
}

const WARM_UP_STEPS = 4;
const QUESTIONS = 6;
/** The kind of advice that each load in turn looks for. The rarer ones come up more often. */
const TURNS = ["limit", "QOS", "limit", "partition", "limit", "size"];

export const kindOf = ({ change }: Advice) => TURNS.find((word) => change.includes(word)) ?? change;

export class Runs {
  /** Of the questions for advice, and of those that got some. */
  readonly questions = { asked: 0, advised: 0 };
  /** The loads that Slurm scheduled differently the second time, before the job was submitted. */
  readonly unrepeated: number[] = [];

  constructor(
    private readonly cluster: Cluster,
    private readonly seed: number,
    private readonly estimate: (options: string[]) => Promise<Estimate>,
  ) {}

  /** Runs a job as asked, and under the same load as one piece of advice says. No case if none is given. */
  async *advice(lane: Lane, number: number): Run<AdviceCase | undefined> {
    const [newLoad, asker] = [() => dice(this.seed, "load", number), dice(this.seed, "asker", number)];
    const load = newLoad();
    const state = yield* this.beforeAsking(lane, load);
    const found = await this.seekAdvice(lane, asker, TURNS[number % TURNS.length]);
    if (!found) return undefined;
    const { job, advice } = found;
    const asked = yield* this.follow(lane, load, lane.submit(job));

    const again = newLoad();
    if ((yield* this.warmUp(lane, again)) !== state) {
      this.unrepeated.push(number);
      return undefined;
    }
    // Advice on the size says that it assumes even scaling.
    const changed = { ...job, limit: advice.time_limit_minutes, runtime: (job.runtime * job.cores) / advice.cpus };
    const advised = yield* this.follow(lane, again, lane.submit(changed, advice.directives.map((it) => it.replace("#SBATCH ", ""))));
    return { number, job, state, advice, asked, advised };
  }

  /** Submits a job that is promised `at_once`: by turns a random one, and one that fills a gap to its edges. */
  async *promise(lane: Lane, number: number): Run<PromiseCase | undefined> {
    const [asker, fillsGap] = [dice(this.seed, "promise", number), number % 2 === 0];
    const state = yield* this.beforeAsking(lane, dice(this.seed, "promise load", number));
    for (const partition of asker.random() < 0.5 ? partitions : [...partitions].reverse()) {
      let job = othersJob(asker, partition);
      let estimate = await this.estimate(lane.options(job));
      if (fillsGap && estimate.gaps.length) {
        const { nodes, cores_per_node, minutes } = asker.pick(estimate.gaps);
        job = { ...job, nodes, cores: nodes * cores_per_node, limit: minutes ?? job.limit };
        estimate = await this.estimate(lane.options(job));
      }
      if (estimate.verdict !== "at_once") continue;
      // It is cancelled at once, which must not count among the asker's run times.
      const submitted = lane.submit({ ...job, user: OTHER });
      yield "cycle";
      return { number, job, state, fillsGap, hasStarted: submitted.start !== undefined };
    }
    return undefined;
  }

  private async seekAdvice(lane: Lane, asker: Dice, kind: string): Promise<{ job: Job; advice: Advice } | undefined> {
    for (let question = 0; question < QUESTIONS; question++) {
      const job = askersJob(asker, asker.pick(partitions));
      const sooner = (await this.estimate(lane.options(job))).alternatives.filter((it) => it.sooner_seconds > 0);
      this.questions.asked++;
      if (sooner.length) this.questions.advised++;
      const wanted = sooner.filter((it) => kindOf(it) === kind);
      if (wanted.length) return { job, advice: asker.pick(wanted) };
    }
    return undefined;
  }

  private *beforeAsking(lane: Lane, load: Dice): Generator<Pause, string> {
    // In step with the other lanes, so that one snapshot serves many.
    while (this.cluster.now % (WARM_UP_STEPS * STEP)) yield "step";
    const state = yield* this.warmUp(lane, load);
    yield "report";
    return state;
  }

  /** Empties the lane and loads it anew. Returns its state. */
  private *warmUp(lane: Lane, load: Dice): Generator<Pause, string> {
    for (const submitted of lane.jobs) submitted.isUnwanted = true;
    for (let step = 0; step < WARM_UP_STEPS; step++) {
      for (const job of step ? arrivals(load) : backlog(load)) lane.submit(job);
      yield "step";
    }
    return lane.state(this.cluster.now);
  }

  /** Goes on with the load until the job starts, and then waits for its end. */
  private *follow(lane: Lane, load: Dice, submitted: Submitted): Generator<Pause, Outcome> {
    const submit = this.cluster.now;
    yield "cycle";
    while (submitted.start === undefined) {
      for (const job of arrivals(load)) lane.submit(job);
      yield "step";
    }
    // Nothing is preempted, so those that wait no longer matter.
    for (const other of lane.jobs) if (other.start === undefined) other.isUnwanted = true;
    while (submitted.end === undefined) yield "step";
    const { runtime, limit } = submitted.job;
    return { start: submitted.start - submit, end: runtime > limit ? undefined : submitted.end - submit };
  }
}

/** Moves the cluster on until every lane's run is over. */
export async function drive(cluster: Cluster, runOn: (lane: Lane) => Run<void>): Promise<void> {
  const all = cluster.lanes.map((lane): { lane: Lane; run: Run<void>; pause?: Pause } => ({ lane, run: runOn(lane), pause: "cycle" }));
  const resume = async (pause: Pause, prepare: (lanes: Lane[]) => Promise<void>) => {
    const due = all.filter((it) => it.pause === pause);
    if (due.length) await prepare(due.map((it) => it.lane));
    for (const paused of due) paused.pause = (await paused.run.next()).value ?? undefined;
  };
  while (all.some((it) => it.pause)) {
    await resume("step", () => cluster.step());
    await resume("report", () => cluster.report());
    await resume("cycle", (lanes) => cluster.submitNow(lanes));
  }
}

// A submitted job, as Slurm sees it.
import { expect } from "@playwright/test";
import type { Lab } from "./lab";

export class Job {
  constructor(
    private readonly lab: Lab,
    readonly id: string,
  ) {}

  /** One of the fields of `squeue --Format`. */
  async field(name: string): Promise<string> {
    const text = await this.lab.slurm("squeue", "-h", "--states=all", `--jobs=${this.id}`, `--Format=${name}:`);
    return text.split("\n")[0].trim();
  }

  async reaches(state: string): Promise<void> {
    await expect.poll(() => this.field("State"), `the state of job ${this.id}`).toBe(state);
  }

  /** Waits until it is past its prolog and has used time that can be charged. */
  async runsAWhile(): Promise<void> {
    await this.reaches("RUNNING");
    const seconds = async () => Number((await this.field("TimeUsed")).split(":").reduce((sum, it) => sum * 60 + Number(it), 0));
    await expect.poll(seconds).toBeGreaterThanOrEqual((await seconds()) + 2);
  }

  async update(...settings: string[]): Promise<void> {
    await this.control("update", ...settings);
  }

  async control(verb: string, ...rest: string[]): Promise<void> {
    await this.lab.slurm("scontrol", verb, verb === "update" ? `JobId=${this.id}` : this.id, ...rest);
  }

  /** Slurm makes a requeued job wait two minutes. A node refuses one that returns in the same second. */
  async skipRequeueDelay(): Promise<void> {
    await this.reaches("PENDING");
    await this.update("StartTime=now+3");
  }

  /**
   * Lets a job that was submitted on hold start with a longer limit. So it passes the check at
   * the prompt, and the prolog is the first to see what it costs.
   */
  async releaseWithLimit(minutes: number): Promise<void> {
    await this.update(`TimeLimit=${minutes}`);
    await this.control("release");
  }
}

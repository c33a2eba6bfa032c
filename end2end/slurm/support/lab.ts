// Drives the cluster that the `lab` script makes.
import { type ChildProcess, execFile, spawn, spawnSync, type StdioOptions } from "node:child_process";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const script = fileURLToPath(new URL("../lab", import.meta.url));

export const LAB_PORTS = 9;

export interface Outcome {
  ok: boolean;
  stdout: string;
  stderr: string;
}

function attempt(program: string, args: string[], env = process.env): Promise<Outcome> {
  return new Promise((resolve) => {
    const child = execFile(program, args, { env }, (error, stdout, stderr) =>
      resolve({ ok: !error, stdout, stderr: stderr || (error?.message ?? "") }),
    );
    child.stdin?.end();
  });
}

/** What it printed. Throws unless it succeeded. */
export async function output(running: Promise<Outcome>): Promise<string> {
  const { ok, stdout, stderr } = await running;
  if (!ok) throw new Error(stderr + stdout);
  return stdout.trimEnd();
}

export class Lab {
  readonly slurmConf: string;
  readonly mungeSocket: string;
  /** Of a MUNGE with another key. */
  readonly foreignMungeSocket: string;
  /** Where users' commands and jobs run. */
  readonly work: string;

  constructor(readonly dir: string) {
    this.slurmConf = join(dir, "etc/slurm.conf");
    this.mungeSocket = join(dir, "munged/socket");
    this.foreignMungeSocket = join(dir, "munged-foreign/socket");
    this.work = join(dir, "work");
  }

  /** Installs what is missing. If this machine cannot have a lab, says why. */
  static obstacle(): string | undefined {
    const { status, stderr, error } = spawnSync(script, ["install"], { encoding: "utf8" });
    return status === 0 ? undefined : (error?.message ?? stderr.trim());
  }

  async up(firstPort: number): Promise<void> {
    await output(attempt(script, ["up", this.dir, String(firstPort)]));
  }

  async down(): Promise<void> {
    await output(attempt(script, ["down", this.dir]));
  }

  async restartController(newSettings: string[] = []): Promise<void> {
    appendFileSync(this.slurmConf, newSettings.map((line) => `${line}\n`).join(""));
    await output(attempt(script, ["restart-controller", this.dir]));
  }

  /** One of Slurm's commands, as root. */
  slurm(program: string, ...args: string[]): Promise<string> {
    const env = { PATH: process.env.PATH, SLURM_CONF: this.slurmConf, SLURM_TIME_FORMAT: "%s" };
    return output(attempt(program, args, env));
  }

  as(user: string, ...command: string[]): Promise<Outcome> {
    return attempt(script, ["as", this.dir, user, ...command]);
  }

  spawnAs(user: string, command: string[], stdio: StdioOptions): ChildProcess {
    return spawn(script, ["as", this.dir, user, ...command], { stdio });
  }
}

// Runs the real binary, with its private PostgreSQL in a folder of its own.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

interface Identity {
  user: string;
  token: string;
}

export const binary = process.env.PURSER ?? "../target/debug/purser";

export class Portal {
  private constructor(
    readonly url: string,
    readonly data: string,
    /** What it printed on the way up. */
    readonly greeting: string,
    private child: ChildProcess,
    private readonly command: string[],
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  /** On any free port, unless the command has a `--listen`. */
  static start(...command: string[]): Promise<Portal> {
    return Portal.startWith({}, command);
  }

  static async startWith(variables: Record<string, string>, command: string[]): Promise<Portal> {
    const env = { ...process.env, DATABASE_URL: "", ...variables };
    const data = mkdtempSync(join(tmpdir(), "purser-"));
    const anyPort = command.includes("--listen") ? [] : ["--listen", "127.0.0.1:0"];
    const whole = [...command, ...anyPort, "--data", data];
    const { url, greeting, child } = await launch(whole, env);
    return new Portal(url, data, greeting, child, whole, env);
  }

  /** Kills it without warning, and starts it again afterwards. Needs a fixed port. */
  async whileKilled(meanwhile: () => Promise<void>): Promise<void> {
    await this.end("SIGKILL");
    try {
      await meanwhile();
    } finally {
      this.child = (await launch(this.command, this.env)).child;
    }
  }

  private async end(signal: NodeJS.Signals): Promise<void> {
    if (this.child.kill(signal)) await once(this.child, "exit");
  }

  /** Of one of the demo's roles. */
  identity(role: string): Identity {
    return (JSON.parse(readFileSync(join(this.data, "tokens.json"), "utf8")) as Record<string, Identity>)[role];
  }

  /** Another command on the same data. Throws unless it succeeds. */
  run(command: string[], input = ""): string {
    return execFileSync(binary, [...command, "--data", this.data], { env: this.env, input, encoding: "utf8" });
  }

  /** Whatever a test did, the ledger must add up afterwards. */
  async stop(): Promise<void> {
    try {
      this.run(["audit"]);
    } finally {
      await this.end("SIGTERM");
      rmSync(this.data, { recursive: true });
    }
  }
}

async function launch(command: string[], env: NodeJS.ProcessEnv): Promise<{ url: string; greeting: string; child: ChildProcess }> {
  const child = spawn(binary, command, { env, stdio: ["ignore", "pipe", "inherit"] });
  let greeting = "";
  for await (const chunk of child.stdout) {
    greeting += String(chunk);
    const url = /running at (http:[^,]+),/.exec(greeting)?.[1];
    if (url) return { url, greeting, child };
  }
  throw new Error(`purser ${command.join(" ")} ended early: ${greeting}`);
}

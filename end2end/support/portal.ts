// Runs the real binary, with its private PostgreSQL in a folder of its own.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const binary = process.env.PURSER ?? "../target/debug/purser";
const env = { ...process.env, DATABASE_URL: "" };

export class Portal {
  private constructor(
    readonly url: string,
    readonly data: string,
    /** What it printed on the way up. */
    readonly greeting: string,
    private readonly child: ChildProcess,
  ) {}

  static async start(...command: string[]): Promise<Portal> {
    const data = mkdtempSync(join(tmpdir(), "purser-"));
    const child = spawn(binary, [...command, "--data", data, "--listen", "127.0.0.1:0"], {
      env,
      stdio: ["ignore", "pipe", "inherit"],
    });
    let greeting = "";
    for await (const chunk of child.stdout) {
      greeting += String(chunk);
      const url = /running at (http:[^,]+),/.exec(greeting)?.[1];
      if (url) return new Portal(url, data, greeting, child);
    }
    throw new Error(`purser ${command.join(" ")} ended early: ${greeting}`);
  }

  /** Another command on the same data. Throws unless it succeeds. */
  run(command: string[], input = ""): string {
    return execFileSync(binary, [...command, "--data", this.data], { env, input, encoding: "utf8" });
  }

  /** Whatever a test did, the ledger must add up afterwards. */
  async stop(): Promise<void> {
    try {
      this.run(["audit"]);
    } finally {
      this.child.kill();
      await once(this.child, "exit");
      rmSync(this.data, { recursive: true });
    }
  }
}

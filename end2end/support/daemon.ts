// One of Debian's servers, run on loopback from a folder of its own.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "@playwright/test";

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await new Promise((closed) => server.close(closed));
  return port;
}

export class Daemon {
  readonly folder = mkdtempSync(join(tmpdir(), "purser-daemon-"));
  private child?: ChildProcess;
  private log = "";

  private constructor(
    private readonly program: string,
    readonly port: number,
  ) {
    // Postfix works in it as another user.
    chmodSync(this.folder, 0o755);
  }

  /** Skips the test where the program is missing, except in CI. */
  static async prepare(program: string): Promise<Daemon> {
    test.skip(!existsSync(program) && !process.env.CI, `${program} is missing. As root, ./dev test installs it`);
    return new Daemon(program, await freePort());
  }

  get address(): string {
    return `127.0.0.1:${this.port}`;
  }

  write(name: string, text: string): string {
    writeFileSync(join(this.folder, name), text);
    return join(this.folder, name);
  }

  /** Returns once it listens. */
  async start(...flags: string[]): Promise<void> {
    this.child = spawn(this.program, flags, { cwd: this.folder, stdio: ["ignore", "pipe", "pipe"] });
    for (const output of [this.child.stdout, this.child.stderr]) output?.on("data", (text) => (this.log += String(text)));
    await expect(async () => {
      const socket = connect(this.port, "127.0.0.1");
      await once(socket, "connect").catch(() => Promise.reject(new Error(`${this.program} does not listen: ${this.log}`)));
      socket.destroy();
    }).toPass({ timeout: 60_000, intervals: [100] });
  }

  /** `end` is for a program that has a command for it. */
  async stop(end: () => unknown = () => this.child?.kill()): Promise<void> {
    if (this.child?.exitCode === null) {
      end();
      await once(this.child, "exit");
    }
    rmSync(this.folder, { recursive: true });
  }
}

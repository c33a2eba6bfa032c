// A lab and a portal, joined as an administrator would join them.
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { expect, type Page } from "@playwright/test";
import { binary, Portal } from "../../support/portal";
import { Lab, LAB_PORTS, type Outcome, output } from "./lab";

type Settings = Record<string, string | number | boolean>;

export class Site {
  // In /tmp whatever TMPDIR says: sockets' paths must be short, and every user must reach them.
  readonly dir = fs.mkdtempSync("/tmp/purser-slurm-");
  readonly hook = join(this.dir, "purser-slurm");
  private readonly undo: (() => unknown)[] = [() => fs.rmSync(this.dir, { recursive: true })];
  private agent?: ChildProcess;
  private adminToken = "";
  readonly lab = new Lab(join(this.dir, "lab"));
  /** For a project that pays for more than its own account, the other account. */
  readonly alsoPaysFor = new Map<string, string>();
  portal!: Portal;

  /** `hardware` names a file of `hardware/`. */
  async start(hardware = "uniform"): Promise<void> {
    await this.startApart(hardware);
    await this.installHooks();

    await expect.poll(async () => (await this.list("/partitions")).length).toBeGreaterThanOrEqual(3);
    this.portal.run(["cluster", "confirm", "lab"]);
    this.portal.run(["cluster", "enforce", "lab"]);
    await this.setQosFactor("free", 0);
  }

  /** Starts the lab and the portal, with no agent or hooks between them. */
  async startApart(hardware: string, ports = LAB_PORTS, portalVariables: Record<string, string> = {}): Promise<void> {
    fs.chmodSync(this.dir, 0o755);
    for (const name of ["purser-slurm", "sproject"]) {
      fs.copyFileSync(join(dirname(binary), name), join(this.dir, name));
      fs.chmodSync(join(this.dir, name), 0o755);
    }
    const port = await freePorts(ports + 1);
    await this.lab.up(port, hardware);
    this.undo.push(() => this.lab.down());

    const munge = ["--munge", "--munge-socket", this.lab.mungeSocket];
    this.portal = await Portal.startWith(portalVariables, ["serve", "--listen", `127.0.0.1:${port + ports}`, ...munge]);
    this.undo.push(() => this.portal.stop(), () => this.stopAgent());
    this.adminToken = this.portal.run(["token", "boss", "--admin"]).trim();

    const [token, state] = [join(this.dir, "token"), join(this.dir, "state")];
    fs.writeFileSync(token, this.portal.run(["cluster", "token", "lab"]), { mode: 0o600 });
    fs.mkdirSync(state);
    await output(this.lab.as("root", "chown", "slurm:", token, state));
  }

  /** Undoes as much as was started, whatever fails on the way. */
  async stop(): Promise<void> {
    const step = this.undo.pop();
    if (!step) return;
    try {
      await step();
    } finally {
      await this.stop();
    }
  }

  private async installHooks(): Promise<void> {
    // With one, the agent knows that sbatch has no options of plugins.
    fs.writeFileSync(join(dirname(this.lab.slurmConf), "plugstack.conf"), "");
    await this.configure({});
    const lua = await output(this.purserSlurm("job-submit-lua"));
    fs.writeFileSync(join(dirname(this.lab.slurmConf), "job_submit.lua"), lua);
    await this.lab.restartController([
      `PrologSlurmctld=${this.hook}`,
      `EpilogSlurmctld=${this.hook}`,
      "PrologEpilogTimeout=120",
      "JobSubmitPlugins=lua",
    ]);
  }

  /** Writes `purser-slurm.toml` anew, and starts an agent that has read it. */
  async configure(changes: Settings): Promise<void> {
    await this.stopAgent();
    this.writeSettings(changes);
    const log = fs.openSync(join(this.lab.dir, "log/agent.log"), "a");
    this.agent = this.lab.spawnAs("slurm", [this.hook, "agent"], ["ignore", log, log]);
    fs.closeSync(log);
  }

  writeSettings(changes: Settings): void {
    const settings: Settings = {
      portal: this.portal.url,
      token_file: join(this.dir, "token"),
      state_dir: join(this.dir, "state"),
      slurm_conf: this.lab.slurmConf,
      // So long that a busy machine is never taken for an outage.
      deadline_seconds: 60,
      when_portal_down: "run",
      poll_seconds: 1,
      settings_seconds: 3,
      ...changes,
    };
    const lines = Object.entries(settings).map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`);
    fs.writeFileSync(`${this.hook}.toml`, lines.join(""));
  }

  async stopAgent(): Promise<void> {
    if (this.agent?.kill()) await once(this.agent, "exit");
  }

  purserSlurm(...args: string[]): Promise<Outcome> {
    return this.lab.as("slurm", this.hook, ...args);
  }

  /** With no token, so through MUNGE. */
  sproject(user: string, ...args: string[]): Promise<Outcome> {
    return this.sprojectWith(user, `PURSER_MUNGE_SOCKET=${this.lab.mungeSocket}`, args);
  }

  sprojectAsAdmin(...args: string[]): Promise<Outcome> {
    return this.sprojectWith("root", `PURSER_TOKEN=${this.adminToken}`, args);
  }

  private sprojectWith(user: string, variable: string, args: string[]): Promise<Outcome> {
    return this.lab.as(user, `PURSER_URL=${this.portal.url}`, variable, join(this.dir, "sproject"), ...args);
  }

  /** As an admin: by default a GET, or with a body a POST. */
  api<T>(path: string, body?: object, method?: string): Promise<T> {
    return this.apiWith(this.adminToken, path, body, method);
  }

  async apiWith<T>(token: string, path: string, body?: object, method = body ? "POST" : "GET"): Promise<T> {
    const response = await fetch(`${this.portal.url}/api/v1${path}`, {
      method,
      // A connection that was kept would be dead after a kill of the portal.
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json", connection: "close" },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${text}`);
    return JSON.parse(text || "null") as T;
  }

  async list<T>(path: string, query: Record<string, string> = {}): Promise<T[]> {
    const search = new URLSearchParams({ ...query, limit: "1000" });
    return (await this.api<{ items: T[] }>(`${path}?${search}`)).items;
  }

  /** Signs in through a one-time link. */
  async signIn(page: Page, user: string): Promise<void> {
    const { path } = await this.api<{ path: string }>(`/users/${user}/link`, {});
    await page.goto(this.portal.url + path);
    for (const field of await page.locator("[type=password]").all()) await field.fill("a long enough password");
    await page.getByRole("main").getByRole("button").click();
    await expect(page.getByRole("button", { name: "Sign out" })).toBeVisible();
    // A new password ends the tokens of its user.
    if (user === "boss") this.adminToken = this.portal.run(["token", "boss", "--admin"]).trim();
  }

  /** A program that every user of the lab can run. Gives its path. */
  script(name: string, text: string): string {
    const path = join(this.dir, name);
    fs.mkdirSync(dirname(path), { recursive: true, mode: 0o755 });
    fs.writeFileSync(path, `#!/bin/sh\n${text}\n`, { mode: 0o755 });
    return path;
  }

  /** A folder for `slurm_bin`, in which some of Slurm's commands are scripts. */
  slurmBin(scripts: Record<string, string>): string {
    for (const name of ["sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sdiag", "squeue", "sshare"]) {
      this.script(`bin/${name}`, scripts[name] ?? `exec /usr/bin/${name} "$@"`);
    }
    return join(this.dir, "bin");
  }

  async setQosFactor(name: string, thousandths: number): Promise<void> {
    await this.api("/factors", { cluster: "lab", subject: "qos", name, factor: thousandths });
  }

  /** The ends of the logs that explain a failed test. */
  logs(): string {
    const tail = (name: string) => fs.readFileSync(join(this.lab.dir, "log", name), "utf8").split("\n").slice(-30);
    return ["agent.log", "slurmctld.log"].flatMap((name) => [`--- ${name}`, ...tail(name)]).join("\n");
  }
}

/** Below the range from which the kernel picks, so that a restarted daemon finds its port free. */
async function freePorts(count: number): Promise<number> {
  for (;;) {
    const first = 22_000 + count * Math.floor(Math.random() * (10_000 / count));
    const free = await Promise.all(Array.from({ length: count }, (_, index) => isFree(first + index)));
    if (free.every(Boolean)) return first;
  }
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once("error", () => resolve(false));
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
  });
}

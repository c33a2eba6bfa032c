// The real sproject on a machine without MUNGE, and its user in a browser.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Page } from "@playwright/test";
import { binary } from "../support/portal";
import { test as base, button, expect, look, signInAs, table } from "../support/test";

class Terminal {
  readonly home = mkdtempSync(join(tmpdir(), "purser-home-"));
  readonly file = join(this.home, ".config/purser/logins.toml");

  constructor(private readonly portal: string) {}

  private start(words: string[]) {
    const child = spawn(resolve(dirname(binary), "sproject"), words, { env: { HOME: this.home, PATH: this.home, PURSER_URL: this.portal } });
    const shown = { text: "" };
    for (const output of [child.stdout, child.stderr]) output.on("data", (text) => (shown.text += String(text)));
    return { shown, ended: once(child, "close").then(([status]) => `${status}: ${shown.text}`) };
  }

  /** The exit status, a colon, and all that it printed. */
  run(...words: string[]): Promise<string> {
    return this.start(words).ended;
  }

  async login(): Promise<{ address: string; code: string; ended: Promise<string> }> {
    const { shown, ended } = this.start(["login"]);
    await expect.poll(() => shown.text).toContain("Waiting");
    const [, address, code] = /(http\S+).*?([A-Z]{4}-[A-Z]{4})/s.exec(shown.text)!;
    return { address, code, ended };
  }
}

const test = base.extend<{ terminal: Terminal }>({
  terminal: async ({ demo }, use) => {
    const terminal = new Terminal(demo.url);
    await use(terminal);
    rmSync(terminal.home, { recursive: true });
  },
});

const saved = (page: Page) => table(page, "API tokens").getByRole("row", { name: /sproject for \S+@\S+/ });

async function enter(page: Page, code: string): Promise<void> {
  await page.getByLabel("Code").fill(code);
  await button(page, "Continue").click();
}

async function decide(page: Page, terminal: Terminal, decision: string): Promise<string> {
  const { address, code, ended } = await terminal.login();
  await page.goto(address);
  await enter(page, code);
  await button(page, decision).click();
  return ended;
}

test("a person logs a terminal in and out without pasting a token", async ({ page, demo, terminal }) => {
  expect(await terminal.run("allocations")).toMatch(/^1: .*Run `sproject login`/);
  const { address, code, ended } = await terminal.login();
  await page.goto(address);
  await page.getByRole("button", { name: /^member/i }).click();
  await enter(page, "AAAA-AAAA");
  await expect(page.getByRole("alert")).toContainText("Enter the code that your terminal shows");
  await look(page, "device-code");
  await enter(page, code.toLowerCase());
  await expect(page.getByRole("main")).toContainText(/sproject for \S+@.*127\.0\.0\.1/);
  await look(page, "device-review");
  await button(page, "Approve the login").click();
  await expect(page.getByRole("status")).toContainText("The login is approved");
  expect(await ended).toMatch(new RegExp(`^0: .*Logged in as ${demo.identity("member").user}`, "s"));

  expect(statSync(terminal.file).mode & 0o777).toBe(0o600);
  expect(await terminal.run("allocations")).toMatch(/^0: .*climate::cpu/s);
  const elsewhere = demo.url.replace("127.0.0.1", "localhost");
  expect(await terminal.run("allocations", "--portal", elsewhere)).toMatch(/^1: .*You are not logged in/);
  await page.reload();
  await expect(saved(page)).toHaveCount(1);
  await look(page, "device-token");

  const headers = { authorization: `Bearer ${/purser_\w+/.exec(readFileSync(terminal.file, "utf8"))![0]}` };
  expect((await fetch(`${demo.url}/api/v1/me`, { headers })).status).toBe(200);
  expect(await terminal.run("logout")).toBe("0: Logged out. The token is revoked.\n");
  expect((await fetch(`${demo.url}/api/v1/me`, { headers })).status).toBe(401);
  expect(existsSync(terminal.file)).toBe(false);
  expect(await terminal.run("logout")).toMatch(/^0: You are not logged in/);
});

test("a login can be refused, replaced, and revoked on the account page", async ({ page, demo, terminal }) => {
  await signInAs(page, demo, "lead");
  expect(await decide(page, terminal, "Refuse it")).toMatch(/^1: .*was refused/s);
  expect(existsSync(terminal.file)).toBe(false);

  for (let round = 0; round < 2; round++) expect(await decide(page, terminal, "Approve the login")).toMatch(/^0: /);
  await page.reload();
  await expect(saved(page)).toHaveCount(1);
  await button(saved(page), "Revoke").click();
  await expect(saved(page)).toHaveCount(0);
  for (const words of [["jobs"], ["api", "GET", "/me"]]) expect(await terminal.run(...words)).toMatch(/^1: .*Run `sproject login`/s);
  expect(await terminal.run("logout")).toMatch(/^0: Logged out/);
});

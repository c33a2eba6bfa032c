// The fixtures and steps that all browser tests share.
import { readFileSync } from "node:fs";
import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { Portal } from "./portal";

export { expect };

interface TestFixtures {
  /** A portal that has never been used. */
  empty: Portal;
  /** Fails the test unless it is empty at the end. */
  consoleErrors: string[];
}

export const test = base.extend<TestFixtures, { demo: Portal }>({
  demo: [
    async ({}, use) => {
      const demo = await Portal.start("demo", "--paused");
      await use(demo);
      await demo.stop();
    },
    { scope: "worker", timeout: 180_000 },
  ],
  empty: async ({}, use) => {
    const portal = await Portal.start("serve");
    await use(portal);
    await portal.stop();
  },
  consoleErrors: [
    async ({ page }, use) => {
      const errors: string[] = [];
      page.on("pageerror", (error) => errors.push(String(error)));
      page.on("console", (message) => {
        // A live page keeps trying while its portal stops, or after its session has ended.
        if (/\/(events\?|fn\/(page|unread))/.test(message.location().url) && /net::ERR|status of 401/.test(message.text())) return;
        if (["error", "warning"].includes(message.type())) errors.push(message.text());
      });
      await use(errors);
      expect(errors).toEqual([]);
    },
    { auto: true },
  ],
});

export async function signInAs(page: Page, demo: Portal, role: string): Promise<void> {
  await page.goto(`${demo.url}/sign-in`);
  await page.getByRole("button", { name: new RegExp(`^${role}`, "i") }).click();
  await expect(page.getByRole("button", { name: "Sign out" })).toBeVisible();
}

export function link(within: Page | Locator, name: string): Locator {
  return within.getByRole("link", { name, exact: true }).first();
}

export function button(within: Page | Locator, name: string): Locator {
  return within.getByRole("button", { name, exact: true });
}

export function table(page: Page, caption: string): Locator {
  return page.getByRole("table", { name: caption, exact: true });
}

/** Waits until the page's islands, if it has any, answer. */
export async function awake(page: Page): Promise<void> {
  await page.waitForLoadState();
  if ((await page.locator("leptos-island").count()) > 0) await page.waitForSelector("html[data-awake]");
}

/** WCAG 2.2 AA and axe's best practices, and nothing wider than the screen. */
export async function expectAccessible(page: Page): Promise<void> {
  await awake(page);
  // Further down, whatever happens to lie under the top bar would count as too small to press.
  await page.evaluate(() => scrollTo(0, 0));
  const tags = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"];
  // Legacy mode opens no second tab for each check. No page here has frames, so it misses nothing.
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().withTags(tags).analyze();
  const found = violations.map((it) => `${it.id}: ${it.nodes[0].html} ${it.nodes[0].failureSummary}`);
  expect.soft(found, page.url()).toEqual([]);
  const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  expect.soft(overflow, `${page.url()} scrolls sideways`).toBeLessThanOrEqual(0);
}

/** Checks the page on a phone. With SCREENSHOTS=1 it is also saved, narrow and wide. */
export async function look(page: Page, name: string): Promise<void> {
  await page.setViewportSize({ width: 390, height: 800 });
  await expectAccessible(page);
  for (const width of [390, 1360]) {
    await page.setViewportSize({ width, height: 800 });
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `screenshots/${name}-${width}.png`, fullPage: true, caret: "initial" });
  }
}

/** `−1,234 h` is -1234. */
export function figure(text: string): number {
  return Number(text.replace("−", "-").replace(/[^\d-]/g, ""));
}

/** The rows of the CSV file behind a link, none of whose cells may hold a comma. */
export async function download(page: Page, link: Locator): Promise<Record<string, string>[]> {
  const [file] = await Promise.all([page.waitForEvent("download"), link.click()]);
  return records(readFileSync(await file.path(), "utf8"), ",");
}

export function records(text: string, separator: string): Record<string, string>[] {
  const [header, ...rows] = text.trimEnd().split("\n").map((line) => line.split(separator));
  return rows.map((row) => Object.fromEntries(header.map((name, index) => [name, row[index]])));
}

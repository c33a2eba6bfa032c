// How soon a click or a key is answered on screen with a CPU four times slower, and how much the
// layout moves by itself. It prints its figures, and marks those that miss their aim.
import type { Page } from "@playwright/test";
import { call, climateAllocation, sendNodes } from "../support/api";
import type { Portal } from "../support/portal";
import { awake, button, expect, link, signInAs, test } from "../support/test";

const ROUNDS = 7;

declare global {
  interface Window {
    measured: { shift: number; longest: number; began: number; settled: number };
  }
}

/** Chromium's own Event Timing runs from an input to the next paint. It reports nothing under 16 ms. */
function observe(): void {
  const measured = (window.measured = { shift: 0, longest: 0, began: 0, settled: 0 });
  new PerformanceObserver((list) => {
    for (const entry of list.getEntries() as unknown as { value: number; hadRecentInput: boolean }[]) {
      if (!entry.hadRecentInput) measured.shift += entry.value;
    }
  }).observe({ type: "layout-shift", buffered: true });
  new PerformanceObserver((list) => {
    for (const entry of list.getEntries()) {
      if (/key|click|pointer(up|down)/.test(entry.name)) measured.longest = Math.max(measured.longest, entry.duration);
    }
  }).observe({ type: "event", durationThreshold: 16 } as PerformanceObserverInit);
  for (const name of ["keydown", "pointerup"]) addEventListener(name, (event) => (measured.began = event.timeStamp), true);
  const afterPaint = () => requestAnimationFrame(() => setTimeout(() => (measured.settled = performance.now())));
  const isContent = (change: MutationRecord) => !(change.target.parentElement?.closest(".freshness, [data-age]") ?? false);
  new MutationObserver((changes) => changes.some(isContent) && afterPaint()).observe(document, { subtree: true, childList: true, characterData: true });
}

async function visit(page: Page, demo: Portal, role: string, path: string): Promise<void> {
  await signInAs(page, demo, role);
  await page.goto(demo.url + path);
  await awake(page);
  await page.waitForTimeout(1500);
}

const median = (all: number[]) => Math.round([...all].sort((a, b) => a - b)[all.length >> 1]);
const missed = (isMet: boolean) => (isMet ? "" : "  MISSED");

async function time(page: Page, name: string, act: (round: number) => Promise<unknown>): Promise<void> {
  const [answered, complete]: number[][] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    await page.evaluate(() => (window.measured.longest = 0));
    await act(round);
    await page.waitForTimeout(1200);
    const { longest, began, settled } = await page.evaluate(() => window.measured);
    expect(settled, `${name} changed nothing`).toBeGreaterThan(began);
    answered.push(Math.max(longest, 16));
    complete.push(settled - began);
  }
  const worst = Math.max(...answered);
  console.log(`${name}: answered in ${median(answered)} ms (at worst ${worst}), complete in ${median(complete)} ms${missed(worst <= 100)}`);
}

test.beforeEach(async ({ page }) => {
  await page.addInitScript(observe);
  await (await page.context().newCDPSession(page)).send("Emulation.setCPUThrottlingRate", { rate: 4 });
});

test("layout shift, from the first paint through a live change", async ({ page, demo }) => {
  test.setTimeout(600_000);
  const allocation = await climateAllocation(demo);
  const pages = ["member /", "lead /", "manager /", "helpdesk /", `member /allocations/${allocation}`, "member /jobs", "member /machine", "member /plan", "lead /reservations/new", "helpdesk /tickets"];
  for (const width of [1280, 390]) {
    for (const [role, path] of pages.map((it) => it.split(" "))) {
      await page.setViewportSize({ width: 1280, height: 800 });
      await signInAs(page, demo, role);
      await page.setViewportSize({ width, height: 800 });
      await page.goto(demo.url + path);
      await awake(page);
      await call(demo, "manager", `POST /allocations/${allocation}/grants`, { amount: 6000, reason: "Benchmark" });
      await call(demo, "member", "POST /tickets", { subject: "Benchmark", body: "A new row" });
      await page.waitForTimeout(2500);
      const shift = await page.evaluate(() => window.measured.shift);
      console.log(`${role} ${path} at ${width} px: layout shift ${shift.toFixed(3)}${missed(shift < 0.1)}`);
    }
  }
});

test("clicks and keys", async ({ page, demo }) => {
  test.setTimeout(600_000);
  const key = (keys: string[]) => (round: number) => page.keyboard.press(keys[round % keys.length]);
  await visit(page, demo, "member", `/allocations/${await climateAllocation(demo)}`);
  await time(page, "A chart's preset", (round) => link(page, round % 2 ? "This allocation" : "30 days").click());
  await time(page, "Isolating a user", () => link(page.locator("#usage .legend"), "alpaca").click());
  await page.getByRole("slider", { name: /^Debits/ }).focus();
  await time(page, "Reading a chart", key(["ArrowLeft"]));
  await time(page, "Opening the palette", async () => {
    await page.keyboard.press("Escape");
    await page.waitForTimeout(300);
    await page.keyboard.press("Control+k");
  });
  await time(page, "Typing in the palette", key([..."climate"]));

  await visit(page, demo, "member", "/jobs");
  await time(page, "Sorting jobs", () => link(page, "Cost (h)").click());
  await page.getByLabel("Name or id").focus();
  await time(page, "Filtering jobs", key([..."alp", "Backspace", "Backspace", "Backspace"]));

  await visit(page, demo, "member", "/plan");
  await page.getByRole("slider", { name: "Size" }).focus();
  await time(page, "The planner's slider", key(["ArrowRight"]));

  await visit(page, demo, "lead", "/reservations/new");
  await time(page, "A slot of the calendar", (round) => page.locator("td[data-from]").nth(60 + round).click());

  const { id } = await call(demo, "member", "POST /tickets", { subject: "Benchmark", body: "Help" });
  await visit(page, demo, "helpdesk", `/tickets/${id}`);
  await time(page, "Changing a ticket", (round) => button(page, round % 2 ? "Reopen" : "Resolve without replying").click());

  await sendNodes(demo, 4000);
  await visit(page, demo, "member", "/machine");
  await page.getByRole("slider", { name: "Nodes of standard" }).focus();
  await time(page, "The map of 4,000 nodes", key(["ArrowDown"]));
});

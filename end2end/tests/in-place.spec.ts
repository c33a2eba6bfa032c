// Charts, tables, sliders, the calendar and the palette: each answers without a reload.
import type { Locator, Page } from "@playwright/test";
import { climateAllocation, countLoads } from "../support/api";
import type { Portal } from "../support/portal";
import { awake, button, expect, expectAccessible, figure, link, look, signInAs, table, test } from "../support/test";

async function open(page: Page, demo: Portal, role: string, path: string): Promise<() => number> {
  await signInAs(page, demo, role);
  await page.goto(demo.url + path);
  await awake(page);
  return countLoads(page);
}

/** Between two shares of an element's width. */
async function drag(over: Locator, from: number, to: number, beforeLettingGo?: () => Promise<void>): Promise<void> {
  await over.scrollIntoViewIfNeeded();
  const [{ x, y, width, height }, { mouse }] = [(await over.boundingBox())!, over.page()];
  await mouse.move(x + from * width, y + height / 2);
  await mouse.down();
  await mouse.move(x + to * width, y + height / 2, { steps: 5 });
  await beforeLettingGo?.();
  await mouse.up();
}

const parameter = (page: Page, name: string) => new URL(page.url()).searchParams.get(name);
const days = (page: Page) => (Date.parse(parameter(page, "to")!) - Date.parse(parameter(page, "from")!)) / 86_400_000 + 1;

test("the debit chart zooms, isolates a user, goes back, and opens a day's jobs", async ({ page, demo }) => {
  const loads = await open(page, demo, "member", `/allocations/${await climateAllocation(demo)}`);
  const chart = page.getByRole("slider", { name: /^Debits per user/ });
  await link(page, "Last quarter").click();
  await expect(page.getByLabel("First day")).toHaveValue(/-(01|04|07|10)-01$/);
  await link(page, "30 days").click();
  await expect(chart).toHaveAttribute("aria-valuemax", "29");
  await drag(chart, 10.5 / 30, 19.5 / 30);
  await expect(chart).toHaveAttribute("aria-valuemax", "9");
  expect(days(page)).toBe(10);
  await page.goBack();
  await expect(chart).toHaveAttribute("aria-valuemax", "29");
  for (const key of ["End", "Shift+ArrowLeft", "Shift+ArrowLeft", "Enter"]) await chart.press(key);
  await expect(chart).toHaveAttribute("aria-valuemax", "2");
  await expect(chart).toBeFocused();

  await link(page, "30 days").click();
  const legend = page.locator("#usage .legend");
  await link(legend, "alpaca").click();
  await expect(link(legend, "alpaca")).toHaveAttribute("aria-current", "true");
  await expect(page.locator("#usage .chart thead th")).toHaveText(["Days", "alpaca (h)"]);
  await look(page, "chart-isolated");
  await drag(page.getByRole("slider", { name: /unspent/ }), 0.1, 0.3);
  await link(page, "Show the whole period").click();
  await expect(link(page, "Show the whole period")).toBeHidden();
  expect(loads()).toBe(0);

  const debits = (await page.locator("#usage .chart tbody td").allTextContents()).map(figure);
  const busiest = debits.indexOf(Math.max(...debits));
  await drag(chart, (busiest + 0.5) / 30, (busiest + 0.5) / 30);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Jobs");
  expect([days(page), parameter(page, "user")]).toEqual([1, "alpaca"]);
  const costs = (await table(page, "Jobs, newest first").locator("tbody td:last-child").allInnerTexts()).filter((it) => !/min|held/.test(it));
  expect(Math.abs(costs.map(figure).reduce((sum, it) => sum + it) - debits[busiest])).toBeLessThanOrEqual(costs.length);
});

test("jobs are filtered as one types, sorted, paged and trimmed, and Back undoes each step", async ({ page, demo }) => {
  const loads = await open(page, demo, "member", "/jobs");
  const [words, column] = [page.getByLabel("Name or id"), (place: number) => page.locator(`tbody tr > :nth-child(${place})`)];
  await words.pressSequentially("lem", { delay: 200 });
  await expect.poll(async () => new Set(await column(2).allInnerTexts())).toEqual(new Set(["lemur"]));
  await expect(words).toBeFocused();

  await link(page, "Cost (h)").press("Enter");
  await expect(page.getByRole("columnheader", { name: "Cost (h)" })).toHaveAttribute("aria-sort", "descending");
  await expect(link(page, "Cost (h)")).toBeFocused();
  const dearest = (await column(8).allInnerTexts()).map(figure);
  expect(dearest).toEqual([...dearest].sort((a, b) => b - a));
  await link(page, "Next page").click();
  await expect(link(page, "First page")).toBeVisible();
  expect(figure(await column(8).first().innerText())).toBeLessThanOrEqual(dearest[49]);

  await page.getByText("Columns").click();
  await page.getByLabel("Hide partition").check();
  await expect(page.getByRole("columnheader", { name: "Partition" })).toBeHidden();
  await expect(page).toHaveURL(/\/jobs\?sort=cost&descending=true&q=lem&hide=partition$/);
  await look(page, "jobs-adjusted");
  for (let step = 0; step < 4; step++) await page.goBack();
  await expect(page).toHaveURL(/\/jobs$/);
  await expect(words).toHaveValue("");
  await expect(page.getByRole("columnheader", { name: "Partition" })).toBeVisible();
  await expect(page.getByLabel("Hide partition")).not.toBeChecked();
  expect(loads()).toBe(0);
});

test("a date that is wrong while it is typed does not take the focus", async ({ page, demo }) => {
  await open(page, demo, "member", "/jobs?from=2026-09-01&to=2026-12-20");
  const field = page.getByLabel("Started until");
  await field.press("1");
  await expect(field).toHaveAttribute("aria-invalid", "true");
  await expect(field).toBeFocused();
  await field.fill("2026-11-20");
  await expect(page.getByRole("alert")).toBeHidden();
});

test("projects and tickets are found by the start of a word, and sorted", async ({ page, demo }) => {
  let loads = await open(page, demo, "manager", "/projects");
  await link(page, "Members").click();
  await expect(page.locator("tbody th a").first()).toHaveText("hpc101");
  await page.getByLabel("Name or title").fill("glac");
  await expect(page.locator("tbody th a")).toHaveText(["glacier"]);
  expect(loads()).toBe(0);

  loads = await open(page, demo, "manager", "/tickets");
  await link(page, "Priority").click();
  await expect(page.locator("tbody tr").first()).toContainText("Urgent");
  await page.getByLabel("Words or number").fill("summ");
  await expect(page.locator(".subject")).toHaveText(["An account for a summer student"]);
  expect(loads()).toBe(0);
});

test("the planner's sliders move the cost while they are dragged, and follow the fields", async ({ page, demo }) => {
  await open(page, demo, "member", "/plan");
  const [size, time] = ["Size", "Time asked for"].map((name) => page.getByRole("slider", { name }));
  const answer = page.getByRole("region", { name: "Answer" });
  await drag(size, 0.01, 0.5, () => expect(answer).toContainText("256 CPU hours"));
  await expect(page.getByLabel("Cores")).toHaveValue("64");
  await time.press("ArrowRight");
  await expect(time).toHaveAttribute("aria-valuetext", /^6\sh$/);
  await expect(answer).toContainText("384 CPU hours");
  await expect(table(page, "Likely wait by size and time limit").locator("[aria-current]")).toHaveCount(1);
  await page.getByLabel("Cores").fill("4096");
  await expect(size).toHaveValue((await size.getAttribute("max"))!);
});

test("a drag on the calendar gives a reservation its times, its price and its delay to others", async ({ page, demo }) => {
  const loads = await open(page, demo, "lead", "/reservations/new");
  const [price, delay] = ["Price and calendar", "The delay to others"].map((name) => page.getByRole("region", { name }));
  const calendar = price.getByRole("table");
  const firstDay = await calendar.locator("tbody th").first().innerText();
  await page.getByLabel("Nodes", { exact: true }).fill("60");
  await expect(price).toContainText("60 nodes for 8");
  const slots = calendar.locator("tbody tr").nth(10).locator("td");
  await slots.nth(5).dragTo(slots.nth(2));
  await expect(page.getByLabel("Start", { exact: true })).toHaveValue(/T06:00$/);
  await expect(page.getByLabel("End", { exact: true })).toHaveValue(/T18:00$/);
  await expect(price).toContainText("46,080 CPU hours");
  await expect(calendar.locator("tbody th").first()).toHaveText(firstDay);
  await expect(delay).toHaveAttribute("aria-busy", "false", { timeout: 90_000 });
  await expect(delay).toContainText(/About [\d,]+ of [\d,]+ other jobs would start later/);
  await look(page, "reservation-dragged");

  for (const key of ["ArrowRight", "Shift+ArrowLeft"]) await calendar.press(key);
  await expect(price).toContainText(/60 nodes for 15\sh/);
  await expect(page.getByLabel("End", { exact: true })).toHaveValue(/T21:00$/);
  await expect(calendar).toBeFocused();
  expect(loads()).toBe(0);
});

test("Ctrl-K leads to a project, a person, a job, a ticket and a page", async ({ page, demo }) => {
  await open(page, demo, "helpdesk", "/jobs");
  const job = await page.locator("tbody th a").first().innerText();
  const ticket = "An account for a summer student";
  for (const [typed, heading] of [["glacier", "glacier"], ["otter", "otter"], [job, `Job ${job}`], ["summer student", ticket], ["machi", "Machine"]]) {
    await awake(page);
    await page.keyboard.press("Control+k");
    await page.keyboard.type(typed);
    await page.keyboard.press("Enter");
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(heading);
  }
  await awake(page);
  await link(page, "Queue").focus();
  await page.keyboard.press("Control+k");
  await page.keyboard.type("cli");
  await expect(page.getByRole("option", { selected: true })).toContainText("climate");
  await page.keyboard.press("ArrowUp");
  await expect(page.getByRole("option", { selected: true })).toContainText("Get help with “cli”");
  await expectAccessible(page);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: "screenshots/palette.png", caret: "initial" });
  await page.keyboard.press("Escape");
  await expect(link(page, "Queue")).toBeFocused();
});

test("a dismissed banner stays away", async ({ page, demo }) => {
  const loads = await open(page, demo, "member", "/plan");
  const line = page.getByText("Applications for next year");
  await button(page, "Dismiss").click();
  await expect(line).toBeHidden();
  expect(loads()).toBe(0);
  await link(page, "Home").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Today");
  await expect(line).toBeHidden();
});

test.describe("without scripts", () => {
  test.use({ javaScriptEnabled: false });

  test("a table is still sorted and trimmed, and a chart still isolates", async ({ page, demo }) => {
    await signInAs(page, demo, "member");
    await link(page, "climate · CPU").click();
    await link(page.locator("#usage .legend"), "alpaca").click();
    await expect(page.locator("#usage .chart thead th")).toHaveCount(2);
    await link(page.getByRole("main"), "Jobs").click();
    await link(page, "User").click();
    await page.getByText("Columns").click();
    await page.getByLabel("Hide project").check();
    await button(page, "Filter").click();
    await expect(page.getByRole("columnheader", { name: "User" })).toHaveAttribute("aria-sort", "ascending");
    await expect(page.getByRole("columnheader", { name: "Project" })).toBeHidden();
  });
});

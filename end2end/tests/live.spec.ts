// Pages that change while they are open. A demo of their own, since these tests change it a lot.
import type { Browser, Page } from "@playwright/test";
import { call, climateAllocation, countLoads, sendNodes } from "../support/api";
import { Portal } from "../support/portal";
import { awake, button, expect, expectAccessible, figure, link, look, signInAs, table, test } from "../support/test";

let demo: Portal;
test.beforeAll(async () => {
  test.setTimeout(180_000);
  demo = await Portal.start("demo", "--paused");
});
test.afterAll(() => demo.stop());

async function open(page: Page, role: string, path: string): Promise<() => number> {
  await signInAs(page, demo, role);
  const listening = page.waitForResponse(/\/events\?/);
  await page.goto(demo.url + path);
  await Promise.all([listening, awake(page)]);
  return countLoads(page);
}

async function inAnotherBrowser(browser: Browser, role: string, path: string, steps: (page: Page) => Promise<void>): Promise<void> {
  const context = await browser.newContext();
  try {
    const page = await context.newPage();
    await open(page, role, path);
    await steps(page);
  } finally {
    await context.close();
  }
}

const grant = (id: number) => call(demo, "manager", `POST /allocations/${id}/grants`, { amount: 6000, reason: "Test" });
const balance = async (page: Page) => figure(await page.locator(".overview .figure").innerText());
const setHidden = (page: Page, value: boolean) =>
  page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, value);

test("a balance follows a grant, and focus, scroll and an opened table stay", async ({ page, browser }) => {
  const id = await climateAllocation(demo);
  const loads = await open(page, "member", `/allocations/${id}`);
  const [before, chart] = [await balance(page), page.getByRole("slider", { name: /unspent/ })];
  await page.getByText("Numbers").first().click();
  await chart.press("Home");
  await page.mouse.wheel(0, 200);
  await page.waitForFunction(() => scrollY === 200);
  const readings = await page.locator(".chart leptos-island").first().getAttribute("data-props");

  await inAnotherBrowser(browser, "manager", `/allocations/${id}`, async (manager) => {
    await grant(id);
    for (const reader of [page, manager]) await expect.poll(() => balance(reader)).toBe(before + 100);
  });
  await expect(chart).toBeFocused();
  await expect(chart).toHaveAttribute("aria-valuenow", "0");
  await expect(page.locator(".chart leptos-island").first()).not.toHaveAttribute("data-props", readings!);
  await expect(page.locator(".chart table").first()).toBeVisible();
  expect([await page.evaluate(() => scrollY), loads()]).toEqual([200, 0]);
});

test("a job, a notice and a request appear by themselves, and no live region speaks", async ({ page, browser }) => {
  const loads = await open(page, "member", "/");
  await page.evaluate(() => {
    const speak = () => document.documentElement.setAttribute("data-spoken", "");
    for (const region of document.querySelectorAll("[aria-live], [role=status], [role=alert]")) {
      new MutationObserver(speak).observe(region, { subtree: true, childList: true, characterData: true });
    }
  });
  const job = { cluster: "demo", job: 99_000_001, user: "otter", account: "climate", partition: "standard", billing: 1, time_limit_minutes: 5 };
  await call(demo, "scheduler", "POST /holds", { ...job, started_at: new Date().toISOString() });
  await expect(table(page, "Your jobs").getByRole("row", { name: /99000001/ })).toContainText("Running");
  await expect(page.locator("html")).not.toHaveAttribute("data-spoken");
  expect(loads()).toBe(0);

  await inAnotherBrowser(browser, "manager", "/requests", async (manager) => {
    await page.goto(`${demo.url}/account`);
    const unread = page.getByRole("navigation", { name: "Main" }).locator(".unread");
    const [notices, requests] = [Number(await unread.innerText()), await manager.locator("tbody tr").count()];
    const ticket = await call(demo, "member", "POST /tickets", { subject: "A notice", body: "Please" });
    await call(demo, "helpdesk", `POST /tickets/${ticket.id}/messages`, { body: "Here" });
    await expect.poll(async () => Number(await unread.innerText())).toBeGreaterThan(notices);
    const allocation = await climateAllocation(demo);
    await call(demo, "lead", "POST /requests", { kind: "supplement", allocation, amount: 60, justification: "More" });
    await expect(manager.locator("tbody tr")).toHaveCount(requests + 1);
  });
});

test("two consultants see each other, and a reply arrives above a draft without touching it", async ({ page, browser }) => {
  const { id } = await call(demo, "member", "POST /tickets", { subject: "Two at once", body: "Help" });
  const loads = await open(page, "helpdesk", `/tickets/${id}`);
  await page.keyboard.press("r");
  await page.keyboard.type("Have you tri");
  await inAnotherBrowser(browser, "manager", `/tickets/${id}`, async (manager) => {
    await expect(page.getByText("badger also has this open")).toBeVisible();
    await expect(manager.getByText("robin also has this open")).toBeVisible();
    await manager.getByLabel("Priority").selectOption("Low");
    await button(manager, "Save").click();
    await expect(page.getByLabel("Priority")).toHaveValue("low");
    await manager.getByLabel("Reply", { exact: true }).fill("I was quicker");
    await button(manager, "Send and keep open").click();
    await expect(page.locator(".thread")).toContainText("I was quicker");
    await page.keyboard.type("ed this?");
    await look(page, "ticket-two-consultants");
  });
  await expect(page.getByText("also has this open")).toBeHidden();
  await button(page, "Send and wait for the user").click();
  await expect(page.getByRole("alert")).toContainText("badger wrote");
  await expect(page.getByRole("alert")).toBeFocused();
  await button(page, "Send and wait for the user").click();
  await expect(page.locator(".thread")).toContainText("Have you tried this?");
  await expect(page.getByLabel("Reply", { exact: true })).toBeEmpty();
  expect(loads()).toBe(0);
});

test("a new ticket joins the queue, and ticks, focus and a bulk change stay with their tickets", async ({ page }) => {
  const subjects = ["Kiwi one", "Kiwi two"];
  for (const subject of subjects) await call(demo, "member", "POST /tickets", { subject, body: "Help" });
  const loads = await open(page, "helpdesk", "/tickets?q=kiwi&sort=subject");
  for (const key of "jjx") await page.keyboard.press(key);
  await call(demo, "member", "POST /tickets", { subject: "Kiwi first", body: "Help" });
  await expect(page.locator(".subject")).toHaveText(["Kiwi first", ...subjects]);
  await expect(link(page, "Kiwi two")).toBeFocused();
  await page.getByLabel("Set the state").selectOption("Resolved");
  await button(page, "Change the selected").click();
  await expect(page.getByRole("status")).toHaveText("Changed 1 ticket.");
  await expect(page.getByRole("row", { name: /Resolved/ })).toContainText("Kiwi two");
  await expect(page.getByRole("checkbox", { checked: true, name: /^Select/ })).toHaveCount(0);
  await expect(page.locator("#bulk :focus")).toBeVisible();
  expect(loads()).toBe(0);
});

test("a page that is hidden, paused or cut off rests, says so, and catches up", async ({ page }) => {
  const id = await climateAllocation(demo);
  await open(page, "member", `/allocations/${id}`);
  const [before, age] = [await balance(page), page.locator("#age")];
  await expect(age).toContainText("Live, updated");

  const closed = page.waitForEvent("requestfailed", (request) => request.url().includes("/events"));
  await Promise.all([closed, setHidden(page, true)]);
  await grant(id);
  await setHidden(page, false);
  await expect.poll(() => balance(page)).toBe(before + 100);

  await button(page, "Pause").click();
  await grant(id);
  await expect(age).toHaveText(/^Paused, updated \d+\ss ago$/);
  expect(await balance(page)).toBe(before + 100);
  await button(page, "Resume").click();
  await expect.poll(() => balance(page)).toBe(before + 200);

  await page.context().setOffline(true);
  await expect(page.getByText("The connection is lost")).toBeVisible();
  await expect(age).toContainText("Not connected");
  await expectAccessible(page);
  await grant(id);
  await page.context().setOffline(false);
  await expect.poll(() => balance(page)).toBe(before + 300);
  await expect(page.getByText("The connection is lost")).toBeHidden();
});

test("a reply that cannot be sent stays, and says why", async ({ page, consoleErrors }) => {
  const { id } = await call(demo, "member", "POST /tickets", { subject: "Cut off", body: "Help" });
  await open(page, "member", `/tickets/${id}`);
  await page.route("**/messages", (route) => route.abort(), { times: 1 });
  await page.getByLabel("Reply", { exact: true }).fill("Not lost");
  await button(page, "Send").click();
  await expect(page.getByText("What you typed is still here")).toBeVisible();
  await button(page, "Send").click();
  await expect(page.locator(".thread")).toContainText("Not lost");
  expect(consoleErrors.splice(0).filter((it) => !it.includes("ERR_FAILED"))).toEqual([]);
});

test("a reply to a ticket that was merged meanwhile comes back on the ticket that stays", async ({ page }) => {
  const [{ id }, kept] = [await call(demo, "member", "POST /tickets", { subject: "Goes", body: "A" }), await call(demo, "member", "POST /tickets", { subject: "Stays", body: "B" })];
  await open(page, "helpdesk", `/tickets/${id}`);
  await page.getByLabel("Reply", { exact: true }).fill("Half a thought");
  await call(demo, "manager", `POST /tickets/${id}/merge`, { into: kept.id });
  await expect(page.getByText("has moved")).toBeVisible();
  await button(page, "Send and keep open").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Stays");
  await expect(page.getByLabel("Reply", { exact: true })).toHaveValue("Half a thought");
});

test("a reply that is begun while the last one is on its way is a reply of its own", async ({ page }) => {
  const { id } = await call(demo, "member", "POST /tickets", { subject: "Quick hands", body: "Help" });
  await open(page, "helpdesk", `/tickets/${id}`);
  await page.getByLabel("Reply", { exact: true }).fill("First thought");
  await button(page, "Send and keep open").evaluate(async (send: HTMLButtonElement) => {
    send.click();
    await new Promise((sent) => setTimeout(sent));
    (document.querySelector("#reply textarea") as HTMLTextAreaElement).value = "Second thought";
  });
  await expect(page.locator(".prose")).toHaveText(["Help", "First thought"]);
  await button(page, "Send and keep open").click();
  await expect(page.locator(".prose")).toHaveText(["Help", "First thought", "Second thought"]);
});

test("an event that came before a form's errors does not take them away", async ({ page }) => {
  const { id } = await call(demo, "member", "POST /tickets", { subject: "Crossed", body: "Help" });
  await open(page, "helpdesk", `/tickets/${id}`);
  await page.getByLabel("Tags").fill("mine");
  await button(page, "Pause").click();
  await call(demo, "manager", `PATCH /tickets/${id}`, { tags: ["theirs"] });
  await page.waitForTimeout(1500);
  await page.getByLabel("Tags").evaluate((field: HTMLInputElement) => {
    field.form?.requestSubmit();
    document.getElementById("pause")?.click();
  });
  await expect(page.getByRole("alert")).toContainText("was changed to “theirs”");
  await page.waitForTimeout(1500);
  await expect(page.getByRole("alert")).toContainText("was changed to “theirs”");
});

test("fields that were not typed in follow a colleague, and one that was is not overwritten unasked", async ({ page }) => {
  const { id } = await call(demo, "member", "POST /tickets", { subject: "Tagged twice", body: "Help" });
  await open(page, "helpdesk", `/tickets/${id}`);
  await page.getByLabel("Tags").fill("mine");
  await call(demo, "manager", `PATCH /tickets/${id}`, { priority: "urgent", tags: ["theirs"] });
  await expect(page.getByLabel("Priority")).toHaveValue("urgent");
  await button(page, "Save").click();
  await expect(page.getByRole("alert").getByRole("link")).toHaveText([/“Tags” was changed to “theirs”/]);
  await expect(page.getByLabel("Tags")).toHaveValue("mine");
});

test("a page says when its reader has signed out, and empties when they lose its project", async ({ page }) => {
  await call(demo, "manager", "PUT /projects/climate/members/fox", {});
  await open(page, "outsider", `/allocations/${await climateAllocation(demo)}`);
  await call(demo, "manager", "DELETE /projects/climate/members/fox");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Not found");
  const other = await page.context().newPage();
  await other.goto(demo.url);
  await button(other, "Sign out").click();
  await expect(page.getByText("You are signed out")).toBeVisible();
});

test("the map of 4,000 nodes follows the cluster, and names a node by pointer and by keyboard", async ({ page }) => {
  const loads = await open(page, "member", "/machine");
  await expect(table(page, "Nodes that take no jobs")).toContainText("Memory errors");
  await expect(page.getByText("Reserved for climate").first()).toBeVisible();
  await sendNodes(demo, 4000);
  await expect(page.getByText("Out of service: 40")).toBeVisible();
  expect(await page.locator("main *").count()).toBeLessThan(400);
  const map = page.getByRole("slider", { name: "Nodes of standard" });
  await map.press("ArrowRight");
  await expect(map).toHaveAttribute("aria-valuetext", /^n1: out of service.*Reason: Fan failed$/);
  await sendNodes(demo, 4000, "Waiting for a fan");
  await expect(map).toHaveAttribute("aria-valuetext", /Waiting for a fan$/);
  const { width } = (await map.boundingBox())!;
  await map.hover({ position: { x: width - 1, y: 1 } });
  await expect(page.locator(".node")).toContainText(/^n93: idle.*0 of 4 GPUs/);
  await look(page, "machine-4000");
  expect(loads()).toBe(0);
});

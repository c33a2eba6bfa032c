// What every page shares: the menu, the search box, time zones, and keeping what was typed.
import { button, expect, expectAccessible, link, signInAs, test } from "../support/test";
import { menu, open, tour } from "../support/tour";

tour("funder", "home and search", [
  ["home", menu("Home"), /^Projects funded by/],
  ["search", open("/search?q=foundation"), "Search"],
]);

test.describe("without script", () => {
  test.use({ javaScriptEnabled: false });

  test("a phone has the menu and the search box", async ({ page, demo }) => {
    await signInAs(page, demo, "member");
    await page.setViewportSize({ width: 390, height: 800 });
    await expect(link(page, "Queue")).toBeHidden();
    await page.getByRole("button", { name: /^Menu/ }).click();
    await link(page, "Queue").click();
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Queue");
    const job = await page.getByRole("row", { name: /Running/ }).getByRole("link").first().innerText();
    await page.getByRole("searchbox").fill(job);
    await page.keyboard.press("Enter");
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(`Job ${job}`);
  });
});

test("a page whose WebAssembly does not arrive works, and raises no error", async ({ page, demo }) => {
  await page.route("**/*_bg.wasm*", (route) => route.abort("aborted"));
  const said = page.waitForEvent("console", (message) => message.text().includes("without WebAssembly"));
  await signInAs(page, demo, "member");
  await link(page, "Plan a job").click();
  await said;
  await link(page, "Queue").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Queue");
});

test.describe("in Auckland", () => {
  test.use({ timezoneId: "Pacific/Auckland" });

  test("the browser's zone is offered once", async ({ page, demo }) => {
    await signInAs(page, demo, "auditor");
    await expect(page.getByText("your browser is in Pacific/Auckland")).toBeVisible();
    await expectAccessible(page);
    await button(page, "Use that zone").click();
    await expect(page.getByText("Times are in Auckland time")).toBeVisible();
    await link(page, "Choose your zone").click();
    await page.getByLabel("Time zone").selectOption("UTC");
    await button(page, "Save the time zone").click();
    await link(page, "Home").click();
    await expect(page.getByRole("heading", { name: "The centre today" })).toBeVisible();
    await expect(page.locator("#zone-offer")).toHaveCount(0);
  });
});

test("what was typed survives a change of unit and the end of the session", async ({ page, demo }) => {
  await signInAs(page, demo, "member");
  await page.goto(`${demo.url}/tickets/new`);
  await page.getByLabel("Description").fill("A long account of what happened");
  await button(page, "Show minutes").click();
  await expect(button(page, "Show hours")).toBeVisible();
  await expect(page.getByLabel("Description")).toHaveValue("A long account of what happened");

  await page.context().clearCookies();
  await page.getByLabel("Subject").press("Enter");
  await page.getByRole("button", { name: /^Member/ }).click();
  await expect(page.getByText("this form was not sent")).toBeVisible();
  await expect(page.getByLabel("Description")).toHaveValue("A long account of what happened");
});

test("a manager cancels an allocation that has not begun", async ({ page, demo }) => {
  const year = new Date().getFullYear() + 3;
  await signInAs(page, demo, "manager");
  await page.goto(`${demo.url}/allocations/new?project=alloys&from=${year}-01-01`);
  await page.getByLabel("Hours").fill("50.000");
  await page.getByLabel("Reason").fill("A later award");
  await button(page, "Review the allocation").click();
  await expect(page.getByRole("alert")).toContainText("Enter 50000 or 50");
  await page.getByLabel("Hours").fill("50000");
  await button(page, "Review the allocation").click();
  await button(page, "Allocate 50,000 hours of CPU").click();
  await link(page, "Grant credit").click();
  await button(page, "Review the cancellation").click();
  await expect(button(page, "Cancel the allocation")).toBeVisible();
  await expectAccessible(page);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: "screenshots/manager-cancel.png", fullPage: true });
  await button(page, "Cancel the allocation").click();
  await expect(page.getByRole("status")).toHaveText("The allocation is cancelled.");
});

test("a refusal leads a lead to the remedy, and a consultant to a ticket in its user's name", async ({ page, demo, request }) => {
  await signInAs(page, demo, "helpdesk");
  await page.goto(`${demo.url}/jobs`);
  await page.getByLabel("State", { exact: true }).selectOption("Refused");
  await button(page, "Filter").click();
  await expect(page.getByLabel("State", { exact: true })).toHaveValue("REFUSED");
  const rows = page.locator("tbody tr");
  await expect(rows.filter({ hasText: "Refused" })).toHaveCount(await rows.count());
  const user = await rows.first().getByRole("cell").filter({ hasText: /^[a-z]+\d*$/ }).first().innerText();
  await rows.first().getByRole("link").first().click();
  await link(page.getByRole("main"), "Ask for help").click();
  await expect(page.getByLabel("On behalf of")).toHaveValue(user);

  await page.context().clearCookies();
  await signInAs(page, demo, "lead");
  const refusal = await request.post(`${demo.url}/api/v1/holds`, {
    headers: { Authorization: `Bearer ${demo.identity("scheduler").token}` },
    data: {
      cluster: "demo", job: 99_000_001, started_at: new Date().toISOString(), user: demo.identity("member").user,
      account: "climate", partition: "standard", billing: 100_000, time_limit_minutes: 100_000,
    },
  });
  expect(refusal.status()).toBe(409);
  await page.goto(`${demo.url}/refusals`);
  await link(page, "99000001").click();
  await link(page, "Ask for more").click();
  await expect(page).toHaveURL(/kind=supplement&allocation=\d+$/);
});

test("a report says whose jobs it counts", async ({ page, demo }) => {
  await signInAs(page, demo, "manager");
  await page.goto(`${demo.url}/reports?project=climate&partition=standard`);
  await expect(page.getByText(/^Project climate in standard, /)).toBeVisible();
  await link(page, "Utilization").click();
  await expect(page.getByText(/^All projects in standard, /)).toBeVisible();
});

test("a review says what happens at once, and whose cap is replaced", async ({ page, demo }) => {
  const review = page.getByRole("group", { name: "Review" });
  await signInAs(page, demo, "lead");
  await page.goto(`${demo.url}/projects/hpc101/members`);
  for (const [whom, hours] of [["duckling002", "401"], ["(everyone)", "1200"]]) {
    await page.locator("#cap").getByLabel("Whom").selectOption(whom);
    await page.locator("#cap").getByLabel("CPU hours").fill(hours);
    await button(page, "Set the cap").click();
    await expect(page.getByRole("status").or(review)).toContainText("duckling002");
  }
  await expect(button(review, "Replace them")).toBeVisible();

  await page.context().clearCookies();
  await signInAs(page, demo, "manager");
  await page.goto(`${demo.url}/allocations?project=hpc101&current=true`);
  await link(page, "hpc101 · CPU").click();
  await link(page, "Grant credit").click();
  await page.locator("#end").getByLabel("Last day").fill(new Date(Date.now() - 9 * 86_400_000).toISOString().slice(0, 10));
  await page.locator("#end").getByLabel("Reason").fill("The class is over");
  await button(page, "Review the change").click();
  await expect(review).toContainText(/happens at once\. It has .* available.* later jobs are taken off it/);
});

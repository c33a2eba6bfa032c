import { button, expect, figure, link, signInAs, table, test } from "../support/test";

// Every form must work before the wasm arrives.
test.use({ javaScriptEnabled: false });

test("a rejected grant keeps what was typed, and a confirmed one books once", async ({ page, demo }) => {
  await signInAs(page, demo, "manager");
  await page.goto(`${demo.url}/allocations?current=true&q=rivers`);
  await link(page, "rivers · CPU").click();
  const before = figure(await page.locator(".figure").innerText());
  await link(page, "Grant credit").click();
  const form = page.locator("#grant");
  await form.getByLabel("Hours").fill("5,00");
  await form.getByLabel("Reason").fill("Flood season");
  await button(form, "Review the grant").click();

  await expect(page).toHaveTitle(/^Error:/);
  await expect(page.getByRole("alert")).toBeFocused();
  await expect(form.getByLabel("Reason")).toHaveValue("Flood season");
  await page.getByRole("alert").getByRole("link").click();
  await expect(form.getByLabel("Hours")).toBeFocused();
  await expect(form.getByLabel("Hours")).toHaveAccessibleDescription(/Use a point for decimals/);

  await form.getByLabel("Hours").fill("4000");
  await button(form, "Review the grant").click();
  await expect(button(form, "Grant 4,000 hours")).toBeVisible();
  await form.getByLabel("Hours").fill(" 5 000 ");
  await button(form, "Grant 4,000 hours").click();
  await expect(button(form, "Grant 5,000 hours")).toBeVisible();
  const [sent] = await Promise.all([page.waitForRequest(/grants$/), button(form, "Grant 5,000 hours").click()]);
  await expect(page.getByRole("status")).toHaveText("Granted 5,000 hours.");

  const headers = { origin: demo.url, "content-type": "application/x-www-form-urlencoded" };
  expect(await (await page.request.post(sent.url(), { headers, data: sent.postData() })).text()).toContain("Granted 5,000");
  await page.reload();
  expect(figure(await page.locator(".figure").innerText())).toBe(before + 5000);
});

test("an allocation for unbooked usage books it", async ({ page, demo }) => {
  await signInAs(page, demo, "manager");
  await link(page, "See the projects").click();
  await link(page, "comets").click();
  const waiting = figure(/^[\d,]+/.exec(await page.getByText("will be booked only when").innerText())![0]);
  await link(page, "Create the allocation").click();
  await page.getByLabel("Hours").fill("750,001");
  await page.getByLabel("Category").selectOption("startup");
  await page.getByLabel("Reason").fill("First award");
  await button(page, "Review the allocation").click();
  await expect(page.getByRole("alert")).toContainText("allows 750,000 hours");

  await page.getByLabel("Hours").fill("500,000");
  await button(page, "Review the allocation").click();
  await button(page, "Allocate 500,000 hours of CPU").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("comets · CPU");
  expect(figure(await page.locator(".parts dd").first().innerText())).toBe(waiting);
});

test("confirming a partition books what waited for it", async ({ page, demo }) => {
  await signInAs(page, demo, "manager");
  const waiting = `${demo.url}/jobs?standing=unconfirmed`;
  await page.goto(waiting);
  await expect(table(page, "Jobs, newest first")).toContainText("gpu-next");
  await link(page, "Partitions").click();
  await button(page, "Confirm gpu-next as GPU").click();
  await expect(page.getByRole("status")).toContainText("gpu-next spends GPU");
  // What takes longer than a few seconds is booked in the background.
  await expect(async () => {
    await page.goto(waiting);
    await expect(page.getByText("No job matches these filters.")).toBeVisible({ timeout: 500 });
  }).toPass({ timeout: 90_000 });
});

test("the list of allocations sorts by what is nearly spent or idle", async ({ page, demo }) => {
  await signInAs(page, demo, "manager");
  await link(page, "Allocations").click();
  const sortBy = async (label: string, value: string) => {
    await page.getByLabel("Sort by").selectOption({ label });
    await button(page, "Filter").click();
    await expect(page).toHaveURL(new RegExp(`sort=${value}`));
  };
  await sortBy("Idle longest", "idle");
  await expect(table(page, "Allocations").locator("tbody th").first()).toHaveText(/^(markets|epidemics)/);

  await sortBy("Nearly spent", "spent");
  await expect(page.locator(".meter").first()).toHaveText(/(99|1\d\d)%/);
  const shares = (await page.locator(".meter").allInnerTexts()).map(figure);
  expect(shares.length).toBeGreaterThan(20);
  expect(shares).toEqual([...shares].sort((a, b) => b - a));
});

test("the help desk refunds a job, and a manager reprices after a preview", async ({ page, demo }) => {
  await signInAs(page, demo, "helpdesk");
  await page.goto(`${demo.url}/jobs?project=quarks&state=TIMEOUT`);
  await table(page, "Jobs, newest first").locator("tbody a").first().click();
  await page.getByLabel("Hours").fill("1.5");
  await page.getByLabel("Reason").fill("Slow scratch");
  await button(page, "Review the refund").click();
  await button(page, "Refund 1.5 hours").click();
  await expect(table(page, "Entries").getByRole("row", { name: /Slow scratch/ })).toContainText("90");

  await signInAs(page, demo, "manager");
  await page.goto(`${demo.url}/factors`);
  await page.getByLabel("Its name").fill("gpu");
  await page.getByLabel("Factor", { exact: true }).fill("1.5");
  await page.getByLabel("From (optional)").fill(new Date(Date.now() - 14 * 86_400_000).toISOString().slice(0, 10));
  await button(page, "Review the factor").click();
  await page.getByRole("button", { name: /^Reprice \d+ jobs$/ }).click();
  await expect(table(page, "Charge factors")).toContainText("1.5");
});

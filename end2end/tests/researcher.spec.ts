import { awake, button, download, expect, figure, link, signInAs, table, test } from "../support/test";

test("a period's debits agree across the ranking, its CSV files and the jobs behind it", async ({ page, demo }) => {
  await signInAs(page, demo, "member");
  await button(page, "Show minutes").click();
  await link(page, "climate · CPU").click();
  await link(page, "30 days").click();
  await expect(link(page, "30 days")).toHaveAttribute("aria-current", "true");
  const top = table(page, "Debits per user").locator("tbody tr").first();
  const [user, debit] = [await top.getByRole("link").first().innerText(), figure(await top.locator("td").nth(1).innerText())];
  const sum = (rows: Record<string, string>[]) =>
    rows.filter((row) => row.user === user).reduce((total, row) => total + Number(row.debit_minutes), 0);

  expect(debit).toBeGreaterThan(0);
  expect(sum(await download(page, link(page, "CSV")))).toBe(debit);
  expect(sum(await download(page, link(page, "CSV: Debits per user and day")))).toBe(debit);
  await top.getByRole("link").first().click();
  await expect(page.getByLabel("User", { exact: true })).toHaveValue(user);
  expect(sum(await download(page, link(page, "CSV")))).toBe(debit);
});

test("the statement closes on the balance, and the jobs and reservations on the debit", async ({ page, demo }) => {
  await signInAs(page, demo, "member");
  await button(page, "Show minutes").click();
  await link(page, "climate · CPU").click();
  await expect(page.getByRole("heading", { name: "Balance" })).toBeVisible();
  const [spent, held, available] = (await page.locator(".parts dd").allInnerTexts()).map(figure);

  await link(page, "Statement").click();
  const lines = await download(page, link(page, "CSV"));
  expect(lines.reduce((sum, line) => sum + Number(line.amount_minutes), 0)).toBe(available + held);
  expect(Number(lines[lines.length - 1].balance_minutes)).toBe(available + held);
  await link(page.getByRole("main"), "Jobs").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Jobs");
  const jobs = await download(page, link(page, "CSV"));
  expect(jobs.length).toBeGreaterThan(1000);
  const reserved = lines.filter((line) => line.reason.startsWith("Reservation")).map((line) => -Number(line.amount_minutes));
  expect(reserved).toEqual([2 * 64 * 8 * 60]);
  expect(jobs.reduce((sum, job) => sum + Number(job.debit_minutes), reserved[0])).toBe(spent);
});

test("a class of 200 is the top few and others", async ({ page, demo }) => {
  await signInAs(page, demo, "lead");
  await link(page, "hpc101 · CPU").click();
  await expect(page.locator("#usage .legend li")).toHaveCount(7);
  const rows = table(page, "Debits per user").locator("tbody tr");
  await expect(rows).toHaveCount(13);
  await rows.last().getByRole("link").click();
  await expect.poll(() => rows.count()).toBeGreaterThan(150);
});

test("a chart reads out its values by pointer and by keyboard", async ({ page, demo }) => {
  await signInAs(page, demo, "member");
  await link(page, "climate · CPU").click();
  await page.waitForSelector("html[data-awake]");
  const chart = page.getByRole("slider", { name: /unspent/ });
  await chart.hover({ position: { x: 60, y: 60 } });
  await expect(chart.locator(".readout")).toContainText(/Unspent[\d,]+\sh/);
  await page.mouse.move(0, 0);
  await expect(chart.locator(".readout")).toBeHidden();

  await chart.press("Home");
  await chart.press("ArrowRight");
  await page.getByText("Numbers").first().click();
  const second = page.locator(".chart tbody tr").nth(1);
  const [day, unspent] = [await second.locator("th").innerText(), await second.locator("td").first().innerText()];
  expect(await chart.getAttribute("aria-valuetext")).toContain(`${day}, Unspent ${unspent}`);
});

test("a what-if is answered without a page load", async ({ page, demo }) => {
  await signInAs(page, demo, "member");
  await page.goto(`${demo.url}/plan`);
  await awake(page);
  let loads = 0;
  page.on("load", () => loads++);
  const answer = page.getByRole("region", { name: "Answer" });

  await page.getByLabel("Cores").fill("128");
  await page.getByRole("textbox", { name: "Time limit" }).fill("1-00:00:00");
  await expect(answer).toContainText("3,072 CPU hours");
  await expect(answer).toContainText(/Starts(At once|Within a minute|In about \d)/);
  await page.getByLabel("Partition").selectOption({ index: 1 });
  await expect(answer).toContainText("6,144 CPU hours");
  await page.getByLabel("Cores").fill("257");
  await expect(answer).toContainText("StartsNever");
  await page.getByRole("textbox", { name: "Time limit" }).fill("soon");
  await expect(page.getByRole("textbox", { name: "Time limit" })).toHaveAttribute("aria-invalid", "true");
  expect(loads).toBe(0);

  await page.reload();
  await expect(page.getByLabel("Cores")).toHaveValue("257");
});

test("a refusal names a limit that would fit", async ({ page, demo }) => {
  await signInAs(page, demo, "member");
  await button(page, "Show minutes").click();
  await page.goto(`${demo.url}/refusals`);
  await page.getByRole("row", { name: /73,728|4,423,680/ }).getByRole("link").first().click();
  const then = await page.getByRole("row", { name: /^Available/ }).locator("td").last().innerText();
  const available = figure(/refused now too: .* has ([\d,]+)/.exec(await page.getByRole("main").innerText())?.[1] ?? then);
  const [, days, hours, minutes] = /--time=(?:(\d+)-)?(\d+):(\d+)/.exec(await page.getByText("--time=").innerText())!;
  expect(Number(days ?? 0) * 1440 + Number(hours) * 60 + Number(minutes)).toBe(Math.floor(available / 1536));
  await expect(table(page, "Running jobs at the refusal").or(page.getByText("No job was holding"))).toBeVisible();
});

test("a personal token works until it is revoked", async ({ page, demo, request }) => {
  await signInAs(page, demo, "member");
  await page.goto(`${demo.url}/account`);
  await page.getByLabel("Name of a new token").fill("Nightly report");
  await button(page, "Create a token").click();
  const headers = { authorization: `Bearer ${await page.locator(".secret").innerText()}` };
  const whoami = () => request.get(`${demo.url}/api/v1/me`, { headers });
  expect(await (await whoami()).json()).toMatchObject({ user: "otter" });
  await link(page, "Done").click();
  await button(page.getByRole("row", { name: /Nightly report/ }), "Revoke").click();
  await expect(page.getByRole("status")).toHaveText("The token is revoked.");
  expect((await whoami()).status()).toBe(401);
});

test("an outsider is refused", async ({ page, demo, consoleErrors }) => {
  await signInAs(page, demo, "member");
  const hrefs = [link(page, "climate · CPU"), link(page, "glacier · CPU"), ...(await page.locator("tbody th a").all())];
  const addresses = await Promise.all(hrefs.map(async (it) => `${demo.url}${await it.getAttribute("href")}`));
  await button(page, "Sign out").click();
  await page.goto(addresses[0]);
  await page.getByRole("button", { name: /^Outsider/ }).click();
  await expect(page).toHaveURL(addresses[0]);

  for (const address of addresses) {
    expect((await page.goto(address))?.status(), address).toBe(404);
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Not found");
  }
  expect((await page.goto(`${demo.url}/allocations/new`))?.status()).toBe(403);
  await expect(page.getByText("Only a manager can")).toBeVisible();
  // The browser logs each of those statuses, and nothing else.
  expect(consoleErrors.splice(0).filter((it) => !/status of 40[34]/.test(it))).toEqual([]);
});

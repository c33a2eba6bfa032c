// From an empty portal to a researcher who sees what is left and who spent it.
import { readFileSync } from "node:fs";
import type { Page } from "@playwright/test";
import { button, expect, expectAccessible, figure, link, records, table, test } from "../support/test";

const SAMPLE = "../crates/slurm/tests/fixtures/samples/sacct-epoch.txt";
const PASSWORD = "a long enough phrase";

type Totals = Record<string, Record<string, number>>;

/** Minutes by "account resource" and user, straight from the rules and the file. */
function expectedTotals(): Totals {
  const runs = new Map<string, Record<string, string>[]>();
  for (const row of records(readFileSync(SAMPLE, "utf8"), "|")) {
    if (!/^\d+$/.test(row.Start) || !/^\d+$/.test(row.End)) continue;
    const key = `${row.JobIDRaw} ${row.Start}`;
    runs.set(key, [...(runs.get(key) ?? []), row]);
  }
  const totals: Totals = {};
  for (const rows of runs.values()) {
    rows.sort((a, b) => Number(a.Submit) - Number(b.Submit));
    let billed = 0;
    rows.forEach((row, index) => {
      const billing = Number(/billing=(\d+)/.exec(row.AllocTRES)?.[1] ?? 0);
      billed += billing * (index === 0 ? Number(row.ElapsedRaw) : Number(row.End) - Number(rows[index - 1].End));
    });
    const last = rows[rows.length - 1];
    const users = (totals[`${last.Account} ${last.Partition === "gpu" ? "gpu" : "cpu"}`] ??= {});
    users[last.User] = (users[last.User] ?? 0) + (last.State === "NODE_FAIL" ? 0 : Math.ceil(billed / 60));
  }
  return totals;
}

async function shownTotals(page: Page): Promise<Record<string, number>> {
  const ranked = table(page, "Debits per user");
  await expect(ranked.getByRole("columnheader").nth(2)).toHaveText("Debit (min)");
  const shown: Record<string, number> = {};
  for (const row of await ranked.locator("tbody tr").all()) {
    shown[await row.getByRole("link").first().innerText()] = figure(await row.locator("td").nth(1).innerText());
  }
  return shown;
}

async function choosePassword(page: Page, submit: string): Promise<void> {
  await page.getByLabel("New password").fill(PASSWORD);
  await page.getByLabel("The same again").fill(PASSWORD);
  await button(page, submit).click();
}

test("an export becomes exact totals, before and after anything is configured", async ({ page, empty }) => {
  const expected = expectedTotals();
  expect(expected["astro cpu"].lab_ada).toBeGreaterThan(0);

  await page.goto(/http\S+welcome\S+/.exec(empty.greeting)![0]);
  await expectAccessible(page);
  await page.getByLabel("User name").fill("boss");
  await choosePassword(page, "Create the admin");
  await expect(page.getByRole("heading", { name: "Setting up" })).toBeVisible();
  await expectAccessible(page);
  await button(page, "Show minutes").click();

  empty.run(["import", "sacct", SAMPLE]);
  expect(empty.run(["import", "sacct", SAMPLE])).toContain("0 new, 0 updated");
  for (const [key, users] of Object.entries(expected)) {
    const [account, resource] = key.split(" ");
    await page.goto(`${empty.url}/projects/${account}?resource=${resource}`);
    expect(await shownTotals(page), key).toEqual(users);
  }
  await page.goto(`${empty.url}/projects/astro`);
  await expect(page.getByText("will be booked only when").first()).toBeVisible();
  await expectAccessible(page);

  await link(page, "Confirm the partitions").click();
  const confirm = page.getByRole("button", { name: /^Confirm/ });
  await expect(button(page, "Confirm gpu as GPU")).toBeVisible();
  for (let left = await confirm.count(); left > 0; left--) {
    await confirm.first().click();
    await expect(confirm).toHaveCount(left - 1);
  }
  const sheet = Object.keys(expected).map((key) => `${key.replace(" ", ";")};13.01.2020;31.12.2099;1.000,5`);
  empty.run(["import", "allocations", "-"], `\uFEFFAwards\r\n\r\nProject;Resource;Start;End;Hours\r\n${sheet.join("\r\n")}`);

  const researchersLink = empty.run(["link", "lab_ada"]).trim();
  await button(page, "Sign out").click();
  await page.goto(researchersLink);
  await choosePassword(page, "Set the password");
  await button(page, "Sign out").click();
  await page.getByLabel("User name").fill("lab_ada");
  await page.getByLabel("Password").fill(PASSWORD);
  await button(page, "Sign in").click();
  await button(page, "Show minutes").click();
  await link(page, "astro · CPU").click();

  expect(await shownTotals(page)).toEqual(expected["astro cpu"]);
  const spent = Object.values(expected["astro cpu"]).reduce((sum, minutes) => sum + minutes);
  expect(figure(await page.locator(".figure").innerText())).toBe(60_030 - spent);
});

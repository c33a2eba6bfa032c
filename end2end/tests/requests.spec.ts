// The pages of requests, members and storage, in the demo.
import { button, expect, link, look, signInAs, test } from "../support/test";
import { follow, menu, open, tour } from "../support/tour";

tour("lead", "requests, members and storage", [
  ["requests", menu("Requests"), "Requests"],
  ["new-request", follow("New request"), "New request"],
  ["request-form", follow("Renew"), /^Renewal for/],
  ["members", open("/projects/climate/members"), "climate"],
  ["storage", follow("Storage"), "climate"],
]);

tour("manager", "queue and corrections", [
  ["request-queue", menu("Requests"), "Requests"],
  ["request", follow("Renewal for turbulence"), "Renewal for turbulence"],
  ["file-systems", open("/storage"), "Storage"],
  ["outage", open("/outage-refund"), "Refund an outage"],
  ["membership", open("/membership"), "Slurm accounts"],
]);

test("the home page warns of the purge, and a funder's auditor sees only that funder", async ({ page, demo }) => {
  await signInAs(page, demo, "member");
  await expect(page.getByRole("main")).toContainText(/GiB of climate will be deleted/);
  await button(page, "Sign out").click();
  await signInAs(page, demo, "funder");
  await expect(link(page, "climate · CPU")).toBeVisible();
  await expect(page.getByRole("main")).not.toContainText("glacier");
});

test("a manager refunds an outage after a preview", async ({ page, demo }) => {
  const daysAgo = (days: number) => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 16);
  await signInAs(page, demo, "manager");
  await page.goto(`${demo.url}/outage-refund`);
  await page.getByLabel("Partition (optional)").fill("large-mem");
  await page.getByLabel("Began (UTC)").fill(daysAgo(40));
  await page.getByLabel("Was over (UTC)").fill(daysAgo(38));
  await page.getByLabel("Refund them too").check();
  await page.getByLabel("Reason").fill("The cooling failed");
  await button(page, "Preview the refunds").click();
  await expect(page.getByRole("table", { name: "Refunds by project" })).toBeVisible();
  const promised = /gives back (.*?)\. /.exec(await page.getByRole("group", { name: "Review" }).innerText())![1];
  await page.getByRole("button", { name: /^Refund \d+ job/ }).click();
  await expect(page.getByRole("status")).toHaveText(`Refunded ${promised}.`);
});

test("a manager reads storage in GiB, and lowers and withdraws an overdraft", async ({ page, demo }) => {
  await signInAs(page, demo, "manager");
  await page.goto(`${demo.url}/allocations?current=true&q=climate`);
  await look(page, "allocations-with-storage");
  await link(page, "climate · Storage").click();
  await expect(page.getByRole("main")).not.toContainText("GiB hours");
  await look(page, "storage-allocation");
  await link(page, "Statement").click();
  await expect(page.getByRole("columnheader", { name: "Balance (GiB)" })).toBeVisible();
  await look(page, "storage-statement");

  await page.goto(`${demo.url}/allocations?current=true&q=turbulence`);
  await link(page, "turbulence · CPU").click();
  const form = page.locator("form[action^='/overdrafts/']");
  await link(page, "Grant credit").click();
  await form.getByLabel("Hours").fill("100");
  await form.getByLabel("Reason").fill("Mistyped");
  await look(page, "overdraft");
  await button(form, "Lower it").click();
  await expect(page.getByRole("main")).toContainText(/Jobs may overdraw it by 100\sh until/);
  await link(page, "Grant credit").click();
  await form.getByLabel("Reason").fill("Renewed");
  await button(form, "Withdraw it").click();
  await expect(page.getByRole("status")).toHaveText("The overdraft is withdrawn.");
});

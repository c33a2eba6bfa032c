// Reservations and the status page, in the demo.
import { awake, button, expect, expectAccessible, link, signInAs, test } from "../support/test";
import { follow, menu, open, tour } from "../support/tour";

const day = (days: number) => new Date(Date.now() + days * 86_400_000).toISOString().slice(0, 10);

tour("lead", "reservations", [
  ["reservations", menu("Reservations"), "Reservations"],
  ["reserve", follow("Reserve nodes"), "Reserve nodes"],
  ["reservation-used", open("/reservations/1"), "2 nodes of standard for climate"],
  ["reservation-nights", open("/reservations/2"), "1 node of large-mem for climate"],
  ["reservation-proposed", open("/reservations/4"), "4 nodes of standard for climate"],
]);

tour("manager", "reservations and status", [
  ["reservation-decide", (page) => page.getByRole("link", { name: /^32 nodes of standard/ }).click(), "32 nodes of standard for quarks"],
  ["status", follow("Details"), "Status"],
  ["maintenance", follow("Schedule maintenance"), "Schedule maintenance"],
]);

test("the form answers as one types, and offers the nearest free time", async ({ page, demo }) => {
  await signInAs(page, demo, "lead");
  await page.goto(`${demo.url}/reservations/new`);
  await awake(page);
  const answer = page.getByRole("region", { name: "Price and calendar" });
  await page.getByLabel("Project").selectOption("climate");
  await page.getByLabel("Partition").selectOption("large-mem");
  await page.getByLabel("Nodes").fill("4");
  await page.getByLabel("Start").fill(`${day(10)}T22:00`);
  await page.getByLabel("End", { exact: true }).fill(`${day(10)}T23:00`);
  await page.getByLabel("Reason", { exact: true }).fill("All of it");
  await expect(answer).toContainText("large-mem has only 3 nodes free");
  await expectAccessible(page);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: "screenshots/lead-reserve-conflict.png", fullPage: true });
  await answer.getByRole("link", { name: /^4 nodes, .*19:00–20:00/ }).click();
  await expect(page.getByLabel("Reason", { exact: true })).toHaveValue("All of it");
  await expect(answer).toContainText(/512 CPU hours.*afterwards/);

  await awake(page);
  const year = new Date().getUTCFullYear() + 1;
  const lastSundayOfMarch = 31 - new Date(Date.UTC(year, 2, 31)).getUTCDay();
  await page.getByLabel("Time zone").selectOption("Europe/Berlin");
  await page.getByLabel("Start").fill(`${year}-03-${lastSundayOfMarch}T02:30`);
  await expect(answer).toContainText("There is no 02:30");
  await button(page, "Send the request").click();
  await expect(page.getByRole("alert")).toContainText("because the clocks go forward");
  await expect(page.getByLabel("Reason", { exact: true })).toHaveValue("All of it");
});

test("maintenance lifts the last day for cancelling, until it is called off", async ({ page, demo }) => {
  const terms = page.locator("dt:text-is('Free to cancel') + dd");
  await signInAs(page, demo, "manager");
  await page.goto(`${demo.url}/maintenance/new`);
  await page.getByLabel("What is down").selectOption("demo large-mem");
  await page.getByLabel(/^Start/).fill(`${day(8)}T12:00`);
  await page.getByLabel(/^End/).fill(`${day(10)}T12:00`);
  await page.getByLabel("Title").fill("New memory");
  await button(page, "Review it").click();
  await expect(page.getByRole("group", { name: "Review" })).toContainText("Reservation 2 of climate loses that time");
  await button(page, "Schedule it").click();
  await page.goto(`${demo.url}/reservations/2`);
  await expect(terms).toHaveText("Yes, while maintenance takes part of it");
  if (process.env.SCREENSHOTS) await page.screenshot({ path: "screenshots/manager-reservation-hit.png", fullPage: true });

  await page.goto(`${demo.url}/status`);
  await link(page, "Change New memory").click();
  await button(page, "Call it off").click();
  await button(page.getByRole("group", { name: "Review" }), "Call it off").click();
  await expect(page.getByRole("status")).toHaveText("The maintenance is called off.");
  await page.goto(`${demo.url}/reservations/2`);
  await expect(terms).toContainText("Until");
});

test("a lead cancels one night of a repeated reservation, and keeps the others", async ({ page, demo }) => {
  const blocks = page.getByLabel("Blocks to cancel");
  const nights = blocks.locator("option:not([value=''])");
  await signInAs(page, demo, "lead");
  await page.goto(`${demo.url}/reservations/2`);
  await awake(page);
  await page.getByText("Change or cancel").click();
  const before = await nights.allTextContents();
  const last = before[before.length - 1];
  await blocks.selectOption({ label: last });
  await button(page, "Review the cancellation").click();
  await expect(page.getByRole("group", { name: "Review" })).toContainText(`Only the block of ${last} is cancelled.`);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: "screenshots/lead-cancel-one-block.png", fullPage: true });
  await button(page, "Cancel this block").click();
  await expect(page.getByRole("status")).toHaveText("That block is cancelled, and the others stay as they were.");
  await expect(nights).toHaveText(before.slice(0, -1));
});

test("an announcement reaches the banner and a stranger, until it is taken down", async ({ page, demo }) => {
  const text = async () => (await fetch(`${demo.url}/status.txt`)).text();
  await signInAs(page, demo, "helpdesk");
  await page.goto(`${demo.url}/announcements/new`);
  await expectAccessible(page);
  await page.getByLabel("Title").fill("Scratch is <b>slow</b>");
  await page.getByLabel("Show it first").check();
  await button(page, "Post it").click();
  expect(await text()).toMatch(/^URGENT: Scratch is <b>slow<\/b>\n/);
  await link(page, "Home").click();
  await expect(page.locator(".banner.bad")).toContainText("Scratch is <b>slow</b>");
  await link(page, "Details, and 1 more").click();
  await link(page, "Change Scratch is <b>slow</b>").click();
  await button(page, "Take it down").click();
  await expect(page.getByRole("status")).toHaveText("The announcement is taken down.");
  expect(await text()).not.toContain("Scratch is");
});

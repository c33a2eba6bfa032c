// Shared credit, bought-in nodes, cost limits, and a project from joining to closing.
import { button, expect, link, look, signInAs, table, test } from "../support/test";
import { follow, open, tour } from "../support/tour";

tour("manager", "pages of funds and of a project's life", [
  ["project-without-own-credit", open("/projects/tides"), "tides"],
  ["shared-allocation", follow("energy · CPU"), "energy · CPU"],
  ["owned-nodes", open("/projects/genomes/nodes"), "genomes"],
  ["recording-nodes", open("/projects/climate/nodes"), "climate"],
  ["allocation-beside", open("/allocations/new?project=climate&beside=true"), "New allocation"],
  ["closing-a-project", open("/projects/wind/closing"), "wind"],
]);

test("a job names the account that paid, whose head passes credit down", async ({ page, demo }) => {
  await signInAs(page, demo, "admin");
  await page.goto(`${demo.url}/people/walrus`);
  await button(page, "Run as walrus").click();
  await page.goto(`${demo.url}/jobs?project=tides`);
  await link(page, "90012").click();
  await expect(page.getByText("so it drew on energy")).toBeVisible();
  await look(page, "job-paid-by-a-parent");
  await link(page, "energy · CPU").click();
  await expect(table(page, "Use by project")).toContainText("tides");
  await page.getByLabel("Project", { exact: true }).fill("wind");
  await page.getByLabel("Hours").fill("1,000");
  await page.getByLabel("Reason").fill("For the autumn campaign");
  await button(page, "Review it").click();
  await button(page, "Pass down 1,000 hours").click();
  await expect(page.getByRole("status")).toContainText("wind has got 1,000 hours");
});

test("a quote is in money, and says when the monthly limit is too low for it", async ({ page, demo }) => {
  await signInAs(page, demo, "manager");
  await page.goto(`${demo.url}/projects/batteries/costs`);
  await page.getByText("Change the limit").click();
  await page.getByLabel("Limit in EUR").fill("0");
  await button(page, "Save the limit").click();
  await look(page, "monthly-limit");
  await page.goto(`${demo.url}/plan?project=batteries&cpus=100&time_limit_minutes=10`);
  await expect(page.getByRole("main")).toContainText(/or EUR\s\d+\.\d\d/);
  await expect(page.getByRole("main")).toContainText("monthly cost limit");
  await look(page, "quote-in-money");
});

test("someone asks to join, is let in and takes over, and a manager closes and reopens the project", async ({ page, demo }) => {
  await signInAs(page, demo, "outsider");
  await link(page, "Projects").click();
  await link(page, "Ask to join one").click();
  await page.getByLabel("Project", { exact: true }).fill("hpc101");
  await button(page, "Ask to join").click();
  await look(page, "asking-to-join");
  await button(page, "Sign out").click();

  await signInAs(page, demo, "lead");
  await look(page, "home-with-join-requests");
  await page.getByRole("link", { name: /^puffin asks to join/ }).click();
  await button(page, "Accept puffin").click();
  await table(page, "Requests to join").getByRole("button", { name: "Decline" }).click();
  await expect(page.getByRole("status")).toContainText("is declined");
  await page.getByLabel("New lead").selectOption("puffin");
  await button(page, "Review the handover").click();
  await button(page, "Hand it over").click();
  await expect(page.getByRole("status")).toContainText("puffin leads the project now");
  await button(page, "Sign out").click();

  await signInAs(page, demo, "manager");
  await page.goto(`${demo.url}/projects/hpc101/settings`);
  await link(page, "Close the project, after a review").click();
  await page.getByLabel("Reason").fill("The term is over");
  await button(page, "Close it").click();
  await expect(page.getByText("so its jobs are refused")).toBeVisible();
  await look(page, "closed-project");
  await page.goto(`${demo.url}/projects/hpc101/closing`);
  await button(page, "Reopen it").click();
  await expect(table(page, "Allocations")).not.toContainText("Ended");
  await page.goto(`${demo.url}/projects/hpc101/members`);
  await page.getByLabel("Member", { exact: true }).selectOption("heron");
  await page.getByLabel("Becomes").selectOption("lead");
  await button(page, "Save the member").click();
});

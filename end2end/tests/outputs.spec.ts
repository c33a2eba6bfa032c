// What came of a project, from a lead's paste to the annual report.
import { button, expect, link, look, signInAs, table, test } from "../support/test";
import { follow, menu, tour } from "../support/tour";

tour("manager", "pages of the annual report", [
  ["usage-before-annual", menu("Reports"), "Usage"],
  ["annual-report", follow("Annual report"), "Annual report"],
]);

test("a renewal leads to the outputs, and a pasted paper is in the annual report", async ({ page, demo }) => {
  await signInAs(page, demo, "lead");
  await link(page, "climate · CPU").click();
  await page.goto(`${demo.url}/requests/new?kind=renewal&allocation=${page.url().split("/").pop()}`);
  await look(page, "renewal-with-outputs");
  await link(page, "Bring them up to date").click();
  await page.getByText("Add publications").click();
  await page.getByLabel("Citations").fill("@article{x, title = {Clouds <b>that are made up}}");
  await button(page, "Add them").click();
  await expect(page.getByRole("status")).toHaveText("Added 1 publication.");
  await button(page, "The list is right today").click();
  await expect(page.getByText("The list of members was confirmed on")).toBeVisible();
  await look(page, "outputs");

  await signInAs(page, demo, "manager");
  await page.goto(`${demo.url}/reports/annual`);
  await expect(table(page, "Publications")).toContainText("Clouds <b>that are made up");
  await expect(table(page, "Publications").getByRole("row", { name: /Imaginary summers/ })).toContainText("climate, glacier");
  await link(table(page, "CPU hours by field of science"), "Chemistry").click();
  await link(table(page, "Usage by project"), "batteries").click();
  await link(page, "See the jobs").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("CPU jobs");
});

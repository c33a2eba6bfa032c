import { button, download, expect, link, signInAs, table, test } from "../support/test";
import { follow, open, tour } from "../support/tour";

tour("manager", "lab pages", [
  ["lab", open("/lab"), "Policy lab"],
  // The page reloads itself until the demo has worked the answer out.
  ["lab-answer", (page) => follow("Eight more nodes")(page).then(() => page.getByText("What this rests on").waitFor()), "Eight more nodes"],
  ["lab-form", follow("Change and run again"), "New experiment"],
]);

test("a manager corrects a question, and sees what losing nodes would cost", async ({ page, demo }) => {
  await signInAs(page, demo, "manager");
  await page.goto(`${demo.url}/lab`);
  await page.getByRole("link", { name: /more nodes, or fewer/ }).click();
  await expect(page.getByRole("textbox")).toHaveCount(4);
  await expect(table(page, "Settings")).toBeHidden();
  await page.getByText("What if the queue had other rules?").click();
  await page.getByLabel("Title").fill("A rack fails");
  await page.getByLabel("Nodes to add").fill("-16");
  await page.getByLabel("In partition").selectOption("standard");
  await page.getByLabel("Settings", { exact: true }).fill("backfill.dept = 100");
  await button(page, "Run the experiment").click();
  await expect(page.getByRole("alert")).toContainText("unknown field `dept`");

  await page.getByLabel("Settings", { exact: true }).fill("backfill.depth = 100");
  await button(page, "Run the experiment").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("A rack fails");
  await expect(page.getByRole("list", { name: "What changes" })).toContainText("16 nodes removed from standard");
  const standard = table(page, "Mean waits by partition").getByRole("row", { name: /^standard/ });
  await expect(standard).toContainText("longer", { timeout: 60_000 });
  await expect(table(page, "The unchanged simulation against the record")).toContainText("Mean wait");

  const steps = await download(page, link(page, "CSV: Jobs in the queue"));
  const waiting = (side: string) => steps.filter((it) => it.side === side).reduce((sum, it) => sum + Number(it.waiting_jobs), 0);
  expect(waiting("after")).toBeGreaterThan(waiting("before"));
});

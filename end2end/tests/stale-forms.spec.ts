// Two people have one form open, and the second to save must not undo the first.
import type { Page } from "@playwright/test";
import { button, expect, look, signInAs, test } from "../support/test";

async function twice(page: Page, url: string): Promise<Page> {
  const other = await page.context().newPage();
  for (const each of [page, other]) await each.goto(url);
  return other;
}

async function save(page: Page, fields: Record<string, string>, action: string): Promise<void> {
  for (const [label, text] of Object.entries(fields)) await page.getByLabel(label).fill(text);
  await Promise.all([page.waitForEvent("load"), button(page, action).click()]);
}

test("changes to different fields are both kept, and one to the same field is asked about", async ({ page, demo }) => {
  await signInAs(page, demo, "admin");
  const settings = `${demo.url}/projects/climate/settings`;
  const other = await twice(page, settings);
  const title = await page.getByLabel("Title").inputValue();
  await save(other, { "Grant number": "G-1" }, "Save the project");
  await save(page, { Title: "Warmer seas" }, "Save the project");
  await expect(page.getByRole("status")).toHaveText("The project is saved.");

  for (const each of [page, other]) await each.goto(settings);
  await expect(page.getByLabel("Grant number")).toHaveValue("G-1");
  await save(other, { Title: "Colder seas" }, "Save the project");
  await save(page, { Title: title }, "Save the project");
  await expect(page.getByRole("alert")).toContainText("“Title” was changed to “Colder seas” after you opened this page");
  await look(page, "stale-form");
  await save(page, {}, "Save the project");
  await page.goto(settings);
  await expect(page.getByLabel("Title")).toHaveValue(title);
});

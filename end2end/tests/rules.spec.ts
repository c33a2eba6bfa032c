// A centre's own rules: what researchers read of them, and how a manager changes them.
import { button, expect, expectAccessible, link, look, signInAs, table, test } from "../support/test";
import { follow, menu, open, tour } from "../support/tour";

tour("manager", "pages of rules", [
  ["rules", menu("Rules"), "Rules"],
  ["costs", follow("What users read"), "What jobs cost"],
  ["allocations-of-volcanoes", open("/allocations?current=true&q=volcanoes"), "Allocations"],
  ["schedule", follow("volcanoes · CPU"), "volcanoes · CPU"],
  ["allocations-of-combustion", open("/allocations?current=true&q=combustion"), "Allocations"],
  ["ladder", follow("combustion · CPU"), "combustion · CPU"],
]);

test("a wrong file is refused with its line, and a right one is previewed and then read by users", async ({ page, demo }) => {
  await signInAs(page, demo, "manager");
  await link(page.getByRole("banner"), "Rules").click();
  const file = page.getByRole("textbox", { name: "Rules" });
  const before = await file.inputValue();
  const row = `${before}\n[[rate]]\nsince = 2099-01-01\nfrom_nodes = 64\n`;
  await file.fill(`${row}factr = 0.5\n`);
  await button(page, "Preview the change").click();
  await expect(page.getByRole("alert")).toContainText(new RegExp(`ine ${row.split("\n").length}.*factr.*factor`));

  await file.fill(`${row}factor = 0.5\n`);
  await button(page, "Preview the change").click();
  await expect(table(page, "Recent jobs under the new rules")).toContainText("climate");
  await expectAccessible(page);
  await look(page, "rules-preview");
  await button(page, "Apply the rules").click();
  await expect(page.getByRole("status")).toHaveText("The rules are in force.");

  await signInAs(page, demo, "member");
  await link(page.getByRole("banner"), "What jobs cost").click();
  await expect(table(page, "Coming changes")).toContainText(/2099.*64/);
});

test("a manager waives a cut that is near, with a reason", async ({ page, demo }) => {
  await signInAs(page, demo, "manager");
  await page.goto(`${demo.url}/allocations?current=true&q=volcanoes`);
  await link(page, "volcanoes · CPU").click();
  const warning = page.getByText(/^Use .* more by .*, or .* lapse\.$/);
  await expect(warning).toBeVisible();
  await page.getByText("Waive a cut").click();
  await page.locator("#waive").getByLabel("Reason").fill("The instrument was late");
  await button(page, "Review the waiver").click();
  await button(page, "Waive the cut").click();
  await expect(table(page, "Checkpoints")).toContainText("The instrument was late");
  await expect(warning).toBeHidden();
});

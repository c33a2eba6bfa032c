// Organisations and bills: what a head sees, and how a manager closes a month.
import { button, download, expect, link, look, signInAs, table, test } from "../support/test";
import { follow, menu, open, tour } from "../support/tour";

tour("manager", "pages of organisations and bills", [
  ["organisations", menu("Organisations"), "Organisations"],
  ["organisation", follow("Energy and Flow"), "Energy and Flow"],
  ["usage-by-organisation", open("/reports?by=organisation"), "Usage"],
  ["project-costs", open("/projects/wind/costs"), "wind"],
  ["bills", menu("Bills"), "Bills"],
  ["closed-month", (page) => table(page, "Months").locator("tbody a").last().click(), /^Bills for/],
  ["payers-statement", follow("4712"), /^Statement for/],
]);

test("a head drills down through their faculty, and sees no other", async ({ page, demo }) => {
  await signInAs(page, demo, "admin");
  await page.goto(`${demo.url}/people/walrus`);
  await button(page, "Run as walrus").click();
  await expect(table(page, "Organisations")).not.toContainText("Physics");
  await look(page, "home-of-a-head");
  await link(page, "Faculty of Engineering").click();
  await link(page, "The report").click();
  await link(table(page, "Usage by organisation"), "Materials").click();
  await expect(table(page, "Usage by project")).toContainText("batteries");
  await expect(table(page, "Usage by project")).not.toContainText("wind");
});

test("a manager gives a rebate, closes last month, and finance's CSV adds up to each bill", async ({ page, demo }) => {
  await signInAs(page, demo, "manager");
  await link(page.getByRole("banner"), "Bills").click();
  await table(page, "Months").locator("tbody a").nth(1).click();
  await page.getByText("Add a rebate or a charge").click();
  await page.getByLabel("Payer", { exact: true }).selectOption("4711");
  await page.getByLabel("Amount").fill("-20.50");
  await page.getByLabel("Reason").fill("A slow file system");
  await button(page, "Add the line").click();
  await button(page, "Review and close the month").click();
  await look(page, "closing-a-month");
  await button(page, "Close the month").click();
  await expect(page.getByRole("status")).toContainText("is closed");

  const rows = (await download(page, link(page, "CSV"))).filter((row) => row.payer === "4711");
  expect(rows).toContainEqual(expect.objectContaining({ state: "closed", kind: "adjustment", amount: "-20.50" }));
  const cents = (text: string) => Number(text.replace(/[^\d-]/g, ""));
  const total = await table(page, "Bills").getByRole("row", { name: /4711/ }).locator("td").last().innerText();
  expect(rows.reduce((sum, row) => sum + cents(row.amount), 0)).toBe(cents(total));
});

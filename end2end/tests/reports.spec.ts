import { button, download, expect, figure, link, signInAs, table, test } from "../support/test";
import { follow, open, tour } from "../support/tour";

tour("manager", "reports", [
  ["report-usage", open("/reports"), "Usage"],
  ["report-waits", follow("Waits"), "Waits"],
  ["report-utilization", follow("Utilization"), "Utilization"],
  ["report-benchmarks", follow("Benchmarks"), "Benchmarks"],
]);

test.describe("without wasm", () => {
  test.use({ javaScriptEnabled: false });

  test("dates in the wrong order are marked on the page, and the other filters hold", async ({ page, demo, consoleErrors }) => {
    await signInAs(page, demo, "admin");
    const filters = "project=climate&from=2031-02-01&to=2031-01-01";
    for (const path of ["/journal", "/jobs", "/projects/climate", "/reports/waits", "/reports"]) {
      const reply = await page.goto(`${demo.url}${path}?${filters}`);
      expect(reply?.status(), path).toBe(422);
      await expect(page.getByRole("alert")).toContainText("Enter a last day");
      await expect(page.locator("#filter-to")).toHaveValue("2031-01-01");
      await expect(page.locator("#filter-to")).toHaveAttribute("aria-invalid", "true");
    }
    await expect(table(page, "Usage by project").locator("tbody a")).toHaveText(["climate"]);
    expect(consoleErrors.splice(0).filter((it) => !it.includes("422"))).toEqual([]);

    await page.getByLabel("Last day").fill("2031-03-01");
    await button(page, "Show").click();
    await expect(page.getByRole("alert")).toHaveCount(0);
    await expect(page.getByLabel("Project")).toHaveValue("climate");
  });

  test("a report leads from a partition to its users, and its CSV has the same total", async ({ page, demo }) => {
    const main = page.getByRole("main");
    await signInAs(page, demo, "manager");
    await page.goto(`${demo.url}/reports?by=partition`);
    await link(main, "standard").click();
    const row = table(page, "Usage by project").getByRole("row", { name: /^climate/ });
    const hours = figure(await row.getByRole("cell").nth(1).innerText());
    await link(main, "climate").click();
    await expect(table(page, "Usage by user")).toContainText("otter");
    const users = await download(page, link(main, "CSV"));
    expect(Math.round(users.reduce((sum, it) => sum + Number(it.cpu_minutes), 0) / 60)).toBe(hours);

    await page.getByLabel("Partition").selectOption("All");
    await page.getByLabel("Project").fill("");
    await page.getByLabel("Measure").selectOption("Normalized core time");
    await button(page, "Show").click();
    await expect(main).toContainText("for want of a benchmark score: gpu-next");
    await link(main, "Benchmarks").click();
    await page.getByLabel("Partition").selectOption("gpu-next on demo");
    await page.getByLabel("Score per core").fill("21,5");
    await button(page, "Save the score").click();
    await expect(page.getByRole("alert")).toContainText("Use a point for decimals");
    await page.getByLabel("Score per core").fill("22.5");
    await button(page, "Save the score").click();
    const scored = table(page, "Normalized cores").getByRole("row", { name: /^gpu-next/ });
    await expect(scored.getByRole("cell")).toHaveText(["128", "22.5", "288"]);
  });
});

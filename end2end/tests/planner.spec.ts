import type { Route } from "@playwright/test";
import { awake, button, download, expect, link, look, signInAs, table, test } from "../support/test";
import { firstRowOf, follow, open, tour } from "../support/tour";

tour("manager", "plans", [
  ["plan-large", open("/plan?cpus=1024&time_limit_minutes=12&deadline=30&project=climate"), "Plan a job"],
  ["plan-waiting", follow("Waiting jobs"), "Waiting jobs"],
  ["plan-waiting-job", firstRowOf("Waiting jobs on demo"), "Waiting jobs"],
  ["plan-scorecard", follow("Scorecard"), "Scorecard"],
  ["plan-campaign", open("/plan/campaign?partition=1&tasks=20000&task_seconds=600&cpus=1"), "Plan a campaign"],
]);

test("pasted directives and the chart both change the plan", async ({ page, demo }) => {
  const [answer, chart] = [page.getByRole("region", { name: "Answer" }), table(page, "Likely wait by size and time limit")];
  await signInAs(page, demo, "member");
  await page.goto(`${demo.url}/plan`);
  await awake(page);
  await page.getByText("Deadline, QOS or script").click();
  await page.getByLabel("Needed within").fill("500");
  await page.getByLabel("#SBATCH lines").fill("#SBATCH -N 2 --ntasks-per-node=64\n#SBATCH -t 2:00:00");
  await expect(answer).toContainText("256 CPU hours");
  await expect(answer).toContainText(/Chance to end in time9\d%/);
  await expect(chart.getByRole("rowheader")).toHaveText(["32 cores", "64 cores", "128 cores", "256 cores", "512 cores"]);
  expect(await download(page, link(page, "CSV"))).toHaveLength(25);
  await chart.getByRole("link").first().click();
  await expect(answer).toContainText("16 CPU hours");
});

test("a checked script leads to its plan, and nodes alone are whole nodes", async ({ page, demo }) => {
  const answer = page.getByRole("region", { name: "Answer" });
  await signInAs(page, demo, "member");
  await page.goto(`${demo.url}/why/check`);
  await link(page, "When would it start?").click();
  await expect(answer).toContainText(/4 cores on 1 node of standard for 2\sh/);
  await awake(page);
  await page.getByLabel("#SBATCH lines").fill("#!/bin/bash\n#SBATCH --time=06:00\n./run");
  await page.getByLabel("Nodes", { exact: true }).fill("3");
  await expect(answer).toContainText(/192 cores on 3 nodes of standard for 6\smin/);
  await expect(page.getByRole("main")).toContainText(/--time=06:00 is 6\smin/);
});

test("an array is judged whole, only its directives enter the address, and 1:30 is not guessed at", async ({ page, demo }) => {
  const answer = page.getByRole("region", { name: "Answer" });
  await signInAs(page, demo, "member");
  await page.goto(`${demo.url}/plan`);
  await awake(page);
  await page.getByRole("textbox", { name: "Time limit" }).fill("1:30");
  await expect(answer).toContainText("1:30 is minutes and seconds. Enter 1:30:00");
  await page.getByRole("textbox", { name: "Time limit" }).fill("1:30:00");
  await page.getByText("Deadline, QOS or script").click();
  await page.getByLabel("#SBATCH lines").fill(`#!/bin/bash\n#SBATCH -n 256 -t 24:00:00 --array=0-999\nKEY=secret ./run\n# ${"more ".repeat(20_000)}`);
  await expect(answer).toContainText("The array cannot all be paid for");
  await expect(answer.getByRole("heading").first()).toHaveText("Starts only if it can be paid for");
  expect(new URL(page.url()).searchParams.get("script")).toBe("#SBATCH -n 256 -t 24:00:00 --array=0-999");
  await look(page, "plan-array");
});

test("an answer stays readable while the next one is awaited", async ({ page, demo }) => {
  const answer = page.getByRole("region", { name: "Answer" });
  await signInAs(page, demo, "member");
  await page.goto(`${demo.url}/plan?cpus=256&time_limit_minutes=24&project=climate`);
  await awake(page);
  const asked = new Promise<Route>((resolve) => void page.route("**/fn/what-if", resolve));
  await page.getByRole("textbox", { name: "Time limit" }).fill("2");
  await expect(answer).toHaveCSS("box-shadow", /0px 4px 0px 0px inset/);
  await look(page, "plan-waiting-for-answer");
  await (await asked).continue();
  await expect(answer).toContainText("512 CPU hours");
  await expect(answer).toHaveCSS("box-shadow", "none");
});

test("a waiting job's explanation has its estimate, and the scorecard has Slurm's beside ours", async ({ page, demo }) => {
  await signInAs(page, demo, "manager");
  await page.goto(`${demo.url}/plan/waiting`);
  await page.getByRole("row", { name: /9 in 10/ }).getByRole("link").first().click();
  await link(page, "Why it waits").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Help");
  await expect(page.getByRole("region", { name: "Estimate" })).toContainText(/9 in 10 such jobs start.*Slurm's own guess/s);
  await link(page, "How such estimates turned out").click();
  await expect(page.getByRole("row", { name: /^Slurm, the same jobs/ })).toContainText(/\d%/);
});

test.describe("without wasm", () => {
  test.use({ javaScriptEnabled: false });

  test("a script is posted, and stays out of the address", async ({ page, demo }) => {
    await signInAs(page, demo, "member");
    await page.goto(`${demo.url}/plan`);
    await page.getByText("Deadline, QOS or script").click();
    await page.getByLabel("#SBATCH lines").fill("#!/bin/bash\n#SBATCH -n 3 -t 60\nKEY=secret ./run");
    await button(page, "Work it out").click();
    await expect(page.getByRole("region", { name: "Answer" })).toContainText("3 cores on 1 node");
    expect(page.url()).toBe(`${demo.url}/plan`);
  });

  test("a campaign keeps what was typed, and ends in a script", async ({ page, demo }) => {
    await signInAs(page, demo, "member");
    await page.goto(`${demo.url}/plan/campaign`);
    await page.getByLabel("Seconds each").fill("999999");
    await button(page, "Compare the plans").click();
    await expect(page.getByLabel("Seconds each")).toHaveAccessibleDescription(/Shorten the tasks/);
    await page.getByLabel("Seconds each").fill("120");
    await button(page, "Compare the plans").click();
    await expect(table(page, "Plans").getByRole("row", { name: /^A job for each task/ })).toContainText("10,000");
    await expect(page.getByRole("region", { name: "Answer" })).toContainText("#SBATCH --account=climate");
  });
});

// What each role finds on the first screen of Home, and the one door to help.
import { awake, button, expect, link, signInAs, test } from "../support/test";
import { follow, menu, tour } from "../support/tour";

const FIRST_SCREEN: Record<string, (string | RegExp)[]> = {
  member: [/will never start/, /(was|were) refused/, /died$/, /^Advice:/, /runs out on/],
  lead: ["A manager proposes another time", /runs out on/, "Last 28 days"],
  manager: ["Decisions due", /^(Runs out on|Has run out)/, /of \d+ nodes down/, /reported/i],
  helpdesk: [/late$/, "Your tickets", /of \d+ jobs failed/],
};

for (const [role, texts] of Object.entries(FIRST_SCREEN)) {
  test(`the ${role}'s first screen holds what needs them, on a laptop and on a phone`, async ({ page, demo }) => {
    await signInAs(page, demo, role);
    await awake(page);
    for (const size of [{ width: 1280, height: 800 }, { width: 390, height: 844 }]) {
      await page.setViewportSize(size);
      for (const text of texts) await expect(page.getByRole("main").getByText(text).first()).toBeInViewport({ ratio: 1 });
    }
  });
}

tour("lead", "home and machine", [
  ["home", menu("Home"), "Today"],
  ["machine", menu("Machine"), "Machine"],
  ["help", menu("Help"), "Help"],
  ["help-articles", follow("Articles"), "Articles"],
]);
tour("helpdesk", "home pages", [["home", menu("Home"), "The help desk today"]]);

test("Help answers a question from the articles, and ends in a ticket that has it", async ({ page, demo }) => {
  await signInAs(page, demo, "member");
  await expect(page.getByText(/^\d\.\d\smillion/).first()).toBeVisible();
  await menu("Help")(page);
  const [box, question] = [page.getByLabel("A job's id"), "How much memory should I ask for?"];
  await box.fill("Requested allocation has insufficient balance: 1958996 < 4423680");
  await button(page, "Explain it").click();
  await expect(page.getByRole("article")).toContainText("32,650 hours were available, and the job needed 73,728");
  await box.fill(question);
  await button(page, "Explain it").click();
  await expect(link(page, "How much memory to ask for")).toBeVisible();
  await button(page, "Ask for help").click();
  for (const label of ["Subject", "Description"]) await expect(page.getByLabel(label)).toHaveValue(question);

  for (const path of ["/refusals", "/tickets", "/why/check"]) {
    await page.goto(demo.url + path);
    await expect(page.getByRole("navigation", { name: "Main" }).locator("[aria-current]")).toHaveText("Help");
    await expect(link(page.getByRole("navigation", { name: "Help" }), "Ask")).toBeVisible();
  }
});

test("on a phone a project's members come before its forms", async ({ page, demo }) => {
  await signInAs(page, demo, "lead");
  await page.setViewportSize({ width: 390, height: 844 });
  await page.goto(`${demo.url}/projects/climate/members`);
  await expect(page.getByRole("heading", { name: /^\d+ members$/ })).toBeInViewport();
});

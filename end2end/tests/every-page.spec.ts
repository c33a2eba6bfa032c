// Each page, reached by clicking: wide and on a phone, light and dark.
// With SCREENSHOTS=1 it also saves each view in screenshots/.
import type { Page } from "@playwright/test";
import { awake, button, expect, expectAccessible, link, signInAs, table, test } from "../support/test";

/** A name, the step from the page before, and the heading that it must lead to. */
type Stop = [string, (page: Page) => Promise<unknown>, string | RegExp];

const follow = (name: string) => (page: Page) => link(page.getByRole("main"), name).click();
const menu = (name: string) => (page: Page) => link(page.getByRole("banner"), name).click();
const firstRowOf = (caption: string) => (page: Page) => table(page, caption).locator("tbody a").first().click();

const RECORDS: Stop[] = [
  ["allocations", menu("Allocations"), "Allocations"],
  ["allocation", follow("climate · CPU"), "climate · CPU"],
  ["statement", follow("Statement"), "climate · CPU"],
  ["jobs", follow("Jobs"), "Jobs"],
  ["job", (page) => page.getByRole("row", { name: /Completed/ }).getByRole("link").first().click(), /^Job \d+$/],
  ["projects", menu("Projects"), "Projects"],
  ["project", follow("climate"), "climate"],
  ["queue", menu("Queue"), "Queue"],
  ["refusals", menu("Refusals"), "Refusals"],
  ["refusal", firstRowOf("Refusals, newest first"), /was refused$/],
  ["what-if", menu("What if"), "What if"],
  ["account", (page) => page.getByTitle("Your account").click(), "Your account"],
];

const TOURS: Record<string, Stop[]> = {
  member: [["home", menu("Home"), "Your allocations"], ...RECORDS],
  manager: [
    ["home", menu("Home"), "The centre today"],
    ["new-allocation", follow("New allocation"), "New allocation"],
    ["new-allocation-errors", (page) => button(page, "Review the allocation").click(), "New allocation"],
    ...RECORDS,
    ["unbooked-project", (page) => page.goto(new URL("/projects/comets", page.url()).href), "comets"],
    ["project-settings", follow("Settings"), "Settings of comets"],
    ["categories", (page) => menu("Allocations")(page).then(() => follow("Categories")(page)), "Categories"],
    ["class", (page) => menu("Allocations")(page).then(() => follow("hpc101 · CPU")(page)), "hpc101 · CPU"],
    ["credit", follow("Grant credit"), "hpc101 · CPU"],
    ["partitions", menu("Partitions"), "Partitions"],
    ["partition", follow("standard"), "standard on demo"],
    ["factors", (page) => menu("Partitions")(page).then(() => follow("Charge factors")(page)), "Charge factors"],
  ],
  admin: [
    ["people", menu("People"), "People"],
    ["person", follow("alpaca"), "alpaca"],
    ["run-as", (page) => button(page, "Run as alpaca").click(), "Your allocations"],
    ["home", (page) => button(page, "Stop").click(), "The centre today"],
    ["journal", (page) => menu("People")(page).then(() => follow("Journal")(page)), "Journal"],
    ["api-reference", (page) => page.goto(new URL("/api-reference", page.url()).href), "API reference"],
    ["person-again", (page) => page.goto(new URL("/people/bison", page.url()).href), "bison"],
    ["link", (page) => button(page, "Make a one-time sign-in link").click(), "Sign-in link"],
    ["sign-in", (page) => button(page, "Sign out").click(), "Sign in"],
  ],
};

// Contrast depends on the scheme and layout on the width, so two views cover the four.
const VIEWS = [
  { width: 390, colorScheme: "dark", isChecked: true },
  { width: 390, colorScheme: "light", isChecked: false },
  { width: 1360, colorScheme: "dark", isChecked: false },
  { width: 1360, colorScheme: "light", isChecked: true },
] as const;

for (const [role, tour] of Object.entries(TOURS)) {
  test(`the ${role}'s pages have no console error and no axe violation`, async ({ page, demo }) => {
    await signInAs(page, demo, role);
    for (const [name, step, heading] of tour) {
      await awake(page);
      await Promise.all([page.waitForEvent("load"), step(page)]);
      await expect(page.getByRole("heading", { level: 1 })).toHaveText(heading);
      for (const { width, colorScheme, isChecked } of VIEWS) {
        await page.setViewportSize({ width, height: 800 });
        await page.emulateMedia({ colorScheme });
        if (isChecked) await expectAccessible(page);
        const path = `screenshots/${role}-${name}-${width}-${colorScheme}.png`;
        if (process.env.SCREENSHOTS) await page.screenshot({ path, fullPage: true, caret: "initial" });
      }
    }
  });
}

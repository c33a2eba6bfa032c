// Pages reached by clicking: wide and on a phone, light and dark.
// With SCREENSHOTS=1 a tour also saves each view in screenshots/.
import type { Page } from "@playwright/test";
import { awake, expect, expectAccessible, link, signInAs, table, test } from "./test";

/** A name, the step from the page before, and the heading that it must lead to. */
export type Stop = [string, (page: Page) => Promise<unknown>, string | RegExp];

export const follow = (name: string) => (page: Page) => link(page.getByRole("main"), name).click();
export const menu = (name: string) => (page: Page) => link(page.getByRole("banner"), name).click();
export const firstRowOf = (caption: string) => (page: Page) => table(page, caption).locator("tbody a").first().click();
export const open = (path: string) => (page: Page) => page.goto(new URL(path, page.url()).href);

// Contrast depends on the scheme and layout on the width, so two views cover the four.
const VIEWS = [
  { width: 390, colorScheme: "dark", isChecked: true },
  { width: 390, colorScheme: "light", isChecked: false },
  { width: 1360, colorScheme: "dark", isChecked: false },
  { width: 1360, colorScheme: "light", isChecked: true },
] as const;

/** A page is loaded, or changes in place. */
function arrival(page: Page): Promise<unknown> {
  return Promise.any([page.waitForEvent("load"), page.waitForRequest((request) => request.postData()?.includes('"is_refresh":false') ?? false)]);
}

/** Declares a test that walks these stops in the demo. */
export function tour(role: string, topic: string, stops: Stop[]): void {
  test(`the ${role}'s ${topic} have no console error and no axe violation`, async ({ page, demo }) => {
    await signInAs(page, demo, role);
    for (const [name, step, heading] of stops) {
      await awake(page);
      await Promise.all([arrival(page), step(page)]);
      await expect(page.getByRole("main")).not.toHaveAttribute("aria-busy", "true");
      await expect(page.getByRole("heading", { level: 1 })).toHaveText(heading);
      for (const { width, colorScheme, isChecked } of VIEWS) {
        if (!isChecked && !process.env.SCREENSHOTS) continue;
        await page.setViewportSize({ width, height: 800 });
        await page.emulateMedia({ colorScheme });
        if (isChecked) await expectAccessible(page);
        const path = `screenshots/${role}-${name}-${width}-${colorScheme}.png`;
        if (process.env.SCREENSHOTS) await page.screenshot({ path, fullPage: true, caret: "initial" });
      }
    }
  });
}

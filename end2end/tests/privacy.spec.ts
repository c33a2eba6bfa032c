// An admin gives someone who has left a pseudonym.
import type { Page } from "@playwright/test";
import { button } from "../support/test";
import { follow, open, tour } from "../support/tour";

const confirm = (name: string) => async (page: Page) => {
  await page.getByLabel("Type dodo to confirm").fill(name);
  await button(page, "Pseudonymise dodo for good").click();
};

tour("admin", "personal data", [
  ["privacy", open("/admin/privacy"), "Personal data"],
  ["privacy-disabled", follow("Disabled people"), "People"],
  ["privacy-person", follow("dodo"), "dodo"],
  ["privacy-preview", follow("Pseudonymise…"), "Pseudonymise dodo"],
  ["privacy-sentences", follow("Tick them all"), "Pseudonymise dodo"],
  ["privacy-mistyped", confirm("dod"), "Pseudonymise dodo"],
  ["privacy-done", confirm("dodo"), /^former-\d+$/],
]);

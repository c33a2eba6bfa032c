import { Glewlwyd } from "../support/glewlwyd";
import { Inbox, switchMailOn } from "../support/mail";
import { Portal } from "../support/portal";
import { button, expect, link, look, test } from "../support/test";

test("someone whose provider vouches for no address is told so, and confirms it by mail", async ({ page, request }) => {
  const daemon = await Glewlwyd.prepare();
  const [provider, inbox] = [new Glewlwyd(daemon, request), await Inbox.start()];
  let portal: Portal | undefined;
  try {
    await provider.start();
    portal = await Portal.start("serve", ...provider.flags, ...inbox.flags);
    await switchMailOn(portal);
    await provider.register(portal, "otter");

    const reminder = page.getByText("You get no mail from the portal, because otter@example.edu is not verified.");
    await provider.signOn(page, portal, "otter", "/jobs");
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Jobs");
    await expect(reminder).toBeVisible();
    await page.goto(portal.url);
    await look(page, "unverified-address");
    await link(reminder, "Confirm it").click();
    await button(page, "Send a link to confirm it").click();
    await page.goto((await inbox.next("otter@example.edu", /Confirm/)).link);
    await button(page, "Confirm the address").click();
    await expect(page.locator(".address")).toHaveText("otter@example.eduVerified");

    await button(page, "Sign out").click();
    await provider.signOn(page, portal, "otter", "/");
    await expect(button(page, "Sign out")).toBeVisible();
    await expect(reminder).toHaveCount(0);
  } finally {
    await Promise.all([portal?.stop(), inbox.stop(), daemon.stop()]);
  }
});

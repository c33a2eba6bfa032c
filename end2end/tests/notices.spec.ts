import { Inbox } from "../support/mail";
import { Portal } from "../support/portal";
import { button, expect, expectAccessible, link, table, test } from "../support/test";
import { follow, open, tour } from "../support/tour";

const PASSWORD = "correct horse battery";

tour("lead", "notices", [
  ["notices", open("/notices"), "Notices"],
  ["notice-settings", follow("Mail settings"), "Mail settings"],
]);

tour("admin", "mail pages", [["mail", open("/mail"), "Mail"]]);

test("mail goes out after a preview, and survives an outage and a kill", async ({ page }) => {
  const inbox = await Inbox.start();
  const portal = await Portal.start("serve", ...inbox.flags);
  try {
    const token = portal.run(["token", "grace", "--admin"]).trim();
    const call = async (route: string, body?: object, status = 200) => {
      const [method, path] = route.split(" ");
      const headers = { authorization: `Bearer ${token}` };
      const reply = await fetch(`${portal.url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
      expect(reply.status, `${route}: ${await reply.text()}`).toBe(status);
    };
    const job = { cluster: "lab", user: "grace", account: "astro", partition: "cpu", billing: 4, time_limit_minutes: 60 };
    const refuse = (id: number, account: string) =>
      call("POST /holds", { ...job, job: id, account, started_at: new Date().toISOString() }, 409);
    portal.run(["cluster", "token", "lab"]);
    await call("POST /holds", { ...job, job: 1, started_at: new Date().toISOString() }, 201);
    await call("PATCH /partitions/1", { resource: "cpu" });
    portal.run(["cluster", "enforce", "lab"]);
    await call("PATCH /users/grace", { email: "grace@example.org" });
    await refuse(2, "astro");

    await page.goto(portal.url + new URL(portal.run(["link", "grace"])).pathname);
    for (const field of await page.locator("[type=password]").all()) await field.fill(PASSWORD);
    await page.getByRole("main").getByRole("button").click();
    await expect(async () => {
      await page.goto(`${portal.url}/mail`);
      await expect(table(page, "What would go out")).toContainText("Job 2 was refused in astro", { timeout: 500 });
    }).toPass({ intervals: [100] });
    await button(page, "Send me a test").click();
    expect((await inbox.next("grace@example.org")).subject).toBe("A test from Purser");

    await button(page, "Switch mail on").click();
    const refusal = await inbox.next("grace@example.org");
    expect(refusal.subject).toBe("Job 2 was refused in astro");
    expect(refusal.headers.get("auto-submitted")).toBe("auto-generated");
    expect(refusal.headers.get("mime-version")).toBe("1.0");
    await page.goto(refusal.link);
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Job 2 was refused");

    await page.goto(`${portal.url}/notices`);
    await link(page, "Job 2 was refused in astro").click();
    await page.goto(`${portal.url}/notices?unread=true`);
    await expect(page.getByText("You have read them all.")).toBeVisible();
    await link(page, "Mail settings").click();
    await page.getByLabel("Expiry").selectOption("Daily");
    await button(page, "Save the settings").click();
    await expect(page.getByLabel("Expiry")).toHaveValue("daily");

    await call("POST /projects/astro/members", { people: "second@example.org" });
    await page.goto((await inbox.next("second@example.org")).link);
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("You are invited to astro");
    await expectAccessible(page);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: "screenshots/invitation.png" });
    await button(page, "Join astro").click();
    await expect(page.getByRole("status")).toHaveText("You are a member of astro.");

    await inbox.whileDown(async () => {
      await refuse(3, "astro");
      await refuse(4, "bio");
      await expect(async () => {
        await page.goto(`${portal.url}/mail`);
        await expect(table(page, "Outbox")).toContainText("Connection refused", { timeout: 500 });
      }).toPass({ intervals: [100] });
      await expectAccessible(page);
      await portal.whileKilled(async () => {});
    });
    await inbox.next("grace@example.org", /^Job 4 /);
    expect(inbox.received).toHaveLength(4);
  } finally {
    await portal.stop();
    await inbox.stop();
  }
});

// One project's year, from its lead's first sign-on to its renewal.
import type { Page } from "@playwright/test";
import { Inbox, switchMailOn } from "../support/mail";
import { Portal } from "../support/portal";
import { Provider } from "../support/provider";
import { awake, button, test as base, expect, expectAccessible, link, table } from "../support/test";

interface Centre {
  portal: Portal;
  provider: Provider;
  inbox: Inbox;
}

const test = base.extend<{ centre: Centre }>({
  centre: async ({}, use) => {
    const [provider, inbox] = await Promise.all([Provider.start(), Inbox.start()]);
    const portal = await Portal.start("serve", ...provider.flags, ...inbox.flags);
    await use({ portal, provider, inbox });
    // Stopping runs `purser audit`, which must be clean.
    await portal.stop();
    await Promise.all([provider.stop(), inbox.stop()]);
  },
});

const notice = (page: Page) => page.getByRole("main").getByRole("status").first();
const field = (page: Page, label: string) => page.getByLabel(label, { exact: true });

test("a new lead goes from first sign-on to a renewal", async ({ page, centre: { portal, provider, inbox } }) => {
  const token = portal.run(["token", "boss", "--admin"]).trim();
  const call = (method: string, path: string, body: object) =>
    fetch(`${portal.url}/api/v1${path}`, { method, headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(body) });
  const api = async (method: string, path: string, body: object) => {
    const reply = await call(method, path, body);
    const text = await reply.text();
    expect(reply.ok, text).toBe(true);
    return JSON.parse(text || "{}") as { id: number };
  };
  const become = async (user: string) => {
    await button(page, "Sign out").click();
    await provider.signOn(page, portal, user);
  };
  const hold = (job: number, user: string, minutes: number) => {
    const started_at = new Date(Date.now() - 1000).toISOString().replace(/\.\d+/, "");
    return { cluster: "lab", job, started_at, user, account: "tides", partition: "cpu", billing: 60, time_limit_minutes: minutes };
  };

  await test.step("the centre is set up", async () => {
    await api("POST", "/clusters", { name: "lab" });
    await api("POST", "/partitions", { cluster: "lab", name: "cpu" });
    portal.run(["cluster", "confirm", "lab"]);
    portal.run(["cluster", "enforce", "lab"]);
    for (const name of ["badger", "duck"]) await api("POST", "/users", { name });
    await api("PATCH", "/users/badger", { roles: ["manager"], email: "badger@example.edu" });
    await api("PUT", "/categories/research/rules", { cpu_cap: 60 * 5000, first_percent: 100, carry_over_percent: 20 });
    await switchMailOn(portal);
  });

  await test.step("the lead asks for a project", async () => {
    await provider.signOn(page, portal, "heron");
    await link(page, "ask for a project of your own").click();
    await field(page, "Short name").fill("tides");
    await field(page, "Title").fill("Tides <b>& storms</b>");
    await field(page, "Category").selectOption("research");
    await field(page, "Funding source (optional)").fill("Acorn Foundation");
    await field(page, "Justification").fill("Surges.\n</textarea> is only text.");
    await awake(page);
    await field(page, "Jobs").fill("10");
    await button(page, "Add to the request").click();
    await expect(field(page, "CPU hours")).toHaveValue("7,680");
    await button(page, "Submit the request").click();
    await expect(page.getByRole("alert")).toContainText("leaves room for 5,000 hours of CPU");
    await expect(field(page, "Justification")).toHaveValue("Surges.\n</textarea> is only text.");
    await expectAccessible(page);

    await field(page, "CPU hours").fill("4,000");
    await button(page, "Save as a draft").click();
    await link(page, "Edit and submit").click();
    await button(page, "Submit the request").click();
    await expect(notice(page)).toContainText("Submitted");
  });

  await test.step("the manager asks for changes, and then approves in part", async () => {
    const open = async () => {
      await become("badger");
      await link(page.getByRole("banner"), "Requests").click();
      await link(page, "New project for tides").click();
    };
    await open();
    await field(page, "Reason").fill("How many runs?");
    await button(page, "Ask for changes").click();
    const sentBack = await inbox.next("heron@example.edu", /Changes requested/);
    expect(sentBack.text).toContain("How many runs?");

    await become("heron");
    await page.goto(sentBack.link);
    await link(page, "Edit and submit").click();
    await field(page, "Justification").fill("Five runs of 800 hours.");
    await button(page, "Submit the request").click();

    await open();
    await field(page, "CPU hours").fill("1000");
    await button(page, "Review the approval").click();
    await expect(page.getByRole("group", { name: "Review" })).toContainText("1,000 hours of CPU, 500 GiB");
    await button(page, "Approve").dblclick();
    await expect(page.getByText("Approved in part")).toBeVisible();
    await inbox.next("heron@example.edu", /Approved in part/);
  });

  await test.step("the lead pastes a class list and caps its members", async () => {
    await become("heron");
    await expect(page.getByRole("article").filter({ hasText: "tides · CPU" })).toContainText("1,000 CPU hours available");
    await page.goto(`${portal.url}/projects/tides/members`);
    await field(page, "User names or e-mail addresses").fill("Name\tLogin\tE-mail\nDuck One\tduck\t\nGoose Two\tgoose\tgoose@example.edu");
    await button(page, "Review the list").click();
    await expect(page.getByRole("group", { name: "Review" })).toContainText(/added: duck\..*invited: goose\./);
    await button(page, "Add them").click();
    await field(page, "Whom").selectOption({ label: "Each member who does not lead" });
    await field(page, "Or a share (%)").fill("5");
    await button(page, "Set the cap").click();
    await expect(table(page, "Members").getByRole("row", { name: /duck/ })).toContainText("50");

    const invitation = await inbox.next("goose@example.edu", /invited/);
    await become("goose");
    await page.goto(invitation.link);
    // Signing on takes the invitation up within seconds, which may be sooner than the link.
    if (await button(page, "Join tides").isVisible()) await button(page, "Join tides").click();
    await expect(page.getByRole("main")).toContainText("tides");
  });

  await test.step("the capped member is refused, and sees why", async () => {
    const refused = await call("POST", "/holds", hold(1, "duck", 51));
    expect([refused.status, await refused.json()]).toMatchObject([409, { code: "member_cap" }]);
    await become("duck");
    await page.getByRole("link", { name: /was refused/ }).click();
    await expect(page.getByRole("main")).toContainText("Your share of the allocation has insufficient balance: 3000 < 3060");
  });

  await test.step("the lead is warned by mail, and renews", async () => {
    const { cluster, ...run } = hold(2, "heron", 800);
    await api("POST", "/holds", { cluster, ...run });
    const ended = { ...run, state: "COMPLETED", elapsed_seconds: 800 * 60 };
    await api("POST", `/clusters/${cluster}/runs`, { runs: [ended] });
    const warning = await inbox.next("heron@example.edu", /75%/);

    await become("heron");
    await page.goto(warning.link);
    await link(page, "Renew").click();
    await field(page, "CPU hours").fill("3000");
    await field(page, "Justification").fill("The second year.");
    await button(page, "Submit the request").click();

    await become("badger");
    await link(page.getByRole("banner"), "Requests").click();
    await page.getByLabel("Choose Renewal for tides").check();
    await button(page, "Approve the chosen").click();
    await button(page, "Approve 1 request").click();
    await expect(notice(page)).toHaveText("Approved 1 request.");
    expect((await inbox.next("heron@example.edu", /Approved: Renewal/)).text).toContain("20% of the CPU");
    await page.goto(`${portal.url}/projects/tides`);
    await expect(table(page, "Allocations").getByRole("row", { name: /CPU.*Not started/ })).toContainText("3,000");
  });
});

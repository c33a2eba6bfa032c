// Signing in, against a real identity provider and a real mail server.
import type { Page } from "@playwright/test";
import { TOTP } from "otpauth";
import { Inbox, switchMailOn } from "../support/mail";
import { Portal } from "../support/portal";
import { CLIENT, Provider } from "../support/provider";
import { test as base, button, download, expect, link, look, table } from "../support/test";
import { menu, open, tour } from "../support/tour";

const PASSWORD = "a long enough phrase";

const test = base.extend<{ provider: Provider; inbox: Inbox }>({
  provider: async ({}, use) => {
    const provider = await Provider.start();
    await use(provider);
    await provider.stop();
  },
  inbox: async ({}, use) => {
    const inbox = await Inbox.start();
    await use(inbox);
    await inbox.stop();
  },
});

const heading = (page: Page) => page.getByRole("heading", { level: 1 });

async function submit(page: Page, fields: Record<string, string>, action: string): Promise<void> {
  for (const [label, text] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(text);
  await Promise.all([page.waitForEvent("load"), button(page, action).click()]);
}

async function createAdmin(page: Page, portal: Portal): Promise<void> {
  await page.goto(/http\S+welcome\S+/.exec(portal.greeting)![0]);
  await submit(page, { "User name": "boss", "New password": PASSWORD, "The same again": PASSWORD }, "Create the admin");
}

test("an admin sets up a provider, and it becomes the only way in", async ({ page, empty, provider, consoleErrors }) => {
  const toProvider = async (from = "/sign-in") => {
    await page.goto(empty.url + from);
    await link(page, "Sign in with Example University").click();
  };
  const expectRefusal = async (words: string) => {
    await expect(page.getByRole("main")).toContainText(words);
    await expect(button(page, "Sign out")).toHaveCount(0);
    await expect.poll(() => consoleErrors.splice(0).join()).toMatch(/^[^,]*status of 409[^,]*$/);
  };

  await test.step("a wrong issuer is named, and the secret is never shown", async () => {
    await createAdmin(page, empty);
    await page.goto(`${empty.url}/admin/sign-on`);
    const fields = {
      "Name on the button": "Example University",
      "Client id": CLIENT.id,
      "Client secret": CLIENT.secret,
      Scopes: "profile email campus",
      "Claim with the user name": "eppn",
      "Its ending (optional)": "@example.edu",
    };
    await submit(page, { ...fields, Issuer: `${provider.issuer}/` }, "Check and save the provider");
    await expect(page.getByRole("alert")).toContainText("unexpected issuer");
    expect(await page.content()).not.toContain("odd:signs");
    await expect(page.getByRole("alert")).toContainText("Enter the client secret again");
    await submit(page, { Issuer: provider.issuer }, "Check and save the provider");
    await expect(page.getByRole("group", { name: "Review" })).toContainText("saved as a public client");
    await submit(page, {}, "Go back");
    await submit(page, { "Client secret": CLIENT.secret }, "Check and save the provider");
    await expect(page.getByRole("status")).toContainText("Example University answers");
    expect(await page.content()).not.toContain("odd:signs");
    await submit(page, { "Client id": "another" }, "Check and save the provider");
    await expect(page.getByRole("group", { name: "Review" })).toContainText("secret will be deleted");
    await look(page, "sign-on-secret");
    await submit(page, {}, "Sign out");
    await look(page, "sign-on-choice");
  });

  await test.step("a newcomer gets an account, and arrives where they were going", async () => {
    // In loose forms, as some providers send them.
    provider.claims.otter = { name: ["Olive Otter"], preferred_username: "boss", email_verified: "true" };
    await toProvider("/account");
    await provider.logIn(page, "otter");
    await expect(page.getByRole("main")).toContainText("Olive Otter · otter");
    await expect(page.locator(".address")).toHaveText("otter@example.eduVerified");
    await submit(page, {}, "Sign out");
  });

  await test.step("neither a name nor an unverified address opens another's account", async () => {
    provider.claims.heir = { eppn: "otter@example.edu" };
    provider.claims.guest = { eppn: "otter@elsewhere.example", email: "otter@example.edu", email_verified: false };
    for (const [login, words] of [["heir", "connected to another account"], ["guest", "no usable eppn"], ["boss", "is not connected"]]) {
      await toProvider();
      await provider.logIn(page, login);
      await expectRefusal(words);
    }
    await look(page, "sign-on-refused");
    await toProvider();
    await button(page, "Cancel").click();
    await expectRefusal("cancelled");
  });

  await test.step("an answer to another request is refused", async () => {
    for (const [parameter, words] of [["state", "did not begin in this browser"], ["nonce", "did not answer as it should"], ["code_challenge", "did not answer as it should"]]) {
      const request = new URL((await page.request.get(`${empty.url}/sign-on`, { maxRedirects: 0 })).headers().location);
      expect(request.searchParams.get("code_challenge_method")).toBe("S256");
      request.searchParams.set(parameter, "A".repeat(43));
      await page.goto(request.href);
      await provider.logIn(page, "otter");
      await expectRefusal(words);
    }
  });

  await test.step("passwords go once the admin is connected", async () => {
    const switchOff = async () => {
      await page.goto(`${empty.url}/admin/sign-on`);
      await page.getByLabel("People can sign in with a password").uncheck();
      await submit(page, {}, "Save the rules");
      await submit(page, {}, "Apply the rules");
    };
    await page.goto(`${empty.url}/sign-in`);
    await submit(page, { "User name": "boss", Password: PASSWORD }, "Sign in");
    await switchOff();
    await expect(page.getByRole("alert")).toContainText("Connect your own account");
    await page.goto(`${empty.url}/account`);
    await submit(page, {}, "Connect to Example University");
    await expect(page.getByRole("alert")).toContainText("Enter your present password");
    await page.locator("#identity").getByLabel("Present password").fill(PASSWORD);
    await submit(page, {}, "Connect to Example University");
    await link(page, "Continue").click();
    await provider.logIn(page, "b.badger");
    await expect(page.getByRole("status")).toHaveText("Your account is connected.");
    await look(page, "sign-on-account");
    await switchOff();
    await expect(heading(page)).toHaveText("Sign in");
    await expect(page.getByLabel("Password")).toHaveCount(0);
    await provider.signOn(page, empty, "b.badger");
    await expect(page.getByTitle("Your account")).toHaveText("boss");
  });

  await test.step("a disabled user stays out, and the log tells it all", async () => {
    await page.goto(`${empty.url}/people/otter`);
    await submit(page, {}, "Disable the account");
    await look(page, "sign-on-person");
    await submit(page, {}, "Disable otter");
    await page.goto(`${empty.url}/journal`);
    await submit(page, { Words: "OTTER" }, "Search");
    await expect(table(page, "Audit log, newest first").locator("tbody tr")).toHaveText([/boss.*Disabled the user otter/, /Connected otter/, /Created the user otter/]);
    expect((await download(page, link(page, "CSV"))).map((it) => it.actor)).toEqual(["boss", "otter", "(system)"]);
    await submit(page, {}, "Sign out");
    await toProvider();
    await provider.logIn(page, "otter");
    await expectRefusal("otter is disabled");
  });
});

test("staff need their app, also after a reset by mail", async ({ page, inbox }) => {
  const portal = await Portal.start("serve", ...inbox.flags, "--staff-totp", "on");
  try {
    await switchMailOn(portal);
    await createAdmin(page, portal);
    await expect(heading(page)).toHaveText("Set up an authenticator app");
    await look(page, "sign-on-enrol");
    const app = new TOTP({ secret: await page.locator(".secret").innerText() });
    await submit(page, { Code: "12345" }, "Set up the app");
    await submit(page, { Code: app.generate() }, "Set up the app");
    const recoveryCodes = (await page.locator(".secret").innerText()).split("\n");
    expect(recoveryCodes).toHaveLength(10);
    await look(page, "sign-on-recovery-codes");

    await page.goto(`${portal.url}/account`);
    await page.locator("#email").getByLabel("Present password").fill(PASSWORD);
    await submit(page, { "Your address": "boss@example.org" }, "Send a link to confirm it");
    await page.goto((await inbox.next("boss@example.org", /Confirm/)).link);
    await submit(page, {}, "Confirm the address");
    await submit(page, {}, "Sign out");

    await link(page, "First time here, or forgotten your password?").click();
    await submit(page, { "User name or e-mail address": "Boss@example.org" }, "Mail me a link");
    await look(page, "sign-on-forgotten");
    await page.goto((await inbox.next("boss@example.org", /new password/)).link);
    await submit(page, { "New password": `${PASSWORD}!`, "The same again": `${PASSWORD}!` }, "Set the password");
    await expect(heading(page)).toHaveText("Enter your code");
    await look(page, "sign-on-code");
    await page.goto(`${portal.url}/admin`);
    await submit(page, { "User name": "boss", Password: `${PASSWORD}!` }, "Sign in");
    await submit(page, { Code: app.generate({ timestamp: Date.now() + 30_000 }) }, "Sign in");
    await expect(heading(page)).toHaveText("Admin");

    await submit(page, {}, "Sign out");
    await submit(page, { "User name": "boss", Password: `${PASSWORD}!` }, "Sign in");
    await submit(page, { Code: recoveryCodes[0] }, "Sign in");
    await expect(page.getByRole("status")).toContainText("9 recovery codes left");
    await page.goto(`${portal.url}/account/authenticator`);
    await submit(page, { "Present password": `${PASSWORD}!`, Code: recoveryCodes[1] }, "Remove the app");
    await expect(heading(page)).toHaveText("Set up an authenticator app");
    await expect(page.locator(".secret")).not.toHaveText(app.secret.base32);
  } finally {
    await portal.stop();
  }
});

tour("admin", "admin pages", [
  ["admin", menu("Admin"), "Admin"],
  ["sign-on", (page) => page.getByRole("link", { name: /^Signing in/ }).click(), "Signing in"],
  ["tasks", open("/admin/tasks"), "Background tasks"],
  ["tokens", open("/admin/tokens"), "API tokens"],
  ["clusters", open("/admin/clusters"), "Clusters"],
]);

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { createTransport } from "nodemailer";
import { SMTPServer } from "smtp-server";
import { Inbox, switchMailOn } from "../support/mail";
import { binary, Portal } from "../support/portal";
import { awake, button, expect, link, look, signInAs, table, test } from "../support/test";
import { follow, open, tour } from "../support/tour";

const PASSWORD = "correct horse battery";

tour("member", "tickets", [
  ["own-tickets", open("/tickets"), "Your tickets"],
  ["ask", follow("Ask for help"), "Ask for help"],
]);

tour("helpdesk", "desk pages", [
  ["desk", open("/tickets"), "Help desk"],
  ["ticket", follow("Refused, and the paper is due tomorrow"), /^Refused/],
  ["desk-dashboard", open("/desk/dashboard"), "Dashboard"],
]);

/** The site's mail server: it pipes each mail to `purser desk receive`. */
async function startMailServer(portal: Portal): Promise<{ server: SMTPServer; port: number }> {
  const server = new SMTPServer({
    disabledCommands: ["STARTTLS", "AUTH"],
    disableReverseLookup: true,
    onData: (stream, { envelope }, answer) => {
      const deliver = (mail: string) => portal.run(["desk", "receive", "--recipient", envelope.rcptTo[0].address], mail);
      text(stream).then(deliver).then(() => answer(), answer);
    },
  });
  const socket = server.listen(0, "127.0.0.1");
  await once(socket, "listening");
  return { server, port: (socket.address() as AddressInfo).port };
}

test("a refused job goes through a ticket, triage, a note, a mailed reply and a refund", async ({ page, browser }) => {
  const inbox = await Inbox.start();
  const portal = await Portal.start("serve", ...inbox.flags);
  const { server, port } = await startMailServer(portal);
  const desk = await (await browser.newContext()).newPage();
  try {
    const headers = { authorization: `Bearer ${portal.run(["token", "grace", "--admin"]).trim()}` };
    const call = async (route: string, body?: object) => {
      const [method, path] = route.split(" ");
      const reply = await fetch(`${portal.url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
      return { status: reply.status, body: (await reply.json().catch(() => ({}))) as Record<string, unknown> };
    };
    const succeed = async (route: string, body: object) => {
      const reply = await call(route, body);
      expect(reply.status, `${route}: ${JSON.stringify(reply.body)}`).toBeLessThan(300);
    };
    const hoursAgo = (hours: number) => new Date(Date.now() - hours * 3_600_000).toISOString().slice(0, 19);
    const history = `JobID|User|Account|Partition|State|Start|End|ElapsedRaw|AllocTRES\n1|ada|astro|cpu|FAILED|${hoursAgo(3)}|${hoursAgo(2)}|3600|billing=8,cpu=8\n`;
    portal.run(["import", "sacct", "-", "--cluster", "lab", "--timezone", "UTC"], history);
    await succeed("PATCH /partitions/1", { resource: "cpu" });
    const period = { starts_at: `${hoursAgo(48)}Z`, ends_at: `${hoursAgo(-4800)}Z` };
    await succeed("POST /allocations", { project: "astro", resource: "cpu", category: "research", amount: 600, reason: "Award", ...period });
    portal.run(["cluster", "enforce", "lab"]);
    await succeed("POST /users", { name: "robin" });
    await succeed("PATCH /users/robin", { email: "robin@example.org", roles: ["helpdesk"] });
    await succeed("PATCH /users/ada", { email: "ada@example.org" });
    await succeed("PUT /desk/settings", { ...(await call("GET /desk/settings")).body, address: "help@example.org" });
    await switchMailOn(portal);
    const job = { cluster: "lab", user: "ada", account: "astro", partition: "cpu", billing: 6, time_limit_minutes: 60 };
    const start = (id: number) => call("POST /holds", { ...job, job: id, started_at: `${hoursAgo(0)}Z` });
    expect((await start(2)).status).toBe(409);
    for (const [user, tab] of [["ada", page], ["robin", desk]] as const) {
      await tab.goto(portal.url + new URL(portal.run(["link", user])).pathname);
      for (const field of await tab.locator("[type=password]").all()) await field.fill(PASSWORD);
      await tab.getByRole("main").getByRole("button").click();
      await expect(button(tab, "Sign out")).toBeVisible();
    }

    await page.goto(`${portal.url}/refusals/1`);
    await link(page.getByRole("main"), "Ask for help").click();
    await expect(page.getByLabel("Subject")).toHaveValue("Job 2 was refused");
    await expect(page.getByRole("region", { name: "Suggestions" })).toContainText("Not enough credit");
    await page.getByLabel("Description").fill("Job 1 ate my credit:\n\n```\nsrun ./model\n```");
    await page.getByLabel("Production affected?").selectOption("Yes");
    await page.getByLabel("Attachments").setInputFiles({ name: "run.log", mimeType: "text/html", buffer: Buffer.from("<b>log</b>") });
    await button(page, "Send to the help desk").click();
    await expect(page.locator(".prose pre")).toHaveText("srun ./model");
    await inbox.next("ada@example.org", /^\[Ticket 1\] Job 2 was refused$/);
    expect((await inbox.next("robin@example.org", /^\[Ticket 1\]/)).text).toMatch(/ate my credit[^]*Diagnosis: .*balance/);

    await desk.goto(`${portal.url}/tickets?view=unassigned`);
    await awake(desk);
    await desk.keyboard.press("j");
    await desk.keyboard.press("Enter");
    await expect(desk.getByRole("main")).toContainText("insufficient balance: 120 < 360");
    await expect(desk.getByLabel("Priority")).toHaveValue("high");
    await expect(desk.getByLabel("Category")).toHaveValue("credit");
    const [log] = await Promise.all([desk.waitForEvent("download"), link(desk, "run.log").click()]);
    expect(readFileSync(await log.path(), "utf8")).toBe("<b>log</b>");
    await desk.getByLabel("Assignee").selectOption("robin");
    await desk.getByLabel("Tags").fill("lustre");
    await button(desk, "Save").click();
    await expect(desk.getByRole("main")).toContainText("Assigned it to robin");
    await awake(desk);
    await desk.keyboard.press("n");
    await desk.keyboard.type("Our file system broke job 1");
    await button(desk, "Add the note").click();
    await expect(desk.getByRole("status")).toHaveText("The note is added.");
    await desk.getByLabel("Reply", { exact: true }).fill("When did job 1 stop writing?");
    await desk.locator("#reply-attachments").setInputFiles({ name: "probe.sh", mimeType: "text/plain", buffer: Buffer.from("lfs df") });
    await button(desk, "Send and wait for the user").click();

    const question = await inbox.next("ada@example.org", /^\[Ticket 1\]/);
    expect(question.text).toContain("When did job 1 stop writing?");
    expect(question.files).toEqual({ "probe.sh": "lfs df" });
    await desk.getByLabel("Reply", { exact: true }).fill("The fault was ours.");
    await createTransport({ host: "127.0.0.1", port }).sendMail({
      from: "Ada <ada@example.org>",
      to: (question.headers.get("reply-to") as { text: string }).text,
      subject: `Re: ${question.subject}`,
      inReplyTo: question.headers.get("message-id") as string,
      text: `Après dix minutes.\n\nOn 7 Jan 2030, Purser wrote:\n${question.text.replace(/^/gm, "> ")}`,
      html: "<p>Après dix minutes.</p>",
      attachments: [{ filename: "screen.png", content: await page.screenshot({ clip: { x: 0, y: 0, width: 90, height: 60 }, caret: "initial" }) }],
    });
    expect((await inbox.next("robin@example.org", /^\[Ticket 1\]/)).text).toContain("Après dix minutes.");
    await button(desk, "Send and resolve").click();
    await expect(desk.getByRole("alert")).toContainText("ada wrote on ticket 1 meanwhile");
    await expect(desk.getByLabel("Reply", { exact: true })).toHaveValue("The fault was ours.");
    await expect(desk.locator(".mailed")).toHaveText("Après dix minutes.");
    await expect(desk.getByText("Purser wrote:")).toBeHidden();
    await desk.getByRole("link", { name: "screen.png" }).scrollIntoViewIfNeeded();
    await expect(desk.locator(".attachments img")).toHaveJSProperty("naturalWidth", 90);

    await awake(desk);
    await desk.getByText("Refund a job").click();
    await desk.getByLabel("Hours").fill("8");
    await desk.getByLabel("Reason").fill("Our file system failed");
    await button(desk, "Review the refund").click();
    await desk.getByRole("button", { name: /^Refund 8/ }).click();
    await expect(table(desk, "Balances").getByRole("cell").last()).toHaveText("10");
    await expect(desk.getByLabel("Reply", { exact: true })).toHaveValue("The fault was ours.");
    await button(desk, "Send and resolve").click();
    await expect(desk.getByRole("status")).toHaveText("Your reply is sent.");
    await awake(desk);
    await expect(desk.getByLabel("Reply", { exact: true })).toBeEmpty();
    expect((await inbox.next("ada@example.org", /^\[Ticket 1\]/)).text).toMatch(/Refunded 8.* for job 1/);
    const last = await inbox.next("ada@example.org", /^\[Ticket 1\]/);
    expect((await start(3)).status).toBe(201);

    await page.goto(last.link);
    await expect(page.getByRole("main")).toContainText("Resolved the ticket");
    expect((await page.content()) + inbox.received.map((it) => it.text).join()).not.toContain("broke job 1");
    await button(page, "Reopen").click();
    await expect(page.getByRole("status")).toHaveText("The ticket is open again.");
  } finally {
    await desk.context().close();
    server.close();
    await portal.stop();
    await inbox.stop();
  }
});

test("suggestions follow the typing, and a consultant answers an incident at once", async ({ page, demo }) => {
  await signInAs(page, demo, "member");
  await page.goto(`${demo.url}/tickets/new`);
  await awake(page);
  await page.getByLabel("Error text").fill("slurmstepd: error: Detected 1 oom_kill event in StepId=9.batch.");
  for (const offer of ["Out of memory", "How much memory to ask for", "My job is killed after a few minutes"]) {
    await expect(page.getByRole("region", { name: "Suggestions" })).toContainText(offer);
  }

  await signInAs(page, demo, "helpdesk");
  await page.goto(`${demo.url}/tickets`);
  await link(page, "Answer them together").click();
  await page.getByLabel("Reply", { exact: true }).fill("A switch failed, {name}.");
  await button(page, "Send and keep open").click();
  await page.getByLabel("Words or number").fill("switch");
  await button(page, "Search").click();
  await expect(table(page, "Tickets").locator("tbody tr")).toHaveCount(3);
  await page.getByText("Save this filter").click();
  await page.getByLabel("Name", { exact: true }).fill("Switches");
  await button(page, "Save the filter").click();
  await expect(link(page, "Switches")).toHaveAttribute("aria-current", "true");
  await awake(page);
  for (const key of "jxjx") await page.keyboard.press(key);
  await page.getByLabel("Set the state").selectOption("Resolved");
  await button(page, "Change the selected").click();
  await expect(table(page, "Tickets").getByText("Resolved")).toHaveCount(2);

  await link(page, "Job died with a node failure").click();
  await awake(page);
  const colleague = await page.context().newPage();
  await colleague.goto(page.url());
  await colleague.getByLabel("Priority").selectOption("Low");
  await button(colleague, "Save").click();
  await expect(colleague.getByRole("status")).toHaveText("The ticket is changed.");
  await colleague.close();
  await page.getByLabel("Tags").fill("network");
  await button(page, "Save").click();
  await expect(page.getByLabel("Priority")).toHaveValue("low");
  await awake(page);
  await link(page, "Refunded").click();
  await expect(page.getByLabel("Reply", { exact: true })).toHaveValue(/^Hello [^{]+the fault was ours/);
  await link(page, "Make it an article").click();
  await page.getByLabel("Text").fill("A switch failed.");
  await button(page, "Publish").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Job died with a node failure");

  await page.goto(`${demo.url}/tickets?q=summer`);
  await link(page, "An account for a summer student").click();
  await page.getByText("The sender has an account").click();
  await page.getByLabel("User name", { exact: true }).fill("fox");
  await button(page, "File it under this user").click();
  await expect(link(page, "fox")).toBeVisible();
  await button(page, "Close as spam").click();
  await expect(page.getByLabel("Tags")).toHaveValue("spam");
});

test("sproject ticket shows what it has gathered, and sends no secret", ({ demo }) => {
  const env = { PURSER_URL: demo.url, PURSER_TOKEN: demo.identity("member").token, LOADEDMODULES: "gcc/13", SLURM_JWT: "hunter2" };
  const sproject = (...words: string[]) =>
    execFileSync(resolve(dirname(binary), "sproject"), words, { env, cwd: demo.data, encoding: "utf8", stdio: "pipe" });
  const { label } = (JSON.parse(sproject("api", "GET", "/jobs?user=otter&limit=1")) as { items: { label: string }[] }).items[0];
  writeFileSync(join(demo.data, `slurm-${label}.out`), "cp: error writing 'a': Disk quota exceeded\n");
  writeFileSync(join(demo.data, "job.sh"), "#!/bin/bash\nexport HF_TOKEN=hunter2\nsrun ./model\n");
  writeFileSync(join(demo.data, "input.nml"), "steps = 3\n");
  const request = ["ticket", "--job", label, "--script", "job.sh", "--message", "No output", "--attach", "input.nml"];
  expect(() => sproject(...request)).toThrow(/Nothing is sent. Without a terminal, give --yes/);

  const shown = sproject(...request, "--yes");
  const ticket = sproject("api", "GET", `/tickets/${/Opened ticket (\d+)/.exec(shown)?.[1]}`);
  for (const it of [shown, ticket]) {
    for (const part of [`Job ${label}`, "gcc/13", "srun ./model", "Disk quota exceeded", "disk-quota", "input.nml"]) expect(it).toContain(part);
    for (const secret of ["hunter2", env.PURSER_TOKEN]) expect(it).not.toContain(secret);
  }
});

test("a consultant undoes a merge, removes a reader, and hears that no mail went", async ({ page, demo }) => {
  const post = async (role: "member" | "lead" | "helpdesk", path: string, body: string) => {
    const headers = { authorization: `Bearer ${demo.identity(role).token}` };
    const reply = await fetch(`${demo.url}/api/v1${path}`, { method: "POST", headers, body });
    return (await reply.json()) as { id: number; ticket: number };
  };
  const own = await post("member", "/tickets", JSON.stringify({ subject: "Apples", body: "Red", shared: true, project: "climate" }));
  const { ticket } = await post("helpdesk", "/desk/mail", "From: kim@far.test\nSubject: Pears\n\nGreen");
  const merge = async () => {
    await page.goto(`${demo.url}/tickets/${own.id}`);
    await page.getByText("Merge into another").click();
    await page.getByLabel("Number of the ticket that stays").fill(String(ticket));
    await button(page, "Review the merge").click();
    await expect(page.getByRole("group", { name: "Review" })).toContainText("kim@far.test, the members of climate");
    await button(page, `Merge into ticket ${ticket}`).click();
  };
  await signInAs(page, demo, "helpdesk");
  await merge();
  await page.getByText("Undo the last merge").click();
  await button(page, `Part ticket ${own.id} from this one`).click();
  await page.getByText("Remove a reader").click();
  await page.getByText("Split", { exact: true }).click();
  await look(page, "ticket-unmerge");
  await button(page, "Undo the merge").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Apples");

  await page.goto(`${demo.url}/tickets/${ticket}`);
  await button(page, "Close as spam").click();
  await button(page, "Not spam").click();
  await page.getByLabel("Reply", { exact: true }).fill("Which job?");
  await button(page, "Send and wait for the user").click();
  await expect(page.getByRole("status")).toContainText("No mail went, because mail is switched off. kim@far.test has no account");
  await look(page, "ticket-not-mailed");

  await merge();
  await page.getByText("Remove a reader").click();
  await page.getByLabel("Reader", { exact: true }).selectOption("kim@far.test");
  await button(page, "Take them off the ticket").click();
  await expect(page.getByRole("status")).toContainText("kim@far.test is taken off the ticket.");
});

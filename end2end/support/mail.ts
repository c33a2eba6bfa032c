// A real SMTP server on loopback, and what it has received.
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { expect } from "@playwright/test";
import { type Headers, simpleParser } from "mailparser";
import { SMTPServer } from "smtp-server";
import type { Portal } from "./portal";

const LOGIN = { username: "purser", password: "p@ss word" };

export interface Mail {
  /** The envelope's recipients, joined by commas. */
  to: string;
  subject: string;
  text: string;
  /** The first address in its text. */
  link: string;
  headers: Headers;
  /** The text of each attachment, by its name. */
  files: Record<string, string>;
}

export class Inbox {
  readonly received: Mail[] = [];
  private readonly taken = new Set<Mail>();
  private server?: SMTPServer;
  private port = 0;

  static async start(): Promise<Inbox> {
    const inbox = new Inbox();
    await inbox.listen();
    return inbox;
  }

  /** For `purser serve` or `purser demo`. */
  get flags(): string[] {
    const login = `${LOGIN.username}:${encodeURIComponent(LOGIN.password)}`;
    return ["--smtp", `smtp://${login}@127.0.0.1:${this.port}`, "--mail-from", "Purser <purser@example.org>"];
  }

  /** Waits for a mail that no earlier call has returned. */
  async next(to: string, subject = /./): Promise<Mail> {
    const find = () => this.received.find((it) => it.to === to && subject.test(it.subject) && !this.taken.has(it));
    const message = `a mail to ${to} about ${subject}`;
    await expect.poll(find, { message, timeout: 60_000, intervals: [100] }).toBeDefined();
    const mail = find()!;
    this.taken.add(mail);
    return mail;
  }

  /** An outage: connections are refused meanwhile. */
  async whileDown(meanwhile: () => Promise<void>): Promise<void> {
    await this.stop();
    try {
      await meanwhile();
    } finally {
      await this.listen();
    }
  }

  async stop(): Promise<void> {
    await new Promise<void>((closed) => this.server?.close(closed));
  }

  private async listen(): Promise<void> {
    this.server = new SMTPServer({
      disabledCommands: ["STARTTLS"],
      disableReverseLookup: true,
      closeTimeout: 500,
      onAuth: ({ username, password }, _, answer) => {
        const isKnown = username === LOGIN.username && password === LOGIN.password;
        answer(isKnown ? null : new Error("Unknown login"), { user: username });
      },
      onData: (stream, { envelope }, answer) => {
        const to = envelope.rcptTo.map((it) => it.address).join();
        simpleParser(stream).then(({ subject = "", text = "", headers, attachments }) => {
          const files = Object.fromEntries(attachments.map((it) => [it.filename ?? "", it.content.toString()]));
          this.received.push({ to, subject, text, link: /https?:\/\/\S+/.exec(text)?.[0] ?? "", headers, files });
          answer();
        }, answer);
      },
    });
    // A portal that is killed resets its connection.
    this.server.on("error", () => {});
    const socket = this.server.listen(this.port, "127.0.0.1");
    await once(socket, "listening");
    this.port = (socket.address() as AddressInfo).port;
  }
}

/** Looks at what would go out and switches mail on, as an admin called `postmaster`. */
export async function switchMailOn(portal: Portal): Promise<void> {
  const headers = { authorization: `Bearer ${portal.run(["token", "postmaster", "--admin"]).trim()}` };
  const url = `${portal.url}/api/v1/mail`;
  await expect(async () => {
    const { fingerprint } = (await (await fetch(`${url}/preview`, { headers })).json()) as { fingerprint: string };
    const reply = await fetch(url, { method: "PUT", headers, body: JSON.stringify({ on: true, seen: fingerprint }) });
    expect(reply.status, await reply.text()).toBe(200);
  }).toPass({ timeout: 10_000 });
}

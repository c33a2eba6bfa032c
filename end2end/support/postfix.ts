// A Postfix that is strict about the greeting, and holds all that it accepts in its queue.
import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { test } from "@playwright/test";
import { Daemon } from "./daemon";

export class Postfix {
  private constructor(readonly daemon: Daemon) {}

  static async start(): Promise<Postfix> {
    test.skip(process.getuid?.() !== 0 && !process.env.CI, "Only root can start Postfix");
    const daemon = await Daemon.prepare("/usr/sbin/postfix");
    const { folder } = daemon;
    const literals = daemon.write("literals", "/^\\[/ REJECT Greet with a name\n");
    const settings = {
      compatibility_level: "3.6",
      myhostname: "relay.example.org",
      queue_directory: `${folder}/queue`,
      data_directory: `${folder}/data`,
      maillog_file: `${folder}/log`,
      maillog_file_prefixes: folder,
      inet_interfaces: "127.0.0.1",
      inet_protocols: "ipv4",
      mynetworks: "127.0.0.1",
      mydestination: "",
      alias_maps: "",
      smtpd_peername_lookup: "no",
      smtpd_helo_required: "yes",
      smtpd_helo_restrictions: `reject_invalid_helo_hostname reject_non_fqdn_helo_hostname check_helo_access regexp:${literals}`,
      smtpd_sender_restrictions: "reject_non_fqdn_sender",
      smtpd_data_restrictions: "reject_unauth_pipelining check_client_access static:HOLD",
      strict_rfc821_envelopes: "yes",
    };
    daemon.write("main.cf", Object.entries(settings).map(([name, value]) => `${name} = ${value}\n`).join(""));
    // There is no service that could deliver anything.
    const services = [
      `${daemon.address} inet n - n - - smtpd`,
      "cleanup unix n - n - 0 cleanup",
      "rewrite unix - - n - - trivial-rewrite",
      "proxymap unix - - n - - proxymap",
      "anvil unix - - n - 1 anvil",
      "showq unix n - n - - showq",
      "postlog unix-dgram n - n - 1 postlogd",
    ];
    daemon.write("master.cf", `${services.join("\n")}\n`);
    mkdirSync(`${folder}/queue`);
    await daemon.start("-c", folder, "start-fg");
    return new Postfix(daemon);
  }

  /** The header and the text of each message that it has accepted. */
  held(): string[] {
    const ids = this.run("postqueue", "-j").split("\n").filter(Boolean).map((it) => JSON.parse(it) as { queue_id: string; queue_name: string });
    return ids.filter((it) => it.queue_name === "hold").map((it) => this.run("postcat", "-bhq", it.queue_id));
  }

  stop(): Promise<void> {
    return this.daemon.stop(() => this.run("postfix", "stop"));
  }

  private run(program: string, ...words: string[]): string {
    return execFileSync(`/usr/sbin/${program}`, ["-c", this.daemon.folder, ...words], { encoding: "utf8", stdio: "pipe" });
  }
}

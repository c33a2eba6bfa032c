import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { Daemon, freePort } from "../support/daemon";
import { Portal } from "../support/portal";
import { expect, test } from "../support/test";

const ALERTS = resolve("../packaging/alerts.yml");

const promtool = (words: string[], input = "") => execFileSync("promtool", words, { input, encoding: "utf8", stdio: "pipe" });

test("Prometheus scrapes each metric that the packaged alerts name, and they fire when they should", async () => {
  const prometheus = await Daemon.prepare("/usr/bin/prometheus");
  let portal: Portal | undefined;
  try {
    promtool(["check", "rules", ALERTS]);
    promtool(["test", "rules", "tests/alerts.test.yml"]);

    const target = `127.0.0.1:${await freePort()}`;
    portal = await Portal.start("serve", "--metrics-listen", target);
    const token = portal.run(["cluster", "token", "lab"]).trim();
    const now = new Date().toISOString();
    for (const [path, report] of [["snapshot", { taken_at: now, queue: [] }], ["runs", { runs: [], settled_until: now }]] as const) {
      const request = { method: path === "runs" ? "POST" : "PUT", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(report) };
      const reply = await fetch(`${portal.url}/api/v1/clusters/lab/${path}`, request);
      expect(reply.ok, await reply.text()).toBe(true);
    }
    promtool(["check", "metrics"], await (await fetch(`http://${target}/metrics`)).text());

    const scrape_configs = [{ job_name: "purser", scrape_interval: "1s", static_configs: [{ targets: [target] }] }];
    const file = prometheus.write("prometheus.yml", JSON.stringify({ rule_files: [ALERTS], scrape_configs }));
    await prometheus.start(`--config.file=${file}`, `--web.listen-address=${prometheus.address}`, "--storage.tsdb.path=data");
    const named = [...new Set(readFileSync(ALERTS, "utf8").match(/purser_\w+/g))];
    expect(named).toContain("purser_database_up");
    await expect(async () => {
      const reply = await fetch(`http://${prometheus.address}/api/v1/label/__name__/values`);
      expect(((await reply.json()) as { data: string[] }).data).toEqual(expect.arrayContaining(named));
    }).toPass({ timeout: 60_000 });
  } finally {
    await Promise.all([portal?.stop(), prometheus.stop()]);
  }
});

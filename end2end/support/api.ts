// Changes the demo behind a page's back.
import type { Page } from "@playwright/test";
import type { Portal } from "./portal";

export async function call<T = { id: number }>(demo: Portal, role: string, route: string, body?: object): Promise<T> {
  const [method, path] = route.split(" ");
  const headers = { authorization: `Bearer ${demo.identity(role).token}` };
  const reply = await fetch(`${demo.url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
  const text = await reply.text();
  if (!reply.ok) throw new Error(`${route}: ${text}`);
  return JSON.parse(text || "{}") as T;
}

export async function climateAllocation(demo: Portal): Promise<number> {
  return (await call<{ items: { id: number }[] }>(demo, "member", "GET /allocations?project=climate&resource=cpu&current=true")).items[0].id;
}

/** Returns how often the page has been loaded since. */
export function countLoads(page: Page): () => number {
  let loads = 0;
  page.on("load", () => loads++);
  return () => loads;
}

/** Gives the demo's cluster this many nodes, of which each hundredth is drained. */
export async function sendNodes(demo: Portal, count: number, reason = "Fan failed"): Promise<void> {
  const nodes = Array.from({ length: count }, (_, index) => {
    const isUp = index % 100 !== 1;
    const use = isUp ? { cpus_in_use: 32 * (index % 3), gpus_in_use: 2 * (index % 3) } : { reason };
    return { name: `n${index}`, partitions: ["standard"], state: isUp ? "MIXED" : "IDLE+DRAIN", is_up: isUp, cpus: 64, gpus: 4, memory_mib: 262_144, ...use };
  });
  await call(demo, "scheduler", "PUT /clusters/demo/snapshot", { taken_at: new Date().toISOString(), nodes });
}

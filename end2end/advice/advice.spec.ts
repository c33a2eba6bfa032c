// Whether the planner's advice works on a real Slurm. docs/measurements.md has the method and the figures.
import { appendFileSync, copyFileSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@playwright/test";
import { Lab } from "../slurm/support/lab";
import { Site } from "../slurm/support/site";
import { Cluster } from "./cluster";
import { history } from "./history";
import { Lane } from "./lane";
import { ASKER, askersJob, dice } from "./load";
import { type AdviceCase, drive, type Estimate, type PromiseCase, type Run, Runs } from "./runs";
import { adviceTable, endsSooner, promiseTable } from "./score";

const SEED = Number(process.env.SEED ?? 1);
const CASES = Number(process.env.CASES ?? 60);
const LANES = 16;
const AIM = 0.9;

/** Hands out numbered runs to the lanes until enough of them have given a case. */
function collector<T>(file: string, run: (lane: Lane, number: number) => Run<T | undefined>) {
  const cases: T[] = [];
  let [begun, fruitless] = [0, 0];
  async function* collect(lane: Lane): Run<void> {
    while (begun - fruitless < CASES) {
      expect(begun, "runs that were needed to find the cases").toBeLessThan(20 * CASES);
      const found = yield* run(lane, begun++);
      if (found) {
        cases.push(found);
        appendFileSync(test.info().outputPath(file), `${JSON.stringify(found)}\n`);
      } else fruitless++;
    }
  }
  return { cases, collect };
}

async function measure(site: Site): Promise<void> {
  const lanes = Array.from({ length: LANES }, (_, number) => new Lane(number));
  const cluster = new Cluster(site, lanes);
  await cluster.start();
  writeFileSync(join(site.dir, "history"), history(lanes, dice(SEED, "history"), cluster.beginning - 60));
  site.portal.run(["import", "sacct", join(site.dir, "history")]);
  const token = site.portal.run(["token", ASKER]).trim();
  const estimate = (options: string[]) => site.apiWith<Estimate>(token, "/estimates", { arguments: options.join(" ") });
  const learned = async () => (await estimate(lanes[0].options(askersJob(dice(), "large")))).basis.learned_from;
  await expect.poll(learned, { timeout: 600_000, intervals: [3000] }).toBeGreaterThan(0);

  const runs = new Runs(cluster, SEED, estimate);
  const advice = collector<AdviceCase>("advice.jsonl", runs.advice.bind(runs));
  const promises = collector<PromiseCase>("promises.jsonl", runs.promise.bind(runs));
  async function* both(lane: Lane): Run<void> {
    yield* advice.collect(lane);
    yield* promises.collect(lane);
  }
  await drive(cluster, both);

  console.log(`Slurm ${Lab.version()}, seed ${SEED}. Of ${runs.questions.asked} questions, ${runs.questions.advised} got advice. Gains are minutes.`);
  console.log(`Loads left out because they did not repeat: ${runs.unrepeated.join(", ") || "none"}.`);
  console.table(adviceTable(advice.cases));
  console.table(promiseTable(promises.cases));
  expect.soft(advice.cases.filter(endsSooner).length / CASES, "advice that ended sooner").toBeGreaterThanOrEqual(AIM);
  expect.soft(promises.cases.filter((it) => it.hasStarted).length / CASES, "promises that were kept").toBeGreaterThanOrEqual(AIM);
}

test("advice ends sooner, and a job that is promised at_once starts", async () => {
  expect(Lab.obstacle()).toBeUndefined();
  const site = new Site();
  try {
    await measure(site);
  } finally {
    const log = join(site.lab.dir, "log/slurmctld.log");
    if (existsSync(log)) copyFileSync(log, test.info().outputPath("slurmctld.log"));
    await site.stop();
  }
});

// One lab and one portal serve all tests. Each test has a project of its own.
import { test as base } from "@playwright/test";
import { Lab } from "./lab";
import { AMPLE, Project, WIDE } from "./project";
import { Site } from "./site";

export { expect } from "@playwright/test";

interface TestFixtures {
  requireSlurm: void;
  /** Of `lab_ada`, with no allocation yet. */
  project: Project;
}

interface WorkerFixtures {
  obstacle: string | undefined;
  site: Site;
  /** Its one job takes over two minutes to time out, so it runs beside the other tests. */
  overrunning: Project;
}

let projects = 0;

export const test = base.extend<TestFixtures, WorkerFixtures>({
  obstacle: [({}, use) => use(Lab.obstacle()), { scope: "worker", timeout: 900_000 }],
  requireSlurm: [
    async ({ obstacle }, use, testInfo) => {
      if (obstacle && process.env.CI === "true") throw new Error(`CI must test against Slurm. ${obstacle}`);
      testInfo.skip(Boolean(obstacle), obstacle);
      await use();
    },
    { auto: true },
  ],
  site: [
    async ({}, use) => {
      const site = new Site();
      try {
        await site.start();
        await use(site);
      } finally {
        await site.stop();
      }
    },
    { scope: "worker", timeout: 300_000 },
  ],
  overrunning: [
    async ({ site }, use) => {
      const project = await Project.create(site, "overrunning", "lab_ben");
      await project.allocate(AMPLE);
      await (await project.submit("--partition=overtime", WIDE, "--time=1", "--wrap=sleep 900")).reaches("RUNNING");
      await use(project);
    },
    { scope: "worker", timeout: 180_000 },
  ],
  project: async ({ site, overrunning }, use, testInfo) => {
    // Asking for it is what starts it.
    void overrunning;
    const project = await Project.create(site, `project${++projects}`);
    await use(project);
    if (testInfo.status !== "passed") console.error(site.logs(), JSON.stringify(await project.rows()));
    await project.cancelJobs();
  },
});

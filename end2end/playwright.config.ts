import { defineConfig } from "@playwright/test";

export default defineConfig({
  projects: [
    // One cluster serves all of these. They mostly wait, so the pages are tested meanwhile.
    { name: "slurm", testDir: "slurm", workers: 1, expect: { timeout: 90_000, toPass: { timeout: 90_000 } } },
    { name: "pages", testDir: "tests", workers: 1 },
  ],
  workers: 2,
  timeout: 240_000,
  expect: { timeout: 15_000 },
  forbidOnly: true,
  reporter: "list",
  use: {
    viewport: { width: 1360, height: 900 },
    actionTimeout: 20_000,
    launchOptions: { executablePath: process.env.CHROMIUM, args: ["--disable-quic"] },
  },
});

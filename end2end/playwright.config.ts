import { defineConfig } from "@playwright/test";

export default defineConfig({
  projects: [
    { name: "pages", testDir: "tests" },
    { name: "slurm", testDir: "slurm", expect: { timeout: 90_000, toPass: { timeout: 90_000 } } },
  ],
  // One demo, or one cluster, serves all tests of a project.
  workers: 1,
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

import { defineConfig } from "@playwright/test";
import tests from "../playwright.config";

export default defineConfig({ ...tests, projects: [{ name: "advice", testDir: "." }], timeout: 0, outputDir: "../test-results/advice" });

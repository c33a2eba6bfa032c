import { defineConfig } from "@playwright/test";
import tests from "../playwright.config";

export default defineConfig({ ...tests, projects: [{ name: "benchmarks", testDir: "." }], workers: 1, outputDir: "../test-results" });

import js from "@eslint/js";
import typescript from "typescript-eslint";

const BROWSER = "AbortController DOMParser FormData URLSearchParams clearTimeout console document fetch getSelection location navigator sessionStorage setTimeout".split(" ");

export default [
  { ignores: ["**/test-results"] },
  js.configs.recommended,
  { files: ["app/*.js"], languageOptions: { globals: Object.fromEntries(BROWSER.map((it) => [it, "readonly"])) } },
  ...typescript.configs.recommendedTypeChecked.map((config) => ({ ...config, files: ["**/*.ts"] })),
  {
    files: ["**/*.ts"],
    languageOptions: { parserOptions: { projectService: true } },
    // Playwright asks for `{}` from a fixture that needs no other.
    rules: { "no-empty-pattern": ["error", { allowObjectPatternsAsParameters: true }] },
  },
];

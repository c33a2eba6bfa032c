import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  { ignores: ["**/test-results"] },
  js.configs.recommended,
  { files: ["app/boot.js"], languageOptions: { globals: { document: "readonly" } } },
  ...typescript.configs.recommendedTypeChecked.map((config) => ({ ...config, files: ["**/*.ts"] })),
  {
    files: ["**/*.ts"],
    languageOptions: { parserOptions: { projectService: true } },
    // Playwright asks for `{}` from a fixture that needs no other.
    rules: { "no-empty-pattern": ["error", { allowObjectPatternsAsParameters: true }] },
  },
];

// Run from the repository's root, since ESLint reads no file above its working directory.
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["src/report/html/page.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  // The tests hand functions to the page, so they use the globals of both.
  { files: ["tests/browser/*.mjs"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];

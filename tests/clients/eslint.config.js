import js from "@eslint/js";

export default [
  js.configs.recommended,
  { languageOptions: { globals: { AbortController: "readonly" } } },
  { files: ["**/*.cjs"], languageOptions: { globals: { Buffer: "readonly", process: "readonly" } } },
];

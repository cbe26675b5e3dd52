// Run from the top of the checkout, so that it covers the console's script too.
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["deploy/**/*.js"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: ["processor/**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
];

// Run from the top of the checkout, so that it covers the console's script too.
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["deploy/devkit/src/**/*.js"], languageOptions: { sourceType: "module", globals: globals.browser } },
  { files: ["deploy/devkit/peers/*.js"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: ["processor/**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
];

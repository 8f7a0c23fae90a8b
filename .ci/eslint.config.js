const js = require("@eslint/js");
const globals = require("globals");

const PAGE = "crates/admin/web/**/*.js";
const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"];

module.exports = [
  js.configs.recommended,
  { ignores: [PAGE], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: [PAGE, "tests/browser/*.js"], languageOptions: { globals: globals.browser } },
  {
    files: [PAGE],
    rules: {
      "no-restricted-properties": [
        "error",
        ...MARKUP_SINKS.map((property) => ({ property, message: "What clients send must stay text." })),
      ],
    },
  },
];

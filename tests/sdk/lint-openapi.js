// usage: node lint-openapi.js FILE...   Prints what Redocly's strictest rules find, and fails if they find anything.
import { createConfig, lint } from "@redocly/openapi-core";

const config = await createConfig({
  extends: ["recommended-strict"],
  rules: { "info-license": "off", "info-license-url": "off", "info-license-strict": "off" },
});
for (const ref of process.argv.slice(2)) {
  for (const problem of await lint({ ref, config })) {
    console.log(`${ref} ${problem.location[0].pointer}: ${problem.message} (${problem.ruleId})`);
    process.exitCode = 1;
  }
}

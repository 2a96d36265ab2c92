import { readdirSync, readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";

const readBuiltFile = (name) => readFileSync(`dist/console/${name}`);

test("the script is under 100 KB gzipped", () => {
  const scripts = readdirSync("dist/console").filter((name) => name.endsWith(".js"));
  expect(scripts).toEqual(["console.js"]);
  expect(gzipSync(readBuiltFile("console.js")).length).toBeLessThan(100_000);
});

test("the policy denies by default, and allows nothing but the console's own origin", () => {
  const [, policy] = /Content-Security-Policy: (.*)/.exec(readBuiltFile("_headers"));
  const directives = policy.split("; ");
  for (const name of ["default-src", "base-uri", "form-action", "frame-ancestors"])
    expect(directives).toContain(`${name} 'none'`);
  expect(directives.filter((directive) => !/^\S+ '(none|self|script)'$/.test(directive))).toEqual([]);
});

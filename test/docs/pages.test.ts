import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ALERTS, FINDINGS, VERDICTS } from "../../sink/documents/runbook.ts";

const PAGES = [".", "docs"].flatMap((directory) =>
  readdirSync(directory).flatMap((name) => (name.endsWith(".md") ? join(directory, name) : [])),
);
const readPage = (page) => readFileSync(page, "utf8");

const listAnchors = (page) =>
  [...readPage(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test.each(PAGES)("every link in %s resolves", (page) => {
  const links = [...readPage(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g)];
  const brokenLinks = links.filter(([, path, anchor]) => {
    const target = path === "" ? page : join(dirname(page), path);
    return !existsSync(target) || (anchor !== undefined && !listAnchors(target).includes(anchor));
  });
  expect(brokenLinks.map(([link]) => link)).toEqual([]);
});

test.each([
  ["Alerts", ALERTS],
  ["Verdicts", VERDICTS],
  ["Findings", Object.fromEntries(Object.entries(FINDINGS).filter(([kind]) => !(kind in VERDICTS)))],
])("the runbook's %s are in the words that the command and the console use", (heading, table) => {
  const section = readPage("OPERATIONS.md")
    .split(/^#+ /m)
    .find((text) => text.startsWith(`${heading}\n`));
  const rows = Object.entries(table).map(([name, { meaning, step }]) => `| \`${name}\` | ${meaning} | ${step} |`);
  expect(section.match(/^\| `.*/gm)).toEqual(rows);
});

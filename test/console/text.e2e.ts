import { expect, test } from "vitest";
import { getRelativeDay } from "../harness/days.ts";
import { useConsole } from "./browser.ts";
import { expectEventually, getFact } from "./page.ts";

const { log, openConsole } = useConsole();

const at = `${getRelativeDay(-3)}T12:00:00.000Z`;

/** Sorts `substrings` by where they are rendered in `locator`: top to bottom, then left to right. */
const sortByScreenPosition = (locator, substrings) =>
  locator.evaluate((element, expected) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    const rects = new Map();
    while (walker.nextNode()) {
      for (const substring of expected.filter((candidate) => walker.currentNode.data.includes(candidate))) {
        const range = new Range();
        range.setStart(walker.currentNode, walker.currentNode.data.indexOf(substring));
        range.setEnd(walker.currentNode, range.startOffset + substring.length);
        rects.set(substring, range.getBoundingClientRect());
      }
    }
    return [...rects]
      .sort(([, a], [, b]) => (Math.abs(a.y - b.y) > 8 ? a.y - b.y : a.x - b.x))
      .map(([substring]) => substring);
  }, substrings);

test("right-to-left text does not reorder its neighbours, in a detail or a folder", async () => {
  await log.seedRows({ id: "rtl", at, folder: "eng/מסמכים/2026", detail: '{"שם":"א","amount":-250}' });
  const { page } = await openConsole("#/log?row=rtl");
  const detail = ["{", "שם", "א", "amount", "-", "250", "}"];
  expect(await sortByScreenPosition(getFact(page, "Detail"), detail)).toEqual(detail);
  const segments = ["eng", "מסמכים", "2026"];
  for (const folder of [getFact(page, "Folder"), page.locator(".rows td:nth-child(4)")])
    expect(await sortByScreenPosition(folder, segments)).toEqual(segments);
});

test("values that differ look different, and emoji and joined scripts are not escaped", async () => {
  const escaped = {
    "ad\u00admin": "ad\\u00admin",
    "admin\u{e0041}": "admin\\u{e0041}",
    "admin ": "admin\\u0020",
    " admin": "\\u0020admin",
    "ad\u200dmin": "ad\\u200dmin",
    "admin\ufe0f": "admin\\ufe0f",
    "ad\u00a0min": "ad\\u00a0min",
    "ad  min": "ad\\u0020\\u0020min",
    "ad\nmin": "ad\\u000amin",
    "jose\u0301": "jose\\u0301",
  };
  const plain = ["ad min", "jos\u00e9", "👩🏽\u200d💻", "❤\ufe0f", "می\u200cخواهم"];
  const action = `${"billing.invoice.".repeat(8)}approve`;
  await log.seedRows(
    ...[...Object.keys(escaped), ...plain].map((actor, index) => ({ id: `row-${10 + index}`, at, actor, action })),
  );
  const { page } = await openConsole("#/log?order=asc");
  await expectEventually(() => page.locator(".rows td:nth-child(2)").allInnerTexts()).toEqual([
    ...Object.values(escaped),
    ...plain,
  ]);
  const cell = page.locator(".rows td:nth-child(3)").first();
  expect(await cell.evaluate(({ scrollWidth, clientWidth }) => scrollWidth - clientWidth)).toBe(0);
});
